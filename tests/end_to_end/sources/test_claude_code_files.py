import json

import pytest

from livectx.core.clients.claude_code import files as claude_code_files
from livectx.core.delivery.queries import current_rules
from livectx.plumbing.errors import NotRunningError
from livectx.plumbing.home import Home
from livectx.setup.doctor import examine


@pytest.fixture
def managed(box, monkeypatch):
    monkeypatch.setattr(claude_code_files, "MANAGED_FOLDER", str(box.root / "managed"))
    return box.root / "managed"


@pytest.mark.parametrize(
    ("mode", "names", "loaded"),
    [
        (None, ["CLAUDE.md", "AGENTS.md"], ["CLAUDE.md"]),
        ("claude-md", ["AGENTS.md"], []),
        (
            "claude-md-and-agents-md",
            ["CLAUDE.md", "AGENTS.md", "a/AGENTS.md"],
            ["CLAUDE.md", "AGENTS.md", "a/AGENTS.md"],
        ),
    ],
)
def test_the_organisations_file_and_the_setting_for_agents_md_are_followed(box, managed, mode, names, loaded):
    for name in (managed / "CLAUDE.md", *names):
        box.write(name, f"Rule of {name}.")
    plugins = {"agents-md@builtin": {"options": {"instructionFiles": mode}}}
    settings = {"pluginConfigs": plugins, "claudeMdExcludes": ["**/managed/**"]}
    box.write(box.user / ".claude/settings.json", json.dumps(settings))
    rules = current_rules(Home(box.home), str(box.project), "claude-code")["rules"]
    assert [rule["origin"] for rule in rules] == [f"{managed}/CLAUDE.md", *loaded]


def test_doctor_names_the_settings_of_a_project_or_an_organisation_that_turn_hooks_off(box, managed, monkeypatch):
    box.run("install", "claude-code", "--no-service")
    monkeypatch.chdir(box.project)
    files = {
        box.project / ".claude/settings.local.json": "disableAllHooks",
        managed / "managed-settings.d/a.json": "allowManagedHooksOnly",
    }
    for path, key in files.items():
        box.write(path, json.dumps({key: True}))
    box.write(".claude/settings.json", '{"allowManagedHooksOnly": true}')
    findings = examine(Home(box.home), NotRunningError(), asked_at=0)
    blocked = [finding.message.partition(" turns")[0] for finding in findings if "hooks off" in finding.message]
    assert blocked == [f"`{key}` in {path}" for path, key in files.items()]
