"""Editing a JSON file's text in place, so that its layout and comments survive. Pure.

`remove` undoes `append` byte for byte.
"""

import json
import re
from collections.abc import Sequence
from typing import Any, NamedTuple

Json = dict[str, Any]
Address = Sequence[str | int]

# A string or comment that is never closed runs to the end, since trying again inside it would be quadratic.
_STRING = r'"(?>[^"\\]|\\.)*+"?'
_COMMENT = re.compile(rf"{_STRING}|(//[^\r\n]*|/\*.*?\*/|\A\ufeff)|/\*.*", re.DOTALL)
_TRAILING_COMMA = re.compile(rf"{_STRING}|(,)(?=\s*[\]}}])")
_SPACE = re.compile(r"[\s,:]*")
_DECODER = json.JSONDecoder()


class _Entry(NamedTuple):
    name: str | int
    start: int
    value: int
    end: int


def parse(text: str, *, comments: bool) -> Any:
    """The value. With `comments`, they and trailing commas are allowed. Raises json.JSONDecodeError."""
    return json.loads(_blanked(text) if comments else text.removeprefix("\ufeff"))


def is_blank(text: str) -> bool:
    return not text.strip("\ufeff \t\r\n")


def as_object(text: str) -> str:
    """The text, with an empty object to append to if it is blank."""
    return "{}" + text.lstrip("\ufeff") if is_blank(text) else text


def parse_settings(text: str) -> dict[str, Any] | None:
    """A settings file's object, or None if it holds none."""
    try:
        found = parse(text.strip() or "{}", comments=True)
    except (ValueError, RecursionError):
        return None
    return found if isinstance(found, dict) else None


def append(text: str, address: Address, value: object, key: str | None = None) -> str:
    """Add a last entry to the list, or with `key` the object, at the address."""
    plain = _blanked(text)
    opening = _find(plain, address)
    entries = _entries(plain, opening)
    newline, unit = _newline(text), _indent_unit(plain)
    outer = _indent_at(plain, opening)
    on_own_lines = bool(entries) and "\n" in plain[opening : entries[0].start]
    indent = newline + (_indent_at(plain, entries[0].start) if on_own_lines else outer + unit)
    entry = (f"{json.dumps(key)}: " if key is not None else "") + json.dumps(value, indent=unit).replace("\n", indent)
    if entries:
        return f"{text[: entries[-1].end]},{indent}{entry}{text[entries[-1].end :]}"
    # What follows the entry tells `remove` which line end, if any, was added with it.
    rest = text[opening + 1 :]
    closing = ""
    if rest[0] in "]}":
        closing = newline + outer
    elif rest.startswith(("\n", "\r\n")):
        closing = newline
    return f"{text[: opening + 1]}{indent}{entry}{closing}{rest}"


def replace(text: str, address: Address, value: object) -> str:
    """Put another value in the place of the one at the address."""
    plain = _blanked(text)
    start = _find(plain, address)
    indent = _newline(text) + _indent_at(plain, start)
    written = json.dumps(value, indent=_indent_unit(plain)).replace("\n", indent)
    return text[:start] + written + text[_DECODER.raw_decode(plain, start)[1] :]


def remove(text: str, address: Address) -> str:
    plain = _blanked(text)
    opening = _find(plain, address[:-1])
    entries = _entries(plain, opening)
    at = max(number for number, entry in enumerate(entries) if entry.name == address[-1])
    start, end = entries[at].start, entries[at].end
    before, after = text[:start].rstrip(), text[end:]
    # A line comment above it needs its line end.
    if "//" in before.rpartition("\n")[2] and not plain[:start].rstrip().endswith(before[-1]):
        before = text[:start]
    if at > 0:
        comma = plain.index(",", entries[at - 1].end)
        return before[:comma] + before[comma + 1 :] + after
    following = _blanked(text, commas=False)[end:]
    if following.lstrip().startswith(","):
        comma = following.index(",")
        return before + after[:comma] + after[comma + 1 :]
    return before + re.sub(r"\A\r?\n(?:[ \t]*(?=[\]}])|(?=\r?\n))", "", after)


def _blanked(text: str, *, commas: bool = True) -> str:
    """Strict JSON of the same length, with spaces for comments and trailing commas."""

    def blank(found: re.Match[str]) -> str:
        return re.sub(r"[^\r\n]", " ", found[0]) if found[1] else found[0]

    plain = _COMMENT.sub(blank, text)
    return _TRAILING_COMMA.sub(blank, plain) if commas else plain


def _skip(plain: str, at: int) -> int:
    found = _SPACE.match(plain, at)
    return found.end() if found else at


def _find(plain: str, address: Address) -> int:
    at = _skip(plain, 0)
    for name in address:
        # Of two equal keys, the last one counts.
        at = [entry.value for entry in _entries(plain, at) if entry.name == name][-1]
    return at


def _entries(plain: str, opening: int) -> list[_Entry]:
    entries: list[_Entry] = []
    at = _skip(plain, opening + 1)
    while plain[at] not in "]}":
        name, after_name = _DECODER.raw_decode(plain, at) if plain[opening] == "{" else (len(entries), at)
        value = _skip(plain, after_name)
        entries.append(_Entry(name, at, value, _DECODER.raw_decode(plain, value)[1]))
        at = _skip(plain, entries[-1].end)
    return entries


def _newline(text: str) -> str:
    return "\r\n" if "\r\n" in text else "\n"


def _indent_unit(plain: str) -> str:
    return next(iter(re.findall(r"\n([ \t]+)\S", plain)), "  ")


def _indent_at(plain: str, at: int) -> str:
    if (start := plain.rfind("\n", 0, at) + 1) == 0:
        return ""
    line = plain[start:at]
    return line[: len(line) - len(line.lstrip())]
