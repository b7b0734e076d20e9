"""The part's options and its figures."""

import argparse
import os
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from figure import Figure
from understanding.deltas import THIS_CHECKOUT, deltas_from
from understanding.models import Model, cached, endpoint_model
from understanding.questions import QUESTIONS_FILE, Question, parse_questions
from understanding.scoring import answered_rightly, edits, kept

DEFAULT_MODEL = "HuggingFaceTB/SmolLM2-1.7B-Instruct"
KEY_VARIABLE = "LIVECTX_BENCH_API_KEY"
TARGET_KIND, TARGET_PERCENT, LEAST_KEPT_OF_TARGET_KIND = "replaced values", 85, 14
LEAST_KEPT = 40


def add_options(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("options of the part `understanding`").add_argument
    add("--model", default=DEFAULT_MODEL, help="its name on the Hugging Face hub, or at the endpoint")
    add("--endpoint", metavar="URL", help=f"an OpenAI-compatible base URL; its key is read from {KEY_VARIABLE}")
    add("--beside", metavar="SOURCE", help="also score the deltas of this checkout folder or git revision")
    add("--cache", metavar="FOLDER", type=Path, default=THIS_CHECKOUT / ".understanding_cache", help="keeps replies")


def figures(options: argparse.Namespace) -> Iterator[Figure]:
    written = parse_questions(QUESTIONS_FILE.read_text(encoding="utf-8"))
    all_edits = [edit for question in written for edit in edits(question)]
    deltas = deltas_from(str(THIS_CHECKOUT), all_edits)
    other_deltas = {options.beside: deltas_from(options.beside, all_edits)} if options.beside else {}

    model = _model(options)
    counted = kept(written, model)
    right = answered_rightly(counted, model, deltas)
    right_by_source = {source: answered_rightly(counted, model, other) for source, other in other_deltas.items()}

    changed = sum(question.old != question.new for question in counted)
    yield Figure(
        "questions on a change that are kept", str(changed), options.model, str(LEAST_KEPT), changed >= LEAST_KEPT
    )
    for kind in dict.fromkeys(question.kind for question in written):
        yield _figure(kind, written, counted, right, right_by_source)


def _model(options: argparse.Namespace) -> Model:
    if options.endpoint:
        model = endpoint_model(options.endpoint, options.model, os.environ.get(KEY_VARIABLE))
        return cached(model, f"{options.model} at {options.endpoint}", options.cache)
    from understanding.hub import HubModel

    return cached(HubModel(options.model), options.model, options.cache)


def _figure(
    kind: str,
    written: Sequence[Question],
    counted: Sequence[Question],
    right: Sequence[Question],
    right_by_source: Mapping[str, Sequence[Question]],
) -> Figure:
    def count(questions: Sequence[Question]) -> int:
        return sum(question.kind == kind for question in questions)

    total = count(counted)

    def score(questions: Sequence[Question]) -> str:
        return f"{count(questions)} of {total} ({count(questions) / total:.0%})" if total else "none kept"

    what = f"{kind}, {count(written)} written"
    baseline = "; ".join(f"{source}: {score(questions)}" for source, questions in right_by_source.items())
    if kind != TARGET_KIND:
        return Figure(what, score(right), baseline, "", True)
    met = total >= LEAST_KEPT_OF_TARGET_KIND and count(right) * 100 >= total * TARGET_PERCENT
    return Figure(what, score(right), baseline, f"{TARGET_PERCENT}% of at least {LEAST_KEPT_OF_TARGET_KIND}", met)
