"""Skills in the real clients, against a scripted model. Starting one takes most of the time, so each has one test."""

import pytest

from driver import SESSIONS, client_of, contains, count, tool_call
from support import needs
from support.installing import install_without_memory_tools
from support.waiting import until

REFUSED = "livectx: this call did not run, because of this rule."
UPDATED = "now reads"
LOADS = {
    "copilot": tool_call("skill", {"skill": "deploy"}),
    "qwen-code": tool_call("skill", {"skill": "deploy"}),
    "gemini-cli": tool_call("activate_skill", {"name": "deploy"}),
    "opencode": tool_call("skill", {"name": "deploy"}),
    "opencode-2": tool_call("skill", {"id": "deploy"}),
}


def skill(name, day):
    return (
        f"---\nname: {name}\ndescription: About {name}, as of {day}.\n---\n# {name}\n\n"
        f"Work on $ARGUMENTS.\n\nRun {name} on {day}.\n\n"
        f'Never make the {name} flag. <!-- livectx: deny run "touch {name}" -->\n'
    )


def start(box, name):
    binary = needs.client(name)
    box.git("init")
    box.configure()
    install_without_memory_tools(box, client_of(name))
    box.start()
    return SESSIONS[name](binary, box.project, box.user)


@pytest.mark.parametrize("name", ["claude-code", "codex"])
def test_an_edit_to_a_loaded_skill_arrives_once_with_its_guard_in_force(box, name):
    is_claude = name == "claude-code"
    folder = ".claude/skills" if is_claude else ".agents/skills"
    owners = {"deploy": box.project, "mine": box.user, "read": box.project, "unused": box.project}

    def write_all(day):
        for one, owner in owners.items():
            box.write(owner / folder / one / "SKILL.md", skill(one, day))

    write_all("Monday")
    with start(box, name) as session:
        if is_claude:
            invoke = tool_call("Skill", {"skill": "deploy", "args": "the shop"})
            session.send("Go.", invoke, session.shell("touch deploy"))
            session.send("/mine the till", session.shell("touch mine"))
            session.send("Hand over.", session.delegate("Help."), session.shell("touch deploy; touch mine"))
        else:
            session.trust_hooks()
            session.send("Use $deploy.", session.shell("touch deploy"))
            session.send("Use $mine.", session.shell("touch mine"))
        steps = map(session.shell, (f"cat {folder}/read/SKILL.md", "touch read", "touch unused"))
        request = session.send("Go.", *steps)[-1]
        assert count(request, REFUSED) >= 3
        assert [one for one in owners if (box.project / one).exists()] == ["unused"]
        assert not contains(request, UPDATED)

        write_all("Tuesday")
        request = session.send("Go.", session.shell(), session.shell())[-1]
        # Claude Code adds a note of its own on the first change of any file that it has read.
        assert {one: count(request, f"{UPDATED}:\nRun {one} on Tuesday.") for one in owners} == {
            "deploy": 1,
            "mine": 1,
            "read": 1,
            "unused": 0,
        }
        assert count(request, "Run deploy on Tuesday.") == count(request, "Run mine on Tuesday.") == 1
        assert not contains(request, "Run unused")

        # Claude Code repeats the old text of those that it invoked, and Codex keeps none.
        session.compact()
        request = session.send("Go.", *(session.shell(f"touch {one}") for one in owners))[-1]
        kept = ["deploy", "mine"] if is_claude else []
        assert [one for one in owners if contains(request, f"Run {one} on Monday.")] == kept
        assert {one: count(request, f"Run {one} on Tuesday.") for one in owners} == {
            one: int(one in kept) for one in owners
        }
        assert [one for one in owners if not (box.project / one).exists()] == kept

        # A resume keeps a skill in the conversation, but Claude Code then repeats only what it has repeated before.
        (box.project / "unused").unlink()
        session.send("/unused" if is_claude else "Use $unused.")
        session.resume()
        request = session.send("Go.", session.shell("touch unused"))[-1]
        assert not (box.project / "unused").exists()
        assert count(request, "Run deploy on Tuesday.") == is_claude
        session.compact()
        session.send("Go.")
        box.stop()
        box.start()
        request = session.send("Go.", session.shell("touch unused"), session.shell("touch deploy"))[-1]
        assert not contains(request, "Run unused")
        assert count(request, "Run deploy on Tuesday.") == is_claude
        assert [one for one in owners if not (box.project / one).exists()] == kept


@pytest.mark.parametrize("name", [*LOADS, "pi"])
def test_another_client_follows_a_skill(box, name):
    """pi loads it by reading the file, and has no subagents."""
    folder = {"copilot": ".github", "qwen-code": ".qwen"}.get(name)
    path = box.write(f"{folder or '.agents'}/skills/deploy/SKILL.md", skill("deploy", "Monday"))
    with start(box, name) as session:

        def await_transcript():
            """Copilot writes it a moment late, though sooner than a real model replies."""
            transcript = box.user / ".copilot/session-state" / session.session_id / "events.jsonl"
            until(lambda: name != "copilot" or (transcript.exists() and "skill.invoked" in transcript.read_text()))

        if name == "pi":
            session.send("Go.", session.shell(f"cat {path}"))
        else:
            steps = LOADS[name], await_transcript, session.delegate("Help."), session.shell("touch deploy")
            own = [one for one in session.send("Hand over.", *steps) if not contains(one, "Hand over.")]
            assert contains(own[1], REFUSED)
        request = session.send("Go.", session.shell("touch deploy"))[-1]
        assert not (box.project / "deploy").exists()
        assert contains(request, REFUSED)
        assert not contains(request, UPDATED)
        box.write(path, skill("deploy", "Tuesday"))
        assert count(session.send("Go.", session.shell())[-1], "Run deploy on Tuesday.") == 1
        if folder:
            session.compact()
            request, is_kept = session.send("Go.", session.shell("touch deploy"))[-1], name == "copilot"
            assert contains(request, "Run deploy on Monday.") == is_kept
            assert count(request, "Run deploy on Tuesday.") == is_kept
            assert (box.project / "deploy").exists() != is_kept
