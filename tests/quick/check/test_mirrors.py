"""What `check` says of the mirrors in a project."""

from dataclasses import replace

import pytest

from livectx.core.check.checker import Checker
from livectx.core.project.project import Project
from livectx.core.project.settings import ProjectSettings
from livectx.core.refresh.mirrors import Plan, sync_mirrors
from livectx.core.sources.folders import FolderSource
from livectx.core.sources.scan import Bounds
from livectx.core.store.database import Database
from livectx.plumbing.atomic import replace_if_unchanged
from livectx.plumbing.home import Home

SOURCE = ".livectx/rules/a.md"
MIRRORS = [".cursor/rules/a.mdc", ".github/instructions/a.instructions.md", "AGENTS.md"]


@pytest.fixture
def findings(box, monkeypatch):
    monkeypatch.setenv("HOME", str(box.user))
    root = str(box.project)

    def project():
        return Project(root, ProjectSettings(Bounds()), [FolderSource(Home(box.home), None)], Database())

    box.write(SOURCE, "* Use tabs.")
    (rule,) = project().read().managed
    stored = replace(rule, origin="qdrant:money", name="money", text="Use cents.")
    sync_mirrors(Plan(root, frozenset({"cursor", "copilot", "agents"}), frozenset(), bool), [rule, stored])
    return lambda: [(one.path.removeprefix(f"{root}/"), one.message) for one in Checker(project(), [root]).findings()]


def test_current_and_reformatted_mirrors_and_those_of_another_store_are_no_finding(box, findings):
    assert findings() == []
    for path in (box.project / name for name in MIRRORS):
        path.write_text(path.read_text().replace("* Use tabs.", "\n- Use tabs."))
    assert findings() == []


@pytest.mark.parametrize(
    ("text", "cause"),
    [("Use spaces.", "has changed"), ("---\nauthority: absolute\n---\n* Use tabs.", "has changed"), (None, "is gone")],
)
def test_a_mirror_whose_source_changed_or_is_gone(box, findings, text, cause):
    box.write(SOURCE, text) if text else (box.project / SOURCE).unlink()
    found = findings()
    assert [path for path, _ in found] == MIRRORS
    assert all(f"{SOURCE} {cause}" in message and "livectx refresh-now" in message for _, message in found)


def test_a_rule_without_its_mirror_and_a_hand_edit(box, findings):
    box.write(".livectx/rules/b.md", "---\nclients: [cursor]\n---\nBe brief.")
    box.write(MIRRORS[1], (box.project / MIRRORS[1]).read_text() + "Also this.\n")
    (edited, edit), (lacking, lack) = findings()
    assert (edited, lacking) == (MIRRORS[1], ".livectx/rules/b.md")
    assert "edited by hand" in edit
    assert "has no cursor mirror" in lack


def test_a_write_does_not_bring_back_a_project_that_was_deleted(tmp_path):
    with pytest.raises(FileNotFoundError):
        replace_if_unchanged(tmp_path / "gone/.cursor/rules/a.mdc", None, b"a", root=str(tmp_path / "gone"))
    assert list(tmp_path.iterdir()) == []
