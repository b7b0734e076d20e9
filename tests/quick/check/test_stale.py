"""Stale rules, on real repositories."""

import json
import re
import shutil
import subprocess

import pytest

from livectx.core.check.stale import find_stale
from livectx.core.rules.model import Rule


@pytest.fixture(autouse=True)
def _repository(box):
    box.git("init")
    box.write(".gitignore", "*.log\r\n\r\n*.tmp\r\n")
    add(box, "src/api/types.ts", "src/api/calls.ts", "src/main.ts", "docs/Guide.md")


def add(box, *names):
    for name in names:
        box.write(name, "".join(f"line {number} of {name}\n" for number in range(20)))
    return commit(box)


def commit(box):
    box.commit()
    return subprocess.check_output(["git", "rev-parse", "HEAD"], cwd=box.project, env=box.env, text=True)[:7]


def move(box, old, new):
    (box.project / new).parent.mkdir(parents=True, exist_ok=True)
    box.git("mv", old, new)
    return commit(box)


def remove(box, *names):
    box.git("rm", "-r", *names)
    return commit(box)


def staleness(box, text, name="CLAUDE.md", root=None, **settings):
    path = str(box.write((root or box.project) / name, text))
    return find_stale(str(root or box.project), [Rule(name, name, text, (), path, path, **settings)])


def found(box, *arguments, **options):
    result = staleness(box, *arguments, **options)
    assert "not looked for" not in result.caveat
    return [one.message for one in result.findings]


def test_a_file_is_followed_through_its_moves(box):
    text = "See `src/api/types.ts`, `src/main.ts` and `src/never.ts`."
    move(box, "src/api/types.ts", "src/types.ts")
    last = move(box, "src/types.ts", "lib/api.ts")
    assert found(box, text) == [f"`src/api/types.ts` moved to `lib/api.ts` in {last}"]
    last = remove(box, "lib/api.ts")
    assert found(box, text) == [f"`src/api/types.ts` was removed in {last}"]
    assert found(box, text, personal=True) == []
    add(box, "src/api/types.ts")
    assert found(box, text) == []


def test_a_folder_has_moved_only_if_most_of_it_has(box):
    moved = move(box, "src/api", "src/client")
    assert found(box, "Mind `src/api/**/*.ts`.") == [f"`src/api/` moved to `src/client/` in {moved}"]
    box.git("mv", "src/client/types.ts", "docs")
    gone = remove(box, "src/client")
    assert found(box, "Mind `src/api`.") == [f"`src/api` was removed in {gone}"]


def test_what_a_merged_branch_removed_counts_and_what_another_did_does_not(box):
    box.git("checkout", "-b", "other")
    add(box, "src/planned.ts")
    gone = remove(box, "src/main.ts", "src/planned.ts")
    box.git("checkout", "main")
    assert found(box, "See `src/main.ts` and `src/planned.ts`.") == []
    add(box, "more.txt")
    box.git("merge", "other")
    assert found(box, "See `src/main.ts`.") == [f"`src/main.ts` was removed in {gone}"]


def test_changes_that_are_not_committed(box):
    box.git("mv", "src/main.ts", "src/start.ts")
    (box.project / "docs/Guide.md").unlink()
    box.git("rm", "--cached", "src/api/calls.ts")
    assert found(box, "See `src/main.ts`, `src/api/calls.ts` and [it](docs/Guide.md).") == [
        "`docs/Guide.md` was removed in a change that is not committed yet",
        "`src/main.ts` moved to `src/start.ts` in a change that is not committed yet",
    ]


def test_a_link_from_the_root_is_named_as_a_path_of_the_project(box):
    gone = remove(box, "docs/Guide.md")
    assert found(box, "See [it](mdc:docs/Guide.md).", ".cursor/rules/a.mdc") == [
        f"`docs/Guide.md` was removed in {gone}"
    ]


def test_another_letter_case(box):
    assert found(box, "See [it](docs/guide.md).") == ["`docs/guide.md` is there only as `docs/Guide.md`"]


def test_what_is_now_ignored_a_link_or_left_out_of_the_checkout_is_no_finding(box):
    add(box, "dist/a.js", ".env", "vendor/lib/a.c")
    remove(box, "dist", ".env", "vendor")
    box.write(".gitignore", "dist/\n.env\n")
    (box.project / "vendor").symlink_to("../elsewhere")
    commit(box)
    box.git("sparse-checkout", "set", "docs")
    assert found(box, "See `dist/`, `dist/a.js`, `.env`, `vendor/lib/a.c` and `src/main.ts`.") == []


def test_a_nested_rule_counts_from_its_folder_or_one_above(box):
    add(box, "web/lib/a.ts", "api/lib/a.ts", "web/README.md", "README.md", "web/keep.ts")
    gone = remove(box, "web/lib/a.ts", "src/main.ts", "web/README.md")
    text = "See `lib/a.ts`, `src/main.ts` and [it](README.md)."
    assert found(box, text, "web/AGENTS.md") == [
        f"`{name}` was removed in {gone}" for name in ("README.md", "lib/a.ts", "src/main.ts")
    ]
    assert found(box, "Each package has `lib/a.ts`.") == []


def test_a_path_that_a_package_still_has_is_stale_only_if_the_rule_is_older_than_the_move(box):
    box.write("CLAUDE.md", "See `src/main.ts`.")
    commit(box)
    moved = move(box, "src", "packages/web/src")
    assert found(box, "See `src/main.ts` and `src/api/calls.ts`.") == [
        f"`src/main.ts` moved to `packages/web/src/main.ts` in {moved}"
    ]
    assert found(box, "# In `packages/web`\n\nSee `src/main.ts`.") == []


def test_the_end_of_a_longer_path_is_stale_only_if_the_rule_is_older_than_its_removal(box):
    box.write(name := ".claude/rules/a.md", "See `api/types.ts` and `types.ts`.")
    commit(box)
    gone, text = remove(box, "src/api"), "See `api/types.ts`, `types.ts` and `api/calls.ts`."
    assert found(box, text, name) == [f"`api/types.ts` was removed in {gone}"]


def test_a_script_that_no_package_has_any_longer(box):
    def scripts(folder, *names):
        box.write(f"{folder}/package.json", json.dumps({"scripts": dict.fromkeys(names, "tsc -b")}))

    scripts(".", "lint", "build", "tsc", "test")
    scripts("web", "e2e", "story")
    commit(box)
    scripts(".", "test")
    scripts("web", "build")
    gone = commit(box)
    scripts(".")
    text = (
        "Run `npm run lint`, `pnpm build`, `pnpm tsc`, `pnpm never`, `pnpm story`.\n\n`pnpm -F web e2e`\n\n`npm test`"
    )
    assert found(box, text) == [
        f"the script `lint` was removed from `package.json` in {gone}",
        f"the script `e2e` was removed from `web/package.json` in {gone}",
        "the script `test` was removed from `package.json` in a change that is not committed yet",
    ]


def test_a_make_target_that_nothing_can_still_give(box):
    box.write("Makefile", "lint fmt test-unit docs:\n\ttrue\n")
    commit(box)
    box.write("Makefile", ".PHONY: lint\ninclude more.mk\ntest-%:\n\tgo lint\n")
    box.write("more.mk", "fmt:\n\ttrue\n")
    gone, text = commit(box), "Run `make lint fmt test-unit docs never`."
    assert found(box, text) == [f"the make target `lint` was removed from `Makefile` in {gone}"]
    box.write("Makefile", "include $(TOOLS)/common.mk\n")
    assert found(box, text) == []


@pytest.mark.parametrize(
    ("option", "findings", "caveat"),
    [
        ("--depth=1", [], "This clone is shallow"),
        ("--filter=tree:0", [], "This clone is treeless"),
        ("--filter=blob:none", ["`src/api/calls.ts` was removed", "`src/main.ts` moved to `src/start.ts`"], ""),
    ],
)
def test_a_clone_with_less_history_says_what_it_can_and_fetches_nothing(box, option, findings, caveat):
    box.git("rm", "src/api/calls.ts")
    box.write("src/new.ts", "new\n")
    move(box, "src/main.ts", "src/start.ts")
    box.git("config", "uploadpack.allowFilter", "true")
    box.git("clone", option, box.project.as_uri(), clone := box.root / "clone")
    objects = sorted((clone / ".git/objects").rglob("*"))
    result = staleness(box, "See `src/main.ts` and `src/api/calls.ts`, and run `make a`.", root=clone)
    assert [re.sub(r" in \w+$", "", one.message) for one in result.findings] == findings
    assert result.caveat.partition(",")[0] == caveat
    assert sorted((clone / ".git/objects").rglob("*")) == objects


def test_without_history_nothing_is_found_and_a_broken_repository_is_named(box):
    text = "See `src/gone.ts`, and run `make a`."
    shutil.rmtree(box.project / ".git")
    assert staleness(box, text) == ([], "")
    box.git("init")
    assert staleness(box, text) == ([], "")
    box.write(".git/config", "[broken")
    assert "not looked for: fatal: bad config" in staleness(box, text).caveat
