"""Reading only the saved files gives what a full scan gives."""

import os
import random
import time
from contextlib import suppress
from dataclasses import replace
from unittest import mock

import pytest

from livectx.core.guards.in_force import all_guards
from livectx.core.project.scanner import Scanner
from livectx.core.rules.document import render_document
from livectx.core.rules.mirrors import mirror_files
from livectx.core.rules.model import Rule
from livectx.core.sources import disk, scan
from livectx.core.sources.disk import Disk
from livectx.text import limits
from support.clone import Reader

NAMES = (
    *("CLAUDE.md", "AGENTS.md", "GEMINI.md", "docs/a.md", "docs/b.md", "web/CLAUDE.md", "web/AGENTS.md"),
    *(".claude/rules/a.md", ".claude/rules/deep/b.md", ".livectx/rules/a.md", ".livectx/rules/b.md"),
    ".cursor/rules/a.mdc",
)
(MIRROR,) = mirror_files([Rule(".livectx/rules/a.md", "a", "Mirrored.", ())], "cursor").values()
FRONT_MATTER = ("paths: src/*.py", "globs: '*.ts'", "priority: 90", "authority: absolute", "priority: high", "name: n")
LINES = (
    *("@docs/a.md", "@docs/b.md", "@AGENTS.md", "@../CLAUDE.md", "@b.md", "@nowhere"),
    *('Use pnpm. <!-- livectx: deny run "npm" -->', "Faulty. <!-- livectx: nonsense -->"),
    *("Hidden \u202e text.", "Long. " * 60, "Too long. " * 200, "<<<<<<< a\nb\n=======\nc\n>>>>>>> d"),
)


@pytest.fixture(autouse=True)
def short_waits_and_low_limits(box, monkeypatch):
    monkeypatch.setenv("HOME", str(box.user))
    monkeypatch.setattr(disk, "STILL_SECONDS", 0.01)
    monkeypatch.setattr(disk, "COMEBACK_SECONDS", 0.01)
    low = replace(limits.TEXT_BYTES, ordinary=300, rule=1500, project=1800)
    monkeypatch.setattr(scan, "_LIMITS", (*scan._LIMITS, low))
    monkeypatch.setattr(limits, "TEXT_BYTES", low)


class FullReader(Reader):
    """Scans every file at every read."""

    def read(self):
        with (
            mock.patch.object(Scanner, "_with_saves", return_value=None),
            mock.patch.object(Disk, "unchanged", return_value=False),
        ):
            return self.project.read()


def save(box, name, text, *, by_renaming=False):
    path = box.project / name
    path.parent.mkdir(parents=True, exist_ok=True)
    written = path.with_name(".draft") if by_renaming else path
    written.write_bytes(text if isinstance(text, bytes) else text.encode())
    written.replace(path)


def change_a_file(box, chance):
    name, other = chance.sample(NAMES, 2)
    path, text = box.project / name, ""
    with suppress(OSError, ValueError):
        text = path.read_text()
    kind = chance.choices(
        ("edit", "rewrite", "line", "front matter", "delete", "rename", "link", "binary", "mirror", "swap file"),
        (12, 5, 5, 2, 1, 1, 1, 0.5, 0.5, 1),
    )[0]
    texts = {
        "edit": f"{text}\nEdit {chance.randrange(99)}.\n",
        "rewrite": f"Text {chance.randrange(3)}.\n",
        "line": f"{text}\n{chance.choice(LINES)}\n",
        "front matter": f"---\n{chance.choice(FRONT_MATTER)}\n---\nText.\n",
        "binary": b"\xff\x00",
        "mirror": MIRROR,
    }
    with suppress(OSError):
        if kind in texts:
            save(box, name, texts[kind], by_renaming=chance.random() < 0.3)
        elif kind == "swap file":
            path.with_name(f".{chance.random()}.swp").touch()
        elif kind == "rename":
            path.replace(box.project / other)
        else:
            path.unlink()
            if kind == "link":
                path.symlink_to(chance.choice((box.project / other, box.root / "outside.md")))
    return f"{kind} {name}"


def dead_links(box):
    return [name for name in NAMES if (box.project / name).is_symlink() and not (box.project / name).exists()]


def summary(rule_set):
    def described(rules):
        return [(rule.origin, rule.text, rule.identity) for rule in rules]

    return {
        "in force": {launch.client: described(rules) for launch, rules in rule_set.native.items()},
        "on disk": {launch.client: described(rules) for launch, rules in rule_set.disk.native.items()},
        "managed": described(rule_set.managed),
        "problems": sorted(map(str, rule_set.problems)),
        "unreadable": rule_set.unreadable,
        "held": rule_set.held_changes,
        "guards": [(guard.id, guard.line, guard.wording_id) for guard in all_guards(rule_set)],
        "totals": (rule_set.version, rule_set.tokens, rule_set.state),
        "output": render_document(rule_set),
    }


def history(reader):
    entries = reader.project.history.report(reader.project.rule_set)
    return [(entry["version"], entry["changes"], entry["tokens"], entry["cost"]) for entry in entries]


@pytest.mark.parametrize("seed", range(int(os.environ.get("LIVECTX_TEST_SEEDS", "6"))))
def test_any_changes_give_what_a_full_scan_gives(box, seed):
    chance, steps, without_scan = random.Random(seed), [], 0
    box.write(box.root / "outside.md", "Outside.")
    for name in NAMES:
        save(box, name, f"Rule in {name}.\n")
    save(box, "CLAUDE.md", "Top.\n\n@docs/a.md\n")
    settings = {"share": ("AGENTS.md",) if seed % 2 else (), "review": "all" if seed % 6 == 5 else "foreign"}
    ours, full = Reader(box, **settings), FullReader(box, **settings)
    for _ in range(40):
        dead_before = dead_links(box)
        steps += [change_a_file(box, chance) for _ in range(chance.choice((1, 1, 1, 2)))]
        began = time.monotonic()
        if dead_links(box) != dead_before:
            # Such a link has the signature of no file, so only the next save brings its problem up to date.
            save(box, ".livectx/rules/other.md", f"Step {len(steps)}.")
        with mock.patch.object(Disk, "begin", autospec=True, side_effect=Disk.begin) as passes:
            found = ours.project.read()
        without_scan += not passes.called and ours.project._disk.began > began
        expected = summary(full.read())
        for part, value in summary(found).items():
            assert value == expected[part], f"{part} after {steps}"
        action = chance.choices(("nothing", "accept", "pause", "resume"), (10, 5, 1, 2))[0]
        for reader in (ours, full):
            if action == "accept":
                reader.accept()
            elif action == "pause":
                reader.project.pause(None)
            elif action == "resume":
                reader.project.resume()
    assert history(ours) == history(full)
    assert without_scan or settings["review"] == "all", "every save took a full scan, so nothing was compared"


@pytest.mark.parametrize("by_renaming", [False, True])
@pytest.mark.parametrize("name", ["CLAUDE.md", "AGENTS.md", "docs/a.md", ".claude/rules/a.md", ".livectx/rules/a.md"])
def test_a_save_reads_one_file_and_keeps_every_other_rule_and_guard(box, name, by_renaming):
    for one in NAMES:
        save(box, one, f'In {one}. <!-- livectx: deny run "npm" -->\n')
    save(box, "CLAUDE.md", "Top.\n\n@docs/a.md\n")
    reader = Reader(box, share=("AGENTS.md",))
    before = reader.project.read()
    save(box, name, (box.project / name).read_text() + "\nMore.\n", by_renaming=by_renaming)
    with mock.patch.object(Disk, "begin", side_effect=AssertionError("a full scan")):
        after = reader.project.read()
    assert [(rule.origin, rule.text[-6:]) for rule in after.rules if rule not in before.rules] == [(name, "More.\n")]
    assert {guard.origin for guard in all_guards(after) if guard not in all_guards(before)} <= {name}


def test_a_held_text_does_not_stand_in_for_one_that_is_past_a_limit(box):
    save(box, "CLAUDE.md", "Too long. " * 200)
    reader = Reader(box, review="all")
    for name in ("CLAUDE.md", "GEMINI.md", "GEMINI.md"):
        save(box, name, "Held.")
        assert "Held." not in reader.texts().values()
    assert "CLAUDE.md" in reader.waiting()


def test_a_hook_sees_each_save_of_its_own_files_by_their_signatures(box):
    save(box, "CLAUDE.md", "First.")
    project = Reader(box).project
    launch = next(launch for launch in project.rule_set.native if launch.client == "claude-code")
    for text in ("Second.", "Third.", "Second."):
        save(box, "CLAUDE.md", text)
        rule_set = project.read(launch)
        assert [rule.text for rule in rule_set.native[launch]] == [text]
        assert project.read(launch) is rule_set


def test_a_version_is_stored_whole_when_the_one_before_it_has_been_lost(box):
    for name in ("CLAUDE.md", "GEMINI.md"):
        save(box, name, "First.")
    reader = Reader(box)
    reader.database.write(lambda connection: [connection.execute(f"DELETE FROM {t}") for t in ("versions", "rules")])
    save(box, "CLAUDE.md", "Second.")
    stored = reader.project.history.find(reader.project.read().version)
    assert {rule.origin: rule.text for rule in stored.rules} == {"CLAUDE.md": "Second.", "GEMINI.md": "First."}
