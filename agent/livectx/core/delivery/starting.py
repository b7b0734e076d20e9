"""The rules that a session has from its start, and so pays for in every request to its model."""

from collections.abc import Iterable
from typing import NamedTuple

from livectx.core.clients import CLIENTS
from livectx.core.delivery.views import rules_for
from livectx.core.delta.budget import items_over_budget
from livectx.core.rules.model import NATIVE, Launch, Rule, RuleSet
from livectx.core.sessions.state import Session, SessionKey
from livectx.text.measure import estimate_tokens, size


class StartingRule(NamedTuple):
    """A rule, and the tokens of as much of it as reaches the model."""

    rule: Rule
    tokens: int
    is_cut_off: bool = False


def usual_launch(root: str, rule_set: RuleSet, client: str) -> Launch:
    """Return the launch at the project's top with the user's own settings, which a scan reads first."""
    at_top = (launch for launch in rule_set.native if launch.client == client and launch.folder == root)
    return next(at_top, Launch(client, root, ""))


def starting_rules(root: str, rule_set: RuleSet, client: str, budget: int | None = None) -> list[StartingRule]:
    """Return what a new session at the project's top has, from its client or from livectx, before it opens a file."""
    session = Session(SessionKey(client, ""), root, usual_launch(root, rule_set, client))
    rules = [rule for rule, absence in rules_for(session, rule_set) if absence is None]
    if budget is not None:
        waiting = items_over_budget({rule.origin: rule.item for rule in rules}, {}, used=0, budget=budget)
        over_budget = {item.key for item in waiting}
        rules = [rule for rule in rules if rule.origin not in over_budget]
    loader = CLIENTS[client].loader
    found, room = [], loader.native_cap
    for rule in rules:
        if rule.kind is not NATIVE or not rule.self_loaded or rule.on_request:
            found.append(StartingRule(rule, rule.item.tokens if rule.on_request else rule.tokens))
            continue
        text = kept = loader.in_request(rule.text)
        if room is not None and not rule.personal:
            kept = text.encode(errors="replace")[:room].decode(errors="ignore")
            room = max(0, room - size(text))
        found.append(StartingRule(rule, estimate_tokens(kept), is_cut_off=len(kept) < len(text)))
    return found


def tokens_per_request(root: str, rule_set: RuleSet, clients: Iterable[str], budget: int | None) -> dict[str, int]:
    return {client: sum(one.tokens for one in starting_rules(root, rule_set, client, budget)) for client in clients}
