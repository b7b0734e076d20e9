"""Which guard decides, and what its refusal says."""

from dataclasses import replace
from unittest.mock import Mock

import pytest

from livectx.core.clients.actions import Edit, Result
from livectx.core.clients.events import Moment
from livectx.core.guards import expressions, wording, work
from livectx.core.guards.record import after_compaction
from livectx.core.guards.replaced_commands import replaced_commands
from livectx.text.blocks import split_blocks
from livectx.text.shell import invocations
from support.guarded import Guarded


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
