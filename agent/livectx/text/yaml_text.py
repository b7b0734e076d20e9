"""Changing one list in a YAML text, and leaving its comments and layout as they are."""

import json
import re
from collections.abc import Collection, Sequence
from contextlib import suppress
from typing import Any

import yaml


def with_list_changed(
    text: str, key: str, dropped: Collection[int], added: Sequence[str | dict[str, str]]
) -> str | None:
    """The text without the entries at `dropped`, and with `added` at the end. None if it is too unusual to edit."""
    before = yaml.safe_load(text) or {}
    listed = before.get(key) or []
    # A setting may give its only entry without a list around it.
    listed = listed if isinstance(listed, list) else [listed]
    entries = [entry for at, entry in enumerate(listed) if at not in dropped] + list(added)
    newline, body = "\r\n" if "\r\n" in text else "\n", text.removeprefix("\ufeff").replace("\r\n", "\n")
    edited = _edited(body if not body or body.endswith("\n") else f"{body}\n", key, dropped, added, entries)
    with suppress(yaml.YAMLError):
        after = yaml.safe_load(edited) or {}
        if isinstance(after, dict) and after | {key: after.get(key) or []} == before | {key: entries}:
            byte_order_mark = "\ufeff" if text.startswith("\ufeff") else ""
            return byte_order_mark + edited.replace("\n", newline)
    return None


def _edited(text: str, key: str, dropped: Collection[int], added: Sequence[Any], entries: Sequence[Any]) -> str:
    root = yaml.compose(text, yaml.SafeLoader)
    if isinstance(root, yaml.MappingNode) and root.flow_style:
        whole = json.dumps(yaml.safe_load(text) | {key: entries})
        return text[: root.start_mark.index] + whole + text[root.end_mark.index :]
    settings = root.value if isinstance(root, yaml.MappingNode) else ()
    if (value := next((value for name, value in settings if name.value == key), None)) is None:
        return f"{text}{key}:\n{_lines(entries, 2)}"
    end = _line_end(text, value)
    if not isinstance(value, yaml.SequenceNode) or value.flow_style:
        kept = text[: value.start_mark.index].rstrip(" ") + text[value.end_mark.index : end]
        return kept + _lines(entries, 2) + text[end:]
    text = text[:end] + _lines(added, value.start_mark.column) + text[end:]
    for at in sorted(dropped, reverse=True):
        item = value.value[at]
        start = max((dash.start() for dash in re.finditer(r"(?m)^ *-", text[: item.start_mark.index])), default=0)
        text = text[:start] + text[_line_end(text, item) :]
    return text


def _line_end(text: str, node: yaml.Node) -> int:
    """Just past the node's last line. A block's own end mark lies beyond any comments that follow it."""
    while isinstance(node, yaml.CollectionNode) and not node.flow_style:
        node = node.value[-1][1] if isinstance(node, yaml.MappingNode) else node.value[-1]
    return text.find("\n", node.end_mark.index) + 1 or len(text)


def _lines(entries: Sequence[Any], indent: int) -> str:
    dumps = (yaml.safe_dump(entry, default_flow_style=True, sort_keys=False, width=10_000) for entry in entries)
    # PyYAML ends a bare text with the line that ends a document.
    return "".join(" " * indent + "- " + re.sub(r"(?m)^\.\.\.\n", "", dumped) for dumped in dumps)
