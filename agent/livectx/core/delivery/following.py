"""Finding out what has happened to a session, from its event, its transcript and the times of its files.

This is the half that does I/O. `sessions/transitions.py` says what becomes of the session.
"""

import time
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial

from livectx.core.clients.conversation import Conversation
from livectx.core.clients.events import HookEvent, Moment, Past, Reset, Sent
from livectx.core.delivery import unseen
from livectx.core.delivery.hook import Hook, SessionCache
from livectx.core.delivery.loaded_skills import with_loaded_skills
from livectx.core.delivery.reported_files import with_reported_files
from livectx.core.delivery.views import Views
from livectx.core.rules.model import MIRROR, SHARED, Rule
from livectx.core.sessions.state import Context, Phase, Session
from livectx.core.sessions.transitions import Facts, Occurrence, advance
from livectx.plumbing.lookups import existing_part
from livectx.text.markdown import split_lines
from livectx.text.paths import folders_down_to, is_within

# A start or a compaction that is reported again within this time, with nothing between, is the same one.
_REPEAT_SECONDS = 5
# An event that is handled within this time is taken to find the files as the client did.
_PROMPTLY_SECONDS = 0.3
# A client writes a compaction into its transcript about when it runs the hook for it.
_SAME_COMPACTION_SECONDS = 2.0
_AT_WORK = (Moment.PROMPT, Moment.BEFORE_TOOL, Moment.STEP, Moment.TURN_END)


def with_actions_and_paths(hook: Hook) -> HookEvent:
    """The folders in which the session works count among the paths that its event names."""
    session, event = hook.session, hook.conversation.with_actions(_unless_repeated(hook.cache, hook.event), hook.finder)
    if event.agent and hook.is_first and hook.conversation.may_be_remote(event.agent_type, session.launch):
        event = replace(event, takes_text=False)
    folders = (hook.finder.real_cwd, *(run.folder for action in event.actions for run in action.runs if run.folder))
    if new := [one for one in folders if is_within(one, session.project) and not is_within(session.launch.folder, one)]:
        event = replace(event, named=(*event.named, *dict.fromkeys(new)))
    return event.without_paths(hook.project.settings.excludes)


def follow_event(hook: Hook, views: Views) -> Session:
    """Have the project read its files, and return the session as the event has left it."""
    session, event, cache, conversation = hook.session, hook.event, hook.cache, hook.conversation
    paths = (*event.opened, *event.named)
    if skills := hook.guarding_skills:
        hook.project.follow_skills(skills)
    if event.can_be_refused:
        # Reading updates `project.rule_set`. Guards hold in every client, so all clients' files must be fresh.
        hook.project.read(asked=hook.request.asked)
    if hook.is_skipped:
        # Its session is not followed, but guards will look at `project.rule_set`.
        hook.project.read(session.launch, _folders_of(paths, session), hook.request.asked)
        return session

    # What the transcript says that no hook has.
    missed, searched = missed_compaction(conversation, session, event, cache.compactions_read)
    is_new = event.reset in (Reset.DISK, Reset.PREDECESSOR) or (event.reset and event.moment is Moment.START)
    starts_afresh = event.agent or event.is_fork or is_new
    past = None if (cache.saw_every_event and not missed) or starts_afresh else conversation.recall(event.transcript)
    dropped, cache.transcript_read = dropped_deliveries(conversation, session, event, cache.transcript_read)

    if not cache.saw_every_event:
        # From now on, the watcher finds a nested file that appears in a folder where the session has been.
        paths += (*session.touched.paths, *((past and past.opened) or ()))
    rule_set = hook.project.read(session.launch, _folders_of(paths, session), hook.request.asked)
    compacted, offset = conversation.read_on(event.transcript, session.transcript_offset)

    now = time.time()
    native, prompted = _as_loaded_in_time(_as_loaded(rule_set.disk.native[session.launch], hook), hook, now)
    facts = Facts(
        now=now,
        rule_set=rule_set,
        native=native,
        view_of=partial(views.view_of, rule_set=rule_set, asked=hook.request.asked),
        text_persists=conversation.persists,
        reloads_scoped=conversation.reloads_scoped,
        repeats_invoked_skills=conversation.repeats_invoked_skills,
        parent=hook.inherits_from,
        opened=event.opened,
        named=event.named,
        existing_part=partial(existing_part, root=session.project),
        dropped=dropped,
    )
    earlier, facts = _missed(hook, past, facts)
    if event.reset or (event.agent and hook.is_first):
        facts = _with_resets(hook, facts)
    reported = _reported(hook, compacted_unseen=compacted or (missed and past is None), prompted_unseen=prompted)
    session = advance(session, (*earlier, *reported), facts)

    # A resume rewrites the transcript in a way that looks like a compaction.
    if (offset := None if event.moment is Moment.RESUME else offset) != session.transcript_offset:
        session = replace(session, transcript_offset=offset)
    if event.moment in (Moment.PROMPT, Moment.STEP):
        loaded, cache.files_read = conversation.loaded_files(event.transcript, cache.files_read)
        session = with_reported_files(session, loaded, event.folder, hook.project)
    session = with_loaded_skills(session, hook)
    cache.saw_every_event, cache.compactions_read = True, searched
    cache.last_event = HookEvent(Moment.STEP, "", event.session, "", "", agent=event.agent, transcript=event.transcript)
    return session


def missed_compaction(conversation: Conversation, session: Session, event: HookEvent, offset: int) -> tuple[bool, int]:
    """Whether the transcript has, after that offset, a compaction whose hook was lost; and the next offset."""
    if event.moment not in _AT_WORK:
        return False, offset
    at, offset = conversation.last_compaction(event, offset)
    return at is not None and at > max(session.compacted_at + _SAME_COMPACTION_SECONDS, session.began_at), offset


def dropped_deliveries(
    conversation: Conversation, session: Session, event: HookEvent, offset: int
) -> tuple[list[Sent], int]:
    sent = [checkpoint.sent for checkpoint in session.context.checkpoints]
    return conversation.dropped(event, sent, offset, session.launch) if sent else ([], offset)


def _folders_of(paths: Iterable[str], session: Session) -> set[str]:
    """Return those that may hold a rule file which is new. A path that is named may itself be a folder."""
    top = session.project
    return {folder for path in paths if is_within(path, top) for folder in folders_down_to(path, top)}


def _unless_repeated(cache: SessionCache, event: HookEvent) -> HookEvent:
    """A hook that is registered twice reports each reset twice, and the text given at the first is still there."""
    now, kind, (last_kind, last_time) = time.time(), (event.moment, event.reset), cache.last_reset
    if event.reset and event.takes_text and kind == last_kind and now - last_time < _REPEAT_SECONDS:
        return replace(event, moment=Moment.START, reset=None, rereads=False, is_fork=False)
    if event.moment is not Moment.NOTICE or event.rereads:
        cache.last_reset = (kind if event.reset else None), now
    return event


def _missed(hook: Hook, past: Past | None, facts: Facts) -> tuple[list[Occurrence], Facts]:
    session, found = hook.session, [Occurrence.TURNS_DROPPED] if facts.dropped else []
    # Such a conversation has the text of files and deliveries from a time that nothing tells of.
    is_fork_of_unknown = hook.event.is_fork and hook.is_first and facts.parent is None
    if (past := Past() if is_fork_of_unknown else past) is None:
        return found, facts
    compacted_at = past.compacted_at or 0.0
    if hook.is_first or compacted_at > session.compacted_at + _SAME_COMPACTION_SECONDS:
        found.append(Occurrence.FILES_LOADED_UNSEEN)
        ledger = unseen.ledger_from(past, facts.native, session.project)
        facts = replace(facts, unseen_ledger=ledger, unseen_compaction_at=compacted_at)
    if past.opened is not None:
        found.append(Occurrence.SCOPED_FILES_LOADED_UNSEEN)
        facts = replace(facts, unseen_scoped=unseen.scoped_files_from(past, facts.native))
    if is_fork_of_unknown or (hook.is_first and facts.text_persists and unseen.was_sent_rules(hook.event.transcript)):
        found.append(Occurrence.RULES_SENT_UNRECORDED)
    return found, facts


def _reported(hook: Hook, *, compacted_unseen: bool, prompted_unseen: bool) -> Iterator[Occurrence]:
    event = hook.event
    starts_subagent = bool(event.agent) and hook.is_first
    # A subagent that is taken up again keeps what it had.
    resets = event.reset is not None and not (event.agent and event.moment is Moment.START)
    if starts_subagent:
        yield Occurrence.STARTED
    if compacted_unseen and not resets:
        yield Occurrence.COMPACTED
    if prompted_unseen:
        yield Occurrence.PROMPTED_UNSEEN
    if own := _own_occurrence(event, resets=resets):
        yield own
    if event.opened or event.named:
        yield Occurrence.PATHS_TOUCHED
    if hook.conversation.rereads_some_files:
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


def _with_resets(hook: Hook, facts: Facts) -> Facts:
    session, event, parent = hook.session, hook.event, facts.parent
    starts_subagent = bool(event.agent) and hook.is_first
    start_reset = event.reset if event.moment is Moment.START else None
    if starts_subagent and start_reset is None:
        start_reset = hook.conversation.subagent_reset(event.agent_type, session.launch)
    if parent is None and (starts_subagent or event.reset in (Reset.PREDECESSOR, Reset.PARENT_BASELINE)):
        past = hook.conversation.recall(event.transcript if event.agent else "")
        ledger = unseen.ledger_from(past, facts.native, session.project)
        context = Context(ledger=ledger, baseline=ledger, missed_loads=True)
        parent = replace(session, context=context, compacted_at=past.compacted_at or 0.0)
    compaction_reset = event.reset if event.moment is Moment.COMPACTED else None
    return replace(
        facts, parent=parent, start_reset=start_reset or Reset.DISK, compaction_reset=compaction_reset or Reset.BASELINE
    )


def _as_loaded_in_time(native: Sequence[Rule], hook: Hook, now: float) -> tuple[Sequence[Rule], bool]:
    """Mark the rules that were edited after the client read them. Also return whether it did that unseen."""
    session, event = hook.session, hook.event
    read_at, read_unseen = hook.request.began_at, False
    if not event.reset and session.phase in (Phase.WILL_LOAD, Phase.WILL_LOAD_MORE) and event.moment in _AT_WORK:
        replied_at = hook.conversation.recall(event.transcript).replied_at
        read_unseen = replied_at is not None and replied_at > session.last_seen
        read_at = session.last_seen if read_unseen else read_at
    elif not (event.reset or event.opened):
        return native, False
    elif event.opened and hook.conversation.reads_scoped_at_start:
        read_at = session.began_at
    if not read_unseen and now - read_at < _PROMPTLY_SECONDS:
        return native, False

    def was_edited(rule: Rule) -> bool:
        return bool(rule.path) and rule.state == "current" and unseen.edited_since(rule, read_at, slack=0)

    return [replace(rule, state="last good") if was_edited(rule) else rule for rule in native], read_unseen


def _as_loaded(native: Sequence[Rule], hook: Hook) -> Sequence[Rule]:
    """Mark the rules for which the client is known to have just loaded some other text."""
    event = hook.event
    if event.loaded is not None and any(rule.kind is MIRROR for rule in native):
        # A refresh may have rewritten a mirror in the moment since the client read it.
        loaded = "\n".join(split_lines(event.loaded))
        return [
            replace(rule, blocks=tuple(b for b in rule.blocks if b.text in loaded))
            if rule.kind is MIRROR and rule.loads == "live" and not all(block.text in loaded for block in rule.blocks)
            else rule
            for rule in native
        ]
    if event.reset not in (Reset.DISK, Reset.DISK_ADDED):
        return native
    texts = [rule.text for rule in native if not (rule.personal or rule.kind in (MIRROR, SHARED))]
    if not hook.conversation.loaded_otherwise(event.transcript, texts):
        return native
    return [rule if rule.personal or rule.state != "current" else replace(rule, state="last good") for rule in native]
