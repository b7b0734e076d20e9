"""Following a session through one event: everything that the client has done to its context."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace

from livectx.clients.client import Client
from livectx.clients.events import HookEvent, Moment, Past, Reset
from livectx.delivery import catching_up, ledgers, outdated
from livectx.rules.globs import Scope
from livectx.rules.items import Items
from livectx.rules.model import Rule, RuleSet
from livectx.store.session import Session
from livectx.text.markdown import split_lines

# An event that is handled within this time is taken to find the files as the client did.
_PROMPTLY_SECONDS = 0.3


@dataclass(frozen=True)
class Circumstances:
    client: Client
    rule_set: RuleSet
    view_of: Callable[[Session], Items]
    now: float
    hook_began_at: float
    first_seen: bool
    past: Past | None
    """What the transcript says, if events may have been missed."""
    parent: Session | None
    """A subagent's parent, or the conversation that was cleared or forked to make this one."""


def follow(session: Session, event: HookEvent, around: Circumstances) -> Session:
    client, parent = around.client, around.parent
    native = _as_loaded(around.rule_set.disk.native[session.launch], event, client)
    native, read_unseen = _as_loaded_in_time(native, session, event, around)
    if event.is_fork and around.first_seen and parent is None:
        # Its conversation has the text of files and deliveries from a time that nothing tells of.
        session = catching_up.with_unknown_deliveries(catching_up.from_past(session, Past(), native))
    elif around.past:
        session = catching_up.caught_up(session, around.past, native, around.first_seen)
        if around.first_seen and client.conversation.persists:
            session = catching_up.with_lost_deliveries(session, event.transcript)
    if parent is None and (event.reset is Reset.PREDECESSOR or (event.agent and around.first_seen)):
        parent = catching_up.from_past(
            session, client.conversation.recall(event.transcript if event.agent else ""), native
        )
    if event.agent and around.first_seen and event.moment is Moment.START:
        event = replace(
            event, reset=event.reset or client.conversation.subagent_reset(event.agent_type, session.launch)
        )
    elif event.agent and around.first_seen:
        start = replace(
            event, moment=Moment.START, reset=client.conversation.subagent_reset(event.agent_type, session.launch)
        )
        session = ledgers.observe(session, start, native, parent, around.now)
    elif event.agent and event.moment is Moment.START:
        event = replace(event, reset=None)  # A subagent that is taken up again keeps what it had.

    # A resume rewrites the transcript in a way that looks like a compaction.
    compacted, offset = client.conversation.read_on(event.transcript, session.transcript_offset)
    offset = None if event.moment is Moment.RESUME else offset
    if compacted and not event.reset:
        unseen = replace(event, moment=Moment.COMPACTED, reset=Reset.BASELINE, opened=(), named=())
        session = _observe(session, unseen, native, parent, around)
    if offset != session.transcript_offset:
        session = replace(session, transcript_offset=offset)

    if event.moment is Moment.PROMPT and session.unsure:
        session = replace(outdated.if_never_delivered(session, session.unsure.values()), unsure={})
    session = _observe(session, event, native, parent, around, read_unseen=read_unseen)
    session = _with_short_trails(session, around.rule_set)
    before, session = session, ledgers.with_live(session, native)
    if session is not before and client.conversation.persists:
        # Codex states all its native files anew when one changes, the stale ones too.
        session = ledgers.restated(session)
    ended = event.moment is Moment.END or event.last
    return session if session.ended == ended or event.moment is Moment.NOTICE else replace(session, ended=ended)


def _observe(
    before: Session,
    event: HookEvent,
    native: Sequence[Rule],
    parent: Session | None,
    around: Circumstances,
    *,
    read_unseen: bool = False,
) -> Session:
    session = ledgers.observe(before, event, native, parent, around.now, read_unseen=read_unseen)
    if event.moment is not Moment.COMPACTED:
        return session
    if not around.client.conversation.reloads_scoped:
        session = replace(session, reached=before.reached, loaded=before.loaded)
    if not around.client.conversation.persists:
        return session
    existing = {rule.origin for rule in (*around.rule_set.native[session.launch], *around.rule_set.managed)}
    return outdated.after_compaction(session, before, around.view_of(session), existing)


def _with_short_trails(session: Session, rule_set: RuleSet) -> Session:
    def scopes() -> Iterator[Scope]:
        return (rule.scope for own in (rule_set.managed, rule_set.native[session.launch]) for rule in own if rule.scope)

    touched, reached = session.touched.shortened(scopes()), session.reached.shortened(scopes())
    if touched is session.touched and reached is session.reached:
        return session
    return replace(session, touched=touched, reached=reached)


def _as_loaded_in_time(
    native: Sequence[Rule], session: Session, event: HookEvent, around: Circumstances
) -> tuple[Sequence[Rule], bool]:
    """The native rules, marked if they were edited after the client read them. Also whether it did that unseen."""
    read_at, read_unseen = around.hook_began_at, False
    if not event.reset and session.reread in ("add", "replace") and event.moment in (Moment.PROMPT, Moment.STEP):
        replied_at = around.client.conversation.recall(event.transcript).replied_at
        read_unseen = replied_at is not None and replied_at > session.last_seen
        read_at = session.last_seen if read_unseen else read_at
    elif not (event.reset or event.opened):
        return native, False
    if not read_unseen and around.now - read_at < _PROMPTLY_SECONDS:
        return native, False
    edited = (
        catching_up.edited_since(rule, read_at, slack=0) and rule.path and rule.state == "current" for rule in native
    )
    return [
        replace(rule, state="last good") if is_edited else rule for rule, is_edited in zip(native, edited, strict=True)
    ], read_unseen


def _as_loaded(native: Sequence[Rule], event: HookEvent, client: Client) -> Sequence[Rule]:
    """The native rules, marked if the client is known to have just loaded some other text for them."""
    if event.loaded is not None and any(rule.mirror for rule in native):
        # A refresh may have rewritten a mirror in the moment since the client read it.
        loaded = "\n".join(split_lines(event.loaded))
        return [
            replace(rule, blocks=tuple(b for b in rule.blocks if b.text in loaded))
            if rule.mirror and rule.live and not all(block.text in loaded for block in rule.blocks)
            else rule
            for rule in native
        ]
    if event.reset not in (Reset.DISK, Reset.DISK_ADDED):
        return native
    texts = [rule.text for rule in native if not (rule.personal or rule.mirror)]
    if not client.conversation.loaded_otherwise(event.transcript, texts):
        return native
    return [rule if rule.personal or rule.state != "current" else replace(rule, state="last good") for rule in native]
