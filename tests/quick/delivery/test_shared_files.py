"""Shared files on a real disk, through the keeper, without a daemon."""

import json
import os
import re

import pytest

from livectx.core.clients import CLIENTS
from livectx.core.delivery.unshared import unshared_files
from livectx.core.guards.in_force import guard_set
from livectx.core.project.project import Project
from livectx.core.project.settings import ProjectSettings
from livectx.core.rules.mirrors import mirror_block
from livectx.core.rules.model import Launch
from livectx.core.settings.loading import parse_config
from livectx.core.sources.folders import FolderSource
from livectx.core.store import codec
from livectx.plumbing.errors import ConfigError
from livectx.plumbing.home import Home
from livectx.text.yaml_text import with_list_changed
from support.world import _LOOP, World

EVENTS = {
    "claude-code": ("UserPromptSubmit", "PostToolUse", "Bash"),
    "codex": ("UserPromptSubmit", "PostToolUse", "Bash"),
    "gemini-cli": ("BeforeAgent", "AfterTool", "run_shell_command"),
}


class OnDisk(World):
    def __init__(self, box, files, share):
        super().__init__()
        self.box, self.root = box, str(box.project)
        box.write(".git/HEAD", "")
        for name, text in files.items():
            box.write(name, text)
        self.share(*share)
        self.project = Project(self.root, self.settings, [FolderSource(Home(box.home), None)], self.database)

    def share(self, *names):
        self.settings = ProjectSettings.of(None, parse_config({"share": names}, self.box.home, "test"), frozenset())

    def read(self, launch=None, folders=(), asked=None):
        self.project.settings = self.settings
        return self.project.read(launch, folders, asked)

    def __getattr__(self, name):
        return getattr(self.project, name)

    def send(self, client, name, folder=".", **fields):
        cwd = os.path.normpath(self.box.project / folder)
        return self.hook("s", name, client=CLIENTS[client], cwd=cwd, **fields)

    def start(self, client, folder="."):
        return self.send(client, "SessionStart", folder) + self.send(client, EVENTS[client][0], folder)

    def shell(self, client, command="true", folder="."):
        _, name, tool = EVENTS[client]
        return self.send(client, name, folder, tool_name=tool, tool_input={"command": command})

    def hints(self):
        self.project.survey()
        sessions = _LOOP.run_until_complete(self.keeper.sessions(seen_since=0))
        return [one.message for one in unshared_files(self.root, self.read(), sessions, self.settings.bounds.shared)]


@pytest.fixture
def project(box, monkeypatch):
    monkeypatch.setenv("HOME", str(box.user))
    return lambda files, share=("AGENTS.md",): OnDisk(box, files, share)


def sent(text):
    return re.findall(r"s\dz", text)


def test_the_top_file_comes_with_its_imports_and_edits_and_again_after_a_compaction(box, project):
    world = project({"AGENTS.md": "s1z\n\n@docs/a.md", "docs/a.md": "s2z", "x/AGENTS.md": "s3z"})
    assert sent(world.start("gemini-cli")) == ["s1z", "s2z"]
    box.write("docs/a.md", "s2z\n\ns4z")
    assert sent(world.send("gemini-cli", "BeforeAgent")) == ["s4z"]
    world.send("gemini-cli", "PreCompress", trigger="manual")
    assert sent(world.send("gemini-cli", "BeforeAgent")) == ["s1z", "s2z", "s4z"]
    world.share()
    assert "Now withdrawn: all of AGENTS.md" in world.send("gemini-cli", "BeforeAgent")


@pytest.mark.parametrize(
    ("command", "folder"),
    [("cat x/a.py", "."), ("cd x && ls", "."), ("ls", "x"), ("*** Begin Patch\n*** Add File: x/b.py\n+1\n", ".")],
)
def test_codex_gets_a_nested_file_when_it_works_there(project, command, folder):
    world = project({"AGENTS.md": "s1z @a.md", "a.md": "s2z", "x/AGENTS.md": "s3z", "y/AGENTS.md": "s4z"})
    assert sent(world.start("codex")) == ["s2z"], "it loads the top file, and none of its imports"
    assert sent(world.shell("codex", command, folder)) == ["s3z"]
    assert world.shell("codex", command, folder) == ""
    assert sent(world.send("codex", "SessionStart", source="compact")) == ["s2z", "s3z"]


def test_codex_in_a_subfolder_and_with_overrides(project):
    files = {"AGENTS.md": "s1z", "AGENTS.override.md": "s2z", "x/AGENTS.md": "s3z", "y/AGENTS.md": "s4z"}
    world = project(files | {"y/AGENTS.override.md": "s5z", "node_modules/p/AGENTS.md": "s6z"})
    assert world.start("codex", "x") == ""
    assert sent(world.shell("codex", "cat ../y/a.py ../node_modules/p/a.js", "x")) == ["s5z"]


@pytest.mark.parametrize(("own", "expected"), [(None, []), ("@AGENTS.md", []), ("s1z", []), ("s9z", ["s1z"])])
def test_claude_code_is_sent_only_what_it_does_not_load(project, own, expected):
    world = project({"AGENTS.md": "s1z", "x/AGENTS.md": "s2z"} | ({"CLAUDE.md": own} if own else {}))
    assert sent(world.start("claude-code")) == expected
    assert sent(world.shell("claude-code", "ls x/")) == (["s2z"] if own else [])
    assert sent(world.send("claude-code", "SubagentStart", agent_id="a", agent_type="helper")) == expected


def test_no_text_comes_twice_through_a_link_an_import_or_a_mirror(box, project):
    files = {
        ".livectx/rules/a.md": "s1z",
        "x/CONVENTIONS.md": "@../b.md",
        "y/CONVENTIONS.md": "@../b.md",
        "b.md": "s2z",
    }
    world = project(files | {"CONVENTIONS.md": "s3z"}, ["AGENTS.md", "CONVENTIONS.md"])
    (box.project / "GEMINI.md").symlink_to("CONVENTIONS.md")
    box.write("AGENTS.md", "s4z @.livectx/rules/a.md\n\n" + mirror_block(world.read().managed))
    world.project.survey()
    assert sorted(sent(world.start("gemini-cli"))) == ["s1z", "s4z"]
    text = world.shell("gemini-cli", "ls y/")
    assert sent(text) == ["s2z"]
    assert "x/, y/" in text
    assert sent(world.shell("gemini-cli", "ls x/")) == []


def test_guards_hold_for_every_client_and_the_version_stays(project):
    world = project({"AGENTS.md": 'No npm. <!-- livectx: deny run "npm" -->', "CLAUDE.md": "s1z"}, ())
    before = world.read()
    world.share("AGENTS.md")
    after = world.read()
    assert after.version == before.version
    for rule_set in (before, after):
        assert [len(guard_set(rule_set, launch).guards) for launch in rule_set.native] == [1] * len(CLIENTS)
    (rule,) = after.native[Launch("gemini-cli", world.root, f"{world.box.user}/.gemini")]
    assert codec.decode_rule(json.loads(json.dumps(codec.encode_rule(rule))), rule.blocks).kind.name == "shared"


def test_imports_and_links_stay_inside_the_repository(box, project):
    box.write(box.user / "private.md", "s1z")
    world = project({"AGENTS.md": "s2z @~/private.md @.git/config", ".git/config": "s3z", "x/a.py": ""})
    (box.project / "x/AGENTS.md").symlink_to(box.user / "private.md")
    assert sent(world.start("gemini-cli") + world.shell("gemini-cli", "cat x/a.py")) == ["s2z"]
    assert {problem.source for problem in world.read().problems} == {"~/private.md", ".git/config", "x/AGENTS.md"}


def test_a_client_without_the_files_is_named_until_they_are_shared(project):
    world = project({"AGENTS.md": "s1z", "CLAUDE.md": "s2z", "x/AGENTS.md": "s3z", "y/AGENTS.md": "s4z"}, ())
    assert [world.start(client) for client in EVENTS] == ["", "", ""]
    gemini = "gemini-cli works here without AGENTS.md; run `livectx share AGENTS.md`"
    assert world.hints() == [gemini]
    world.shell("codex", "ls", "x")
    assert world.hints() == ["codex works here without x/AGENTS.md; run `livectx share AGENTS.md`", gemini]
    world.share("AGENTS.md")
    assert world.hints() == []


def test_a_project_with_a_file_for_each_client_gets_no_hint(project):
    world = project({"AGENTS.md": "s1z", ".claude/CLAUDE.md": "s2z", "GEMINI.md": "s3z"}, ())
    assert [world.start(client) for client in EVENTS] == ["", "", ""]
    assert world.hints() == []


@pytest.mark.parametrize("name", ["docs/AGENTS.md", "*.md", "{a,b}.md", "", "..", ".git", "a\nb", "a" * 256])
def test_only_a_plain_name_can_be_shared(tmp_path, name):
    with pytest.raises(ConfigError, match="plain file name"):
        parse_config({"share": [name]}, tmp_path, "test")


@pytest.mark.parametrize("before", ["share: A.md # mine\n", "share: [A.md] # mine\n", "share: # mine\n  - A.md\n"])
def test_the_setting_is_changed_in_any_of_its_forms(before):
    after = with_list_changed(f"node: a\n{before}receipts: false\n", "share", (), ["B.md"])
    assert after == "node: a\nshare: # mine\n  - A.md\n  - B.md\nreceipts: false\n"


def test_opencode_is_given_only_the_files_that_it_does_not_read(project):
    files = {"AGENTS.md": "s1z", "CLAUDE.md": "s2z", "x/AGENTS.md": "s3z", "x/CLAUDE.md": "s4z"}
    world = project(files, ["AGENTS.md", "CLAUDE.md"])

    def request(event, **fields):
        payload = {"event": event, "session_id": "s", "cwd": world.root, **fields}
        return sent(world.reply(payload, client=CLIENTS["opencode"])["context"])

    assert request("start") == ["s2z"]
    assert request("request", tool_calls=[{"name": "read", "input": {"filePath": "x/a.py"}}]) == ["s2z", "s4z"]
