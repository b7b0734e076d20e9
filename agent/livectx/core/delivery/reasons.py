"""Why a session has, or lacks, each rule. Pure."""

from collections.abc import Iterator
from typing import NamedTuple

from livectx.core.delivery.standing import Standing
from livectx.core.delivery.views import rules_for
from livectx.core.rules.model import Rule, RuleSet
from livectx.core.sessions.state import Session


class RuleStanding(NamedTuple):
    """Whether a session has one rule, and why."""

    rule: Rule
    has_it: bool
    """An earlier text of a rule that the session should have does not count."""
    reason: str
    due_to_lose: bool = False


def explain(session: Session, rule_set: RuleSet, standing: Standing, budget: int) -> Iterator[RuleStanding]:
    candidates: dict[str, tuple[Rule, str | None]] = {}
    for rule, absence in rules_for(session, rule_set):
        # A shared file may be there once for each of several folders, and one in the view is enough.
        if rule.file not in candidates or absence is None:
            candidates[rule.file] = rule, absence
    for rule, absence in candidates.values():
        if rule.state == "unreadable":
            continue
        holds_some = rule.origin in standing.context.ledger
        if absence:
            yield _outside_view(rule, standing, absence)
        elif rule.origin in standing.behind:
            state = "it holds an earlier text" if holds_some else "it has not been sent yet"
            yield RuleStanding(rule, False, f"{state}, and gets this one at its next step")
        elif rule.origin in standing.over_budget:
            used = f"it has {rule.tokens:,} tokens, and {standing.budget_used:,} of {budget:,} are used"
            yield RuleStanding(rule, False, f"held back by the budget: {used}")
        else:
            yield RuleStanding(rule, True, _how_it_came(session, rule))
    for rule in rule_set.rules:
        if rule.file not in candidates:
            where = " from the folder that it was started in" if rule.is_for(session.key.client) else ""
            yield _outside_view(rule, standing, f"it is not a file that {session.key.client} loads{where}")
    for rule in rule_set.disk.rules:
        if rule.origin not in rule_set.hashes:
            cause = f"the project is {rule_set.state}" if rule_set.pause else "it is held for review"
            yield _outside_view(rule, standing, f"it is not in the version in force, since {cause}")


def _outside_view(rule: Rule, standing: Standing, absence: str) -> RuleStanding:
    if rule.origin in standing.behind and rule.origin in standing.context.ledger:
        return RuleStanding(rule, True, f"{absence}; it is withdrawn at the session's next step", due_to_lose=True)
    return RuleStanding(rule, False, absence)


def _how_it_came(session: Session, rule: Rule) -> str:
    if rule.origin in session.context.skills:
        return "the session loaded this skill"
    loaded = session.context.baseline.get(rule.origin)
    if loaded is None and rule.origin not in session.context.loaded:
        how = "livectx sent it"
    elif loaded is None or [block.id for block in loaded.blocks] == [block.id for block in rule.blocks]:
        how = f"{session.key.client} loaded {'it' if rule.native else 'its mirror'}"
    else:
        how = f"{session.key.client} loaded an earlier text, and livectx sent the change"
    witness = rule.scope and session.touched.witness(rule.scope)
    return how + (f", since the session touched {witness}" if witness else "")
