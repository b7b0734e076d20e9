"""Changes to rule files that a session made itself, and so need not be told of."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

from livectx.core.clients.actions import Edit
from livectx.core.rules.items import Item, blocks_by_id
from livectx.core.rules.marks import without_marks_in_part
from livectx.core.rules.model import Rule
from livectx.core.sessions.outdated import lost_blocks, superseded_by, with_recent
from livectx.core.sessions.state import Context
from livectx.plumbing.grouping import grouped

# A longer text is put in once only, so that the result stays near the size of the file.
_LONGEST_REPEATED = 100
_LINE_END = re.compile(r"(?<![ \t])[ \t]*(?:[\r\n][ \t]*)*[\r\n]")


def with_own_edits(context: Context, edits: Sequence[Edit], in_view: Sequence[Rule]) -> Context:
    """Each edit must have the real path of its file."""
    ledger, superseded = dict(context.ledger), list[Item]()
    by_path = grouped(edits, lambda edit: edit.path)
    for rule in in_view:
        own = by_path.get(rule.real_path or "")
        if not own or rule.state != "current":
            continue
        held = ledger.get(rule.origin)
        if known := _known_after(held, rule, own):
            ledger[rule.origin] = known
            if held:
                superseded.append(lost_blocks(superseded_by(held, known), known))
    return with_recent(replace(context, ledger=ledger), superseded) if ledger != context.ledger else context


def _known_after(held: Item | None, rule: Rule, edits: Sequence[Edit]) -> Item | None:
    """What the session knows of the rule. Someone else may have changed the file too, and an edit may have failed."""
    if any(edit.old is None for edit in edits):
        written, text = _edited("", edits), _as_lines(rule.text)
        has_front_matter = written.startswith("\n---\n") and written.endswith(f"---{text}")
        return rule.item if written == text or has_front_matter else None
    if held is None or held.unknown or held.terms != rule.item.terms:
        return None
    before = _as_lines("\n".join(block.text for block in held.blocks))
    edits = [Edit(edit.path, without_marks_in_part(edit.old or ""), without_marks_in_part(edit.new)) for edit in edits]
    return _with_explained_blocks(held, rule.item, _lines(before), _lines(_edited(before, edits)))


def _with_explained_blocks(held: Item, current: Item, before: set[str], expected: set[str]) -> Item | None:
    """`before` is the lines that the session held, and `expected` is what its edits make of them."""
    old_ids, new_ids = blocks_by_id(held), blocks_by_id(current)
    gone = [block for block in held.blocks if block.id not in new_ids]
    added = [block for block in current.blocks if block.id not in old_ids]
    explained = {block.id for block in gone if not _lines(block.text) <= expected}
    explained.update(b.id for b in added if _lines(b.text) <= expected and not _lines(b.text) <= before)
    if not explained:
        return None
    unexplained = [Counter(block.text for block in side if block.id not in explained) for side in (gone, added)]
    if unexplained[0] == unexplained[1]:
        # These have only a new place, under a heading or a lead that the session reworded.
        return current
    known = [block for block in current.blocks if block.id in old_ids or block.id in explained]
    return current.with_blocks((*known, *(block for block in gone if block.id not in explained)))


def _edited(text: str, edits: Sequence[Edit]) -> str:
    for edit in edits:
        old, new = _without_blank_lines(edit.old or ""), _without_blank_lines(edit.new)
        if edit.old is None:
            text = _as_lines(new)
        elif old.strip():
            text = _as_lines(text.replace(old, new, 1 if len(new) > _LONGEST_REPEATED else -1))
    return text


def _lines(text: str) -> set[str]:
    return set(_as_lines(text).split("\n"))


def _as_lines(text: str) -> str:
    """With a line feed before and after each line, and no blank ones, since blocks do not keep those."""
    return _without_blank_lines(f"\n{text}\n")


def _without_blank_lines(text: str) -> str:
    return _LINE_END.sub("\n", text)
