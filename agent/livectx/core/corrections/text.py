"""The text of a correction: whether it can be used, and its form as list items. Pure."""

import re
import textwrap

from livectx.core.guards.in_force import GuardSet
from livectx.core.guards.near_marks import near_mark_remarks
from livectx.core.rules.marks import without_marks
from livectx.core.rules.model import Rule
from livectx.plumbing.errors import ConfigError
from livectx.text.blocks import split_blocks
from livectx.text.controls import escaped_text
from livectx.text.hidden import find_hidden
from livectx.text.limits import PastLimitError
from livectx.text.markdown import has_conflict, parse, split_lines, with_line_feeds

_BULLET = re.compile(r"\s*[-+*](?:\s+|$)")
_MIRROR_COMMENT = re.compile(r"<!-- livectx(?::begin|:end| mirror;)")


def checked_text(text: str, most_characters: int) -> str:
    """Return the text with line feeds and without space around it. Raises `ConfigError` if it cannot be a rule."""
    text = textwrap.dedent(with_line_feeds(text)).strip().removeprefix("\ufeff")
    if len(text) > most_characters:
        raise ConfigError(f"The text is past the limit of {most_characters:,} characters; say it in fewer.")
    try:
        fault = _fault_in_characters(text) or _fault_in_markdown(text)
    except PastLimitError as error:
        fault = f"The text {error}; say it more simply."
    if fault:
        raise ConfigError(fault)
    return text


def as_items(text: str) -> list[str]:
    """Return the text as one list item with a dash. A text that is a list already gives an item for each of its own."""
    lines = split_lines(text)
    nodes = parse(lines).children
    if [node.type for node in nodes] != ["bullet_list"] or nodes[0].end < len(lines):
        return [_item(lines)]
    return [_item(_without_bullet(lines[node.start : node.end])) for node in nodes[0].children]


def _item(lines: list[str]) -> str:
    return "- " + textwrap.indent("\n".join(lines), "  ").strip()


def _without_bullet(lines: list[str]) -> list[str]:
    width = len(lines[0]) - len(first := _BULLET.sub("", lines[0], count=1))
    return [first, *(line[:width].lstrip() + line[width:] for line in lines[1:])]


def _fault_in_characters(text: str) -> str | None:
    if control := next((one for one in text if escaped_text(one) != one), None):
        what = "a byte that is not UTF-8" if "\ud800" <= control <= "\udfff" else "a control character"
        return f"The text has {what} ({escaped_text(control)}); give it without that."
    if hidden := next(find_hidden(text), None):
        return f"The text has hidden characters in line {hidden.line} ({hidden.kind}); give it without them."
    return None


def _fault_in_markdown(text: str) -> str | None:
    if _MIRROR_COMMENT.search(text) or has_conflict(text):
        return "The text has the markers of a mirror or of a merge conflict; give it without them."
    items = as_items(text)
    for item in items:
        if faulty := GuardSet([Rule("", "", item, ())]).faulty:
            return f"The text has a mark that {faulty[0].fault}; mend the mark or leave it out."
        if remark := next(near_mark_remarks(item), None):
            return f"The text {remark.message}."
    if not split_blocks(without_marks(text)) or not all(split_blocks(without_marks(item)) for item in items):
        return "The text is empty; give the rule as a sentence."
    return None
