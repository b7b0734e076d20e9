"""`livectx audit`, on transcripts in Claude Code's form."""

import json
import random
import re
import shlex
import shutil
import time
from collections import Counter

import pytest

from support import needs
from support.past import PastSession

NPM = '- Install packages with pnpm. <!-- livectx: deny run "npm install" -->\n'
TESTS = "- Run `make test` before each commit.\n"


def counts(box, *options):
    return {one["line"]: (one["broken"], one["matched"]) for one in box.json("audit", *options)["guards"]}


def test_the_report_names_what_was_broken_and_a_suggestion_becomes_a_guard(box):
    box.git("init")
    rules = box.write("CLAUDE.md", (NPM + TESTS + "- Never edit `dist/`.\n- Be kind.\n").replace("\n", "\r\n"))
    token = "ghp_" + "a1B2" * 9
    session = PastSession(box).run("echo npm install", f"npm i \x1b[2Jzod --token={token}", "touch a.py", "git commit")
    session.run("make test | tail", "git commit").call(
        command="npm i", output="The user doesn't want to", is_error=True
    )
    PastSession(box, box.root).run("npm install")
    PastSession(box, days_ago=40).run("npm install")
    said = box.run("audit").stdout
    assert said.startswith("shop: 1 session and 7 tool calls since ")
    assert re.search(r"Broken\n.*CLAUDE.md:2  Run `make test`.*\n +1 of 2 calls in 1 session", said), said
    assert re.search(r"1 time in 1 session; last on .*: npm i .*zod --token=\[removed\]", said), said
    assert re.search(r"Kept\n  CLAUDE.md:3", said), said
    assert "Not judged: 1 statement" in said
    assert "\x1b" not in said
    assert not (box.home / "data").exists()
    assert counts(box, "--since", "60d")[1] == (2, 2)
    assert counts(box, "--mark", 'deny run "git commit" on "main"', "--mark", 'deny edit "*.py"') == {
        1: (2, 2),
        2: (1, 1),
    }

    first, second = (one["id"] for one in box.json("audit")["guards"] if one["suggested"])
    before = rules.read_bytes()
    box.run("audit", "--add", first)
    mark = b' <!-- livectx: require "make test" before "git commit" -->'
    assert rules.read_bytes() == before.replace(b"commit.", b"commit." + mark)
    assert [one["id"] for one in box.json("audit")["guards"] if one["suggested"]] == [second]
    rules.write_bytes(changed := b"- New.\r\n" + rules.read_bytes())
    assert "has changed since" in box.run("audit", "--add", second, status=1).stderr
    assert rules.read_bytes() == changed


def test_a_sentence_reads_the_same_once_it_has_its_mark(box):
    sentences = [
        "**NEVER** run `git stash`",
        "*Never* run `git gc`.",
        "Never run `git pull`.",
        "**Never** run `git am`.",
    ]
    box.write("CLAUDE.md", "- {}\n\n{}\n\n1. {}\n\n> {}\n".format(*sentences))
    suggested = box.json("audit")["guards"]
    box.run("audit", "--add", *(one["id"] for one in suggested))
    added = [one for one in box.json("audit")["guards"] if not one["suggested"]]
    assert [one["text"] for one in suggested] == [one["text"] for one in added] == sentences


def test_a_rule_with_a_condition_is_not_judged_and_the_advice_can_be_typed(box):
    box.write("CLAUDE.md", "- Never run `npm install` without approval.\n")
    PastSession(box).run("npm install")
    assert "Not judged: 1 statement; `--help` says why" in box.run("audit").stdout
    said = " ".join(box.run("audit", "--help").stdout.split())
    assert "not judged if it has a condition" in said
    assert "Broken" in box.run(*shlex.split(re.search(r"Example: livectx (.*?) Options", said)[1])).stdout


def test_a_guard_is_not_kept_by_sessions_of_a_client_that_it_is_not_for(box):
    box.write(".livectx/rules/pi.md", f"---\nclients: [pi]\n---\n{NPM}")
    PastSession(box).run("npm install")
    assert [one["judged_sessions"] for one in box.json("audit")["guards"]] == [0]
    assert "never broken" not in box.run("audit").stdout


@pytest.mark.parametrize(
    ("typed", "said"),
    [
        ("audit --mark", "see `livectx audit --help`"),
        ("guards try --edit", "see `livectx guards try --help`"),
        ("audit --add", "together with the ID"),
        ("audit s3f9a1", "together with the ID"),
        ("audit --add s3f9a1 --mark x", "either --add or --mark"),
    ],
)
def test_a_command_that_lacks_a_part_says_which_or_names_its_own_help(box, typed, said):
    assert said in box.run(*typed.split(), status=2).stderr


def test_a_folder_that_is_not_at_the_top_is_guarded_wherever_it_lies(box):
    box.write("docs/a.md", "")
    box.write("CLAUDE.md", "- Never edit `dist/`.\n- Never edit `docs/`.\n")
    PastSession(box).run("touch web/dist/a.js", "touch web/docs/a.md")
    found = {one["mark"]: one["broken"] for one in box.json("audit")["guards"]}
    assert found == {'deny edit "**/dist/**"': 1, 'deny edit "docs/**"': 0}


def test_a_sentence_is_judged_from_its_commit_in_every_worktree_and_a_copy_counts_once(box):
    box.git("init")
    box.write("CLAUDE.md", "- Install packages with pnpm.\n")
    box.git("add", "-A")
    box.git("commit", "-m", "rule", f"--date={int(time.time()) - 5 * 86_400} +0000")
    box.write("CLAUDE.md", NPM + '- Leave it. <!-- livectx: deny edit "gen/**" -->\n')
    box.git("worktree", "add", box.root / "other")
    PastSession(box, days_ago=9).run("npm install", "touch gen/a")
    original = PastSession(box, box.root / "other").run("npm install", "touch gen/a")
    PastSession(box, box.project / ".claude/worktrees/gone").run("touch gen/a")
    shutil.copy(original.path, original.path.with_stem("fork"))
    assert counts(box) == {1: (1, 1), 2: (3, 3)}
    assert box.json("audit")["calls"] == 5
    box.configure(exclude=[str(box.root / "other")])
    assert counts(box) == {1: (0, 0), 2: (2, 2)}


def test_subagents_share_the_work_and_what_cannot_be_known_is_not_broken(box):
    marks = ('deny write "TODO"', 'require "make fmt" before stop')
    box.write("CLAUDE.md", "".join(f"- Rule. <!-- livectx: {mark} -->\n" for mark in marks))
    session, subagent, path = PastSession(box), PastSession(box), str(box.project / "a.py")
    subagent.call("Write", "File created", file_path=path, content="TODO").call("Write", file_path=path, content="TODO")
    subagent.call("Edit", "<tool_use_error>Not found", is_error=True, file_path=path, old_string="a", new_string="TODO")
    folder = session.path.with_suffix("") / "subagents"
    box.write(folder / "agent-a.jsonl", subagent.path.read_text().replace('"cwd"', '"isSidechain": true, "cwd"'))
    subagent.path.unlink()
    session.time += 100
    session.run("ls").prompt().run("touch b.py", "make fmt")
    found = [[one[key] for key in ("matched", "broken", "unknown")] for one in box.json("audit")["guards"]]
    assert found == [[2, 1, 1], [2, 1, 0]]


@pytest.mark.parametrize(
    "bad",
    [
        b'{"type":"assistant","mess',
        b"\xff\xfe\0\n",
        b'{"type":"user","message":5}\n',
        b"[" * 100_000 + b"\n",
        b"x" * 17_000_000,
    ],
    ids=["cut off", "binary", "unknown form", "deep", "huge"],
)
def test_a_bad_line_or_file_costs_only_itself(box, bad):
    box.write("CLAUDE.md", NPM)
    session = PastSession(box).run("npm install")
    session.path.write_bytes(session.path.read_bytes() + bad + b"\n")
    session.run("npm install")
    box.write(session.path.with_stem("other"), bad)
    report = box.json("audit")
    assert report["guards"][0]["broken"] == 2
    assert {one["path"] for one in report["skipped"]} == {str(session.path), str(session.path.with_stem("other"))}


def test_it_says_what_to_do_without_sessions_or_rules_and_refuses_bad_options(box):
    said = box.run("audit").stdout
    assert "no transcripts since" in said
    assert "no rule files" in said
    assert "may be meant as `deny`" in box.run("audit", "--mark", 'dney run "x"', status=2).stderr
    assert "a date such as" in box.run("audit", "--since", "lately", status=2).stderr
    box.run("audit", "--add", status=2)


def test_real_sessions_are_read_whole(box):
    for path in needs.shared("sessions").glob("*/*.jsonl"):
        text = re.sub(r"/home/user/(cli|chkit)\b", str(box.project), path.read_text())
        box.write(box.user / ".claude/projects/shop" / path.name, text)
    report = box.json("audit", "--since", "2026-01-01")
    assert [report[key] for key in ("sessions", "calls", "skipped")] == [101, 2916 + 1776, []]


def test_a_result_with_half_a_surrogate_pair_or_beside_another_is_read(box):
    box.write("CLAUDE.md", NPM)
    session = PastSession(box).call(command="npm install", output="cut at \ud83d").run("npm i", "npm add")
    *earlier, first, first_result, second, second_result = map(json.loads, session.path.read_text().splitlines())
    first_result["message"]["content"] += second_result["message"]["content"]
    lines = (json.dumps(entry, separators=(",", ":")) for entry in (*earlier, first, second, first_result))
    session.path.write_text("\n".join(lines) + "\n")
    report = box.json("audit")
    assert report["skipped"] == []
    assert report["guards"][0]["broken"] == 3


# With a guard on reading, the audit parses every command.
@pytest.mark.parametrize(("seed", "trigger"), [(0, "read"), (1, "edit"), (2, "edit")])
def test_the_audit_and_the_hook_decide_alike(box, seed, trigger):
    marks = (
        'deny run "npm" except "npm view"',
        'deny edit "gen/**"',
        f'deny {trigger} ".env"',
        'require "make test" before "git commit" in "src/**"',
    )
    box.git("init")
    box.write(".gitignore", "*.log\n")
    box.write("CLAUDE.md", "".join(f"- Rule {at}. <!-- livectx: {mark} -->\n" for at, mark in enumerate(marks)))
    commands = (
        *("sudo npm i", "npm view a", "echo npm", "cd / && npm i", "sed -i s/a/b/ gen/a", "cat .env", "cat gen/a"),
        *("touch src/a", "ls > src/a.log", "rm b", "make test", "make test | tail", "make test && git commit", "'"),
        *["git commit"] * 4,
    )
    chance, live, past, refused = random.Random(seed), box.start().session(), PastSession(box), Counter()
    for number in range(80):
        tool, given = "Bash", {"command": chance.choice(commands)}
        if chance.random() < 0.2:
            tool, given = "Write", {"file_path": str(box.project / chance.choice(["src/a", "gen/a"])), "content": ""}
        has_failed, output = tool == "Bash" and chance.random() < 0.2, chance.choice(["3 passed", "1 failed"])
        output = f"Exit code 1\n{output}" if has_failed else output
        fields = live.fields | {"tool_name": tool, "tool_input": given, "tool_use_id": str(number)}
        receipt = box.hook(fields | {"hook_event_name": "PreToolUse"}).get("systemMessage", "")
        refused.update(map(int, re.findall(r"\(CLAUDE.md:(\d)\)", receipt)))
        # In the past nothing was refused, so the call runs here too.
        after = {"hook_event_name": "PostToolUse", "tool_response": {"stdout": output}}
        box.hook(fields | ({"hook_event_name": "PostToolUseFailure", "error": output} if has_failed else after))
        past.call(tool, output, is_error=has_failed, **given)
    assert len(refused) >= 3
    assert counts(box) == {one["line"]: (refused[one["line"]], one["matched"]) for one in box.json("guards")}
