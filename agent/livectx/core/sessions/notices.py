"""What the user is told once, beside the receipts, so that silence means "nothing new" and nothing else."""

from collections.abc import Collection
from dataclasses import replace

from livectx.core.delta.receipts import pause_notice, protected_notice, review_notice, unreadable_notice
from livectx.core.rules.model import Rule, RuleSet
from livectx.core.sessions.state import Session
from livectx.plumbing.system import PROTECTED
from livectx.text.measure import digest


def due_notices(
    session: Session, rule_set: RuleSet, changed: Collection[str], alerts: Collection[str] = ()
) -> tuple[Session, list[str]]:
    """The notices that the session's user has not had, and the session once they are given.

    `changed` is the keys that this answer has news of. `alerts` is what is wrong for every session.
    """
    notices = []
    if rule_set.edited_in_pause and session.told.pause != rule_set.disk.version:
        session = replace(session, told=session.told._replace(pause=rule_set.disk.version))
        notices.append(pause_notice(rule_set.state, rule_set.version, rule_set.edited_in_pause))
    if rule_set.problems or alerts or session.told.faults:
        session, of_faults = _fault_notices(session, rule_set, () if session.key.agent else alerts)
        notices += of_faults
    if rule_set.held_changes or session.told.waiting:
        session, notice = _review_notice(session, rule_set, changed)
        notices += [notice] if notice else []
    return session, notices


def _fault_notices(session: Session, rule_set: RuleSet, alerts: Collection[str]) -> tuple[Session, list[str]]:
    """A fault that has ended is forgotten, so the user is told again if it comes back."""
    native, told = _own_files(session, rule_set), session.told.faults
    loaded = {rule.origin for rule in native if rule.state != "current" and rule.origin in session.context.ledger}
    loaded |= rule_set.disk.unreadable
    protected = {problem.source: problem for problem in rule_set.problems if problem.message.startswith(PROTECTED)}
    unreadable = {one.source: one for one in rule_set.problems if one.source in loaded and one.source not in protected}
    alerts = [*alerts, *(f"git {one.message}" for one in rule_set.problems if one.source == "git")]
    notices = [alert for alert in alerts if digest(alert) not in told]
    for notice_of, faults in ((protected_notice, protected), (unreadable_notice, unreadable)):
        if untold := [problem for source, problem in faults.items() if source not in told]:
            notices.append(notice_of(untold))
    if (standing := frozenset((*protected, *unreadable, *map(digest, alerts)))) != told:
        session = replace(session, told=session.told._replace(faults=standing))
    return session, notices


def _review_notice(session: Session, rule_set: RuleSet, changed: Collection[str]) -> tuple[Session, str | None]:
    """A client may load held text by itself. The answer then has news of that file, which is the way back."""
    waiting = rule_set.waiting
    on_disk = _own_files(session, rule_set)
    loaded = {rule.origin for rule in on_disk if rule.origin in changed and rule.self_loaded}
    taken_back = [change.origin for change in waiting if change.origin in loaded]
    # Each save of a held file gives its change a new id, and only the first is news to the user.
    edited = [change.origin for change in waiting if change.has_own_edit]
    causes = frozenset((*(digest(change.origin, change.reason) for change in waiting), *map(digest, edited)))
    # A subagent's user has been told in the conversation that started it.
    is_due = not session.key.agent and (taken_back or not causes <= session.told.waiting)
    if causes != session.told.waiting:
        session = replace(session, told=session.told._replace(waiting=causes))
    return session, review_notice([change.origin for change in waiting], taken_back, edited) if is_due else None


def _own_files(session: Session, rule_set: RuleSet) -> tuple[Rule, ...]:
    """What its client may have loaded by itself, as that is on disk."""
    return (*rule_set.disk.native.get(session.launch, ()), *rule_set.disk.skills.values())
