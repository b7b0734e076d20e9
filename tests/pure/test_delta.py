"""Small, withdrawn aloud, fits and budgeted, by example."""

import pytest

from livectx.rules.items import Item
from livectx.text.blocks import split_blocks
from support.texts import FILLER, answers, items, news, told, withdrawals


def edit(before, after):
    return told(before + FILLER, after + FILLER)


def test_a_changed_block_travels_under_its_file_and_headings():
    before = "# Shop\n\n## Testing\n\n- Run `pytest` before each commit.\n- Keep tests quick."
    assert edit(before, before.replace("`pytest`", "`make test`")) == (
        "livectx: rules updated.\n"
        "[CLAUDE.md > Shop > Testing]\n"
        "- Run `make test` before each commit.\n"
        'Now withdrawn: "Run `pytest` before each commit."'
    )


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("One two\nthree four.\n\n- a\n- b", "One two\r\nthree four.  \r\n\r\n- a\r\n- b"),
        ("One two\nthree four.", "One\ntwo three\nfour."),
        ("- one two\n  three", "* one\n  two three"),
        ("> one two\n> three", "> one\n> two three"),
        ("日本語の\nコメント", "日本語のコメ\nント"),
        ("1. a\n2. b\n3. c", "1) a\n1) b\n1) c"),
        ("## 1. First\n\na", "## 2. First\n\na"),
        ("- a\n- b", "- b\n\n- a"),
        ("|a|b|\n|-|-|\n|1|2|", "| a   | b |\n|-----|---|\n| 1   | 2 |"),
        ("Title\n=====\n\na", "# Title #\n\na"),
        ("a\n\n<!-- a note -->\n\n---", "a\n\n<!-- another\nnote -->"),
    ],
)
def test_layout_is_no_change(before, after):
    assert edit(before, after) == ""


@pytest.mark.parametrize(
    ("before", "after", "expected"),
    [
        ("|Tool|Use|\n|-|-|\n|a|1|\n|b|2|", "|Tool|Use|\n|-|-|\n|a|1|\n|b|3|", "|Tool|Use|\n|-|-|\n|b|3|"),
        ("- Python\n  - a\n  - b", "- Python\n  - a\n  - c", "- Python\n  - c"),
        ("Never:\n\n- a\n- b", "Never:\n\n- a\n- c", "Never:\n- c"),
        ("```\nif a:\n    b\n```", "```\nif a:\nb\n```", "```\nif a:\nb\n```"),
        ("1. a\n2. c", "1. a\n2. b\n3. c", "2. b"),
        ("a\n\n[x]: http://one", "a\n\n[x]: http://two", "[x]: http://two"),
    ],
)
def test_a_block_comes_with_what_it_needs_and_no_more(before, after, expected):
    assert news(edit(before, after)) == f"livectx: rules updated.\n[CLAUDE.md]\n{expected}"


def test_reordered_steps_are_a_change():
    text = edit("1. Build.\n2. Test.\n3. Ship.", "1. Test.\n2. Build.\n3. Ship.")
    assert "1. Test.\n2. Build.\n3. Ship." in text
    assert withdrawals(text) == ["The earlier order of these steps is withdrawn."]


def test_a_step_that_is_repeated_counts_each_time():
    assert "3. Test." in edit("1. Test.\n2. Build.", "1. Test.\n2. Build.\n3. Test.")


def test_a_block_that_moves_under_another_heading_is_a_change():
    text = edit("## Do\n\n- a\n- rebase\n\n## Never\n\n- b", "## Do\n\n- a\n\n## Never\n\n- b\n- rebase")
    assert '[CLAUDE.md > Do]\nNow withdrawn: "rebase"' in text
    assert "[CLAUDE.md > Never]\n- rebase" in text


@pytest.mark.parametrize(
    ("layout", "lead"),
    [
        ("**Always**\n\nNote.\n\n- {}\n\n**Never**\n\nMind.\n\n- {}", "**Never**"),
        ("<allowed>\n\n- {}\n\n</allowed>\n\n<forbidden>\n\n- {}\n\n</forbidden>", "<forbidden>"),
        ("For production\n```\n{}\n```\nFor staging\n```\n{}\n```", "For staging"),
        ("In production:\n\n{}\n\nIn staging:\n\n{}", "In staging:"),
    ],
)
def test_a_block_that_moves_under_another_lead_is_a_change(layout, lead):
    text = edit(layout.format("alpha", "beta"), layout.format("beta", "alpha"))
    assert "alpha" in news(text).partition(lead)[2]
    assert len(withdrawals(text)) == 2


def test_text_that_gains_a_heading_in_another_file_is_a_change():
    section = "## Commands\n\n- deploy"
    assert "# Forbidden\n## Commands\n- deploy" in told(
        section, {"CLAUDE.md": section, "b.md": f"# Forbidden\n{section}"}
    )


def test_a_withdrawal_can_be_told_from_its_replacement_without_spaces_to_go_by():
    assert "古" in withdrawals(edit("語" * 300 + "古い", "語" * 300 + "新しい"))[0]
    assert "the earlier form of" in edit("```\na\n  b\n```", "```\na\nb\n```")


def test_a_file_that_takes_over_held_text_is_not_held_back():
    (answer,) = answers(items({"b.md": "Kept.\n\nNew."}, budgeted=True), items({"a.md": "Kept."}), budget=0)
    assert answer.text == "livectx: rules updated.\n[b.md]\nNew."


def test_a_renamed_title_does_not_send_the_file_again():
    text = edit("# Shop", "# Store")
    assert "Unrelated" not in text
    assert withdrawals(text) == ['Now withdrawn: "# Shop"; what stood under it now stands under "Store"']


def test_a_short_section_is_said_again_under_its_new_heading():
    assert "## Never\n- Rebase." in edit("## Always\n\n- Rebase.", "## Never\n\n- Rebase.")


def test_text_that_moves_to_another_file_is_no_change():
    before = {"CLAUDE.md": "# Shop\n\nBe kind.\n\n## Testing\n\n- a\n- b"}
    assert told(before, {"CLAUDE.md": "# Shop\n\nBe kind.", "testing.md": "# Testing\n\n- a\n- b"}) == ""
    assert told(before, {"AGENTS.md": before["CLAUDE.md"]}) == ""


def test_text_that_moves_to_a_narrower_scope_is_a_change():
    scoped = Item("py.md", split_blocks("Use tabs."), scope="*.py", budgeted=False)
    text = told("Use tabs." + FILLER, {"CLAUDE.md": FILLER, "py.md": scoped})
    assert "[py.md (for *.py)]\nUse tabs." in text
    assert withdrawals(text) == ['Now withdrawn: "Use tabs.", except as it stands in py.md']


def test_a_shared_block_is_sent_once_and_withdrawn_with_its_last_copy():
    both = {"a.md": "Use tabs.\n\nA.", "b.md": "Use tabs.\n\nB."}
    assert told({}, both).count("Use tabs.") == 1
    assert told(both, both | {"a.md": "A."}) == ""
    assert withdrawals(told(both, {"b.md": both["b.md"]})) == [
        "Now withdrawn: all of a.md, except what also stands in b.md."
    ]


def test_a_file_that_is_shorter_than_its_delta_is_sent_whole():
    assert told(FILLER, "Be brief.") == (
        "livectx: rules updated.\nThe earlier text of CLAUDE.md is withdrawn. Its text is now:\n[CLAUDE.md]\nBe brief."
    )


@pytest.mark.parametrize("words", [3, 20, 200])
def test_a_withdrawal_can_be_told_from_its_replacement(words):
    opening = " ".join(f"word{n}" for n in range(words))
    (line,) = withdrawals(edit(f"{opening} tabs {opening}", f"{opening} spaces {opening}"))
    assert line.startswith('Now withdrawn: "word0 word1 word2 ')
    assert "tabs" in line
    assert len(line) < 250


def test_an_unannounced_item_leaves_in_silence():
    notes = items({"note": "The build is red."}, announced=False, topic="memory")
    assert answers(notes, {})[0].text == "livectx: memory updated.\n[note]\nThe build is red."
    assert answers({}, notes) == []


def test_absolute_rules_and_withdrawals_go_first_and_the_rest_follows():
    view = items({f"{n}.md": f"Rule {n}. " + "é" * 1500 for n in range(10)})
    view |= items({"z.md": "Keep secrets."}, absolute=True, priority=0)
    found = answers(view, items({"old.md": "Old."}))
    assert "Keep secrets." in found[0].text
    assert "all of old.md" in found[0].text
    assert [answer.text.endswith("More follows at the next step.") for answer in found] == [True, True, True, False]
    assert max(len(answer.text.encode()) for answer in found) <= 10_000


@pytest.mark.parametrize("unit", ["line {}\n", "word{} ", "語{}"])
def test_a_large_block_travels_in_numbered_parts(unit):
    body = "".join(unit.format(n) for n in range(4000)).strip()
    found = answers(items(f"```\n{body}\n```"), {})
    assert max(len(answer.text.encode()) for answer in found) <= 10_000
    parts = [part for answer in found for part in answer.text.split("(part ")[1:]]
    assert [part.split(")")[0] for part in parts] == [f"{n + 1} of {len(parts)}" for n in range(len(parts))]
    joined = "".join(part.split(")", 1)[1].replace("More follows at the next step.", "") for part in parts)
    assert "".join(joined.split()) == f"```{''.join(body.split())}```"


def test_text_past_the_parsers_depth_is_not_lost():
    deep = "\n".join(f"{'  ' * n}- level {n}" for n in range(70))
    text = told({}, f"{deep}\n\n# After\n\nStill here.")
    assert "level 69" in text
    assert "Still here." in text


def managed(name, priority, size=400):
    return items({name: f"{name} " + "x" * size}, budgeted=True, priority=priority)


def test_the_budget_holds_back_the_lowest_priorities_and_names_them_once():
    view = managed("low", 10) | managed("high", 90) | managed("mid", 50) | managed("tiny", 5, size=4)
    (answer,) = answers(view, {}, budget=250)
    assert set(answer.ledger) == {"high", "mid"}
    assert answer.text.splitlines()[-1] == "Held back by the token budget (`livectx show` has them): low, tiny."


def test_a_rule_larger_than_the_whole_budget_keeps_no_other_back():
    (answer,) = answers(managed("huge", 90, size=5000) | managed("small", 10), {}, budget=250)
    assert set(answer.ledger) == {"small"}


def test_edits_moves_withdrawals_and_absolute_rules_ignore_the_budget():
    ledger = items({"held": "Old.", "gone": "Gone.", "before": "Moved."}, budgeted=True)
    view = items({"held": "New.", "after": "Moved."}, budgeted=True) | items({"must": "Must."}, absolute=True)
    (answer,) = answers(view, ledger, budget=0)
    assert set(answer.ledger) == set(view)
    assert "Moved." not in answer.text
