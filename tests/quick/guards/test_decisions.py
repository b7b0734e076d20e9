from dataclasses import replace
from unittest.mock import Mock

import pytest
from hypothesis import given
from hypothesis import strategies as st

from livectx.core.clients.actions import Action, Edit, Result
from livectx.core.clients.events import Moment
from livectx.core.clients.mentions import PathFinder
from livectx.core.clients.tools import with_script
from livectx.core.delivery.surroundings import DiskSurroundings
from livectx.core.guards import expressions, triggers, wording, work
from livectx.core.guards.record import after_compaction
from livectx.core.guards.replaced_commands import replaced_commands
from livectx.core.guards.triggers import find_matches
from livectx.core.rules.globs import Scope
from livectx.text.blocks import split_blocks
from livectx.text.shell import invocations
from support.guarded import Guarded

REQUIRE = '- Test first. <!-- livectx: require "make test" before "git commit" -->'


def test_a_reason_has_the_block_with_what_leads_to_it_and_nothing_else():
    mark = '<!-- livectx: deny run "npm" -->'
    scene = Guarded(
        f"# Package managers\n\n- Other.\n- In the web app:\n  - Use pnpm. {mark}\n    - Even in CI.\n  - Sibling."
    )
    assert scene.act("npm i --token=secret") == (
        "livectx: this call did not run, because of this rule.\n[a.md > Package managers]\n"
        "- In the web app:\n  - Use pnpm.\n    - Even in CI.\n\n"
        "The same call will be refused again. Find a way that keeps the rule, or ask the user, "
        "who can let it through with `livectx allow`."
    )
    assert scene.verdict.receipt == "refused `npm` (a.md:5)"
    assert "[a.md > Tools]\nUse pnpm.\n\nThe same" in Guarded(f"# Tools {mark}\nUse pnpm.\n# More\nOther.").act("npm i")
    assert len(Guarded(f"{'Long words. ' * 5000}{mark}").act("npm i")) < 2500


def test_the_strongest_guard_decides_and_uses_up_no_weaker_one():
    marks = {
        "Deny.": 'deny run "a --all"',
        "Stop.": 'interrupt run "a"',
        "Also.": 'interrupt run "a b"',
        "Hint.": 'remind run "a"',
    }
    scene = Guarded("\n".join(f"- {text} <!-- livectx: {mark} -->" for text, mark in marks.items()))

    def quoted(script):
        reason = scene.act(script)
        return [text for text in marks if text in reason]

    assert [quoted("a b --all"), quoted("a b"), scene.record.waiting, quoted("a b")] == [
        ["Deny."],
        ["Stop.", "Also."],
        (),
        [],
    ]
    assert len(scene.verdict.insisted_on) == 2
    (hint,) = scene.record.waiting
    assert "Hint." in hint.text
    scene.record = after_compaction(scene.record, 1)
    assert quoted("a") == ["Stop."]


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
    ("earlier", "result", "script", "advice"),
    [
        ("make test", Result.SUCCEEDED, "git commit", None),
        ("make V=1 lint test", Result.SUCCEEDED, "git commit", None),
        ("make test > log 2>&1", Result.SUCCEEDED, "git commit > log", None),
        ("true", Result.SUCCEEDED, "make test && git add -A && git commit -m x", None),
        ("true", Result.SUCCEEDED, "git commit && make test", "has not been run"),
        ("true", Result.SUCCEEDED, "make test; git commit", "`&&`"),
        ("true", Result.SUCCEEDED, "make test | tail && git commit", "the pipe hides"),
        ("make test", Result.SUCCEEDED, "echo x > a.py && git commit", "Move that edit to a call of its own"),
        ("true", Result.SUCCEEDED, "echo x > a.py && make test && git commit", None),
        ("make test && echo x > a.py", Result.SUCCEEDED, "git commit", "has not been run"),
        ("make test && echo x > /tmp/a && echo x > .git/note", Result.SUCCEEDED, "git commit", None),
        ("make test", Result.FAILED, "git commit", "failed"),
        ("make test", Result.RUNNING, "git commit", "foreground"),
        ("make test &", Result.SUCCEEDED, "git commit", "foreground"),
        ("make test | tail", Result.SUCCEEDED, "git commit", None),
        ("make test || true", Result.SUCCEEDED, "git commit", None),
        ("make -n test", Result.SUCCEEDED, "git commit", "has not been run"),
        ("cd /other && make test", Result.SUCCEEDED, "git commit", "has not been run"),
    ],
)
def test_a_required_command_counts_unless_it_failed_or_has_not_finished(earlier, result, script, advice):
    scene = Guarded(REQUIRE)
    scene.edit()
    scene.act(earlier, result=result)
    reason = scene.act(script)
    assert advice in reason if advice else not reason


def test_after_two_refusals_in_a_row_it_says_to_ask_the_user():
    scene = Guarded(REQUIRE)
    for _ in range(2):
        scene.edit()
        assert "ask the user" not in scene.act("git commit")
        assert "ask the user" not in scene.act("git commit")
        assert "ask the user" in scene.act("git commit")
        assert not scene.act("make test && git commit")
    scene.edit()
    assert all(scene.act("git commit") for _ in range(3))
    scene.prompt()
    assert scene.act("git commit").endswith("Then try again.")


def test_the_request_to_go_on_begins_no_turn_even_if_the_client_does_not_say_that_it_was_continued():
    scene = Guarded('Test last. <!-- livectx: require "make test" before stop -->')
    for _ in range(2):
        scene.prompt()
        scene.edit()
        request = scene.stop()
        assert request
        scene.prompt(request)
        scene.edit()
        assert not scene.stop()


@given(st.lists(st.sampled_from(["edit", "elsewhere", "pass", "fail", "commit", "prompt", "stop", "continued stop"])))
def test_requirements_follow_a_simple_model(steps):
    scene = Guarded(f'{REQUIRE}\n- Test last. <!-- livectx: require "make test" before stop -->')
    is_untested = edited_in_turn = was_asked = False
    for step in steps:
        if step in ("edit", "elsewhere"):
            scene.edit("a.py" if step == "edit" else "/tmp/a.py")
            is_untested, edited_in_turn = is_untested or step == "edit", edited_in_turn or step == "edit"
        elif step in ("pass", "fail"):
            scene.act("make test", result=Result.SUCCEEDED if step == "pass" else Result.FAILED)
            is_untested = is_untested and step == "fail"
        elif step == "commit":
            assert bool(scene.act("git commit")) == is_untested
        elif step == "prompt":
            scene.prompt()
            edited_in_turn = was_asked = False
        elif step == "stop":
            is_asked = bool(scene.stop())
            assert is_asked == (is_untested and edited_in_turn and not was_asked)
            was_asked = was_asked or is_asked
        elif was_asked:
            # Gemini CLI reports a request to go on as a prompt, and this one is from another hook.
            scene.prompt()
            edited_in_turn = True
            scene.edit()
            is_untested = True
            assert not scene.stop(is_continued=True)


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


def test_a_reason_fits_into_one_answer_and_says_where_it_was_cut():
    mark = '<!-- livectx: deny run "npm" -->'
    # Each control character is quoted as several.
    section = "- {} " + "\x1b" * 2000 + f" {mark}\n"
    reason = Guarded("".join(map(section.format, "abc"))).act("npm i")
    assert len(reason.encode()) < 10_000
    assert reason.endswith("`livectx allow`.")
    for items, is_cut in ((50, False), (51, True)):
        reason = Guarded(f"# Tools {mark}\n" + "".join(f"- Item {n}.\n" for n in range(items))).act("npm i")
        assert ("- Item 49.\n(The rule goes on.)\n" in reason) == is_cut
    assert wording.joined_receipts("aabcde") == "a; b; c and 2 more"


@pytest.mark.parametrize(
    ("mark", "module", "step", "script", "result"),
    [
        ('deny run "git {}"', invocations, "_starts_with", "git 0; git 1", Result.NOT_RUN_YET),
        ('deny write "a{0}" "b{0}"', expressions, "_compiled", "", Result.NOT_RUN_YET),
        ('require "make {}" before "ls"', work, "meets", "true; ls", Result.NOT_RUN_YET),
        ('require "make {}" before "ls"', work, "meets", "make a; make b", Result.SUCCEEDED),
    ],
)
def test_no_further_step_is_taken_once_the_time_is_up(monkeypatch, mark, module, step, script, result):
    scene = Guarded("".join(f"- Rule {n}. <!-- livectx: {mark.format(n)} -->\n" for n in range(5)))
    scene.work = work.Work(has_edited=True)
    monkeypatch.setattr(module, step, spy := Mock(wraps=getattr(module, step)))
    scene.is_late = lambda: spy.called
    action = scene.action(script, Edit("/p/a", "", "x"), result=result)
    scene.happen(Moment.STEP if result is Result.SUCCEEDED else Moment.BEFORE_TOOL, action)
    assert spy.call_count == 1


@pytest.mark.parametrize(
    ("old", "new", "script", "named"),
    [
        ("`cd web && npm test`", "`make test`", "cd web && npm test", ["npm test"]),
        ("`cd web && npm test`", "`make test`", "cd web && ls", []),
        ("`pytest`", "pytest", "pytest", []),
    ],
)
def test_a_command_is_called_replaced_only_if_it_is(old, new, script, named):
    scene = Guarded(f"- Run {new} before each commit.")
    (rule,) = scene.guards.rules
    held = rule.item.with_blocks(split_blocks(f"- Run {old} before each commit."))
    superseded = {"a.md": replace(held, replaced_by=(rule.blocks[0].id,))}
    found = replaced_commands(scene.action(script), superseded, [rule], scene)
    assert [one.text.split("`")[1] for one in found] == named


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
    ("script", "result", "output", "counts"),
    [
        ("pnpm test 2>&1 | tail -20", Result.SUCCEEDED, "Tests  12 passed (12)", True),
        ("pnpm test 2>&1 | tail -20", Result.SUCCEEDED, "Tests  1 failed | 11 passed (12)", False),
        ("pnpm test 2>&1 | tail", Result.SUCCEEDED, "ok 3 - reports 2 errors\n" + "ok\n" * 8 + "0 failed", True),
        ("pnpm test | grep FAIL", Result.FAILED, "Exit code 1", True),
        ("pnpm lint && pnpm test | tail", Result.FAILED, "Exit code 1", False),
        ("pnpm test && git add x", Result.FAILED, "Exit code 128\n12 passed\nfatal: pathspec", True),
        ("pnpm test && git add x", Result.FAILED, "Exit code 1", False),
        ("pnpm test; echo done", Result.SUCCEEDED, "ELIFECYCLE Test failed.\ndone", False),
        ("pnpm test & wait", Result.SUCCEEDED, "", True),
        ("rtk npx vitest run", Result.UNKNOWN, "", True),
        ("pnpm -F web run test:unit && git diff > out.log", Result.SUCCEEDED, "", True),
        ("pnpm test && echo x > README.md", Result.SUCCEEDED, "", True),
        ("pnpm test && sed -i s/a/b/ src/a.ts", Result.SUCCEEDED, "", False),
        ("pnpm -C /other test", Result.SUCCEEDED, "", False),
    ],
)
def test_real_ways_to_run_the_tests(script, result, output, counts):
    scene = Guarded('Test. <!-- livectx: require "pnpm test*" "vitest" before "git commit" in "src/**" "*.log" -->')
    scene.edit("docs/a.md")
    assert scene.act("git commit") == ""
    scene.edit("src/a.ts")
    assert scene.act("git -C /other commit") == scene.act("cd $(mktemp -d) && git init && git commit") == ""
    scene.act(script, result=result, output=output)
    assert (scene.act("git commit") == "") == counts


@pytest.mark.parametrize("ending", ["well", "badly", "after an edit"])
def test_a_run_in_the_background_counts_when_it_ends_well(ending):
    scene = Guarded(REQUIRE)
    scene.edit()
    scene.happen(Moment.STEP, scene.action("make test", result=Result.RUNNING)._replace(job="7"))
    assert "Wait until `make test` has finished" in scene.act("git commit")
    if ending == "after an edit":
        scene.edit()
    scene.happen(Moment.STEP, Action("", Result.FAILED if ending == "badly" else Result.SUCCEEDED, job="7"))
    assert (scene.act("git commit") == "") == (ending == "well")


def test_a_run_that_another_hook_has_rewritten_counts_as_it_was_written():
    scene = Guarded(REQUIRE)
    scene.edit()
    scene.happen(Moment.BEFORE_TOOL, scene.action("make test")._replace(call_id="1"))
    scene.happen(Moment.STEP, scene.action("quiet-runner 17", result=Result.SUCCEEDED)._replace(call_id="1"))
    assert scene.act("git commit") == ""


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
