"""Providers supply a session's view. A new kind of context is a new provider, and changes nothing else here."""

from collections.abc import Iterable
from typing import Protocol

from livectx.rules.items import Item
from livectx.rules.model import Rule, RuleSet
from livectx.store.session import Session


class Provider(Protocol):
    def __call__(self, session: Session, rule_set: RuleSet) -> Iterable[Item]:
        """The items that the session should hold now.

        It is called for every hook, on a worker thread, and should return the same objects while they are unchanged.
        """


def provide_rules(session: Session, rule_set: RuleSet) -> Iterable[Item]:
    native = rule_set.native.get(session.launch, ())
    items = [rule.item for rule in native if _has_native(session, rule)]
    # A managed rule that the client reaches by a link or an import of its own is native for that client.
    own = {rule.origin for rule in native}
    return items + [
        rule.item
        for rule in rule_set.managed
        if rule.is_for(session.key.client)
        and rule.origin not in own
        and (rule.scope is None or session.touched.meets(rule.scope))
    ]


def _has_native(session: Session, rule: Rule) -> bool:
    if rule.state == "unreadable":
        return (held := session.ledger.get(rule.origin)) is not None and held.unknown
    return rule.scope is None or rule.origin in session.loaded or session.reached.meets(rule.scope)
