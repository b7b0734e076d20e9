"""A session's view, and the answer that leads to it.

Providers supply the view. A new kind of context is a new provider, and changes nothing else here.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import NamedTuple, Protocol, runtime_checkable
from weakref import WeakKeyDictionary, ref

from livectx.core.clients import CLIENTS
from livectx.core.delivery.hook import SessionCache
from livectx.core.delta.answer import Answer, compose
from livectx.core.delta.budget import budget_used
from livectx.core.rules.globs import Scope
from livectx.core.rules.items import Item, Items
from livectx.core.rules.model import MIRROR, SHARED, Rule, RuleSet
from livectx.core.sessions.state import Session

_LEFT_OUT = "its client gives this kind of subagent no such files"
_UNTOUCHED = "the session has not touched a path in its scope"
# Between most hooks, neither the session nor the rule set changes.
_PROVIDED: WeakKeyDictionary[Session, tuple[ref[RuleSet], list[Item]]] = WeakKeyDictionary()


Provide = Callable[[Session, RuleSet, float], Iterable[Item]]


@runtime_checkable
class Provider(Protocol):
    """Supplies a part of each session's view."""

    def provide(self, session: Session, rule_set: RuleSet, asked: float) -> Iterable[Item]:
        """Return the items that the session should hold, as of `asked` on the monotonic clock or later.

        It is called for every hook, on the worker of the session's project, and should return the same objects
        while they are unchanged. It must not raise: the hook would fail, and the rules with it.
        """


class Views(NamedTuple):
    """Makes each session's view from what the providers supply. `asked` is as they take it."""

    providers: Sequence[Provide]
    budget: int = 0
    is_last_answer: bool = False
    """Whether no later hook will be answered, so that what does not fit must be named."""

    def view_of(self, session: Session, rule_set: RuleSet, asked: float) -> Items:
        return {item.key: item for item in self._items(session, rule_set, asked)}

    def answer_for(self, session: Session, cache: SessionCache, rule_set: RuleSet, asked: float) -> Answer:
        items, context = self._items(session, rule_set, asked), session.context
        inputs = (items, context.ledger, context.outdated, self.budget, context.named)
        if (composed := cache.composed) is None or composed[0] != inputs:
            view = {item.key: item for item in items}
            answer = compose(
                view,
                context.ledger,
                used=tokens_of_budget(session, view),
                budget=self.budget,
                outdated=context.outdated,
                named=context.named,
                cap=CLIENTS[session.key.client].conversation.cap,
                is_last=self.is_last_answer or session.has_ended,
            )
            composed = cache.composed = inputs, answer
        return composed[1]

    def _items(self, session: Session, rule_set: RuleSet, asked: float) -> list[Item]:
        items: list[Item] = []
        for provide in self.providers:
            items += provide(session, rule_set, asked)
        return items


def tokens_of_budget(session: Session, view: Items) -> int:
    context = session.context
    return budget_used(view, context.ledger, context.loaded.union(context.baseline))


def provide_rules(session: Session, rule_set: RuleSet, asked: float = 0.0) -> Iterable[Item]:
    known = _PROVIDED.get(session)
    if known is None or known[0]() is not rule_set:
        in_view = (rule for rule, absence in rules_for(session, rule_set) if absence is None)
        items = [_item(rule, session, rule_set) for rule in in_view]
        if undecided := rule_set.undecided:
            ledger = session.context.ledger
            kept = (item for item in items if item.key not in undecided or not (item.native or item.key in ledger))
            items = [*kept, *(item for key, item in ledger.items() if key in undecided)]
        known = _PROVIDED[session] = ref(rule_set), items
    return known[1]


def _item(rule: Rule, session: Session, rule_set: RuleSet) -> Item:
    """A client may have loaded a file that livectx cannot read, and the last good text is older than that.

    Only a merge conflict makes the client's copy the worse one.
    """
    held = session.context.ledger.get(rule.origin) if rule.state == "last good" else None
    return held if held and held.unknown and rule.origin not in rule_set.conflicted else rule.item


def rules_for(session: Session, rule_set: RuleSet) -> Iterator[tuple[Rule, str | None]]:
    """Each rule that the session could have, and why it is not in its view, if it is not."""
    native = [rule for rule in rule_set.native.get(session.launch, ()) if rule.kind is not MIRROR]
    for rule in native:
        if rule.state == "unreadable":
            held = session.context.ledger.get(rule.origin)
            yield rule, None if held and held.unknown else "unreadable"
        elif rule.kind is SHARED:
            yield rule, None if rule.scope is None or session.touched.meets(rule.scope) else _UNTOUCHED
        else:
            yield rule, _native_absence(session, rule)
    for origin, rule in rule_set.skills.items():
        yield rule, None if origin in session.context.skills else "the session has not loaded this skill"
    mirrors = {rule.origin: rule for rule in rule_set.disk.native.get(session.launch, ()) if rule.kind is MIRROR}
    # A managed rule that the client reaches by a link or an import of its own is native for that client.
    own = {rule.file for rule in native}
    for rule in rule_set.managed:
        if rule.real_path in own:
            continue
        if not rule.is_for(session.key.client):
            yield rule, "its `clients` leave this one out"
        elif rule.scope is None:
            yield rule, None
        elif (mirror := mirrors.get(rule.origin)) and mirror.self_loaded:
            # The client decides when that loads, and sending it sooner would make it arrive twice.
            is_loaded = mirror.scope is None or rule.origin in session.context.ledger
            yield rule, None if is_loaded else _why_not_loaded(session, rule.scope)
        else:
            yield rule, None if session.touched.meets(rule.scope) else _UNTOUCHED


def _native_absence(session: Session, rule: Rule) -> str | None:
    """When a native file arrives is for its client to decide. livectx sends one only where the client may fail to."""
    if rule.scope is None:
        return _LEFT_OUT if session.context.without_native else None
    if rule.origin in session.context.loaded or rule.origin in session.context.ledger:
        return None
    if session.context.reached.meets(rule.scope) and (session.context.missed_loads or not rule.self_loaded):
        return None
    return _why_not_loaded(session, rule.scope)


def _why_not_loaded(session: Session, scope: Scope) -> str:
    if (path := session.touched.witness(scope)) is None:
        return _UNTOUCHED
    since = " since the last compaction" if session.compacted_at else ""
    return f"the session touched {path}, but its client has not loaded the rule{since}"
