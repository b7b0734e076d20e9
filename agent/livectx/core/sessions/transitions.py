"""The table that says how a session changes with each thing that happens to it.

One hook can stand for several *occurrences*: first those that livectx missed, then the event itself, then what
the client did along with it. `delivery/following.py` lists them in the order in which they happened, and gathers
the `Facts` that they need. Each row of the table then gives an effect on the session, and its next phase.
"""

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from enum import Enum, auto

from livectx.core.clients.events import Reset, Sent
from livectx.core.rules.globs import Scope
from livectx.core.rules.items import Item, Items
from livectx.core.rules.model import Rule, RuleSet
from livectx.core.rules.trail import Trail
from livectx.core.sessions import dropped_turns, ledgers, outdated, skills
from livectx.core.sessions.state import Context, Phase, Session

_UNRECORDED = Item("the rules that livectx sent earlier", (), unknown=True)


class Occurrence(Enum):
    """Something that happens to a session. The members are in the order in which those of one hook happen."""

    TURNS_DROPPED = auto()
    """The client has taken some turns out of the conversation, with what was delivered in them."""
    FILES_LOADED_UNSEEN = auto()
    """It started or compacted while livectx was away."""
    SCOPED_FILES_LOADED_UNSEEN = auto()
    RULES_SENT_UNRECORDED = auto()
    """The conversation has text from livectx of which there is no record."""

    STARTED = auto()
    STARTED_WITHOUT_FILES = auto()
    """The client reads its native files only at the first prompt."""
    RESUMED = auto()
    RESUMED_WITHOUT_FILES = auto()
    COMPACTION_ASKED = auto()
    COMPACTED = auto()
    PROMPTED_UNSEEN = auto()
    """The model has replied to a prompt that livectx missed."""
    PROMPTED = auto()
    PROMPTED_UNCERTAINLY = auto()
    """The client may discard the text that is given at this prompt."""
    STEPPED = auto()
    STEPPED_CERTAINLY = auto()
    """Such a client has finished a tool step, at which it keeps the text."""
    CONTINUED = auto()
    """There is some other sign that the session is at work, as when a subagent is taken up again."""

    PATHS_TOUCHED = auto()
    LIVE_FILES_READ = auto()
    ENDED = auto()


@dataclass(frozen=True)
class Facts:
    """What the effects need to know beside the session. Each occurrence uses only a few of these."""

    now: float
    rule_set: RuleSet
    native: Sequence[Rule]
    """The session's native files, as its client would find them."""
    view_of: Callable[[Session], Items]
    text_persists: bool = True
    reloads_scoped: bool = True
    repeats_invoked_skills: bool = False

    start_reset: Reset = Reset.DISK
    compaction_reset: Reset = Reset.BASELINE
    parent: Session | None = None
    """A subagent's parent, or the conversation that was cleared to make this one."""
    opened: Sequence[str] = ()
    named: Sequence[str] = ()
    existing_part: Callable[[str], str] = lambda path: ""
    """Gives the longest start of a path that exists in the project."""

    dropped: Collection[Sent] = ()
    unseen_ledger: Items = field(default_factory=dict)
    unseen_compaction_at: float = 0.0
    unseen_scoped: Items = field(default_factory=dict)


Effect = Callable[[Session, Facts], Session]
Row = tuple[Effect, Phase | None]
"""An effect, and the next phase, or None if the phase stays as the effect leaves it."""


def advance(session: Session, occurrences: Iterable[Occurrence], facts: Facts) -> Session:
    """Return the session after those occurrences. It is the same object if nothing has changed."""
    for occurrence in occurrences:
        rows = TRANSITIONS[occurrence]
        effect, phase = rows.get(session.phase) or rows[ANY_OTHER]
        session = effect(session, facts)
        if phase and phase is not session.phase:
            session = replace(session, phase=phase)
    return session


def forked(session: Session, parent: Session) -> Session:
    """Return a new session as it is with a copy of its parent's conversation."""
    return replace(
        _with_conversation_of(session, parent),
        context=parent.context,
        told=parent.told._replace(faults=frozenset()),
    )


def _nothing(session: Session, facts: Facts) -> Session:
    return session


def _drop_deliveries(session: Session, facts: Facts) -> Session:
    return _with_context(session, dropped_turns.without_deliveries(session.context, facts.dropped))


def _assume_unseen_ledger(session: Session, facts: Facts) -> Session:
    context = replace(_new_context(session, facts.unseen_ledger), missed_loads=True)
    compacted = replace(session, context=context, compacted_at=facts.unseen_compaction_at)
    return _with_summary(compacted, session.context, facts)


def _add_unseen_scoped_files(session: Session, facts: Facts) -> Session:
    return _with_context(session, ledgers.with_unseen_loads(session.context, facts.unseen_scoped))


def _doubt_earlier_rules(session: Session, facts: Facts) -> Session:
    """Some of them may have gone since, so the next delta withdraws them all."""
    ledger = {**session.context.ledger, _UNRECORDED.key: _UNRECORDED}
    return _with_context(session, replace(session.context, ledger=ledger))


def _start(session: Session, facts: Facts) -> Session:
    if facts.start_reset is Reset.PARENT_LEDGER:
        parent = facts.parent or session
        return replace(_with_conversation_of(session, parent), began_at=parent.began_at)
    return replace(session, context=_after_reset(session, facts.start_reset, facts), touched=Trail())


def _compact(session: Session, facts: Facts) -> Session:
    before = session.context
    context = _after_reset(session, facts.compaction_reset, facts)
    if not facts.reloads_scoped:
        context = replace(context, reached=before.reached, loaded=before.loaded)
    return _with_summary(replace(session, context=context, compacted_at=facts.now), before, facts)


def _with_summary(session: Session, before: Context, facts: Facts) -> Session:
    """A compaction's summary may have kept any text of the context before it."""
    if facts.repeats_invoked_skills and before.invoked:
        session = replace(session, context=skills.with_invoked_again(session.context, before))
    if not facts.text_persists:
        return session
    existing = {rule.origin for rule in (*facts.rule_set.native[session.launch], *facts.rule_set.managed)}
    existing.update(facts.rule_set.skills)
    return _with_context(session, outdated.after_compaction(session.context, before, facts.view_of(session), existing))


def _load_more(session: Session, facts: Facts) -> Session:
    disk = ledgers.loaded_at_start(facts.native)
    return _with_context(session, ledgers.after_reading_again(session.context, disk, old_text_stays=True))


def _repeat_unsure(session: Session, facts: Facts) -> Session:
    """Now it is certain that this session gets the text, so what may have gone astray is sent once more."""
    if not (unsure := session.context.unsure):
        return session
    return _with_context(session, replace(outdated.if_never_delivered(session.context, unsure.values()), unsure={}))


def _prompt_and_load(session: Session, facts: Facts) -> Session:
    session, disk = _repeat_unsure(session, facts), ledgers.loaded_at_start(facts.native)
    return _with_context(session, ledgers.after_reading_again(session.context, disk, old_text_stays=False))


def _prompt_and_load_more(session: Session, facts: Facts) -> Session:
    return _load_more(_repeat_unsure(session, facts), facts)


def _touch_paths(session: Session, facts: Facts) -> Session:
    def scopes() -> Iterator[Scope]:
        rules = (*facts.rule_set.managed, *facts.rule_set.native[session.launch])
        yield from (rule.scope for rule in rules if rule.scope)

    context = ledgers.after_opening(session.context, facts.opened, facts.native) if facts.opened else session.context
    if (reached := context.reached.shortened(scopes())) is not context.reached:
        context = replace(context, reached=reached)
    touched = session.touched.extended(facts.opened).with_named(facts.named, facts.existing_part, scopes())
    if (touched := touched.shortened(scopes())) is not session.touched:
        session = replace(session, touched=touched)
    return _with_context(session, context)


def _read_live_files(session: Session, facts: Facts) -> Session:
    context = ledgers.with_live_files(session.context, facts.native)
    if context is not session.context and facts.text_persists:
        # Codex states all its native files anew when one changes, the stale ones too.
        context = ledgers.with_baseline_restated(context)
    return _with_context(session, context)


ANY_OTHER = None

TRANSITIONS: Mapping[Occurrence, Mapping[Phase | None, Row]] = {
    Occurrence.TURNS_DROPPED: {ANY_OTHER: (_drop_deliveries, None)},
    Occurrence.FILES_LOADED_UNSEEN: {ANY_OTHER: (_assume_unseen_ledger, None)},
    Occurrence.SCOPED_FILES_LOADED_UNSEEN: {ANY_OTHER: (_add_unseen_scoped_files, None)},
    Occurrence.RULES_SENT_UNRECORDED: {ANY_OTHER: (_doubt_earlier_rules, None)},
    Occurrence.STARTED: {ANY_OTHER: (_start, Phase.RUNNING)},
    Occurrence.STARTED_WITHOUT_FILES: {ANY_OTHER: (_start, Phase.WILL_LOAD)},
    Occurrence.RESUMED: {ANY_OTHER: (_load_more, Phase.RUNNING)},
    Occurrence.RESUMED_WITHOUT_FILES: {ANY_OTHER: (_load_more, Phase.WILL_LOAD_MORE)},
    Occurrence.COMPACTION_ASKED: {Phase.ENDED: (_nothing, None), ANY_OTHER: (_nothing, Phase.WILL_COMPACT)},
    Occurrence.COMPACTED: {Phase.WILL_COMPACT: (_compact, Phase.WILL_LOAD_MORE), ANY_OTHER: (_compact, Phase.RUNNING)},
    Occurrence.PROMPTED_UNSEEN: {
        # A file that has gone since that prompt may have been there for it, so no old text is counted as gone.
        Phase.WILL_LOAD: (_load_more, Phase.RUNNING),
        Phase.WILL_LOAD_MORE: (_load_more, Phase.RUNNING),
        ANY_OTHER: (_nothing, Phase.RUNNING),
    },
    Occurrence.PROMPTED: {
        Phase.WILL_LOAD: (_prompt_and_load, Phase.RUNNING),
        Phase.WILL_LOAD_MORE: (_prompt_and_load_more, Phase.RUNNING),
        ANY_OTHER: (_repeat_unsure, Phase.RUNNING),
    },
    Occurrence.PROMPTED_UNCERTAINLY: {ANY_OTHER: (_nothing, Phase.RUNNING)},
    Occurrence.STEPPED: {ANY_OTHER: (_nothing, Phase.RUNNING)},
    Occurrence.STEPPED_CERTAINLY: {ANY_OTHER: (_repeat_unsure, Phase.RUNNING)},
    Occurrence.CONTINUED: {Phase.ENDED: (_nothing, Phase.RUNNING), ANY_OTHER: (_nothing, None)},
    Occurrence.PATHS_TOUCHED: {ANY_OTHER: (_touch_paths, None)},
    Occurrence.LIVE_FILES_READ: {ANY_OTHER: (_read_live_files, None)},
    Occurrence.ENDED: {ANY_OTHER: (_nothing, Phase.ENDED)},
}


def _after_reset(session: Session, reset: Reset, facts: Facts) -> Context:
    inherited = (facts.parent or session).context.baseline
    match reset:
        case Reset.EMPTY:
            return Context(without_native=True)
        case Reset.BASELINE:
            return _new_context(session, session.context.baseline)
        case Reset.PARENT_BASELINE:
            return _new_context(session, inherited)
        case Reset.PREDECESSOR:
            personal = ledgers.loaded_at_start([rule for rule in facts.native if rule.personal])
            return _new_context(session, {**inherited, **personal})
        case _:
            return _new_context(session, ledgers.loaded_at_start(facts.native))


def _new_context(session: Session, baseline: Items) -> Context:
    return Context(ledger=baseline, baseline=baseline, without_native=session.context.without_native)


def _with_conversation_of(session: Session, parent: Session) -> Session:
    return replace(
        session,
        context=replace(parent.context, checkpoints=()),
        touched=parent.touched,
        shown=parent.shown,
        version=parent.version,
        told=parent.told,
        compacted_at=parent.compacted_at,
        transcript_offset=parent.transcript_offset,
    )


def _with_context(session: Session, context: Context) -> Session:
    return session if context is session.context else replace(session, context=context)
