"""The examples of `docs/install.md`, `docs/qdrant.md` and `docs/mirrors.md`."""

import shlex

import yaml

from livectx.clients import CLIENTS
from livectx.setup.hook_entries import hook_command
from support.managers import hide_service_managers
from support.pages import examples
from support.waiting import until


def run_all(box, script):
    """What the last command printed."""
    return [box.run(*shlex.split(line, comments=True)[1:]).stdout for line in script.splitlines()][-1]


def test_installing(box):
    steps, entry, _ = examples("docs/install.md", "sh")
    (box.user / ".claude").mkdir()
    hide_service_managers(box)
    assert "claude-code: its hook reaches the daemon" in run_all(box, steps)
    assert entry.strip().replace("CLIENT", "codex") == hook_command(CLIENTS["codex"])
    box.run("uninstall")


def test_stored_rules(box):
    listed = run_all(box, examples("docs/qdrant.md", "sh")[0])
    assert "money (global, absolute, priority 50)" in listed
    session = box.start().session()
    assert ("integer cents" in session.opening, "staging" in session.opening) == (True, False)
    assert "qdrant:project/database" in session.touch("migrations/1.sql")


def test_mirrors(box):
    shop = box.user / "code/shop"
    box.write(shop / ".livectx/rules/team.md", "Ask first.")
    box.configure(**yaml.safe_load(examples("docs/mirrors.md", "yaml")[0]))
    box.start()
    for name in (".cursor/rules/team.mdc", ".github/instructions/team.instructions.md", "AGENTS.md"):
        until((shop / name).exists)
        assert "Ask first." in (shop / name).read_text()
