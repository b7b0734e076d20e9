"""Finding out what has happened to a session, from its event, its transcript and the times of its files.

This is the half that does I/O. `sessions/transitions.py` says what becomes of the session.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from livectx.clients.conversation import Conversation
from livectx.clients.events import HookEvent, Moment, Past, Reset
from livectx.delivery import unseen
from livectx.rules.model import Rule
from livectx.sessions.state import Context, Phase, Session
from livectx.sessions.transitions import Facts, Occurrence
from livectx.text.markdown import split_lines

# An event that is handled within this time is taken to find the files as the client did.
_PROMPTLY_SECONDS = 0.3
# A client writes a compaction into its transcript about when it runs the hook for it.
_SAME_COMPACTION_SECONDS = 2.0
_AT_WORK = (Moment.PROMPT, Moment.BEFORE_TOOL, Moment.STEP, Moment.TURN_END)


@dataclass(frozen=True)
class Sighting:
    """One event of a session, with what livectx knew of the session before it."""

    conversation: Conversation
    session: Session
    event: HookEvent
    hook_began_at: float
    is_first: bool
    past: Past | None
    """What the transcript says, if events may have been missed."""
    compacted_unseen: bool
    """Whether the transcript shows a compaction for which the client has no event."""


def missed_compaction(conversation: Conversation, session: Session, event: HookEvent, offset: int) -> tuple[bool, int]:
    """Whether the transcript has, after that offset, a compaction whose hook was lost; and the next offset."""
    if event.moment not in _AT_WORK:
        return False, offset
    at, offset = conversation.last_compaction(event, offset)
    return at is not None and at > max(session.compacted_at + _SAME_COMPACTION_SECONDS, session.began_at), offset


def gather(seen: Sighting, facts: Facts) -> tuple[list[Occurrence], Facts]:
    """Return what has happened in the order in which it did, and `facts` with all that the table needs added."""
    event = seen.event
    native, prompted_unseen = _as_loaded_in_time(_as_loaded(facts.native, seen), seen, facts.now)
    if native is not facts.native:
        facts = replace(facts, native=native)
    missed, facts = _missed(seen, facts)
    if event.reset or (event.agent and seen.is_first):
        facts = _with_resets(seen, facts)
    return [*missed, *_reported(seen, prompted_unseen=prompted_unseen)], facts


def _missed(seen: Sighting, facts: Facts) -> tuple[list[Occurrence], Facts]:
    session, found = seen.session, [Occurrence.TURNS_DROPPED] if facts.dropped else []
    # Such a conversation has the text of files and deliveries from a time that nothing tells of.
    is_fork_of_unknown = seen.event.is_fork and seen.is_first and facts.parent is None
    if (past := Past() if is_fork_of_unknown else seen.past) is None:
        return found, facts
    compacted_at = past.compacted_at or 0.0
    if seen.is_first or compacted_at > session.compacted_at + _SAME_COMPACTION_SECONDS:
        found.append(Occurrence.FILES_LOADED_UNSEEN)
        ledger = unseen.ledger_from(past, facts.native, session.project)
        facts = replace(facts, unseen_ledger=ledger, unseen_compaction_at=compacted_at)
    if past.opened is not None:
        found.append(Occurrence.SCOPED_FILES_LOADED_UNSEEN)
        facts = replace(facts, unseen_scoped=unseen.scoped_files_from(past, facts.native))
    if is_fork_of_unknown or (seen.is_first and facts.text_persists and unseen.was_sent_rules(seen.event.transcript)):
        found.append(Occurrence.RULES_SENT_UNRECORDED)
    return found, facts


def _reported(seen: Sighting, *, prompted_unseen: bool) -> Iterator[Occurrence]:
    event = seen.event
    starts_subagent = bool(event.agent) and seen.is_first
    # A subagent that is taken up again keeps what it had.
    resets = event.reset is not None and not (event.agent and event.moment is Moment.START)
    if starts_subagent:
        yield Occurrence.STARTED
    if seen.compacted_unseen and not resets:
        yield Occurrence.COMPACTED
    if prompted_unseen:
        yield Occurrence.PROMPTED_UNSEEN
    if own := _own_occurrence(event, resets=resets):
        yield own
    if event.opened or event.named or event.perhaps_opened:
        yield Occurrence.PATHS_TOUCHED
    if seen.conversation.rereads_some_files:
        yield Occurrence.LIVE_FILES_READ
    if event.moment is Moment.END or event.last:
        yield Occurrence.ENDED


def _own_occurrence(event: HookEvent, *, resets: bool) -> Occurrence | None:
    match event.moment:
        case Moment.START if resets:
            return Occurrence.STARTED_WITHOUT_FILES if event.rereads else Occurrence.STARTED
        case Moment.RESUME if resets:
            return Occurrence.RESUMED_WITHOUT_FILES if event.rereads else Occurrence.RESUMED
        case Moment.COMPACTED if resets:
            return Occurrence.COMPACTED
        case Moment.PROMPT:
            return Occurrence.PROMPTED_UNCERTAINLY if event.uncertain else Occurrence.PROMPTED
        case Moment.STEP if event.repeats_uncertain:
            return Occurrence.STEPPED_CERTAINLY
        case Moment.BEFORE_TOOL | Moment.STEP | Moment.TURN_END:
            return Occurrence.STEPPED
        case Moment.NOTICE:
            return Occurrence.COMPACTION_ASKED if event.rereads else None
        case _:
            return Occurrence.CONTINUED


def _with_resets(seen: Sighting, facts: Facts) -> Facts:
    session, event, parent = seen.session, seen.event, facts.parent
    starts_subagent = bool(event.agent) and seen.is_first
    start_reset = event.reset if event.moment is Moment.START else None
    if starts_subagent and start_reset is None:
        start_reset = seen.conversation.subagent_reset(event.agent_type, session.launch)
    if parent is None and (starts_subagent or event.reset in (Reset.PREDECESSOR, Reset.PARENT_BASELINE)):
        past = seen.conversation.recall(event.transcript if event.agent else "")
        ledger = unseen.ledger_from(past, facts.native, session.project)
        context = Context(ledger=ledger, baseline=ledger, missed_loads=True)
        parent = replace(session, context=context, compacted_at=past.compacted_at or 0.0)
    compaction_reset = event.reset if event.moment is Moment.COMPACTED else None
    return replace(
        facts, parent=parent, start_reset=start_reset or Reset.DISK, compaction_reset=compaction_reset or Reset.BASELINE
    )


def _as_loaded_in_time(native: Sequence[Rule], seen: Sighting, now: float) -> tuple[Sequence[Rule], bool]:
    """Mark the rules that were edited after the client read them. Also return whether it did that unseen."""
    session, event = seen.session, seen.event
    read_at, read_unseen = seen.hook_began_at, False
    if not event.reset and session.phase in (Phase.WILL_LOAD, Phase.WILL_LOAD_MORE) and event.moment in _AT_WORK:
        replied_at = seen.conversation.recall(event.transcript).replied_at
        read_unseen = replied_at is not None and replied_at > session.last_seen
        read_at = session.last_seen if read_unseen else read_at
    elif not (event.reset or event.opened):
        return native, False
    elif event.opened and seen.conversation.reads_scoped_at_start:
        read_at = session.began_at
    if not read_unseen and now - read_at < _PROMPTLY_SECONDS:
        return native, False

    def was_edited(rule: Rule) -> bool:
        return bool(rule.path) and rule.state == "current" and unseen.edited_since(rule, read_at, slack=0)

    return [replace(rule, state="last good") if was_edited(rule) else rule for rule in native], read_unseen


def _as_loaded(native: Sequence[Rule], seen: Sighting) -> Sequence[Rule]:
    """Mark the rules for which the client is known to have just loaded some other text."""
    event = seen.event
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
    texts = [rule.text for rule in native if not (rule.personal or rule.mirror or rule.shared)]
    if not seen.conversation.loaded_otherwise(event.transcript, texts):
        return native
    return [rule if rule.personal or rule.state != "current" else replace(rule, state="last good") for rule in native]
