"""How each event changes what a session is known to hold. Pure."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import replace

from livectx.clients.events import HookEvent, Moment, Reset
from livectx.delivery.outdated import before_change, with_earlier_versions, with_recent
from livectx.rules.answer import Answer
from livectx.rules.items import Items, some_version
from livectx.rules.model import Rule
from livectx.rules.trail import Trail
from livectx.store.session import Session
from livectx.text.measure import estimate_tokens


def observe(
    session: Session,
    event: HookEvent,
    native: Sequence[Rule],
    parent: Session | None,
    now: float,
    *,
    read_unseen: bool = False,
) -> Session:
    """The session after the client has done what the event reports.

    With `read_unseen`, the client is known to have read its files at a prompt that livectx missed.
    """
    if event.reset:
        session = _reset(session, event, native, parent or session, now)
    elif event.rereads:
        session = replace(session, reread="if-compacted")
    elif session.reread and event.moment in (Moment.PROMPT, Moment.STEP):
        if session.reread != "if-compacted" and (event.moment is Moment.PROMPT or read_unseen):
            # A file that has gone since an unseen reading may have been there for it.
            session = _reread(session, _at_start(native), add=session.reread == "add" or read_unseen)
        session = replace(session, reread="")
    touched = session.touched.extended((*event.opened, *event.named, *event.perhaps_opened))
    reached = session.reached.extended(event.opened)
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


def forked(session: Session, parent: Session) -> Session:
    """A new session that begins with a copy of its parent's conversation."""
    own = {name: getattr(session, name) for name in ("key", "project", "launch", "folder_id", "repository", "began_at")}
    return replace(parent, **own, offer=None, lifetime_tokens=0, ended=False, told_unreadable=frozenset())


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
    managed = {key: item for key, item in session.ledger.items() if not item.native}
    told = [item for item in session.ledger.values() if item.native and not item.live]
    return with_earlier_versions(replace(session, ledger={**managed, **session.baseline}), told)


def shown(session: Session, answer: Answer) -> Session:
    """After an answer to a client that keeps no text, so that the ledger stays as it is."""
    tokens = estimate_tokens(answer.text)
    lifetime = session.lifetime_tokens + tokens
    return replace(session, offer=None, shown=answer.ledger, tokens_used=tokens, lifetime_tokens=lifetime)


def delivered(session: Session, answer: Answer, *, uncertain: bool) -> Session:
    if uncertain:
        session = replace(session, unsure={**before_change(session.ledger, answer.ledger), **session.unsure})
    tokens = estimate_tokens(answer.text)
    return replace(
        with_recent(session, answer.withdrawn),
        ledger=answer.ledger,
        outdated=answer.outdated,
        offer=None,
        tokens_used=session.tokens_used + tokens,
        lifetime_tokens=session.lifetime_tokens + tokens,
        named=session.named.union(answer.named),
    )


def _reset(session: Session, event: HookEvent, native: Sequence[Rule], parent: Session, now: float) -> Session:
    disk = _at_start(native)
    if event.reset is Reset.DISK_ADDED:
        return replace(_reread(session, disk, add=True), reread="add" if event.rereads else "")
    if event.reset is Reset.PARENT_LEDGER:
        return replace(
            parent, key=session.key, agent_type=session.agent_type, offer=None, lifetime_tokens=0, checkpoints=()
        )
    baselines = {Reset.DISK: disk, Reset.BASELINE: session.baseline, Reset.PARENT_BASELINE: parent.baseline}
    if event.reset is Reset.PREDECESSOR:
        baselines[event.reset] = {**parent.baseline, **_at_start([rule for rule in native if rule.personal])}
    baseline = baselines.get(event.reset or Reset.EMPTY, {})
    session = replace(_emptied(session), ledger=baseline, baseline=baseline, missed_loads=False)
    if event.reset is Reset.EMPTY:
        session = replace(session, without_native=True)
    if event.moment is Moment.COMPACTED:
        return replace(session, compacted_at=now, reread="add" if session.reread == "if-compacted" else "")
    return replace(session, touched=Trail(), reread="replace" if event.rereads else "")


def _emptied(session: Session) -> Session:
    nothing = frozenset[str]()
    session = replace(session, outdated={}, checkpoints=())
    return replace(
        session, offer=None, reached=Trail(), loaded=nothing, withdrawn={}, unsure={}, tokens_used=0, named=nothing
    )


def _reread(session: Session, disk: Items, *, add: bool) -> Session:
    """With `add`, the old text stays. What livectx has said of a file that is still the same stands too."""
    same = {key for key, item in disk.items() if key in session.baseline and session.baseline[key].hash == item.hash}
    ledger = {key: item for key, item in session.ledger.items() if add or key in same or key not in session.baseline}
    return _loading(replace(session, ledger=ledger, baseline=disk), {k: i for k, i in disk.items() if k not in same})


def _loading(session: Session, items: Items) -> Session:
    """The session once its client has added these files to the conversation, whatever it had of them before."""
    earlier = [session.ledger[key] for key in items if key in session.ledger]
    return with_earlier_versions(replace(session, ledger={**session.ledger, **items}), earlier)


def _opened(session: Session, paths: Sequence[str], native: Sequence[Rule]) -> Session:
    here = Trail(paths)
    loading = {
        rule.origin: some_version(rule.origin) if session.missed_loads else rule.as_loaded
        for rule in native
        if rule.scope and rule.self_loaded and rule.origin not in session.loaded and here.meets(rule.scope)
    }
    if not loading:
        return session
    return replace(_loading(session, loading), loaded=session.loaded.union(loading))


def _at_start(native: Sequence[Rule]) -> Items:
    return {rule.origin: rule.as_loaded for rule in native if rule.scope is None and rule.self_loaded}
