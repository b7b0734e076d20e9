"""When a required command counts as run."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from livectx.core.clients.actions import Action, Result
from livectx.core.clients.events import Moment
from support.guarded import Guarded

REQUIRE = '- Test first. <!-- livectx: require "make test" before "git commit" -->'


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
