"""Deltas against a simple model: a reader who keeps a set of sentences, and does as the text says."""

import re

from hypothesis import given
from hypothesis import strategies as st

from livectx.rules.answer import compose
from livectx.rules.front_matter import read_front_matter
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
        block = form.format(f"s{number}z" + " padding" * (number % 3 * 30))
        name = draw(st.sampled_from(FILES))
        files[name] = files.get(name, "") + f"{heading}{block}\n\n"
    return files


def sentences(files):
    return set(SENTENCE.findall("".join(files.values())))


def held(ledger, names):
    return set(SENTENCE.findall(" ".join(b.text for name in names if name in ledger for b in ledger[name].blocks)))


@given(st.lists(st.tuples(rule_sets(), st.integers(1, 4)), min_size=1, max_size=5), st.sampled_from([700, 10_000]))
def test_every_new_sentence_is_told_and_every_lost_one_withdrawn(history, cap):
    """Also when the rules change again before all of a delta has arrived."""
    ledger, believed = {}, set()
    for files, hooks in [*history, (history[-1][0], 100)]:
        for _ in range(hooks):
            answer = compose(items(files), ledger, used=0, budget=10**9, cap=cap)
            assert len(answer.text.encode()) <= cap
            lines = answer.text.splitlines()
            for line in (line for line in lines if "withdrawn" in line):
                whole = re.search(r"(?:all|text) of (\w\.md)", line)
                gone = held(ledger, [whole[1]]) if whole else set(re.findall(r'withdrawn: "(s\d+z)', line))
                believed -= gone - held(answer.ledger, re.findall(r"\w\.md", line.partition(", except")[2]))
            believed |= set(SENTENCE.findall(" ".join(line for line in lines if "withdrawn" not in line)))
            ledger = answer.ledger
    assert not answer.text
    assert believed == sentences(files)
    assert {key: item.hash for key, item in ledger.items()} == {key: i.hash for key, i in items(files).items()}


@given(rule_sets(), rule_sets())
def test_a_sentence_is_told_at_most_once(before, after):
    text = news(told(before, after))
    assert all(text.count(sentence) <= 1 for sentence in sentences(after))


MARKDOWN = st.lists(
    st.sampled_from([*"\n\n\n -*>#|`:@\t\r\f\u2028é", "1. ", "- ", "```", "---", "    ", "| a | b |\n|-|-|\n", "WORD"]),
    max_size=40,
).map(lambda parts: "".join(f"w{n}w" if part == "WORD" else part for n, part in enumerate(parts)))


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
