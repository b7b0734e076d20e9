"""The table of transitions, and the ledgers that it leads to."""

from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from livectx.core.clients.events import Reset, Sent
from livectx.core.delta.answer import compose
from livectx.core.rules.globs import Scope
from livectx.core.rules.model import MANAGED, NATIVE, Launch, Rule, RuleSet
from livectx.core.sessions.offers import after_printing
from livectx.core.sessions.state import Offer, Phase, Session, SessionKey
from livectx.core.sessions.transitions import ANY_OTHER, TRANSITIONS, Facts, advance
from livectx.core.sessions.transitions import Occurrence as Happened
from livectx.text.blocks import split_blocks

LAUNCH = Launch("claude-code", "/p", "/u")
NEW = Session(SessionKey("claude-code", "s"), "/p", LAUNCH)
SENT = Sent(1.0, "prompt", "/t", 0, "hash")


def rule(origin, text, **settings):
    return Rule(origin, origin, text, split_blocks(text), **{"kind": NATIVE, "loads": "once"} | settings)


def on_disk(text, *others, **facts):
    native = (rule("CLAUDE.md", text), *others)
    view = {one.origin: one.item for one in native if not one.scope}
    return Facts(5.0, RuleSet({LAUNCH: native}), native, lambda session: view, **facts)


def texts(items):
    return sorted(block.text for item in items.values() for block in item.blocks)


def delivered(session, *rules, **offer):
    context = session.context
    view = {one.origin: one.item for one in rules}
    answer = compose(view, context.ledger, used=0, budget=1000, outdated=context.outdated)
    return after_printing(session, Offer("o", "v", answer, **offer), text_persists=True)


def test_every_occurrence_has_a_row_for_every_phase():
    assert list(TRANSITIONS) == list(Happened)
    assert all(ANY_OTHER in rows for rows in TRANSITIONS.values())


@pytest.mark.parametrize(
    ("before", "after", "held", "outdated"),
    [
        ([Happened.STARTED], [Happened.PROMPTED], "Old.", []),
        ([Happened.STARTED_WITHOUT_FILES], [Happened.PROMPTED], "New.", []),
        ([Happened.STARTED_WITHOUT_FILES], [Happened.STEPPED, Happened.PROMPTED], "Old.", []),
        ([Happened.STARTED_WITHOUT_FILES], [Happened.PROMPTED_UNSEEN, Happened.STEPPED], "New.", ["Old."]),
        ([Happened.STARTED, Happened.ENDED], [Happened.RESUMED], "New.", ["Old."]),
        ([Happened.STARTED, Happened.RESUMED_WITHOUT_FILES], [Happened.PROMPTED], "New.", ["Old."]),
        ([Happened.STARTED], [Happened.COMPACTED, Happened.PROMPTED], "Old.", ["Old."]),
        ([Happened.STARTED, Happened.COMPACTION_ASKED, Happened.COMPACTED], [Happened.PROMPTED], "New.", ["Old."]),
        ([Happened.STARTED, Happened.COMPACTION_ASKED], [Happened.PROMPTED], "Old.", []),
        ([Happened.STARTED, Happened.ENDED], [Happened.CONTINUED], "Old.", []),
    ],
)
def test_what_is_held_after_a_file_changes_between_occurrences(before, after, held, outdated):
    session = advance(advance(NEW, before, on_disk("Old.")), after, on_disk("New."))
    context = session.context
    assert (texts(context.ledger), texts(context.outdated), session.phase) == ([held], outdated, Phase.RUNNING)


@pytest.mark.parametrize(
    ("reset", "held"),
    [
        (Reset.DISK, ["New."]),
        (Reset.PARENT_BASELINE, ["Old."]),
        (Reset.PARENT_LEDGER, ["Managed.", "Old."]),
        (Reset.EMPTY, []),
    ],
)
def test_what_a_subagent_starts_with(reset, held):
    parent = advance(NEW, [Happened.STARTED], on_disk("Old."))
    parent = delivered(parent, rule("CLAUDE.md", "Old."), rule("a.md", "Managed.", kind=MANAGED), sent=SENT)
    agent = replace(NEW, key=NEW.key._replace(agent="a"))
    started = advance(agent, [Happened.STARTED], on_disk("New.", start_reset=reset, parent=parent))
    assert (started.key, texts(started.context.ledger), started.context.checkpoints) == (agent.key, held, ())


@pytest.mark.parametrize("reloads", [True, False])
def test_a_scoped_file_loads_when_it_is_opened_and_not_when_it_is_named(reloads):
    scoped = rule("web/CLAUDE.md", "Scoped.", scope=Scope("/p/web"))
    facts = on_disk("Old.", scoped, reloads_scoped=reloads)
    session = advance(NEW, [Happened.STARTED, Happened.PATHS_TOUCHED], replace(facts, named=["/p/web/a"]))
    assert texts(session.context.ledger) == ["Old."]
    session = advance(session, [Happened.PATHS_TOUCHED], replace(facts, opened=["/p/web/a"]))
    assert texts(session.context.ledger) == ["Old.", "Scoped."]
    session = advance(session, [Happened.COMPACTED], facts)
    assert (session.touched.paths, bool(session.context.loaded)) == (("/p/web/*", "/p/web/a"), not reloads)


@pytest.mark.parametrize(
    ("offer", "occurrence"), [({"sent": SENT}, Happened.TURNS_DROPPED), ({"uncertain": True}, Happened.PROMPTED)]
)
def test_a_delivery_that_may_not_have_arrived_is_not_counted_as_held(offer, occurrence):
    facts = on_disk("Old.", dropped=[SENT])
    rules = (*facts.native, rule("a.md", "Managed.", kind=MANAGED))
    session = delivered(advance(NEW, [Happened.STARTED], facts), *rules, **offer)
    assert texts(session.context.ledger) == ["Managed.", "Old."]
    assert texts(advance(session, [occurrence], facts).context.ledger) == ["Old."]


@given(st.lists(st.tuples(st.sampled_from(Happened), st.sampled_from(["A.", "B."]), st.sampled_from(Reset))))
def test_after_any_history_a_start_leaves_only_the_disk_and_a_step_then_changes_nothing(history):
    session = NEW
    for occurrence, text, reset in history:
        session = advance(session, [occurrence], on_disk(text, start_reset=reset, compaction_reset=reset))
        assert session.has_ended or occurrence is not Happened.ENDED
    session = advance(session, [Happened.STARTED], facts := on_disk("C."))
    assert (texts(session.context.ledger), session.context.outdated) == (["C."], {})
    assert advance(session, [Happened.PROMPTED, Happened.STEPPED, Happened.LIVE_FILES_READ], facts) is session
