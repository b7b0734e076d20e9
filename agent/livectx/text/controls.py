"""Spelling out control characters, so that a terminal shows them and does not act on them. Pure.

The `visible` functions are for what a person reads, and spell out hidden characters too. The `escaped` ones are also
used in what a model is sent.
"""

import re

from livectx.text.hidden import with_hidden_spelt_out

# Lone surrogates stand for the bytes of a file's name that are not UTF-8, and cannot be printed at all.
_CONTROLS = r"\x00-\x08\x0b-\x1f\x7f-\x9f\ud800-\udfff"
_LINE_BREAKS_AND_TABS = r"\t\n\u2028\u2029"
_CHANGES_OF_DIRECTION = r"\u202a-\u202e\u2066-\u2069"
_IN_TEXT = re.compile(f"[{_CONTROLS}]")
_IN_LINE = re.compile(f"[{_CONTROLS}{_LINE_BREAKS_AND_TABS}{_CHANGES_OF_DIRECTION}]")


def escaped_text(text: str) -> str:
    r"""The text with each control character spelt out, such as `\x1b`. Line feeds and tabs stay."""
    return _IN_TEXT.sub(_spelt_out, text)


def escaped_line(text: str) -> str:
    """The same for a name or a message, which also must not start a new line or reverse the words after it."""
    return _IN_LINE.sub(_spelt_out, text)


def visible_text(text: str) -> str:
    return escaped_text(with_hidden_spelt_out(text))


def visible_line(text: str) -> str:
    return escaped_line(with_hidden_spelt_out(text))


def _spelt_out(found: re.Match[str]) -> str:
    return found[0].encode("unicode_escape").decode()


def without_surrogates(text: str) -> str:
    """Return the text with each pair of surrogates as its one character, and each lone one as U+FFFD."""
    return text.encode("utf-16-le", "surrogatepass").decode("utf-16-le", "replace")
