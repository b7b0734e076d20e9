"""Which sentences get a mark, and writing it into their file."""

import random
import re
import stat

import pytest

from livectx.audit.adding import add_marks, marked_text
from livectx.audit.suggestions import count_statements, suggest
from livectx.core.guards.in_force import GuardSet
from livectx.core.rules.document import render_document
from livectx.core.rules.front_matter import read_front_matter
from livectx.core.rules.marks import lines_in_file
from livectx.core.rules.mirrors import split_mirrors
from livectx.core.rules.model import Rule, RuleSet
from livectx.plumbing.errors import LivectxError
from livectx.text.markdown import with_line_feeds

TESTS = 'require "make test" before "git commit"'
NPM = 'deny run "npm install" "npm ci" "npm run"'
PLAIN = {
    "Install packages with pnpm, never npm.": ['deny run "npm install"'],
    "Use `pnpm`, not `npm`": [NPM],
    "- Use `pnpm` (not `npm`) for all package operations.": [NPM],
    "**Always use `uv` instead of `pip`**": ['deny run "pip install"'],
    "Run `make test` before each commit.": [TESTS],
    "Before committing, run `make test` — CI fails if you skip it.": [TESTS],
    "Run `make lint && make test` before committing.": ['require "make lint" before "git commit"', TESTS],
    "Run `tox` or `nox` before you push.": ['require "tox" "nox" before "git push"'],
    "Always run `make fmt` before you finish.": ['require "make fmt" before stop'],
    "Never edit `src/generated/`.": ['deny edit "src/generated/**"'],
    "Do not edit `.pb` files by hand.": ['deny edit "*.pb"'],
    "`schema.sql` is generated; don't edit it.": ['deny edit "schema.sql"'],
    "Never read `.env`.": ['deny read ".env"'],
    "IMPORTANT: NEVER use `git add -A` or `git add .`!": ['deny run "git add -A" "git add ."'],
    "Never use `--no-verify`.": ['deny run "git commit --no-verify" "git push --no-verify"'],
    "Never run `go vet` directly.\n\nRunning `go vet ./...` skips our flags.": ['deny run "go vet"'],
    "## Before every commit\n\n```sh\n$ make test  # all of them\n```": [TESTS],
    "Run these before committing:\n\n1. `make test` - the suite": [TESTS],
    "## Never run\n\n- `git stash`\n- `git clean -f`": ['deny run "git stash" "git clean -f"'],
    "Never run `git stash` (other sessions share it).": ['deny run "git stash"'],
    "Never run `git stash`.\n\nRun `git stash list` to see mine.": ['deny run "git stash"'],
    "Never run `git stash` or any similar command.": ['deny run "git stash"'],
    "Keep your work in commits; never run `git stash`.": ['deny run "git stash"'],
    "- Node 22 with pnpm (never use npm)": [NPM],
    "**Code quality** - run `make test` before committing or pushing.": [TESTS],
    "`make test` must pass before each commit.": [TESTS],
    "Run `make fmt` before calling the work finished.": ['require "make fmt" before stop'],
    "## Before committing\n\n- `make test`\n- `make docs` (if they changed)\n- Read the diff": [TESTS],
    "## Before committing\n\n- Run: `make test`\n- For the parser:\n  - `make fuzz`": [TESTS],
    "We are **pnpm** only. Never use npm for this repo.": [NPM],
    "Never run `eslint`.\n\nCalling `eslint .` directly skips our flags.": ['deny run "eslint"'],
    "# Shop\n\nRun `make test` before each commit.": [TESTS],
    "# Shop\n\n## 2. Build, test & lint\n\n**Hard rules:**\n- Run `make test` before each commit.": [TESTS],
    "# CLAUDE.md\n\nHi.\n\n# Shop Guide\n## Git\n- Never run `git stash`.": ['deny run "git stash"'],
    "# Shop\n\n# Kiosk\n\n# Git\n- Never run `git stash`.": ['deny run "git stash"'],
    "## Do's and don'ts\n\nNever edit `src/generated/`.": ['deny edit "src/generated/**"'],
    "Don't `git stash`.": ['deny run "git stash"'],
    "Add packages with `pnpm add`, not `npm install`.": ['deny run "npm install"'],
    "> [!CAUTION]\n> Never edit `lexer.c`.": ['deny edit "lexer.c"'],
    "Run the tests with `make test` before each commit.": [TESTS],
    "Never:\n- Run `git stash`\n- Run `make test` before each commit": ['deny run "git stash"'],
    "| Topic | Rule |\n|---|---|\n| Git | Never run `git stash` |": ['deny run "git stash"'],
}
NOT_PLAIN = [
    "Never run `git push` without asking.",
    "Never run `git push` on main.",
    "Never run `git push` (on main).",
    "Never run `git push` — to main, that is.",
    "Never run `git push`. The exception is a hotfix.",
    "- Never run `git push`.\n  - Unless I say so.",
    "- Never run `git push`.\n- Be kind.\n- The one exception is a hotfix.",
    "If you touched Go, be careful. Run `make test` before each commit.",
    "When you are on a release branch:\n- Never run `git rebase`.",
    "## Releasing\n\nRun `make dist` before you push.",
    "| Place | Rule |\n|---|---|\n| Production | Never run `make seed` |",
    "Never edit `docs/` generated pages.",
    "Never use `any`.",
    "Never use `console.log`.",
    "Never modify `req.body`.",
    "Use `logger`, not `print`.",
    "Prefer `pnpm` to `npm`.",
    "Use `npm ci`, not `npm install`.",
    "Use `uv run pytest`, not `pytest`.",
    "Never run `pytest` directly; use uv.",
    "Use `npm run test`, not `npm test`.",
    "Use pnpm, not npm.\n\n```sh\nnpm install -g pnpm\n```",
    "Never run `git push <remote>`.",
    "Never run `a --> b`.",
    "Run `cd web && make test` before each commit.",
    "## Before committing\n\n```sh\nmake test\n```\n\nOr, for speed, `make quick`.",
    "## Before committing\n\nFor changes to the parser:\n\n```sh\nmake fuzz\n```",
    "## Before committing\n\n- `make fuzz` - for the parser",
    "## Before committing\n\n```sh\n# if the parser changed\nmake fuzz\n```",
    "## Before committing\n\n```sh\nmake test\nmake quick  # or this\n```",
    "## Adding a language\n\nRun `make words` before committing.",
    "# Shop\n\n## Frontend\n\nRun `make css` before committing.",
    "# Shop\n\n## Kiosk\n\n### Commands\n\nUse `pnpm`, not `npm`.",
    "# Shop\n\nBe kind.\n\n# Kiosk\n\nRun `make css` before committing.",
    "# CLAUDE.md\n\n# Shop\n\n# Kiosk\n\nRun `make css` before committing.",
    "# CLAUDE.md\n\n## Commands\n\n# Kiosk\n\nRun `make css` before committing.",
    "# CLAUDE.md\n\n## Kiosk\n\nRun `make css` before committing.",
    "# CLAUDE.md\n\n# Releasing\n\nRun `make dist` before you push.",
    "# Releasing\n\nRun `make dist` before you push.",
    "## tools/\n\nRun `make css` before committing.",
    "## Translating the menu\n\nNever edit `menu.json`.",
    "To tune a query:\n\n1. Run `make bench` after any change.",
    "Kiosk - use npm, not pnpm.",
    "| Topic | Rule |\n|---|---|\n| Kiosk | Use `pnpm`, not `npm` |",
    "**New icons:** run `make sprites` before committing.",
    "Run `make css` before committing (frontend).",
    "In `web/` - use npm, not pnpm.",
    "Never run `git push` - that takes my approval.",
    "Style sheets are in kebab case; run `make css` before committing.",
    "Never run `helm` yourself.\n\nCheck that `helm version` prints 3.",
    "Don't `await`.",
    "Use pnpm only in `web/`. Never use npm.",
    "On the server: pull first; never run `make seed`.",
    "Never run `make seed` or the importer on staging.",
    "Never edit files in `db/migrations/`.",
    "Never edit `decisions/`. Write a new record.",
    "Never read `.env*`.\n\nSee `.env.sample` for the names.",
    "```\nNever run `git stash`.\n```",
    "<!-- Never run `git stash`. -->",
    'Never run `git stash`. <!-- livectx: ask run "git stash" -->',
    'Never run `git stash`.\n\n<!-- livectx: ask run "git stash" -->',
    '## Git <!-- livectx: ask run "git" -->\n\nNever run `git stash`.',
    'Never run `git stash`.\n\nStashes get lost. <!-- livectx: deny run "git stash" -->',
]


def rule_of(whole, path=None):
    whole = with_line_feeds(whole.removeprefix("\ufeff"))
    text = read_front_matter(split_mirrors(whole)[1])[1]
    return Rule("a.md", "a", text, (), path and str(path), mark_lines=lines_in_file(text, whole), file_text=whole)


def rule_in(path):
    return rule_of(path.read_bytes().decode(), path)


@pytest.mark.parametrize("text", PLAIN)
def test_a_plain_sentence_gets_its_marks(text):
    assert [one.mark for one in suggest([rule_of(text)])] == PLAIN[text]


@pytest.mark.parametrize("text", NOT_PLAIN)
def test_any_other_gets_none(text):
    assert [one.mark for one in suggest([rule_of(text)])] == []


def test_lines_are_those_of_the_file_and_mirrored_text_is_left_out():
    mirrored = "<!-- livectx:begin 0123456789abcdef -->\nNever run `git clean`.\n<!-- livectx:end -->\n"
    rule = rule_of(f"---\nname: a\n---\n# Git\n\n{mirrored}\nBe kind.\nNever run\n`git stash`.\n\n- One.\n")
    assert [(one.line, one.sentence) for one in suggest([rule])] == [(11, "Never run `git stash`.")]
    assert count_statements([rule]) == 2


FORMS = (
    "Never run `git {}`.",
    "- Git rules\n  - Never run\n    `git {}`. It hurts.  ",
    "1. Never run `git {}`.\n\n   More on that.",
    "> Never run `git {}`.\n> It hurts.",
    "| Topic | Rule |\n|---|---|\n| Git | Never run `git {0}` — touché |\n| c | d |",
    "Rule | Note\n--- | ---\nNever run `git {0}` | a \\| b",
    "## Never run ##\n\n- `git {}`",
    "Never run\n---------\n\n```sh\ngit {}\n```",
    "Never run these:\n```\ngit {}\n```",
    "<rules>\nBe kind. Never run `git {}`.",
)


@pytest.mark.parametrize("seed", range(60))
def test_adding_changes_no_other_byte_and_yields_exactly_those_guards(seed):
    chance = random.Random(seed)
    forms = chance.choices(FORMS, k=chance.randint(1, 5))
    sections = (f"# Rules {at}\n\n{form.format(f'word{at}')}" for at, form in enumerate(forms))
    text = chance.choice(["", "---\nname: a\n---\n"]) + "\n\n".join(sections) + chance.choice(["", "\n", "\n\n"])
    text = chance.choice(["", "\ufeff"]) + text.replace("\n", chance.choice(["\n", "\r\n", "\r"]))
    found = suggest([rule_of(text)])
    assert [one.mark for one in found] == [f'deny run "git word{at}"' for at in range(len(forms))]

    chosen = [one for one in found if chance.random() < 0.7]
    after = marked_text(text, chosen)
    assert re.sub(r" <!-- livectx: .*? -->", "", after) == text
    rule = rule_of(after)
    guards = GuardSet([rule])
    assert guards.faulty == []
    assert [str(guard.mark) for guard in guards.guards] == [one.mark for one in chosen]
    for guard, one in zip(guards.guards, chosen, strict=True):
        assert one.sentence in re.sub(r"[\s>]+", " ", rule.marked.blocks[guard.block].text)
    assert [one.mark for one in suggest([rule])] == [one.mark for one in found if one not in chosen]


def test_a_file_keeps_its_link_its_mode_and_its_bytes(tmp_path):
    file, link = tmp_path / "AGENTS.md", tmp_path / "CLAUDE.md"
    file.write_bytes(b"\xef\xbb\xbfNever run `git stash`.\r\n")
    file.chmod(0o640)
    link.symlink_to(file.name)
    add_marks(suggest([rule_in(link)]))
    assert file.read_bytes() == b'\xef\xbb\xbfNever run `git stash`. <!-- livectx: deny run "git stash" -->\r\n'
    assert link.is_symlink()
    assert stat.S_IMODE(file.stat().st_mode) == 0o640


@pytest.mark.parametrize("new_text", ["Be kind.\n\nNever run `git stash`.", None])
def test_nothing_is_written_if_one_file_has_changed(tmp_path, new_text):
    same, changed = tmp_path / "same.md", tmp_path / "changed.md"
    for path in (same, changed):
        path.write_text("Never run `git stash`.")
    found = suggest(map(rule_in, (same, changed)))
    changed.write_text(new_text) if new_text else changed.unlink()
    with pytest.raises(LivectxError, match="has changed since"):
        add_marks(found)
    assert all("livectx" not in path.read_text() for path in tmp_path.iterdir())


def test_a_file_that_livectx_writes_is_refused(tmp_path):
    path, text = tmp_path / "rules.md", render_document(RuleSet({}, (rule_of("Never run `git stash`."),)))
    path.write_text(text)
    with pytest.raises(LivectxError, match="from other rules"):
        add_marks(suggest([rule_in(path)]))
    assert path.read_text() == text
