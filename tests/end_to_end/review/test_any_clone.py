"""Random work with the real git in each kind of clone.

A stranger's words never arrive, the team's own are never questioned, and no trusted rule is ever withdrawn.
"""

import os
import random
import re
import textwrap
from contextlib import nullcontext
from pathlib import Path

import pytest

from livectx.core.guards.in_force import all_guards
from support.clone import GUARD, Clone, GatedGit, Reader
from support.waiting import until

SEEDS = int(os.environ.get("LIVECTX_TEST_SEEDS") or (100 if os.environ.get("LIVECTX_TEST_PROFILE") == "long" else 10))
CLONES = {
    "full": (),
    "shallow": ("--depth=1", "--no-single-branch"),
    "bare": ("--bare",),
    "blobless": ("--filter=blob:none",),
    "treeless": ("--filter=tree:0",),
}
NAMES = {"CLAUDE.md": "AGENTS.md", ".livectx/rules/a.md": ".livectx/rules/b.md"}
"""The rule files, and what each may be renamed to."""
WORDS = ("run", "test", "build", "keep", "logs", "short", "review", "every", "branch", "before", "check", "types")


def tags(whose, texts):
    """Every rule has a word such as `team7`, which no formatter or typo touches."""
    return set(re.findall(rf"\b(?:{whose})\d+", "\n".join(texts)))


class Work:
    def __init__(self, box, seed):
        self.box, self.chance, self.count, self.log = box, random.Random(seed), 0, []
        self.kind, self.is_slow = list(CLONES)[seed % len(CLONES)], seed % 2 == 1
        # The team writes at the top, the user in the middle and a stranger at the end, so that git can merge them.
        files = {name: "# Team\n\n" + "".join(self.rule("team") for _ in range(2)) for name in NAMES}
        files = {
            name: f"{text}\n# Mine\n\n- Mine follow.\n\n# Last\n\n{self.rule('team')}" for name, text in files.items()
        }
        files["CLAUDE.md"] += GUARD
        self.clone, self.git = Clone(box, files, *CLONES[self.kind]), GatedGit(box)
        self.objects = box.root / "bare.git/objects" if self.kind == "bare" else box.project / ".git/objects"
        self.clone.run("config protocol.file.allow always; checkout -b mine")
        self.main = "main" if self.kind == "bare" else "origin/main"

    def begin(self):
        self.reader = self.home = Reader(self.box, git_seconds=0 if self.is_slow else 60)
        until(lambda: self.reader.project.read() and self.reader.is_settled)
        self.session = self.reader.texts()

    @property
    def folder(self):
        return Path(self.reader.root)

    def rule(self, whose):
        self.count += 1
        return f"- Always {' '.join(self.chance.sample(WORDS, 7))} for {whose}{self.count}.\n"

    def run(self, script):
        self.log.append(script)
        self.clone.run(script, cwd=self.folder)

    def fetch(self):
        self.run("fetch origin +refs/heads/*:refs/heads/*" if self.kind == "bare" else "fetch")

    def on_disk(self):
        names = (name for name in (*NAMES, *NAMES.values()) if (self.folder / name).exists())
        return {name: (self.folder / name).read_text() for name in names}

    def look(self, *, is_own, folder=None):
        """Follow a session that stays open throughout, and that enters `folder` if there is one."""
        objects, had = set(self.objects.rglob("*")), tags("team|own", self.session.values())

        def step():
            rule_set = self.reader.project.read()
            in_force = {rule.origin: rule.text for rule in rule_set.rules}
            view = {name: text for name, text in in_force.items() if name not in rule_set.undecided}
            self.session = view | {name: text for name, text in self.session.items() if name in rule_set.undecided}
            assert not tags("stranger", in_force.values()), "; ".join(self.log)
            assert had & tags("team|own", self.on_disk().values()) <= tags("team|own", self.session.values()), (
                "; ".join(self.log)
            )
            assert {"team1", "team3", "team4", "team6"} <= tags("team", self.session.values()), "; ".join(self.log)
            assert all_guards(rule_set), "; ".join(self.log)
            assert rule_set.problems == (), "; ".join(self.log)
            assert not is_own or not self.reader.is_settled or rule_set.held_changes == (), "; ".join(self.log)
            return self.reader.is_settled

        with self.git.stalled() if self.is_slow else nullcontext():
            if folder:
                self.reader = Reader(self.box, folder, beside=self.home)
            step()
        until(step)
        assert not is_own or self.session == self.on_disk(), "; ".join(self.log)
        assert set(self.objects.rglob("*")) == objects, "; ".join(self.log)

    def edit(self, folder, heading, rule):
        name = self.chance.choice(list(NAMES))
        return {name: (folder / name).read_text().replace(f"# {heading}\n\n", f"# {heading}\n\n{rule}")}

    def own_commit(self):
        self.box.write(*self.edit(self.folder, "Mine", self.rule("own")).popitem())
        self.run("commit -am mine")
        self.look(is_own=True)

    def team_commit(self):
        self.box.git("checkout", "main", cwd=self.clone.elsewhere)
        files = self.edit(self.clone.elsewhere, "Team", self.rule("team"))
        # Its branch is squashed, and stays on the remote.
        self.clone.push(f"topic{self.count}", files)
        self.clone.push("main", files)
        self.fetch()
        self.run(f"{self.chance.choice(['merge', 'rebase'])} {self.main}")
        self.look(is_own=True)

    def own_worktree(self):
        self.enter(self.chance.choice(["HEAD", self.main]), is_own=True)
        self.go_home()

    def enter(self, start, *, is_own):
        self.count += 1
        self.run(f"worktree add --detach {self.box.root}/w{self.count} {start}")
        self.look(is_own=is_own, folder=self.box.root / f"w{self.count}")

    def go_home(self):
        self.reader = self.home
        self.run("checkout -f mine")
        self.look(is_own=True)

    def pull_request(self):
        branch, elsewhere = f"pr{self.count}", self.clone.elsewhere
        self.box.git("checkout", "main", cwd=elsewhere)
        files = self.edit(elsewhere, "Last", self.rule("stranger"))
        if self.chance.random() < 0.5:
            files = {name: text.replace(GUARD, "") for name, text in files.items()}
        self.clone.push(branch, files)
        self.fetch()
        ref = branch if self.kind == "bare" else f"origin/{branch}"
        ways = (
            f"checkout {ref}",
            f"checkout {ref} -- .",
            f"merge --squash {ref}",
            f"merge {ref}",
            f"cherry-pick {ref}",
        )
        if way := self.chance.choice((*ways, None)):
            self.run(f"checkout --detach; {way}")
        else:
            self.enter(ref, is_own=False)
        for later in self.chance.sample(
            ["format", "mend", "rename", "commit", "reject", "forget", "restart", "move on"], 3
        ):
            # The daemon does not see every state. But only it can know of a squash whose branch is gone.
            if later in ("reject", "forget") or self.chance.random() < 0.6:
                self.look(is_own=False)
            self.log.append(later)
            self.disturb(later, ref, *files)
        self.look(is_own=False)
        assert self.reader.project.read().held_changes, "; ".join(self.log)
        self.go_home()

    def disturb(self, how, ref, name):
        path = self.folder / (name if (self.folder / name).exists() else NAMES[name])
        if how == "format":
            lines = path.read_text().replace("- Always", "* _Always_").split("\n")
            wrapped = (line if "<!--" in line else textwrap.fill(line, 40, subsequent_indent="  ") for line in lines)
            path.write_text("\n".join(wrapped))
        elif how == "mend":
            path.write_text(re.sub(r"for(\s+stranger)", r"four\1", path.read_text()))
        elif how == "rename":
            self.run(f"mv {name} {NAMES[name]}")
        elif how == "reject":
            self.reader.project.reject([change.id for change in self.reader.project.read().waiting])
        elif how == "forget":
            self.run(f"update-ref -d refs/{'heads' if self.kind == 'bare' else 'remotes'}/{ref}")
        elif how == "restart":
            self.home.restart()
            self.reader.restart(self.home.review)
        else:
            self.run("commit --allow-empty -am more")
            if how == "move on":
                self.enter("HEAD", is_own=False)


@pytest.mark.parametrize("seed", range(SEEDS))
def test_a_stranger_stays_out_and_the_team_is_never_questioned(box, monkeypatch, seed):
    work = Work(box, seed)
    monkeypatch.setenv("PATH", f"{work.git.folder}:{os.environ['PATH']}")
    work.begin()
    steps = [work.own_commit, work.team_commit, work.own_worktree, work.pull_request, work.pull_request]
    for step in work.chance.sample(steps, len(steps)):
        step()
