"""Fits: one answer holds at most 10,000 bytes, and the rest follows at the next hooks."""

import re

import pytest

pytestmark = pytest.mark.each_python


def test_a_large_change_arrives_whole_in_answers_that_fit_with_the_absolute_rule_first(box, session):
    box.reload(budget={"tokens_per_session": 100_000})
    box.write(".livectx/rules/a.md", "".join(f"- Größe{n} is checked before a release.\n" for n in range(600)))
    box.write(".livectx/rules/z.md", "---\nauthority: absolute\n---\nNever force a push.")
    answers = session.drain()
    assert len(answers) > 2
    assert max(len(answer.encode()) for answer in answers) <= 10_000
    assert "Never force a push." in answers[0]
    assert [answer for answer in answers if not answer.endswith("next step.")] == [answers[-1]]
    assert re.findall(r"Größe(\d+) ", "".join(answers)) == [str(n) for n in range(600)]
