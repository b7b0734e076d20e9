"""Reminders by distance: the rules that matter most are sent again as a session's context grows."""

from collections.abc import Container, Iterable, Iterator
from dataclasses import replace

from livectx.core.guards import wording
from livectx.core.guards.excerpts import Excerpt
from livectx.core.guards.in_force import GuardSet
from livectx.core.guards.record import Record, Reminder
from livectx.text.measure import estimate_tokens, size

_MOST_SEEN = 500
# A reminder is full when this many blocks in a row have not fitted.
_MOST_MISFITS = 20


def has_any(guards: GuardSet, record: Record) -> bool:
    return bool(guards.absolute_rules or guards.repeated or record.tripped)


def after_measuring(record: Record, tokens: int) -> Record:
    """The count begins with the first size that is known, and anew when the context has shrunk."""
    is_new = record.counted_from is None or tokens < record.counted_from
    return replace(record, counted_from=tokens) if is_new else record


def after_seeing(record: Record, block_ids: Iterable[str]) -> Record:
    latest = dict.fromkeys(block_ids)
    earlier = (block_id for block_id in record.seen_lately if block_id not in latest)
    return replace(record, seen_lately=(*earlier, *latest)[-_MOST_SEEN:])


def remind(
    guards: GuardSet, record: Record, held: Container[str], just_sent: Container[str], most_tokens: int, most_bytes: int
) -> tuple[Record, Reminder | None]:
    """`held` is the origins of the rules that the session has, and `just_sent` the blocks in this same answer."""
    rank = {block_id: at for at, block_id in enumerate(record.seen_lately)}
    candidates = {one.block.id: one for one in _candidates(guards, record, held) if one.block.id not in just_sent}
    chosen, misfits = list[Excerpt](), 0
    for block_id in sorted(candidates, key=lambda block_id: rank.get(block_id, -1)):
        text = wording.distant_rules([*chosen, candidates[block_id]])
        if estimate_tokens(text) <= most_tokens and size(text) <= most_bytes:
            chosen, misfits = [*chosen, candidates[block_id]], 0
        elif (misfits := misfits + 1) == _MOST_MISFITS:
            break
    if not chosen:
        return record, None
    reminder = Reminder("", wording.distant_rules(chosen), wording.files_receipt(chosen))
    return after_seeing(record, (one.block.id for one in chosen)), reminder


def _candidates(guards: GuardSet, record: Record, held: Container[str]) -> Iterator[Excerpt]:
    """Of those that were seen equally long ago, single blocks come first, since a long rule could fill the reminder."""
    yield from (guard.excerpt for guard in guards.guards if guard.id in record.tripped)
    yield from (guard.excerpt for guard in guards.repeated if guard.origin in held)
    for rule in (rule for rule in guards.absolute_rules if rule.origin in held):
        leads = {block.path for block in rule.blocks}
        for position, block in enumerate(rule.blocks):
            # A heading, and a line that only introduces others, come with the blocks under them.
            is_lead = block.kind == "heading" or (block.kind != "item" and block.place in leads)
            if not is_lead and block.parts == 1:
                yield Excerpt(rule.item, position, with_blocks_under_it=False)
