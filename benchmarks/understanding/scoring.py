"""Which questions count, and which of them a model answers rightly after the deltas."""

from collections.abc import Callable, Mapping, Sequence
from itertools import pairwise

from understanding.models import Model
from understanding.questions import Prompt, Question, both_orders

# Logits in bfloat16 move in steps of about 0.125, so a control that leans less than this may only be rounding.
CLEAR_LEAN = 0.25

Edit = tuple[str, str]
"""A rule file before and after one edit."""


def edits(question: Question) -> list[Edit]:
    return list(pairwise(question.versions))


def kept(questions: Sequence[Question], model: Model) -> list[Question]:
    """Those that the model clearly answers by the old file when it has only that, and likewise by the new one."""
    by_old_file = _leans(questions, model, lambda question: both_orders(question, question.versions[0]))
    candidates = [
        question
        for question, lean in by_old_file.items()
        if (lean if question.old == question.new else -lean) >= CLEAR_LEAN
    ]
    by_new_file = _leans(candidates, model, lambda question: both_orders(question, question.versions[-1]))
    return [question for question, lean in by_new_file.items() if lean >= CLEAR_LEAN]


def answered_rightly(questions: Sequence[Question], model: Model, deltas: Mapping[Edit, str]) -> list[Question]:
    """Those that the model answers by the new file, when it has the old file and the delta of each edit."""

    def asking(question: Question) -> tuple[Prompt, Prompt]:
        return both_orders(question, question.versions[0], [deltas[edit] for edit in edits(question)])

    return [question for question, lean in _leans(questions, model, asking).items() if lean > 0]


def _leans(
    questions: Sequence[Question], model: Model, asking: Callable[[Question], tuple[Prompt, Prompt]]
) -> dict[Question, float]:
    """How far the model leans to each new answer. The mean over both orders cancels a liking for one letter."""
    leans = {}
    # Sorted, so that prompts which start alike follow each other and a model can reuse its work.
    for question in sorted(questions, key=asking):
        new_as_a, new_as_b = map(model, asking(question))
        leans[question] = 0 if new_as_a is None or new_as_b is None else (new_as_a - new_as_b) / 2
    return leans
