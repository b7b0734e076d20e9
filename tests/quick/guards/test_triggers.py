"""Which calls a mark concerns."""

import pytest

from livectx.core.clients.actions import Action, Result
from livectx.core.clients.events import Moment
from livectx.core.clients.mentions import PathFinder
from livectx.core.clients.tools import with_script
from livectx.core.delivery.surroundings import DiskSurroundings
from livectx.core.guards import triggers
from livectx.core.guards.triggers import find_matches
from livectx.core.rules.globs import Scope
from support.guarded import Guarded


@pytest.mark.parametrize(
    ("script", "is_refused"),
    [
        ("echo x > src/gen/a.ts", True),
        ("cd src && cat <<EOF >> gen/a.ts\nx\nEOF", True),
        ("echo x > src/gen/$name", True),
        ("echo x > ~/.ssh/config", True),
        ("echo x > src/gen/keep.md", False),
        ("cat src/gen/a.ts > /dev/null 2>&1", False),
        ("echo '> src/gen/a.ts'", False),
        ("cd $somewhere && echo x > src/gen/a.ts", False),
        ("echo x > /other/src/gen/a.ts", False),
        ("echo x > src/gen/a.ts; (", False),
    ],
)
def test_redirections_are_edits(script, is_refused):
    scene = Guarded('Leave it. <!-- livectx: deny edit "src/gen/**" "!keep.md" "~/.ssh/**" -->')
    assert bool(scene.act(script)) == is_refused


@pytest.mark.parametrize(
    ("path", "old", "new", "is_refused"),
    [
        ("new.ts", None, "console.log(1)", True),
        ("new.py", None, "console.log(1)", False),
        ("a.ts", "x", "console.log(1)", True),
        ("a.ts", "console.log(1)", "console.log(2)", False),
        ("a.ts", "console.log(1)", "console.log(1)\r\nconsole.log(1)", True),
        ("a.ts", None, "y\nconsole.log(1)", False),
        ("a.ts", None, "console.log(1); console.log(2)", True),
        ("a.ts", None, "", False),
        ("a.ts", "x", "a\r\ndebugger\r\n\ud800", True),
        pytest.param("a.ts", "x", "console.log(1)" + " " * 1024 * 1024, False, id="past the limit"),
    ],
)
def test_only_added_text_counts(path, old, new, is_refused):
    scene = Guarded(r'No noise. <!-- livectx: deny write "console\.log\(" "^debugger$" in "*.ts" -->')
    scene.files["/p/a.ts"] = "x\nconsole.log(1)"
    assert bool(scene.edit(path, old, new)) == is_refused


@pytest.mark.parametrize(
    ("words", "refused", "passed"),
    [
        (
            '"git stash"',
            ["git stash", "git stash pop", "git stash drop", "git stash -m list", "git stash push list"],
            ["git stash list", "git -C . --no-pager stash show -p", "sudo git stash list | head"],
        ),
        ('"git stash"', ["git stash -- list", "git stash list && git stash"], []),
        (
            '"git clean -fd"',
            ["git clean -fdx", "git clean -fd -evendor", "git clean -fd -- -n", "git clean -fdn; git clean -fd"],
            ["git clean -fdn", "git clean -n -fd", "git clean -fd --dry-run"],
        ),
        ('"git push * main"', ["git push origin main -onotify"], ["git push -n origin main"]),
        ('"git commit"', ["git commit -n", "git commit -m --dry-run"], ["git commit --dry-run"]),
        ('"git tag" "git config"', ["git tag list", "git config a.b list"], ["git tag -l", "git config --get a.b"]),
        ('"kubectl delete"', ["kubectl delete a --dry-run=none"], ["kubectl -n b delete a --dry-run=client"]),
        (
            '"git config" "git push" "git clean" "kubectl delete"',
            [
                *("git config alias.l --list", "git push -n --no-dry-run", "git clean -fd --exclude -n"),
                "kubectl delete a --dry-run=client --dry-run=none",
            ],
            ["git config --global --list"],
        ),
        ('"npm run deploy"', ["npm run deploy --dry-run"], []),
        ('"git stash list" "git clean -n"', ["git stash list", "git clean --dry-run"], ["git stash show"]),
        ('"git stash *"', ["git stash list"], []),
        ('"git" except "git stash"', ["git log", "git worktree list"], ["git stash list"]),
    ],
)
def test_a_read_only_use_of_a_subcommand_passes_unless_the_mark_names_it(words, refused, passed):
    scene = Guarded(f"No. <!-- livectx: deny run {words} -->")
    assert [script for script in refused + passed if scene.act(script)] == refused


@pytest.mark.parametrize("scope", [Scope("/p", ("web/**",)), Scope("/p/web")])
def test_a_scoped_guard_holds_only_in_its_scope(scope):
    text = 'No. <!-- livectx: deny run "npm i" --> <!-- livectx: deny edit "*.lock" -->'
    scene = Guarded(text, scope=scope)
    inside = ["cd web && npm i", "npm --prefix web i", "npm i --prefix=web/app", "npm i ./web/a.tgz", "> web/a.lock"]
    outside = ["npm i", "cd api && npm i", "cd web && cd .. && npm i", "npm i webpack", "> a.lock"]
    assert [script for script in inside + outside if scene.act(script)] == inside


def test_a_glob_in_a_nested_file_counts_from_its_folder_too():
    scene = Guarded('No. <!-- livectx: deny edit "src/gen/**" -->', path="/p/web/.claude/CLAUDE.md")
    assert scene.edit("web/src/gen/a")
    assert not scene.edit("api/src/gen/a")


@pytest.mark.parametrize(
    ("globs", "path", "is_refused"),
    [
        ('"~/**/.env"', "/u/p/.env", True),
        ('"/u/*/.env"', "/u/p/.env", True),
        ('"~/.env"', "/u/p/.env", False),
        ('"~/.ssh"', "/u/.ssh/key", True),
        ('"/etc/"', "/etc/hosts", True),
        ('"/hosts"', "/etc/hosts", False),
        ('"hosts"', "/etc/hosts", False),
        ('"/a"', "/u/p/a/b", True),
        ('"~/.ssh/**" "!~/.ssh/config"', "/u/.ssh/config", False),
        ('"a/**" "!/u/p/a/b"', "/u/p/a/b", False),
    ],
)
def test_absolute_globs_mean_the_same_inside_and_outside_the_project(globs, path, is_refused):
    scene = Guarded(f"No. <!-- livectx: deny edit {globs} -->")
    scene.root = "/u/p"
    assert bool(scene.edit(path)) == is_refused


def test_the_home_folder_may_be_behind_a_link(tmp_path, monkeypatch):
    (tmp_path / "home").symlink_to(tmp_path)
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    around = DiskSurroundings("/p", finder := PathFinder("/p", "/p", "/p"))
    action = with_script(Action("", Result.NOT_RUN_YET), "echo x > ~/.netrc", finder, "/p")
    assert find_matches(Guarded('No. <!-- livectx: deny edit "~/.netrc" -->').guards.guards, action, around)


@pytest.mark.parametrize(
    ("words", "script", "is_refused"),
    [
        ("npm\u00a0install", "npm install", True),
        ("git commit", "git commit -h", False),
        ("git commit", "git commit -m -h", True),
        ("df", "df -h", True),
        ("git push", "git -p stash push", False),
    ],
)
def test_what_a_mark_names_is_told_from_what_it_does_not(words, script, is_refused):
    assert bool(Guarded(f'No. <!-- livectx: deny run "{words}" -->').act(script)) == is_refused


def test_a_new_trigger_is_one_row_of_a_table(monkeypatch):
    def match(guard, action, around):
        if len(action.script) > int(guard.mark.patterns[0]):
            yield triggers.Match(guard, "10", "a long command")

    monkeypatch.setitem(triggers.TRIGGERS, "longer", triggers.Trigger("80", lambda pattern: 1, match))
    scene = Guarded('- Keep commands short. <!-- livectx: deny longer "10" -->')
    assert scene.act("ls") == ""
    assert "Keep commands short." in scene.act("ls --recursive")
    assert scene.verdict.receipt == "refused a long command (a.md:1)"


@pytest.mark.parametrize(
    ("mark", "refused", "let_through"),
    [
        (
            'deny edit "src/gen/**" except "*.md"',
            [
                *("sed -i 's/a/b/' src/gen/a.ts", "sed -i '' -e s/a/b/ src/gen/a.ts", "sed -i.bak s/a/b/ src/gen/*.ts"),
                *("perl -pi -e 's/a/b/' src/gen/a.ts", "echo x | sudo tee -a src/gen/a.ts", "cp a.ts src/gen/"),
                *("mv src/gen/a.ts b.ts", "rm -rf src/gen", "rm -r src", "touch src/{gen,lib}/a.ts"),
                *("git -C src rm gen/a.ts", "git mv a.ts src/gen/a.ts"),
            ],
            [
                *("sed -n 1p src/gen/a.ts", "sed -i s/src/gen/ a.ts", "cp src/gen/a.ts b.ts", "make src/gen/a.ts"),
                *(
                    "git rm --cached src/gen/a.ts",
                    "rm src/gen/notes.md",
                    "rm -r src/lib",
                    "perl -e 'print 1' src/gen/a",
                ),
            ],
        ),
        (
            r'deny write "console\.log\(" in "*.ts"',
            [
                *("cat > a.ts <<'E'\nconsole.log(1)\nE", "echo 'console.log(1)' >> a.ts"),
                *("cat <<E | tee a.ts\nconsole.log(1)\nE", "sed -i 's/log(/console.log(/' a.ts"),
            ],
            ["sed -i 's/console.log(/log(/' a.ts", "echo 'console.log(1)' > a.md", "grep 'console.log(' a.ts > b.ts"],
        ),
        (
            'deny read ".env*" except ".env.example"',
            ["cat .env", "grep -n KEY web/.env.local", "source .env", "wc -l < .env", "cp .env /tmp/x"],
            [
                "cat .env.example",
                "ls .env",
                "grep .env .gitignore",
                "cp .env.example .env",
                "docker run --env-file .env x",
            ],
        ),
        (
            'deny run "npm" except "npm view"',
            ["npm i", "cd $dir && npm i", "cd /tmp && npm i --prefix /p/web"],
            ["npm view zod", "npm --version", "cd /tmp/scratch && npm i", "cd $(mktemp -d) && npm i"],
        ),
        (
            'deny run "git commit" on "main" "release/*"',
            ["git commit", "git switch -c release/1 && git commit", "git checkout a.py && git commit"],
            ["git checkout -b fix && git add -A && git commit", "git switch fix; git commit"],
        ),
    ],
)
def test_what_a_guard_refuses_and_what_it_lets_through(mark, refused, let_through):
    scene = Guarded(f"No. <!-- livectx: {mark} -->")
    assert [script for script in (*refused, *let_through) if scene.act(script)] == refused


def test_an_edit_that_completes_a_forbidden_line_is_refused():
    scene = Guarded('No. <!-- livectx: deny write "import .*expect.* from .vitest." -->')
    scene.files["/p/a.ts"] = "import { it } from 'vitest'\n"
    assert scene.edit("a.ts", "it }", "expect, it }")
    assert scene.edit("a.ts", "it }", "describe, it }") == ""


@pytest.mark.parametrize("changes_it", [True, False])
def test_an_inline_script_that_changes_a_guarded_file_is_told_so(changes_it):
    scene = Guarded('Leave it. <!-- livectx: deny edit "gen/**" -->')
    script = """python3 - <<'E'\nopen("gen/a.ts", "a").write(text)\nE"""
    assert scene.happen(Moment.BEFORE_TOOL, scene.action(script)) == ""
    scene.files |= {"/p/gen/a.ts": "x"} if changes_it else {}
    scene.happen(Moment.STEP, scene.action(script, result=Result.SUCCEEDED))
    assert ["Leave it." in one.text for one in scene.record.waiting].count(True) == changes_it


def test_a_tool_guard_names_the_server_and_the_tool():
    scene = Guarded('Ask. <!-- livectx: ask tool "my-jira/create_*" except "*/create_draft" -->')
    names = ("my_jira/create_issue", "my-jira/create_draft", "my-jira/get_issue", "other/create_issue")
    calls = {name: Action("", Result.NOT_RUN_YET, mcp_names=(name,)) for name in names}
    assert [name for name, call in calls.items() if scene.happen(Moment.BEFORE_TOOL, call)] == [names[0]]
