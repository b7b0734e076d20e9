"""A rule that cannot be parsed, or is past a limit, costs only itself (promises 9 and 11)."""

import json

import pytest

from support.waiting import until

MANAGED = ".livectx/rules/bad.md"
WIDE_TABLES = ("|a" * 250 + "|\n" + "|-" * 250 + "|\n" + "a\n" * 250 + "\n") * 200
MANY_GLOBS = json.dumps([f"d{n}/{{1..999}}" for n in range(50)])
# No known text makes the parser or a hash raise, so the daemon is started with a fault put into one of them.
FAULT = """
from livectx.{module} import {function} as sound
import livectx.{module} as module

def faulty(*texts):
    if any("POISON" in text for text in texts):
        raise ZeroDivisionError
    return sound(*texts)

module.{function} = faulty
"""


def problems(box):
    """Without the alert about slow hooks, which a busy machine may raise."""
    return [line for line in box.problems().splitlines() if not line.startswith("hooks:")]


def texts(box):
    return {rule["origin"]: rule["text"] for rule in box.json("show")["rules"]}


@pytest.mark.parametrize(
    ("name", "module", "function"),
    [
        (MANAGED, "core.sources.building", "split_blocks"),
        (MANAGED, "core.rules.model", "digest"),
        ("AGENTS.md", "core.rules.model", "estimate_tokens"),
    ],
)
def test_a_file_that_makes_the_parser_or_a_hash_raise_is_one_problem(box, name, module, function):
    box.write(box.root / "fault/sitecustomize.py", FAULT.format(module=module, function=function))
    box.write(name, "POISON")
    box.write(".livectx/rules/good.md", "Use cents.")
    session = box.start(wrapper=("env", f"PYTHONPATH={box.root}/fault")).session()
    assert "Use cents." in session.opening
    (problem,) = problems(box)
    assert f"{name}: could not be parsed (ZeroDivisionError)" in problem
    assert problem in box.run("status", status=None).stdout

    box.write(name, "Mended.")
    assert "Mended." in session.prompt()
    assert problems(box) == []

    box.write(name, "POISON again")
    assert session.prompt() == ""
    assert "its last good text stays in force" in box.problems()
    log = box.home / "data/logs/livectx.log"
    assert "ZeroDivisionError" in log.read_text()
    # The sandbox fails a test whose log has a traceback, and this one is wanted.
    box.stop()
    log.unlink()


@pytest.mark.parametrize(
    ("name", "text", "limit"),
    [
        pytest.param(MANAGED, WIDE_TABLES, "100,000 lines", id="tables"),
        pytest.param("CLAUDE.md", "> # a\nb\n" * 2000, "10 passes", id="quotes"),
        pytest.param("CLAUDE.md", " ".join(f"@{n}" for n in range(2001)), "2,000 words", id="imports"),
        pytest.param(MANAGED, f"---\nglobs: {MANY_GLOBS}\n---\nNew.", "2,000 glob patterns", id="globs"),
        pytest.param(".claude/rules/a.md", f"---\npaths: {MANY_GLOBS}\n---\nNew.", "2,000 glob patterns", id="paths"),
        pytest.param(MANAGED, "---\nname:" + "\n- a" * 20_000 + "\n---\nNew.", "64,000 characters", id="front matter"),
        pytest.param(".claude/rules/a.md", f"---\npaths: {'[' * 900}\n---\nNew.", "32 deep", id="brackets"),
    ],
)
def test_a_rule_past_a_limit_keeps_its_last_good_text_also_across_a_restart(box, name, text, limit):
    box.write(name, "Old words.")
    session = box.start().session()
    box.write(name, text)
    box.write(".livectx/rules/good.md", "Use cents.")
    told = session.prompt()
    assert "Use cents." in told
    assert "Old words." not in told
    box.stop()
    box.start()
    assert session.prompt() == ""
    (problem,) = problems(box)
    assert all(words in problem for words in (name, f"limit of {limit}", "last good text"))
    assert texts(box)[name] == "Old words."
    assert f"limit of {limit}" in box.run("check", status=1).stdout

    box.write(name, "Mended.")
    assert "Mended." in session.prompt()
    assert problems(box) == []


def test_rules_that_are_each_within_a_limit_are_bounded_together(box):
    for n in range(7):
        box.write(f".livectx/rules/{n}.md", f"---\nglobs: a{n}/{{1..1000}}, b/{{1..1000}}\n---\nRule {n}.")
    box.write(".livectx/rules/ordinary.md", "---\nglobs: '*.py'\n---\nAnnotate.")
    session = box.start().session()
    assert "Annotate." in session.touch("a.py")
    told = session.touch("b/7")
    assert [n for n in range(7) if f"Rule {n}." in told] == [0, 1, 2, 3, 4]
    first, second = problems(box)
    assert "limit of 10,000 glob patterns" in first
    assert "limit of 10,000 glob patterns" in second

    for n in (0, 1):
        (box.project / f".livectx/rules/{n}.md").unlink()
    assert "Rule 6." in session.prompt()
    assert problems(box) == []


def test_files_far_past_the_limit_for_a_project_are_not_read(box):
    for n in range(33):
        box.write(f".livectx/rules/{n:02}.md", "\n" * 1024 * 1024)
    box.write(".livectx/rules/ordinary.md", "Annotate.")
    report = box.json("show")
    assert [rule["text"] for rule in report["rules"]] == ["Annotate."]
    *others, last = report["problems"]
    assert "bytes read" in last
    assert len(others) == 32
    assert [problem for problem in others if "bytes read" in problem] == []


def test_settings_past_a_limit_are_named_and_the_last_good_ones_stay(box):
    box.write("CLAUDE.local.md", "Left out.")
    box.write(".claude/settings.json", json.dumps({"claudeMdExcludes": ["**/CLAUDE.local.md", "**/\ud83d"]}))
    session = box.start().session()
    box.write(".claude/settings.json", json.dumps({"claudeMdExcludes": [f"**/{n}/{{1..999}}" for n in range(50)]}))
    box.write(".gemini/settings.json", json.dumps({"context": {"fileName": [f"{n}.md" for n in range(101)]}}))
    assert session.prompt() == ""
    until(lambda: len(problems(box)) == 2)
    assert ".claude/settings.json: has `claudeMdExcludes` past the limit of 2,000" in box.problems()
    assert ".gemini/settings.json: has `context.fileName` past the limit of 100" in box.problems()


def test_escapes_for_surrogates_arrive_as_characters(box):
    front = '---\nname: "\\ud83d"\ndescription: "\\ud83d\\ude80"\nalwaysApply: false\n---\nText.'
    box.write(MANAGED, front)
    box.write(".cursor/rules/a.mdc", front)
    box.write(".claude/rules/a.md", '---\nname: "\\ud83d"\npaths: "\\ude80/*"\n---\nText.')
    box.write(team_file := box.root / "team/rules/followed.md", front)
    for arguments in (["init"], ["add", "-A"], ["commit", "-m", "change"]):
        box.git(*arguments, cwd=team_file.parent.parent)
    box.run("follow", f"file://{box.root}/team")
    mark = json.dumps({"source": "\ud83d.md", "for": "\ude80", "hash": "0"})
    box.write("CLAUDE.md", f"<!-- livectx mirror; edit the source instead: {mark} -->\nCopy.\n")
    session = box.start().session()
    assert session.opening.count('The rule "\ufffd" is in') == session.opening.count("relevant: 🚀") == 2
    assert len(texts(box)) == 4
    assert problems(box) == []


def test_a_mirror_past_a_limit_costs_only_itself(box):
    mark = json.dumps({"source": "a.md", "hash": "0"})
    box.write("CLAUDE.md", f"<!-- livectx mirror; edit the source instead: {mark} -->\n" + "> # a\nb\n" * 2000)
    box.write(".livectx/rules/good.md", "Use cents.")
    assert "Use cents." in box.start().session().opening
    (problem,) = problems(box)
    assert all(words in problem for words in ("CLAUDE.md", "limit of 10 passes"))
