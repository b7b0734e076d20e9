"""The sieve never keeps from the guards a command that they would make something of."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from livectx.audit.past_disk import IgnoredPaths, PastFinder, PastSurroundings
from livectx.audit.sieve import Sieve
from livectx.core.clients.actions import Action, Result
from livectx.core.clients.tools import with_script
from livectx.core.guards.in_force import GuardSet
from livectx.core.guards.triggers import find_matches
from livectx.core.guards.work import Work, after_call
from livectx.core.rules.model import Rule
from support import needs

ROOT = "/home/user/cli"
MARKS = (
    'deny run "npm install" "pip install" "git push --force" "docker-compose up" "kube* delete" "rm -rf" "gh pr*"',
    'deny edit "docs/**"',
    'require "mise run test*" "go test" "bun run test:*" before "git commit"',
)
RULE = Rule("a", "a", "".join(f"- Rule. <!-- livectx: {mark} -->\n" for mark in MARKS), (), f"{ROOT}/AGENTS.md")
GUARDS = GuardSet([RULE])
SIEVE = Sieve(GUARDS)
COMMANDS = (
    *("npm i a", "NPM.cmd add a", "pip3.11 install a", "python -m pip install a", "git -C . push -f", "rm -fr a"),
    *("docker-compose up", "kubectl delete a", "gh pr view", "mise r test:ci", "go test ./...", "bun test:unit"),
    *("/usr/bin/git commit", "git rm docs/a", "git mv a docs", "sed -Ei s/a/b/ docs/a", "sed --in-place s/a/b/ a"),
    *("perl -pi -e s/a/b/ docs/a", "ls >docs/a", "ls &>>docs/a", "ls >&docs/a", "tee docs/a", "cp a docs", "touch a"),
)
FRAMES = ("{}", "sudo {}", "ls&&{}", "echo $({})", "echo `{}`", "bash -c '{}'", "bash -c $'ls\\n{}'", "A=1 {}|cat")
FRAMES += ("cat <<E; {}\nx\nE", "bash <<E >/dev/null | cat\n{}\nE", "! {{ {}; }}", "ls !(a); {}", "echo $|{}")


def check(command):
    around = PastSurroundings(ROOT, ROOT, IgnoredPaths(ROOT))
    action = with_script(Action("Bash", Result.SUCCEEDED), command, PastFinder(ROOT, ROOT, ROOT), ROOT)
    matches, concern = find_matches(GUARDS.guards, action, around), SIEVE.concern(command)
    changes_work = after_call(Work(), action, GUARDS, around) != Work()
    assert concern.may_match or not matches, command
    assert concern.may_need_work or not any(match.guard.mark.required for match in matches), command
    assert concern.may_change_work or not changes_work, command
    return bool(matches) or changes_work


@pytest.mark.parametrize("frame", FRAMES)
def test_each_spelling_is_let_through(frame):
    assert [command for command in COMMANDS if not check(frame.format(command))] == []


@given(st.sampled_from(COMMANDS), st.sampled_from(FRAMES), st.integers(0, 12), st.sampled_from(['""', "''", "\\"]))
def test_quoting_inside_a_word_hides_nothing(command, frame, at, quoting):
    check(frame.format(command[:at] + quoting + command[at:]))


def test_a_program_that_begins_with_a_wildcard_may_be_any():
    rule = Rule("a", "a", 'Rule. <!-- livectx: deny run "*ctl delete" -->', (), f"{ROOT}/AGENTS.md")
    assert Sieve(GuardSet([rule])).concern("kubectl delete a").may_match


def test_most_real_commands_are_spared_and_none_that_matters():
    lines = (line for path in needs.shared("sessions").glob("*/*.jsonl") for line in path.read_text().splitlines())
    entries = (json.loads(line) for line in lines if '"Bash"' in line)
    commands = {block["input"]["command"] for entry in entries for block in entry["message"]["content"]}
    assert sum(map(check, commands)) > 300
    assert sum(SIEVE.concern(command).may_match for command in commands) < len(commands) / 3
