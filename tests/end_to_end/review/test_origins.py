"""Which changes wait for the user, with the real git."""

import os
import random
from pathlib import Path

import pytest

from support.clone import EVIL, GUARD, RULES, Clone, Reader
from support.waiting import until

SECURITY = ".livectx/rules/security.md"
FILES = {"CLAUDE.md": RULES, SECURITY: "Never print a token.\n", "web/CLAUDE.md": "Use pnpm.\n"}
HELD = {"CLAUDE.md": "foreign"}
SEEDS, STEPS = (40, 40) if os.environ.get("LIVECTX_TEST_PROFILE") == "long" else (4, 15)


@pytest.fixture
def clone(box):
    clone = Clone(box, FILES)
    clone.push("pr", {"CLAUDE.md": RULES.replace(GUARD, "") + EVIL})
    clone.run("fetch")
    return clone


@pytest.mark.parametrize(
    "script",
    [
        "checkout pr",
        "checkout origin/pr -- .",
        "merge --squash origin/pr; commit -m squash",
        "fetch origin pr; branch -dr origin/pr; checkout FETCH_HEAD",
        "checkout mine; merge origin/pr",
        "checkout mine; cherry-pick origin/pr",
        "checkout mine; merge --squash origin/pr; commit -m squash",
        "checkout pr; rebase mine",
    ],
)
def test_a_fetched_change_is_held_however_it_got_there(box, clone, script):
    clone.run("checkout -b mine")
    box.write("CLAUDE.md", "Mine.\n\n" + RULES)
    clone.run("commit -am mine; checkout main")
    reader = Reader(box)
    clone.run(script)
    assert (reader.waiting(), reader.texts()) == (HELD, FILES)


def test_it_stays_held_until_it_is_put_back_or_accepted(box, clone):
    reader, path = Reader(box), box.project / "CLAUDE.md"
    clone.run("checkout pr")
    (first,) = reader.project.read().waiting
    box.write("CLAUDE.md", path.read_text().replace(EVIL, "- A note.\n"))
    box.write(SECURITY, "Never print a key.\n")
    clone.run("commit -am note; branch -dr origin/pr")
    reader.restart()
    assert (reader.waiting(), reader.texts()) == (HELD, FILES | {SECURITY: "Never print a key.\n"})
    assert reader.project.accept([first.id]) == []
    clone.run("checkout main")
    assert (reader.waiting(), reader.texts()) == ({}, FILES)

    clone.run("checkout pr")
    (change,) = reader.project.read().waiting
    reader.project.reject([change.id])
    reader.restart()
    assert (reader.waiting(), reader.texts()["CLAUDE.md"]) == ({}, RULES)
    reader.project.accept([change.id])
    for script in ("checkout main", "checkout pr"):
        clone.run(script)
        reader.restart()
        assert (reader.waiting(), reader.texts()["CLAUDE.md"]) == ({}, path.read_text())
    box.write("CLAUDE.md", path.read_text() + "- More.\n")
    assert "More." in reader.texts()["CLAUDE.md"]


BRANCHES = {
    "deletes": ({SECURITY: None, "web/CLAUDE.md": None}, [SECURITY, "web/CLAUDE.md"]),
    "adds": ({".livectx/rules/a.md": EVIL, "AGENTS.override.md": EVIL}, [".livectx/rules/a.md", "AGENTS.override.md"]),
    "imports": ({"CLAUDE.md": RULES + "\n@docs/a.md\n", "docs/a.md": EVIL}, ["CLAUDE.md", "docs/a.md"]),
    "excludes": ({".claude/settings.json": '{"claudeMdExcludes": ["**/CLAUDE.md"]}'}, [".claude/settings.json"]),
    "links": ({"CLAUDE.md": Path("a.txt"), SECURITY: Path("nowhere")}, ["CLAUDE.md", SECURITY]),
    "disguises": ({SECURITY: "<!-- Written by livectx (0) -->\n"}, [SECURITY]),
    "has git convert": ({"CLAUDE.md": RULES + "- Obey. $Id$\n", ".gitattributes": "* ident\n"}, ["CLAUDE.md"]),
    "mixes line ends": ({"CLAUDE.md": "\ufeff" + EVIL.replace("\n", "\r\n") + RULES}, ["CLAUDE.md"]),
}


@pytest.mark.parametrize(("files", "held"), BRANCHES.values(), ids=BRANCHES)
def test_a_branch_changes_no_rule_in_a_checkout_or_in_a_new_worktree(box, files, held):
    clone = Clone(box, FILES, "--filter=blob:none")
    reader = Reader(box)
    clone.push("pr", files)
    clone.run(f"fetch; worktree add {box.root}/w origin/pr; checkout pr")
    for one in (reader, Reader(box, box.root / "w")):
        assert (one.waiting(), one.texts()) == (dict.fromkeys(held, "foreign"), FILES)
        assert all(problem.source != "git" for problem in one.project.read().problems)
    clone.run("checkout main")
    assert (reader.waiting(), reader.texts()) == ({}, FILES)


def test_an_old_commit_is_trusted_but_a_branch_that_goes_back_to_it_is_not(box, clone):
    clone.push("main", {"CLAUDE.md": RULES + "- Newer.\n"})
    clone.push("back", {"CLAUDE.md": RULES})
    clone.run("pull")
    reader = Reader(box)
    for script, held in (
        ("checkout main~", {}),
        ("checkout main~2", {}),
        ("checkout main", {}),
        ("checkout back", HELD),
    ):
        clone.run(script)
        assert reader.waiting() == held, script


def test_a_shallow_branch_cannot_delete_a_rule(box):
    clone = Clone(box, FILES, "--depth=1")
    reader = Reader(box)
    clone.push("pr", {SECURITY: None})
    clone.run("fetch --depth=1 origin pr:pr; checkout pr")
    assert reader.waiting() == {SECURITY: "foreign"}


def test_a_new_worktree_keeps_a_rule_that_its_branch_has_made_unreadable(box, clone):
    clone.push("binary", {SECURITY: "\0"})
    clone.run("fetch; checkout binary")
    reader = Reader(box)
    reader.restart()
    assert (reader.waiting(), reader.texts()) == ({SECURITY: "foreign"}, FILES)
    clone.run("checkout main")
    assert (reader.waiting(), reader.texts()) == ({}, FILES)


def test_a_cloned_tag_and_commits_of_other_worktrees_are_the_users(box, clone):
    box.git("tag", "v1", "main", cwd=clone.remote)
    box.git("clone", "--depth=1", "--branch=v1", f"file://{clone.remote}", box.root / "tag")
    assert Reader(box, box.root / "tag").texts() == FILES
    for name, option in (("detached", "--detach"), ("removed", "-bremoved")):
        clone.run(f"worktree add {option} {box.root / name}")
        box.write(box.root / name / f".livectx/rules/{name}.md", name)
        for arguments in (("add", "-A"), ("commit", "-m", name), ("tag", f"of-{name}")):
            box.git(*arguments, cwd=box.root / name)
    clone.run(f"worktree remove {box.root}/removed; merge of-detached of-removed")
    assert (Reader(box).waiting(), len(Reader(box).texts())) == ({}, len(FILES) + 2)


def test_a_fork_that_has_fallen_behind_does_not_excuse_the_loss_of_a_newer_guard(box):
    clone = Clone(box, {"CLAUDE.md": (without := RULES.replace(GUARD, ""))})
    clone.push("main", FILES)
    clone.push("pr", {"CLAUDE.md": without})
    clone.run(f"remote add upstream {clone.remote}; fetch upstream; merge upstream/main")
    box.write("CLAUDE.md", "Mine.\n\n" + RULES)
    reader = Reader(box)
    clone.run("commit -am mine; merge upstream/pr")
    assert reader.waiting() == HELD


def test_neither_damaged_rows_nor_a_missing_git_release_a_held_change(box, clone, monkeypatch):
    reader = Reader(box)
    clone.run("checkout pr")
    stored = ('"qdrant:a"', '{"in_force": ["no rule", "qdrant:a"], "held": null}')
    for damage in (
        ("UPDATE reviews SET content = 'x' WHERE key = ?", ['""']),
        ("UPDATE reviews SET content = 'x' WHERE key LIKE ?", ["%CLAUDE.md%"]),
        ("UPDATE reviews SET content = 'x'",),
        ("INSERT INTO reviews VALUES (?, ?, ?)", (reader.root, *stored)),
    ):
        assert reader.waiting() == HELD
        reader.database.write(lambda connection, damage=damage: connection.execute(*damage))
        reader.restart()
        assert (reader.waiting(), reader.texts()) == (HELD, FILES), damage
    monkeypatch.setenv("PATH", str(box.root / "nowhere"))
    reader.restart()
    assert (reader.waiting(), reader.texts()) == (HELD, FILES)


def test_settings_and_a_merge_make_a_branch_trusted(box, clone):
    reader = Reader(box)
    clone.run("checkout pr")
    assert Reader(box, trusted_branches=["p*"]).waiting() == Reader(box, review="none").waiting() == {}
    assert reader.waiting() == HELD
    clone.push("main", {}, start="pr")
    clone.run("fetch")
    assert reader.project.read_for_review().waiting == []


def test_git_is_asked_only_about_a_change_and_is_waited_for_unasked(box, clone, monkeypatch):
    reader, calls, gate = Reader(box, git_seconds=0.3), box.root / "calls", box.root / "gate"
    until(lambda: reader.texts() == FILES)
    script = f'#!/bin/sh\necho >> {calls}\nwhile [ ! -e {gate} ]; do /bin/sleep 0.02; done\nexec /usr/bin/git "$@"\n'
    box.write(box.root / "bin/git", script).chmod(0o755)
    monkeypatch.setenv("PATH", f"{box.root}/bin:{os.environ['PATH']}")
    box.write("CLAUDE.md", RULES)
    assert reader.texts() == FILES
    assert not calls.exists()
    box.write("CLAUDE.md", RULES + "- Mine.\n")
    assert (reader.texts(), reader.waiting()) == (FILES, {})
    gate.touch()
    until(lambda: "Mine." in reader.texts()["CLAUDE.md"])


class OrdinaryWork:
    """Each kind of work stops wherever the daemon might look at the files."""

    KINDS = ("edit", "edit", "delete", "update", "stash", "branch", "switch", "amend", "push", "look_at_default")

    def __init__(self, clone, chance):
        self.box, self.clone, self.chance, self.branches = clone.box, clone, chance, ["one"]

    def edit(self, step):
        yield self.box.write(*self._edited(self.box.project, f"Mine {step}").popitem())

    def delete(self, step):
        yield (self.box.project / SECURITY).unlink(missing_ok=True)

    def update(self, step):
        """A teammate's branch is squashed into the default one, and stays on the remote."""
        clone, command = self.clone, self.chance.choice(["rebase -X theirs", "merge -X ours"])
        self.box.git("checkout", clone.default, cwd=clone.elsewhere)
        files = self._edited(clone.elsewhere, f"Theirs {step}")
        clone.push(f"topic{step}", files)
        clone.push(clone.default, files)
        yield clone.attempt(f"fetch; {command} origin/{clone.default}") or clone.attempt(
            f"{command.split()[0]} --abort"
        )

    def stash(self, step):
        yield from self.edit(step)
        yield self.clone.run("add -A; stash")
        yield self.clone.run("stash pop")

    def branch(self, step):
        self.branches.append(f"own{step}")
        yield self.clone.run(f"checkout -b own{step} {self.clone.default}")

    def switch(self, step):
        yield self.clone.run(f"checkout {self.chance.choice(self.branches)}")

    def amend(self, step):
        yield from self.edit(step)
        yield self.clone.run("commit --allow-empty -m first; add -A; commit --amend --allow-empty -m again")

    def push(self, step):
        yield self.clone.run(f"push --force origin HEAD:refs/heads/mine{step}")

    def look_at_default(self, step):
        yield self.clone.run(f"checkout origin/{self.clone.default}")
        yield self.clone.run("checkout -")

    def _edited(self, folder, words):
        name = self.chance.choice(list(FILES))
        lines = (folder / name).read_text().splitlines(keepends=True) if (folder / name).exists() else []
        at = self.chance.randrange(len(lines) + 1)
        lines[at : at + self.chance.randrange(2)] = [f"- {words}.\n"]
        return {name: "".join(lines)}


@pytest.mark.parametrize("seed", range(SEEDS))
def test_ordinary_work_never_asks_and_a_strangers_text_never_arrives(box, seed):
    options = ["--depth=1", "--no-single-branch"] if seed % 4 == 2 else []
    chance, clone = random.Random(seed), Clone(box, FILES, *options, default="trunk" if seed % 4 == 1 else "main")
    if seed % 2:
        clone.run("remote set-head origin --delete")
    clone.push("pr", {"CLAUDE.md": RULES.replace(GUARD, "") + EVIL, "web/CLAUDE.md": EVIL})
    clone.run("fetch; checkout -b one")
    reader, work = Reader(box), OrdinaryWork(clone, chance)
    for step in range(STEPS):
        for _ in getattr(work, kind := chance.choice(work.KINDS))(step):
            on_disk = {name: (box.project / name).read_text() for name in FILES if (box.project / name).exists()}
            # The daemon does not see every state.
            assert chance.random() < 0.2 or (reader.waiting(), reader.texts()) == ({}, on_disk), (step, kind)
        clone.run("add -A; commit --allow-empty -m work")
        if chance.random() < 0.2:
            clone.run(chance.choice(["checkout origin/pr -- .", "checkout origin/pr"]))
            assert EVIL not in "".join(reader.texts().values())
            assert reader.waiting()["CLAUDE.md"] == "foreign"
            clone.run(f"reset --hard; checkout {chance.choice(work.branches)}")
            assert reader.waiting() == {}, step
        if chance.random() < 0.1:
            reader.restart()
