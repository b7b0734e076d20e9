"""How the text that a session holds differs from the text that it should hold. Asking changes nothing."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Literal, NamedTuple

from livectx.core.clients import CLIENTS
from livectx.core.clients.events import Moment
from livectx.core.delivery.following import dropped_deliveries, missed_compaction
from livectx.core.delivery.hook import SessionCache
from livectx.core.delivery.views import Views, tokens_of_budget
from livectx.core.project.project import Project
from livectx.core.project.versions import text_diff
from livectx.core.rules.items import Item
from livectx.core.rules.model import RuleSet
from livectx.core.sessions.dropped_turns import without_deliveries
from livectx.core.sessions.state import Context, Session
from livectx.text.blocks import Block


class Standing(NamedTuple):
    behind: tuple[str, ...] = ()
    """The keys of the items that it would be sent news of."""
    over_budget: tuple[str, ...] = ()
    budget_used: int = 0
    context: Context = Context()
    """What it holds, without the deliveries that its client has dropped."""
    view: Sequence[Item] = ()


def standing_of(session: Session, cache: SessionCache, project: Project, views: Views, asked: float) -> Standing:
    """`asked` is as for `Project.read`."""
    if session.context.skills:
        project.follow_skills(session.context.skills)
    rule_set, conversation = project.read(session.launch, (), asked), CLIENTS[session.key.client].conversation
    context = session.context if conversation.persists else replace(session.context, ledger=session.shown)
    if last := cache.last_event:
        between_turns = replace(last, moment=Moment.NOTICE)
        context = without_deliveries(
            context, dropped_deliveries(conversation, session, between_turns, cache.transcript_read)[0]
        )
        if missed_compaction(conversation, session, last, cache.compactions_read)[0]:
            context = replace(context, ledger=context.baseline)
    session = session if context is session.context else replace(session, context=context)
    answer, view = views.answer_for(session, cache, rule_set, asked), views.view_of(session, rule_set, asked)
    return Standing(answer.behind, answer.over_budget, tokens_of_budget(session, view), context, [*view.values()])


class SessionState(NamedTuple):
    """What `status` and the dashboard call a session. Only one that is behind is mended by its next step."""

    name: Literal["current", "behind", "over budget", "edit held", "file unreadable"]
    about: Sequence[str] = ()


def state_of(standing: Standing, lacks: Sequence[str], rule_set: RuleSet) -> SessionState:
    """`lacks` names what is in force, and not in the session."""
    if lacks:
        return SessionState("over budget" if standing.over_budget and not standing.behind else "behind", lacks)
    if held := [*(change.origin for change in rule_set.waiting), *rule_set.edited_in_pause]:
        return SessionState("edit held", held)
    if unreadable := rule_set.disk.unusable:
        return SessionState("file unreadable", unreadable)
    return SessionState("current")


class ItemDifference(NamedTuple):
    """One item that a session lacks, holds in another wording, or is due to lose."""

    origin: str
    change: Literal["added", "edited", "removed"]
    diff: str


def differences(standing: Standing) -> Iterator[ItemDifference]:
    """First what its next steps bring, and then what the budget holds back."""
    view = {item.key: item for item in standing.view}
    for key in dict.fromkeys((*standing.behind, *standing.over_budget)):
        held, outdated, due = standing.context.ledger.get(key), standing.context.outdated.get(key), view.get(key)
        known = {block.id for item in (held, due) if item for block in item.blocks}
        obsolete = [block for block in outdated.blocks if block.id not in known] if outdated else []
        earlier = held or outdated
        before = _text(earlier, [*(held.blocks if held else ()), *obsolete]) if earlier else None
        change: Literal["added", "edited", "removed"] = "removed" if due is None else "edited" if held else "added"
        yield ItemDifference(key, change, text_diff(key, before, _text(due, due.blocks) if due else None))


def _text(item: Item, blocks: Sequence[Block]) -> str:
    """The terms have a line of their own, so that a change of them alone shows too."""
    terms = filter(None, ("absolute" if item.absolute else "", item.scope and f"for {item.scope}"))
    note = "a text that livectx did not see" if item.unknown else "; ".join(terms)
    return "\n".join(filter(None, (note and f"({note})", *(block.text for block in blocks))))
