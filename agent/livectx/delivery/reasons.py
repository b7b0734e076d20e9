"""Why a session has, or lacks, each rule. Pure."""

from collections.abc import Iterator

from livectx.delivery.answerer import Standing
from livectx.delivery.providers import rules_for
from livectx.rules.model import Rule, RuleSet
from livectx.sessions.state import Session


def explain(session: Session, rule_set: RuleSet, standing: Standing, budget: int) -> Iterator[tuple[Rule, bool, str]]:
    """Each rule, whether the session holds it as it is in force, and why."""
    candidates: dict[str, tuple[Rule, str | None]] = {}
    for rule, absence in rules_for(session, rule_set):
        # A shared file may be there once for each of several folders, and one in the view is enough.
        if (file := rule.real_path or rule.origin) not in candidates or absence is None:
            candidates[file] = rule, absence
    for rule, absence in candidates.values():
        if rule.state == "unreadable":
            continue
        holds_some = rule.origin in session.context.ledger or rule.origin in session.shown
        if absence:
            yield rule, False, absence
        elif rule.origin in standing.behind:
            state = "it holds an earlier text" if holds_some else "it has not been sent yet"
            yield rule, False, f"{state}, and gets this one at its next step"
        elif rule.origin in standing.held_back:
            yield rule, False, f"held back by the budget: {standing.budget_used:,} of {budget:,} tokens are used"
        else:
            yield rule, True, _how_it_came(session, rule)
    for rule in rule_set.rules:
        if (rule.real_path or rule.origin) not in candidates:
            where = " from the folder that it was started in" if rule.is_for(session.key.client) else ""
            yield rule, False, f"it is not a file that {session.key.client} loads{where}"
    for rule in rule_set.disk.rules:
        if rule.origin not in rule_set.hashes:
            yield rule, False, f"it is not in the version in force, since the project is {rule_set.state}"


def _how_it_came(session: Session, rule: Rule) -> str:
    loaded = session.context.baseline.get(rule.origin)
    if loaded is None and rule.origin not in session.context.loaded:
        how = "livectx sent it"
    elif loaded is None or [block.id for block in loaded.blocks] == [block.id for block in rule.blocks]:
        how = f"{session.key.client} loaded {'it' if rule.native else 'its mirror'}"
    else:
        how = f"{session.key.client} loaded an earlier text, and livectx sent the change"
    witness = rule.scope and session.touched.witness(rule.scope)
    return how + (f", since the session touched {witness}" if witness else "")
