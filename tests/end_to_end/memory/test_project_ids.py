"""Notes stay with their project when its id changes, and do not reach a different project."""

import shutil
import time
from types import SimpleNamespace

import pytest

from livectx.core.git import project_root
from livectx.core.sources.qdrant.layouts import project_ids
from livectx.memory.database import Memory
from livectx.memory.project_ids import project_at
from livectx.memory.projects import ProjectRef, derived_id
from livectx.memory.provider import NoteProvider
from livectx.memory.search import Filters, search
from livectx.memory.timeline import Timeline

SHOP, OTHER = "https://example.com/acme/shop.git", "https://example.com/acme/other.git"


class Notes:
    def __init__(self, box):
        self.box, self.memory = box, Memory(box.home / "data/memory.db")

    def project(self, folder, own_id=None):
        return project_at(project_root(folder), own_id, self.box.home / "data")

    def write(self, project, word):
        timeline = Timeline(self.memory, project)
        thread = timeline.start_thread(word, None, None, None)["thread_id"]
        timeline.log_thought(thread, f"Decided {word}", "decision", None)
        timeline.set_context(word, {"word": word}, pinned=True)

    def write_as_released(self, folder, remote, word):
        """The first release went by the remote or the folder, and kept no record of ids."""
        repo_id = project_ids(str(folder), remote)[0]
        self.write(ProjectRef(derived_id("repository", repo_id), folder.name, repo_id, str(folder)), word)

    def seen(self, folder, own_id=None):
        """The words that a project has, which must be the same by every way of getting notes."""
        project = self.project(folder, own_id)
        timeline = Timeline(self.memory, project)
        words = {thread["name"] for thread in timeline.list_threads(None, None)["threads"]}
        assert {thread["name"] for thread in timeline.whereami()["active_threads"]} == words
        assert {entry["key"] for entry in timeline.get_context(None, None, False, 7, 50)["entries"]} == words
        for filters in (Filters(), Filters(project=project.name)):
            found = search(self.memory, None, project, "decided", filters, 20)["thoughts"]["results"]
            assert {thought["content"].split()[1] for thought in found} == words
        session = SimpleNamespace(project="", began_at=time.time() + 1, compacted_at=0)
        session.context, session.key = SimpleNamespace(ledger={}), SimpleNamespace(agent="an agent")
        items = NoteProvider(self.memory, lambda _: project, lambda _: (), lambda: False).provide(session, None, 0)
        assert len(items) == 2 * len(words)
        return words


@pytest.fixture
def notes(box):
    box.git("init")
    box.git("commit", "--allow-empty", "-m", "first")
    made = Notes(box)
    yield made
    made.memory.close()


def test_released_notes_outlast_a_new_remote_a_changed_one_and_an_id(box, notes):
    notes.write_as_released(box.project, None, "plain")
    notes.write_as_released(box.project, OTHER, "moved")
    notes.write_as_released(box.project, SHOP, "shop")
    notes.write_as_released(box.root / "elsewhere/shop", None, "namesake")
    box.git("remote", "add", "origin", SHOP)
    assert notes.seen(box.project) == notes.seen(box.project, "mine") == {"plain", "moved", "shop"}


def test_a_second_clone_keeps_its_notes_when_its_remote_changes_and_an_id_goes(box, notes):
    notes.write_as_released(box.root / "first clone", SHOP, "shop")
    box.git("remote", "add", "origin", SHOP)
    notes.write(notes.project(box.project, "mine"), "own")
    box.git("remote", "set-url", "origin", OTHER)
    assert notes.seen(box.project) == {"shop", "own"}


def test_a_renamed_repository_keeps_its_notes_and_gets_none_of_its_successor(box, notes):
    notes.write(notes.project(box.project), "plain")
    renamed = box.project.rename(box.root / "renamed")
    assert notes.seen(renamed) == {"plain"}
    box.git("init", box.project, cwd=box.root)
    notes.write(notes.project(box.project), "successor")
    assert "successor" not in notes.seen(renamed)


def test_a_different_project_that_is_cloned_into_the_same_place_has_no_notes(box, notes):
    notes.write(notes.project(box.project), "plain")
    box.git("remote", "add", "origin", SHOP)
    notes.write(notes.project(box.project), "shop")
    box.git("clone", box.project, source := box.root / "source")
    shutil.rmtree(box.project)
    box.git("clone", source, box.project, cwd=box.root)
    assert notes.seen(box.project) == set()


def test_the_project_of_another_machine_at_the_same_path_is_not_an_earlier_one(box, notes):
    notes.write_as_released(box.project, OTHER, "theirs")
    with notes.memory.writing() as writer:
        writer.connection.execute("UPDATE _lx_versions SET remote = 1")
    assert notes.seen(box.project) == set()


def test_worktrees_of_a_bare_repository_share_their_notes_and_the_released_ones(box, notes):
    box.git("clone", "--bare", box.project, bare := box.root / "cart.git")
    box.git("remote", "remove", "origin", cwd=bare)
    for name in ("one", "two"):
        box.git("worktree", "add", box.root / name, cwd=bare)
        notes.write_as_released(box.root / name, None, name)
    notes.write(project := notes.project(box.root / "one"), "new")
    assert (project.id, project.name) == (notes.project(box.root / "two").id, "cart")
    assert notes.seen(box.root / "one") == notes.seen(box.root / "two") == {"one", "two", "new"}
    assert notes.seen(box.project) == set()


def test_the_subfolders_and_workspaces_of_a_jj_repository_share_their_notes(box, notes):
    box.write(box.root / "main/.jj/repo/store/git_target", "git")
    box.git("init", "--bare", box.root / "main/.jj/repo/store/git")
    box.write(box.root / "added/.jj/repo", "../../main/.jj/repo")
    notes.write_as_released(box.write(box.root / "main/src/a.py", "").parent, None, "inner")
    notes.write(notes.project(box.root / "added"), "added")
    assert notes.seen(box.root / "main/src") == {"inner", "added"}
