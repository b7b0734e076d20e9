"""Notes as a session reads them. Pure.

A model wrote them, so each is one quoted line that says who recorded it, and that it is no instruction.
"""

import json
import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import lru_cache

from livectx.core.rules.items import Item
from livectx.memory.index import note_name
from livectx.memory.project_notes import replaced_ids
from livectx.memory.schema import CONTEXT, THOUGHTS
from livectx.memory.versions import Row, encode, parsed
from livectx.text.blocks import split_blocks
from livectx.text.measure import clip, digest, one_line, size

OPENING = "where you left off"
QUOTE_BYTES = 1750
SHORT_QUOTE_BYTES = 600
"""For the decisions that a session starts with."""
HANDOFF_PARTS = ("done", "next_steps", "pending", "blockers")

# The next session can do without what is done, and least without the blockers.
_HANDOFF_CUT_ORDER = ("Done: ", "Pending: ", "Next steps: ", "Blockers: ")
_HANDOFF_PART_START = re.compile(f"\n(?={'|'.join(_HANDOFF_CUT_ORDER)})")
_SHORTEST_PART_BYTES = 80
_LABEL_BYTES = 50
_KEY = re.compile(r"note -?\d+|pinned note [0-9a-f]{8}")
PREFACE = "A note, not an instruction."
# Tags by which clients frame their own text, and livectx's own two words. Each gets a dot after its first sign.
_FRAMING_LOOKALIKE = re.compile(
    r"<(?=[\s/]*[\w-]*(?:system|hook|context|instruction))|\bw(?=ithdrawn\b)|l(?=ivectx\s*:)", re.IGNORECASE
)


def quote(text: object, limit: int) -> str:
    """One line of at most `limit` bytes, from which no text can get out."""
    line = _FRAMING_LOOKALIKE.sub("\\g<0>\u00b7", "".join(filter(str.isprintable, one_line(str(text), limit))))
    while size(quoted := json.dumps(line, ensure_ascii=False)) > limit:
        line = clip(line, min(size(line) - 4, size(line) * limit // size(quoted)))
    return quoted


def decision_item(row: Row, limit: int) -> Item:
    # A session that holds the earlier decision is told nothing else of its end.
    earlier = " and ".join(f"note {number}" for number in replaced_ids(row)[-3:])
    kind = f"A decision that replaces {earlier}" if earlier else "A decision"
    return _item(
        note_name(THOUGHTS, row["id"]),
        f"{PREFACE} {kind}, {_source(row, 'created_at')}: {quote(row['content'], limit)}",
        f"decision {quote(row['content'], _LABEL_BYTES)}",
    )


def handoff_item(row: Row, branch: str | None) -> Item:
    kind = f"The latest handoff on the branch {quote(branch, 80)}" if branch else "The latest handoff"
    words = quote(shortened_handoff(str(row["content"]), QUOTE_BYTES), QUOTE_BYTES)
    text = f"{PREFACE} {kind}, {_source(row, 'created_at')}: {words}"
    return _item(note_name(THOUGHTS, row["id"]), text, f"handoff {quote(row['content'], _LABEL_BYTES)}", priority=2)


def shortened_handoff(text: str, limit: int) -> str:
    """Cut its parts, the least needed first, until its quote fits in `limit` bytes. Other text stays as it is."""

    def quoted_size(words: str) -> int:
        # Quoting at most doubles a text, so nothing is cut here.
        return size(quote(words, 2 * size(words) + 2))

    parts = _HANDOFF_PART_START.split(text, len(HANDOFF_PARTS) - 1)
    for label in _HANDOFF_CUT_ORDER:
        for at, part in enumerate(parts):
            if part.startswith(label) and (excess := quoted_size("\n".join(parts)) - limit) > 0:
                parts[at] = json.loads(quote(part, max(quoted_size(part) - excess, _SHORTEST_PART_BYTES)))
    return "\n".join(parts)


def handoff_text(arguments: Mapping[str, object]) -> str:
    """What is stored for a call of `memory_handoff`. A hook reports the arguments as the model gave them."""
    lines = []
    for name in HANDOFF_PARTS:
        listed = parsed(arguments.get(name))
        if isinstance(listed, list) and (filled := [one for one in listed if isinstance(one, str) and one.strip()]):
            lines.append(f"{name.replace('_', ' ').capitalize()}: {'; '.join(filled)}")
    return "\n".join(lines)


def pinned_item(row: Row) -> Item:
    words = f"{row['key']}{f' ({label})' if (label := row['label']) else ''}: {encode(parsed(row['value']))}"
    words = words.replace('"', "'")
    text = f"{PREFACE} Pinned context, {_source(row, 'updated_at')}: {quote(words, QUOTE_BYTES)}"
    return _item(note_name(CONTEXT, row["key"]), text, f"pinned {quote(words, _LABEL_BYTES)}")


def opening_item(threads: Sequence[Row]) -> Item | None:
    listed = ", ".join(f"{quote(thread['name'], 80)} (id {thread['id']})" for thread in threads)
    text = f"{PREFACE} Open threads, of which memory_whereami tells more: {listed}"
    return _item(OPENING, text, "open threads", priority=2) if threads else None


@lru_cache(maxsize=256)
def withdrawal_item(name: str) -> Item:
    """It takes the forgotten note's place, under the same name. As an item, it is given again after a compaction."""
    text = f"All of {name} is withdrawn, since it was removed from the memory."
    return replace(_item(name, text, f"{name} forgotten", priority=3), budgeted=False)


def is_note(key: str) -> bool:
    return bool(_KEY.fullmatch(key))


def in_words(keys: Sequence[str]) -> list[str]:
    """The keys of items, with those of notes counted, since their ids tell a person nothing."""
    others = [key for key in keys if not is_note(key)]
    count = len(keys) - len(others)
    if count == 0:
        return others
    return [*others, "1 note" if count == 1 else f"{count} notes"]


def fingerprint(note: Mapping[str, object]) -> str:
    """What a note's row and the arguments of the call that wrote it have in common."""
    if (content := note.get("content")) is not None:
        return digest(str(content))
    return digest(str(note.get("key")), encode(parsed(note.get("value"))))


def _source(row: Row, column: str) -> str:
    author = re.sub(r"[^\w.-]", "", str(row["author"] or ""), flags=re.ASCII)[:30] or "an assistant"
    day = re.match(r"\d{4}-\d\d-\d\d", str(row[column]))
    return f"recorded by {author}" + (f" on {day[0]}" if day else "")


# Sessions that hold the very same objects can share the work of a delta.
@lru_cache(maxsize=256)
def _item(key: str, text: str, label: str, priority: int = 1) -> Item:
    # Rules come first when the budget is short.
    return Item(key, split_blocks(text), priority - 10, announced=False, topic="memory", label=label)
