"""The examples in the pages of `docs/`, run as they stand."""

import json
import re
import shlex
import sqlite3
import subprocess
from contextlib import closing

import pytest
import yaml

from livectx.core.clients import CLIENTS
from livectx.setup.hook_entries import hook_command
from support import needs
from support.managers import hide_service_managers
from support.pages import examples
from support.waiting import until


def run_all(box, script):
    """What the last command printed."""
    return [box.run(*shlex.split(line, comments=True)[1:]).stdout for line in script.splitlines()][-1]


@pytest.mark.each_python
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
    assert "integer cents" in session.opening
    assert "staging" not in session.opening
    assert "qdrant:project/database" in session.touch("migrations/1.sql")


def test_mirrors(box):
    shop = box.user / "code/shop"
    box.write(shop / ".livectx/rules/team.md", "Ask first.")
    box.configure(**yaml.safe_load(examples("docs/mirrors.md", "yaml")[0]))
    box.start()
    for name in (".cursor/rules/team.mdc", ".github/instructions/team.instructions.md", "AGENTS.md"):
        until((shop / name).exists)
        assert "Ask first." in (shop / name).read_text()


def test_a_managed_rule(box):
    box.write(".livectx/rules/types.md", examples("docs/rules.md", "markdown")[0])
    session = box.start().session()
    assert [(rule["priority"], rule["globs"]) for rule in box.json("show")["rules"]] == [(70, ["src/**/*.py", "*.pyi"])]
    assert session.opening == ""
    assert "Annotate every public function." in session.touch("src/a/b.py")


def test_history(box):
    box.write("CLAUDE.md", "Use tabs.")
    first = box.start(box.project).status()["projects"][0]["version"]
    box.write("CLAUDE.md", "Use spaces.")
    *steps, last = examples("docs/review.md", "sh")[0].replace("9f2c41", first[:6]).splitlines()
    assert f"rolled back to version {first}" in run_all(box, "\n".join(steps))
    assert "follows its files" in run_all(box, last)


def test_events(box):
    (event,) = box.start(box.project).json("refresh-now", "--force")
    assert event.keys() == json.loads(examples("docs/events.md", "json")[0]).keys()
    needs.program("curl")
    printed = subprocess.run(examples("docs/events.md", "sh")[0], shell=True, env=box.env, capture_output=True).stdout
    assert json.loads(printed)["pid"] == box.daemon.pid


def test_the_dashboard(box):
    box.start().env["BROWSER"] = "true"
    assert "stopped" in run_all(box, examples("docs/dashboard.md", "sh")[0])


def test_the_memory(box, tools):
    box.git("init", "-b", "tax")
    session = box.start().session()
    note = tools.note(text="Store money as integer cents.")["thought_id"]
    tools.handoff(done=["The cart"], next_steps=["Add sales tax"])
    shown = examples("docs/memory.md", "text")[0].replace("claude-code", "tester").strip()
    assert re.sub(r"\d+", "0", session.prompt()) == re.sub(r"\d+", "0", shown)
    daily, transfer = examples("docs/memory.md", "sh")
    run_all(box, re.sub(r"\d{16}", str(note), daily))
    assert tools.found("money") == ["Store money as decimals."]
    with closing(sqlite3.connect(box.project / "old.db")) as old:
        old.executescript(
            "CREATE TABLE notes (id INTEGER PRIMARY KEY, body); INSERT INTO notes VALUES (1, 'Old words.')"
        )
    # The import tests have a PostgreSQL server for that line.
    assert "1 row added" in run_all(box, re.sub(".*postgresql.*\n", "", transfer))
    assert tools.found("old words") == ["Old words."]


def test_the_working_set(box):
    box.write("src/cart.py", "class Cart:\n    def total(self):\n        return 1\n")
    tax, session = box.write("src/tax.py", "vat_rate = 20\n"), box.start().session()
    session.tool("Grep", pattern="vat_rate")
    session.tool("Read", file_path=str(tax), offset=10, limit=5)
    session.tool("Edit", file_path=str(box.project / "src/cart.py"), new_string="return 1")
    assert session.compact() == examples("docs/chat.md", "text")[0].strip()
