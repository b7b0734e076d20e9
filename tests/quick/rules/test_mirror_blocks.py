"""The block that a mirror keeps in a file of the user's, as formatters and hand edits leave it."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from livectx.core.rules.mirrors import mirror_block, split_mirrors, with_block
from livectx.core.rules.model import Rule
from support.formatter import FORMATTED, RULE, formatted


def block(text):
    return mirror_block([Rule("a.md", "a", text, ()), Rule("b.md", "b", "Second.", ())])


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("_brief_", "_short_"),
        ("-rf", "rf"),
        ("*.tmp", ".tmp"),
        ("3 times", "4 times"),
        ("snake\\_case", "snake-case"),
        ("times.", "times!"),
        ("  - Nested", "- Nested"),
        ("    b()", "b()"),
        ("(a.md)", "(a1.md)"),
        ("| y   |", "| y   | surplus |"),
        ("Second.", "Second.\n\n[unused]: b.md"),
        ("Second.", "Second.\n\n<!-- A note. -->"),
    ],
)
def test_a_small_hand_edit_of_a_formatted_block_is_kept(old, new):
    text = formatted(with_block("", block(RULE)))
    assert "Changed." in with_block(text, block("Changed."))
    assert with_block(text.replace(old, new), block("Changed.")) is None


def test_a_block_follows_again_once_its_edit_is_in_the_source():
    edited = with_block("", block("Be brief.")).replace("brief", "short")
    assert with_block(edited, block("Be short.")) == with_block("", block("Be short."))


def test_a_formatted_block_is_read_back_without_its_titles():
    copies, _ = split_mirrors(formatted(with_block("", block(RULE))))
    assert [(copy.text.strip(), copy.untouched) for copy in copies] == [(FORMATTED.strip(), True), ("Second.", True)]


def test_the_wording_hash_is_the_one_that_committed_mirrors_hold():
    assert '"wording": "ad7764c3e058a55e"' in with_block("", block(RULE))


PIECES = st.lists(st.sampled_from(["a", "\n", "\n", " ", "```", "<!-- livectx:end -->", "-->", "{}"])).map("".join)


@given(PIECES.filter(lambda text: "livectx" not in text), st.lists(PIECES.map("rule".__add__), min_size=1, max_size=3))
def test_a_block_can_be_read_back_and_taken_out_without_a_trace(own, texts):
    rules = [Rule(f"{number}-->.md", "name", text, ()) for number, text in enumerate(texts)]
    written = with_block(own, mirror_block(rules))
    copies, rest = split_mirrors(written)
    assert [(copy.source, copy.text.split(), copy.untouched) for copy in copies] == [
        (rule.origin, rule.text.split(), True) for rule in rules
    ]
    assert rest == with_block(written, "") == own
    assert with_block(written, mirror_block(rules)) == written
