"""Adding the hooks to a client's settings, and removing them."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from livectx.core.clients import CLIENTS
from livectx.setup.hook_entries import add_entries, empty_names, remove_entries

VALUES = st.recursive(
    st.none() | st.integers() | st.text('ab"\\/*,{}[] é', max_size=6),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text("ab/", max_size=3), inner, max_size=3),
    max_leaves=6,
)
HOOKS = st.dictionaries(st.sampled_from(["SessionStart", "SessionEnd", "Stop"]), st.lists(VALUES, max_size=2))


@given(
    st.fixed_dictionaries({}, optional={"a": VALUES, "hooks": HOOKS, "z": VALUES}), st.sampled_from([None, 0, 2, "\t"])
)
def test_removing_undoes_adding_in_any_settings(content, indent):
    client, before = CLIENTS["claude-code"], json.dumps(content, indent=indent)
    after = add_entries(before, client)
    for event, groups in content.get("hooks", {}).items():
        assert json.loads(after)["hooks"][event][: len(groups)] == groups
    assert add_entries(after, client) == after
    assert remove_entries(after, client, empty_names(before, client)) == before


CODEX = CLIENTS["codex"]
RIGHT = json.loads(add_entries("{}", CODEX))["hooks"]
(GROUP,) = RIGHT["PreToolUse"]
(OURS,) = GROUP["hooks"]
THEIRS = {"type": "command", "command": "true"}
OTHER = {"hooks": [THEIRS]}


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ([OTHER, GROUP | {"matcher": "Old"}, OTHER], [OTHER, GROUP, OTHER]),
        ([GROUP | {"hooks": [OURS | {"timeout": 1}, THEIRS]}], [GROUP | {"hooks": [OURS, THEIRS]}]),
        ([{"matcher": "Old", "hooks": [THEIRS, OURS]}], [{"matcher": "Old", "hooks": [THEIRS]}, GROUP]),
        ([GROUP, OTHER, GROUP], [GROUP, OTHER]),
    ],
    ids=["matcher", "in a shared group", "under the user's matcher", "twice"],
)
def test_an_entry_is_brought_up_to_date_and_the_users_stay_as_they_are(before, after):
    def settings(**changed):
        return json.dumps({"hooks": RIGHT | changed}, indent=2)

    assert add_entries(settings(PreToolUse=before, Retired=[GROUP]), CODEX) == settings(PreToolUse=after)
