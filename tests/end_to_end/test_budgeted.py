"""Budgeted: managed rules past a session's budget are held back and named."""

import shutil

from support.reports import is_current


def test_the_budget_spans_refreshes_and_a_withdrawal_frees_it(box, session):
    box.reload(budget={"tokens_per_session": 200})
    first = box.write(".livectx/rules/first.md", "First. " + "x" * 500)
    assert "First." in session.prompt()
    box.write(".livectx/rules/second.md", "Second. " + "y" * 500)
    text = session.prompt()
    assert "second.md" in text
    assert "Second." not in text
    assert session.prompt() == ""
    first.unlink()
    text = session.prompt()
    assert "withdrawn" in text
    assert "Second." in text
    (before,) = box.status()["sessions"]
    assert "Second." in session.compact()
    (after,) = box.status()["sessions"]
    assert after["lifetime_tokens"] == before["tokens_used"] + after["tokens_used"]


def test_a_session_that_lacks_a_rule_by_the_budget_is_not_current(box, session):
    box.reload(budget={"tokens_per_session": 100})
    box.write(".livectx/rules/long.md", "Long. " * 200)
    assert "Held back" in session.prompt()
    assert not is_current(box)
    shutil.rmtree(box.project / ".livectx")
    session.prompt()
    assert is_current(box)
