"""What the user is told once, beside the receipts, so that silence means "nothing new" and nothing else."""

from dataclasses import replace

from livectx.rules.model import RuleSet
from livectx.rules.receipts import hold_notice, unreadable_notice
from livectx.sessions.state import Session


def due_notices(session: Session, rule_set: RuleSet) -> tuple[Session, list[str]]:
    """The notices that the session's user has not had, and the session once they are given."""
    notices = []
    if rule_set.held_back and session.told.hold != rule_set.disk.version:
        session = replace(session, told=session.told._replace(hold=rule_set.disk.version))
        notices.append(hold_notice(rule_set.state, rule_set.version, rule_set.held_back))
    if rule_set.problems or session.told.unreadable:
        native = rule_set.disk.native.get(session.launch, ())
        loaded = {rule.origin for rule in native if rule.state != "current" and rule.origin in session.context.ledger}
        faults = {problem.source: problem for problem in rule_set.problems if problem.source in loaded}
        if untold := [problem for source, problem in faults.items() if source not in session.told.unreadable]:
            notices.append(unreadable_notice(untold))
        if faults.keys() != session.told.unreadable:
            session = replace(session, told=session.told._replace(unreadable=frozenset(faults)))
    return session, notices
