import unicodedata

import pytest
from hypothesis import given
from hypothesis import strategies as st

from livectx.text.controls import escaped_line, escaped_text

ANY_TEXT = st.text(st.characters(max_codepoint=0xA0) | st.characters(categories=["Cs", "Cf", "Zl", "Zp", "Lo"]))


@pytest.mark.parametrize(
    ("given_text", "as_text", "as_line"),
    [
        ("a\x1b]0;title\x07.md", r"a\x1b]0;title\x07.md", r"a\x1b]0;title\x07.md"),
        ("a\x9b2J\r", r"a\x9b2J\r", r"a\x9b2J\r"),
        ("a\n\tb", "a\n\tb", r"a\n\tb"),
        ("a\u202edm.b", "a\u202edm.b", r"a\u202edm.b"),
        ("a\udcff", r"a\udcff", r"a\udcff"),
        ("规则 é\\n 👩\u200d💻.md", "规则 é\\n 👩\u200d💻.md", "规则 é\\n 👩\u200d💻.md"),
    ],
)
def test_control_characters_are_spelt_out(given_text, as_text, as_line):
    assert (escaped_text(given_text), escaped_line(given_text)) == (as_text, as_line)


@given(ANY_TEXT)
def test_no_control_character_is_left_and_a_second_pass_changes_nothing(text):
    line, whole = escaped_line(text), escaped_text(text)
    assert not [c for c in line if unicodedata.category(c) in ("Cc", "Cs", "Zl", "Zp")]
    assert {c for c in whole if unicodedata.category(c) in ("Cc", "Cs")} <= {"\n", "\t"}
    assert (escaped_line(line), escaped_text(whole), escaped_line(whole)) == (line, whole, line)
