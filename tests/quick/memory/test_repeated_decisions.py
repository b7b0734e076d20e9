import pytest

from livectx.memory.database import Memory
from livectx.memory.project_ids import project_at
from livectx.memory.timeline import Timeline


def test_a_decision_logged_again_is_stored_once_and_is_the_latest(box):
    timeline = Timeline(Memory(box.home / "data/memory.db"), project_at(str(box.project), None))
    thread = timeline.start_thread("Cart", None, None, None)["thread_id"]

    def log(content, kind="decision", metadata=None):
        return timeline.log_thought(thread, content, kind, metadata)["thought_id"]

    first = log("Use cents.", metadata={"why": "rounding"})
    assert log("Use cents.", metadata={"tags": ["money"]}) == first
    assert log("Tests pass.", "progress") != log("Tests pass.", "progress")
    log("Use floats.")
    assert log("Use cents.") == first
    decisions = timeline.list_notes("decision", 10)
    assert [one["content"] for one in decisions] == ["Use cents.", "Use floats."]
    assert decisions[0]["metadata"] == {"why": "rounding", "tags": ["money"]}


@pytest.mark.parametrize("replaced", [0, 1])
def test_a_decision_of_two_threads_arrives_once_and_is_replaced_in_both(box, replaced):
    timeline = Timeline(Memory(box.home / "data/memory.db"), project_at(str(box.project), None))

    def log(content):
        thread = timeline.start_thread("Cart", None, None, None)["thread_id"]
        return timeline.log_thought(thread, content, "decision", None)["thought_id"]

    def given():
        return [one["content"] for one in timeline.whereami()["decisions"]]

    first, _, second = map(log, ["Use cents.", "Use pnpm.", "Use cents."])
    assert given() == ["Use pnpm.", "Use cents."]
    timeline.note("Use decimals.", "decision", (first, second)[replaced])
    assert given() == ["Use pnpm.", "Use decimals."]
