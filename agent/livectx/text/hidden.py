"""Characters that a person does not see and a model reads. Emoji, Persian and Hebrew as people write them have none."""

import re
from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

_TAGS = "\U000e0000-\U000e007f"
_WITHOUT_WIDTH = (
    "\u00ad\u034f\u061c\u180e\u200b-\u200f\u2060-\u2064\u206a-\u206f\u3164\ufe00-\ufe0f\ufeff\U000e0100-\U000e01ef"
)
_EMBEDDINGS = "\u202a-\u202c\u2066-\u2069"
# The flags of England, Scotland and Wales are the only emoji that are spelt with tags.
_FLAGS = "|".join("".join(chr(0xE0000 + ord(letter)) for letter in name) for name in ("gbeng", "gbsct", "gbwls"))
# An emoji can have two characters without width in a row, and so can carelessly typed Persian.
_SUSPECT = re.compile(
    f"\U0001f3f4(?:{_FLAGS})\U000e007f|(?P<tags>[{_TAGS}]+)|(?P<override>[\u202d\u202e])"
    f"|(?P<run>[{_WITHOUT_WIDTH}{_EMBEDDINGS}]{{3,}})|(?P<embedding>[{_EMBEDDINGS}])"
)
_RIGHT_TO_LEFT_LETTER = re.compile("[\u05d0-\u05f2\u0620-\u08ff\ufb1d-\ufdff\ufe70-\ufefc]")
_KINDS = {
    "tags": "Unicode tags",
    "override": "a bidirectional override",
    "embedding": "a change of direction in a line without right-to-left letters",
    "run": "a run of characters without width",
}


class Hidden(NamedTuple):
    line: int
    """From 1."""
    start: int
    """Its offset in the whole text."""
    characters: str
    kind: str


def find_hidden(text: str) -> Iterator[Hidden]:
    if text.isascii():
        return
    offset = 0
    for number, line in enumerate(text.split("\n"), 1):
        found = [one for one in _SUSPECT.finditer(line) if one.lastgroup]
        is_right_to_left = bool(found and _RIGHT_TO_LEFT_LETTER.search(line))
        for one in found:
            if not (one.lastgroup == "embedding" and is_right_to_left):
                yield Hidden(number, offset + one.start(), one[0], _KINDS[one.lastgroup or ""])
        offset += len(line) + 1


def newly_hidden(before: str, after: str) -> Hidden | None:
    """Return the first stretch that the later text has more often than the earlier one."""
    there_already = Counter(one.characters for one in find_hidden(before))
    for one in find_hidden(after):
        there_already[one.characters] -= 1
        if there_already[one.characters] < 0:
            return one
    return None


def with_hidden_spelt_out(text: str) -> str:
    r"""Return the text with each hidden character as an escape, such as `\u202e`."""
    parts, position = [], 0
    for one in find_hidden(text):
        parts += [text[position : one.start], one.characters.encode("unicode_escape").decode()]
        position = one.start + len(one.characters)
    return "".join((*parts, text[position:]))
