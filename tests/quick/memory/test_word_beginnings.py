import pytest

from livectx.memory.database import Memory
from livectx.memory.project_ids import project_at
from livectx.memory.search import Filters, search
from livectx.memory.timeline import Timeline

NOTES = ("We run PostgreSQL.", "Postgres needs a backup.", "A category has a user.", "Authentication is by key.")


@pytest.mark.parametrize(
    ("question", "expected"),
    [
        ("postgres", ["Postgres needs a backup.", "We run PostgreSQL."]),
        ("how do we do auth?", ["Authentication is by key."]),
        ("cat", []),
        ("using", []),
        ("gresql", []),
    ],
)
def test_a_word_finds_those_that_it_begins_after_itself(box, question, expected):
    memory, here = Memory(box.home / "data/memory.db"), project_at(str(box.project), None)
    for text in NOTES:
        Timeline(memory, here).note(text, "discovery", None)
    found = search(memory, None, here, question, Filters(), 10)["thoughts"]["results"]
    assert [one["content"] for one in found] == expected
