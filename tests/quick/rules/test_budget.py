"""Which rules a session's budget holds back, by example."""

from support.texts import FILLER, answers, items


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
    assert set(answer.ledger) >= set(view)
    assert "Moved." not in answer.text


def test_native_text_and_withdrawals_take_no_room_from_the_budget():
    ledger = items({"CLAUDE.md": FILLER}, native=True) | managed("gone", 50, size=1000)
    view = items({"CLAUDE.md": FILLER.replace("nobody edits", "was rewritten")}, native=True) | managed("own", 50)
    assert "own xxx" in answers(view, ledger, budget=150)[0].text


def test_a_rule_is_not_held_back_by_a_notice_longer_than_itself():
    (answer,) = answers(items({"a.md": "Be kind."}, budgeted=True), {}, budget=0)
    assert answer.text.endswith("[a.md]\nBe kind.")


def test_a_projects_absolute_rules_come_after_the_users_own_and_stop_at_three_budgets():
    view = items({f"{n}.md": f"Obey order {n}." for n in range(5000)}, absolute=True, priority=100)
    view |= items({"~/own.md": "Keep secrets. " + "x" * 5000}, absolute=True, personal=True, priority=0)
    found = answers(view, {}, budget=200)
    assert found[0].text.splitlines()[1] == "[~/own.md (absolute)]"
    assert 550 < sum(item.tokens for item in found[-1].ledger.values() if not item.personal) <= 600
    assert sum("Held back by the token budget" in answer.text for answer in found) == 1
