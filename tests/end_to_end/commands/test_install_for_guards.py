"""An installation from before guards, what `status` and `doctor` say of it, and bringing it up to date."""

import json
import re
from pathlib import Path

import pytest

from livectx.core.clients import CLIENTS

# These files are what `install` wrote into an empty home before there were guards.
BEFORE = Path(__file__).parent.parent / "stored/before-guards"
NEW_EVENTS = {
    "claude-code": ["PreToolUse", "PostToolUse", "PostToolUseFailure", "Stop"],
    "codex": ["PreToolUse", "Stop"],
    "gemini-cli": ["BeforeTool", "AfterAgent"],
    "cursor": ["preToolUse", "postToolUseFailure", "stop"],
    "copilot": ["preToolUse", "postToolUseFailure", "agentStop"],
}
GUARDED = [*NEW_EVENTS, "opencode"]
RULES = 'No. <!-- livectx: deny run "touch a" -->\n\nMind. <!-- livectx: remind run "touch b" -->\n'


def as_before(box, name):
    (stored,) = BEFORE.glob(f"{name}.*")
    return box.write(CLIENTS[name].installer.hook_file(box.env), stored.read_bytes())


def trust_in_codex(box):
    """Codex names a trusted entry by its file, its event and its position."""
    hooks, config = box.user / ".codex/hooks.json", box.user / ".codex/config.toml"
    events = (re.sub(r"\B([A-Z])", r"_\1", event).lower() for event in json.loads(hooks.read_text())["hooks"])
    config.write_text("".join(f'[hooks.state."{hooks}:{event}:0:0"]\ntrusted_hash = "h"\n' for event in events))


@pytest.mark.parametrize("name", NEW_EVENTS)
def test_the_new_entries_follow_the_old_ones_which_keep_every_byte(box, name):
    path = as_before(box, name)
    before = path.read_text()
    box.run("install", name, "--no-service")
    assert path.read_text().startswith(before[: before.rindex("]") + 1])
    assert list(json.loads(path.read_text())["hooks"]) == [*json.loads(before)["hooks"], *NEW_EVENTS[name]]
    box.run("uninstall", name)
    assert "livectx" not in path.read_text()


def test_status_and_doctor_say_which_guards_cannot_be_enforced_until_that_is_mended(box):
    def unenforced():
        (project,) = box.json("status")["projects"]
        return {one["client"]: (one["guards"], one["message"]) for one in project["unenforced_guards"]}

    def said_by_doctor():
        return [one for one in box.json("doctor") if "guard" in one["message"]]

    box.run("install", "cursor", "--no-service")
    for name in GUARDED:
        as_before(box, name)
    trust_in_codex(box)
    box.start().session()
    assert said_by_doctor() == []

    box.write(".livectx/rules/team.md", RULES)
    found = unenforced()
    # A reminder needs no new entry, but it does need the new plugin.
    assert {name: guards for name, (guards, _) in found.items()} == dict.fromkeys(NEW_EVENTS, 1) | {"opencode": 2}
    assert all(message.endswith(f"run `livectx install {name}`") for name, (_, message) in found.items())
    assert [(one["level"], one["message"]) for one in said_by_doctor()] == [("warning", m) for _, m in found.values()]
    text = box.run("status").stdout
    assert ", 2 guards" in text
    assert "1 guard is not enforced in codex, since it lacks the hook entries for guards" in text

    box.run("install", *GUARDED, "--no-service")
    assert {name: "run /hooks" in message for name, (_, message) in unenforced().items()} == {"codex": True}
    trust_in_codex(box)
    assert unenforced() == {}
