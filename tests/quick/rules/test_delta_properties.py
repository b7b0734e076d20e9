"""Deltas against a simple model: files of sentences in any form and order."""

import re

from hypothesis import given
from hypothesis import strategies as st

from livectx.core.delta.answer import compose
from livectx.core.rules.front_matter import read_front_matter
from livectx.text.blocks import split_blocks
from livectx.text.imports import find_imports, without_import_lines
from livectx.text.markdown import has_conflict
from support.texts import items, news, told

SENTENCE = re.compile(r"s\d+z")
FILES = ("a.md", "b.md", "c.md")


@st.composite
def rule_sets(draw):
    """Files in which each sentence stands at most once, anywhere and in any form."""
    files = {}
    for number in draw(st.lists(st.integers(0, 12), unique=True, max_size=10)):
        heading = draw(st.sampled_from(["", "", "", "# One\n\n", "## Two\n\n", "## Three\n\n", "Do:\n\n"]))
        form = draw(st.sampled_from(["{}", "- {}", "- {}", "  - {}", "1. {}"]))
        block = form.format(f"s{number}z" + f" padding{number}" * (number % 3 * 20))
        name = draw(st.sampled_from(FILES))
        files[name] = files.get(name, "") + f"{heading}{block}\n\n"
    return files


def sentences(files):
    return set(SENTENCE.findall("".join(files.values())))


@given(st.lists(st.tuples(rule_sets(), st.integers(1, 4)), min_size=1, max_size=5), st.sampled_from([1000, 10_000]))
def test_the_ledger_ends_on_the_sentences_in_force_and_has_none_that_was_not_sent(history, cap):
    """Also when the rules change again before all of a delta has arrived."""
    ledger, sent = {}, set()
    for files, hooks in [*history, (history[-1][0], 100)]:
        for _ in range(hooks):
            answer = compose(items(files), ledger, used=0, budget=10**9, cap=cap)
            assert len(answer.text.encode()) <= cap
            assert sentences(files).isdisjoint(re.findall(r'withdrawn: "(s\d+z)', answer.text))
            sent.update(SENTENCE.findall(news(answer.text)))
            is_settled = not answer.text and answer.ledger == ledger
            ledger = answer.ledger
            held = set(SENTENCE.findall(" ".join(block.text for item in ledger.values() for block in item.blocks)))
            assert held <= sent
            if is_settled:
                break
    assert not answer.text
    assert held == sentences(files)


@given(rule_sets(), rule_sets())
def test_a_sentence_is_told_at_most_once(before, after):
    text = re.sub("\u201c.*?\u201d", "", news(told(before, after)))
    assert all(text.count(sentence) <= 1 for sentence in sentences(after))


MARKDOWN = st.lists(
    st.sampled_from([*"\n\n\n -*>#|`:@\t\r\f\u2028é", "1. ", "- ", "```", "---", "    ", "| a | b |\n|-|-|\n", "WORD"]),
    max_size=40,
).map(lambda parts: "".join(f"w{n}w" if part == "WORD" else part for n, part in enumerate(parts)))


@given(MARKDOWN, MARKDOWN)
def test_any_edit_of_any_text_brings_every_new_word(before, after):
    after = after.replace("w1w", "x1x").replace("w3w", "x3x")
    assert all(word in told(before, after) for word in re.findall(r"x\dx", after))


@given(MARKDOWN)
def test_no_word_of_any_text_is_lost(text):
    kept = " ".join(block.text for block in split_blocks(text))
    assert all(word in kept for word in re.findall(r"w\d+w", text))


@given(MARKDOWN)
def test_line_ends_and_trailing_spaces_never_matter(text):
    text = text.replace("\r", "")
    assert split_blocks(text) == split_blocks(text.replace("\n", "  \r\n"))


@given(MARKDOWN, st.lists(st.sampled_from([*"\n\n:[]{}*&!,'\"#- ", "paths: ", "priority: ", "<<<<<<< ", "a"])))
def test_the_readers_take_any_text_and_keep_the_body(body, front):
    settings, text = read_front_matter(f"---\n{''.join(front)}\n---\nKept.\n{body}")
    assert "Kept." in text
    assert 0 <= settings.priority <= 100
    assert "Kept." in without_import_lines(text, find_imports(text))
    assert not has_conflict(text)
