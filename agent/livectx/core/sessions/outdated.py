"""Text that a session may still go by, and cannot be counted on to have.

It comes from a summary, from an old copy of a file beside a new one, or from a delivery that may not have arrived.
It is kept apart from the ledger: the next delta withdraws or rewords it, and sends it again if it is in force.
"""

from collections.abc import Collection, Iterable
from dataclasses import replace

from livectx.core.rules.items import Item, Items, blocks_by_id, differing_keys, some_version
from livectx.core.sessions.state import Context

_RECENT_BLOCKS = 30
_RECENT_SUCCESSORS = 200


def merged(*collections: Iterable[Item]) -> Items:
    """One item for each key, with the blocks and the successors of all. A key's last mention decides its place."""
    found: dict[str, Item] = {}
    for item in (item for items in collections for item in items if item.announced and item.blocks):
        if earlier := found.pop(item.key, None):
            blocks = {block.id: block for block in (*earlier.blocks, *item.blocks)}
            successors = tuple(dict.fromkeys((*earlier.replaced_by, *item.replaced_by)))
            found[item.key] = replace(item, blocks=tuple(blocks.values()), replaced_by=successors)
        else:
            found[item.key] = item
    return found


def superseded_by(earlier: Item, current: Item | None) -> Item:
    """An earlier version of an item, marked with the blocks that the current one has added."""
    known = blocks_by_id(earlier)
    added = (block_id for block_id in blocks_by_id(current) if block_id not in known)
    return replace(earlier, replaced_by=tuple(dict.fromkeys((*earlier.replaced_by, *added))))


def with_recent(context: Context, withdrawn: Iterable[Item]) -> Context:
    """The session with these among its recent withdrawals, of which only the latest are kept."""
    kept, room = list[Item](), _RECENT_BLOCKS
    for item in reversed(list(merged(context.withdrawn.values(), withdrawn).values())):
        if room > 0:
            kept.append(replace(item, blocks=item.blocks[-room:], replaced_by=item.replaced_by[-_RECENT_SUCCESSORS:]))
            room -= len(item.blocks)
    return replace(context, withdrawn={item.key: item for item in reversed(kept)})


def with_replaced(context: Context, before: Items, after: Items) -> Context:
    """The session with the blocks that have left each item between two views among its recent withdrawals."""
    changed = ((old, after[key]) for key, old in before.items() if key in after and after[key].hash != old.hash)
    return with_recent(context, (lost_blocks(superseded_by(old, new), new) for old, new in changed))


def with_earlier_versions(context: Context, versions: Iterable[Item]) -> Context:
    """The session once its client has loaded files anew, while their earlier text stays in the conversation."""
    ledger, outdated, lost = dict(context.ledger), list[Item](), list[Item]()
    for earlier in versions:
        current = ledger.get(earlier.key)
        if earlier.unknown:
            ledger[earlier.key] = earlier
        elif current is None or current.hash != earlier.hash:
            outdated.append(superseded_by(earlier, current))
            lost.append(lost_blocks(outdated[-1], current))
    return with_recent(replace(context, ledger=ledger, outdated=merged(context.outdated.values(), outdated)), lost)


def after_compaction(context: Context, before: Context, view: Items, existing: Collection[str]) -> Context:
    """The summary may have kept anything that the session held or was recently told is withdrawn.

    `existing` is the keys of all rules. One that exists outside the view is in force, and is left alone.
    """
    held = [
        superseded_by(item, view.get(key))
        for key, item in before.ledger.items()
        if not item.live and (key not in view or view[key].hash != item.hash)
    ]
    items = merged(before.outdated.values(), before.withdrawn.values(), held)
    return replace(context, outdated={key: item for key, item in items.items() if key in view or key not in existing})


def if_never_delivered(context: Context, earlier: Iterable[Item]) -> Context:
    """The context, counted as holding only what it has whether or not some deliveries reached it.

    `earlier` is what its ledger had before each of them. An item without blocks stands for one that it lacked.
    """
    ledger, outdated = dict(context.ledger), list[Item]()
    for item in earlier:
        now = ledger.pop(item.key, None)
        outdated += [item, now] if now else [item]
        if item.unknown or (now and now.unknown) or (now and item.blocks and now.blocks and now.terms != item.terms):
            ledger[item.key] = replace(some_version(item.key), native=item.native)
        elif item.blocks and (since := blocks_by_id(now)):
            ledger[item.key] = item.with_blocks(block for block in item.blocks if block.id in since)
    return replace(context, ledger=ledger, outdated=merged(context.outdated.values(), outdated))


def before_change(before: Items, after: Items) -> Items:
    """What a ledger had under each key that differs in a later one, as `if_never_delivered` takes it."""
    return {key: before.get(key) or Item(key, ()) for key in differing_keys(before, after)}


def lost_blocks(earlier: Item, current: Item | None) -> Item:
    in_force = blocks_by_id(current)
    return earlier.with_blocks(b for b in earlier.blocks if b.id not in in_force and b.kind != "heading")
