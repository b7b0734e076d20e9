"""How each event changes what a session is known to hold. Pure."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import replace

from livectx.clients.base import HookEvent, Moment, Reset
from livectx.rules.answer import Answer
from livectx.rules.items import Item, Items, some_version
from livectx.rules.model import Rule
from livectx.rules.moves import beside, left_behind
from livectx.rules.trail import Trail
from livectx.store.session import Session
from livectx.text.measure import estimate_tokens

_RECENT_BLOCKS = 30


def observe(session: Session, event: HookEvent, native: Sequence[Rule], parent: Session | None, now: float) -> Session:
    """The session after the client has done what the event reports."""
    if event.reset:
        session = _reset(session, event, native, parent or session, now)
    elif event.rereads:
        session = replace(session, reread="if-compacted")
    elif session.reread and event.moment in (Moment.PROMPT, Moment.STEP):
        if event.moment is Moment.PROMPT and session.reread != "if-compacted":
            session = _reread(session, _at_start(native), add=session.reread == "add")
        session = replace(session, reread="")
    paths = (*event.opened, *event.named)
    touched, reached = (session.touched.extended((*paths, *event.perhaps_opened)), session.reached.extended(paths))
    if touched is not session.touched or reached is not session.reached:
        session = replace(session, touched=touched, reached=reached)
    return _opened(session, event.opened, native) if event.opened else session


def unknown(
    session: Session, native: Sequence[Rule], changed: Callable[[Rule], bool], gone: Collection[str]
) -> Session:
    """A session that livectx has not followed. It holds the unchanged files, and some version of the others."""
    ledger = {
        rule.origin: some_version(rule.origin) if changed(rule) else rule.as_loaded
        for rule in native
        if rule.scope is None and rule.self_loaded
    }
    ledger |= {key: some_version(key) for key in gone}
    return replace(_emptied(session), ledger=ledger, baseline=ledger, missed_loads=True)


def loaded_unseen(session: Session, items: Items) -> Session:
    """The client has loaded these scoped files, and it is known to have loaded no others unseen."""
    return replace(session, ledger={**session.ledger, **items}, loaded=session.loaded.union(items), missed_loads=False)


def haunt(session: Session, before: Session, view: Items, known: Collection[str]) -> Session:
    """After a compaction, count old text as held again, since the summary may have kept it.

    The next delta then withdraws it once more. `known` is the keys that exist, in the view or not.
    """
    ledger, repeated = dict(session.ledger), set[str]()
    for key in (*before.withdrawn, *before.ledger):
        versions = [
            item
            for item in (before.ledger.get(key), before.withdrawn.get(key))
            if item and item.announced and item.blocks
        ]
        if not versions or (key in known and key not in view):
            continue
        ghost = _joined(versions)
        if current := view.get(key):
            ghost = current.with_blocks(left_behind(current, ghost))
        if ghost.blocks:
            ledger[key] = _joined([ledger.get(key), ghost])
            repeated.update(block.id for block in ghost.blocks)
    held = {block.id for item in session.ledger.values() for block in item.blocks}
    return replace(session, ledger=ledger, repeated=frozenset(repeated), doubted=session.doubted | (repeated - held))


def laid_to_rest(session: Session, view: Items) -> Session:
    """Old text that is in force again is not withdrawn after all, and must be sent, since it may not be held."""
    back = session.doubted.intersection(block.id for item in view.values() for block in item.blocks)
    if not back:
        return session
    ledger = dict(session.ledger)
    for key, item in session.ledger.items():
        if len(rest := [block for block in item.blocks if block.id not in back]) < len(item.blocks):
            ledger[key] = item.with_blocks(rest)
    return replace(session, ledger=ledger, doubted=session.doubted - back)


def with_live(session: Session, native: Sequence[Rule]) -> Session:
    """The session once its client has read again the files that it keeps fresh by itself."""
    now = {rule.origin: rule.item for rule in native if rule.live and rule.state != "unreadable"}
    gone = {key for key, item in session.baseline.items() if item.live and key not in now}
    changed = {
        key: item for key, item in now.items() if (held := session.baseline.get(key)) is None or held.hash != item.hash
    }
    if not gone and not changed:
        return session

    def updated(items: Items) -> Items:
        return {key: item for key, item in items.items() if key not in gone} | changed

    return replace(session, ledger=updated(session.ledger), baseline=updated(session.baseline))


def restated(session: Session) -> Session:
    """The session once its client has given its baseline again, in place of all native text."""
    return replace(session, ledger={**{k: i for k, i in session.ledger.items() if not i.native}, **session.baseline})


def surely_held(session: Session) -> Session:
    """The session with only what it holds whether or not the uncertain deliveries reached it."""
    ledger = {key: item for key, item in session.ledger.items() if key not in session.unsure}
    for key, earlier in session.unsure.items():
        since = {block.id for block in session.ledger[key].blocks} if key in session.ledger else set()
        both = earlier.with_blocks(block for block in earlier.blocks if block.id in since)
        if both.blocks or both.unknown:
            ledger[key] = both
    return replace(session, ledger=ledger, unsure={})


def shown(session: Session, answer: Answer) -> Session:
    """After an answer to a client that keeps no text, so that the ledger stays as it is."""
    tokens = estimate_tokens(answer.text)
    lifetime = session.lifetime_tokens + tokens
    return replace(session, offer=None, shown=answer.ledger, tokens_used=tokens, lifetime_tokens=lifetime)


def delivered(session: Session, answer: Answer, *, uncertain: bool) -> Session:
    if uncertain:
        earlier = {key: session.ledger.get(key) or Item(key, ()) for key in answer.changed}
        session = replace(session, unsure={**earlier, **session.unsure})
    withdrawn = dict(session.withdrawn)
    for item in answer.withdrawn:
        if fresh := [block for block in item.blocks if block.id not in session.repeated]:
            withdrawn[item.key] = _joined([item.with_blocks(fresh), withdrawn.pop(item.key, None)])
    tokens = estimate_tokens(answer.text)
    return replace(
        session,
        ledger=answer.ledger,
        offer=None,
        repeated=session.repeated.difference(block.id for item in answer.withdrawn for block in item.blocks),
        doubted=frozenset() if answer.is_whole else session.doubted,
        withdrawn=_most_recent(withdrawn),
        tokens_used=session.tokens_used + tokens,
        lifetime_tokens=session.lifetime_tokens + tokens,
        named=session.named.union(answer.named),
    )


def _reset(session: Session, event: HookEvent, native: Sequence[Rule], parent: Session, now: float) -> Session:
    disk = _at_start(native)
    if event.reset is Reset.DISK_ADDED:
        return replace(_reread(session, disk, add=True), reread="add" if event.rereads else "")
    if event.reset is Reset.PARENT_LEDGER:
        return replace(parent, key=session.key, agent_type=session.agent_type, offer=None, lifetime_tokens=0)
    baselines = {Reset.DISK: disk, Reset.BASELINE: session.baseline, Reset.PARENT_BASELINE: parent.baseline}
    if event.reset is Reset.PREDECESSOR:
        baselines[event.reset] = {**parent.baseline, **_at_start([rule for rule in native if rule.personal])}
    baseline = baselines.get(event.reset or Reset.EMPTY, {})
    session = replace(_emptied(session), ledger=baseline, baseline=baseline, missed_loads=False)
    if event.moment is Moment.COMPACTED:
        return replace(session, compacted_at=now, reread="add" if session.reread == "if-compacted" else "")
    return replace(session, touched=Trail(), reread="replace" if event.rereads else "")


def _emptied(session: Session) -> Session:
    nothing = frozenset[str]()
    session = replace(session, doubted=nothing)
    return replace(
        session, offer=None, reached=Trail(), loaded=nothing, withdrawn={}, unsure={}, tokens_used=0, named=nothing
    )


def _reread(session: Session, disk: Items, *, add: bool) -> Session:
    """With `add`, the old text stays. What livectx has said of a file that is still the same stands too."""
    same = {key for key, item in disk.items() if key in session.baseline and session.baseline[key].hash == item.hash}
    ledger = {key: item for key, item in session.ledger.items() if add or key in same or key not in session.baseline}
    ledger |= {key: beside(item, ledger.get(key)) for key, item in disk.items() if key not in same}
    return replace(session, ledger=ledger, baseline=disk)


def _opened(session: Session, paths: Sequence[str], native: Sequence[Rule]) -> Session:
    here, doubted = Trail(paths), session.missed_loads
    loading = {
        rule.origin: beside(rule.as_loaded, some_version(rule.origin) if doubted else session.ledger.get(rule.origin))
        for rule in native
        if rule.scope and rule.self_loaded and rule.origin not in session.loaded and here.meets(rule.scope)
    }
    if not loading:
        return session
    return replace(session, ledger={**session.ledger, **loading}, loaded=session.loaded.union(loading))


def _at_start(native: Sequence[Rule]) -> Items:
    return {rule.origin: rule.as_loaded for rule in native if rule.scope is None and rule.self_loaded}


def _joined(versions: Sequence[Item | None]) -> Item:
    """The first version, with the blocks of all."""
    items = list(filter(None, versions))
    return items[0].with_blocks({block.id: block for item in items for block in item.blocks}.values())


def _most_recent(withdrawn: Items) -> Items:
    kept, room = list[Item](), _RECENT_BLOCKS
    for item in reversed(list(withdrawn.values())):
        if room > 0:
            kept.append(item.with_blocks(item.blocks[:room]) if len(item.blocks) > room else item)
            room -= len(item.blocks)
    return {item.key: item for item in reversed(kept)}
