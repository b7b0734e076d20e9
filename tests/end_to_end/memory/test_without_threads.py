"""The core tools, and notes and handoffs that have no thread."""

import json
import time

import pytest

from livectx.setup.installation import COSTS
from support.tools import ToolError, Tools
from support.waiting import until


def test_each_set_has_its_tools_and_costs_what_status_says(box, tools):
    core = Tools(box, options=("--tools", "core"))
    listed = {name: server.request("tools/list")["tools"] for name, server in (("core", core), ("all", tools))}
    names = {"memory_note", "memory_handoff", "memory_search", "memory_whereami", "propose_rule"}
    assert {tool["name"] for tool in listed["core"]} == names
    measured = {}
    for name, own in listed.items():
        text = json.dumps([[t["name"], t["description"], t["inputSchema"]] for t in own], separators=(",", ":"))
        measured[name] = pytest.approx((len(own), len(text)), rel=0.03)
    assert {name: tuple(cost) for name, cost in COSTS.items()} == measured
    hints = {tool["name"]: tool["annotations"] for tool in listed["all"]}
    risky = {name for name, hint in hints.items() if not hint["readOnlyHint"] and hint.get("destructiveHint", True)}
    assert risky == {"memory_set_context", "memory_write"}

    with pytest.raises(ToolError, match="no such tool"):
        core.write(sql="DELETE FROM timeline_thoughts")
    core.note(text="Use cents.", kind="", replaces=0)
    assert core.found("cents", thread_id=0, project="", tags=[""], since=None, limit=0) == ["Use cents."]
    wrong = {
        "`text` is missing, and must be text.": ("memory_note", {}),
        "`kind` must be one of decision, discovery,": ("memory_note", {"text": "a", "kind": "thought"}),
        "no note 7 to replace": ("memory_note", {"text": "a", "replaces": 7}),
        "`done` must be a list of strings.": ("memory_handoff", {"done": [1, 2]}),
        "no argument `next`; it takes `thread_id`, `done`,": ("memory_handoff", {"next": ["a"]}),
        "The handoff is empty": ("memory_handoff", {"done": [""]}),
    }
    for sentence, (tool, arguments) in wrong.items():
        with pytest.raises(ToolError) as raised:
            core.call(tool, **arguments)
        assert sentence in str(raised.value)
        assert "\n" not in str(raised.value)
    tools.log(tools.thread("The checkout page"), "Moved the button.")
    assert (core.found("checkout"), core.found("the notes")) == (["Moved the button."], [])


def test_a_handoff_goes_to_its_branch_and_a_decision_to_the_project(box, tools):
    box.git("init", "-b", "main")
    box.git("commit", "--allow-empty", "-m", "first")
    box.git("worktree", "add", "-b", "tax", box.root / "tree")
    tools.handoff(thread_id=tools.thread(), done=["In a thread"])
    box.start()
    author, beside, elsewhere = box.session(), box.session(), box.session(cwd=box.root / "tree")

    def write(tool, **arguments):
        result = tools.call(tool, **arguments)
        assert author.tool(f"mcp__livectx__{tool}", **arguments) == ""
        return result["thought_id"]

    first = write("memory_handoff", thread_id=0, done=["On main", ""], pending='["As JSON"]')
    assert ("On main" in beside.prompt(), elsewhere.prompt()) == (True, "")
    assert write("memory_handoff", done=["On main"], pending=["As JSON"]) == first
    assert (beside.prompt(), tools.whereami()["handoff"]["id"]) == ("", first)
    on_main, on_tax = box.session().opening, box.session(cwd=box.root / "tree").opening
    assert [("On main" in text, "In a thread" in text) for text in (on_main, on_tax)] == [(True, False), (False, True)]

    box.git("switch", "-c", "other")
    write("memory_handoff", done=["On other"])
    assert "On other" in beside.prompt()
    box.git("switch", "main", cwd=box.root / "tree")
    assert "On main" in elsewhere.prompt()

    old = write("memory_note", text=" Use floats.\n")
    assert write("memory_note", text="Use floats.") == old
    assert [session.prompt().count("Use floats.") for session in (beside, elsewhere)] == [1, 1]
    new = write("memory_note", text="Use cents.", replaces=old)
    assert f"replaces note {old}" in beside.prompt()
    opening = box.session().opening
    assert ("Use cents." in opening, "Use floats." in opening) == (True, False)
    assert tools.search(query="floats")["thoughts"]["results"][0]["replaced_by"] == new
    again = box.json("memory", "add", "Use floats.", "--replaces", new)["thought_id"]
    assert [note["id"] for note in tools.whereami()["decisions"]] == [again] != [old]
    listed = box.run("memory", "list").stdout
    assert f"decision {new} (replaced by {again})" in listed
    assert f"handoff {first} on main" in listed


def test_a_handoff_follows_its_branch_through_renames(box, tools):
    box.git("init", "-b", "tax")
    box.git("commit", "--allow-empty", "-m", "first")
    tools.handoff(done=["On tax"])
    box.start()
    for name in ("vat", "fix/é"):
        box.git("branch", "-m", name)
        assert f'on the branch "{name}"' in (opening := box.session().opening)
        assert "On tax" in opening
        assert tools.whereami()["handoff"]["content"] == "Done: On tax"

    # Git notes the time of a rename in whole seconds.
    renamed_at = int(time.time())
    until(lambda: time.time() > renamed_at + 1)
    box.git("switch", "-c", "tax")
    tools.handoff(done=["On another branch of that name"])
    box.git("switch", "fix/é")
    assert tools.whereami()["handoff"]["content"] == "Done: On tax"
    tools.handoff(done=["After the renames"])
    assert tools.whereami()["handoff"]["content"] == "Done: After the renames"

    box.git("branch", "-c", "copy")
    box.git("switch", "copy")
    assert tools.whereami()["handoff"] is None


def test_outside_git_a_handoff_belongs_to_the_folder(box, tools):
    box.start()
    session = box.session()
    tools.handoff(next_steps=["Add tax"])
    assert [text.count("Add tax") for text in (session.prompt(), box.session().opening)] == [1, 1]
