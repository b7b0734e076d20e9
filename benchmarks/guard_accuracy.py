"""How well `run` guards tell a command that is run from one that is only mentioned, and how long that takes."""

import os
import statistics
import sys
import time
from collections.abc import Iterator
from pathlib import Path

from figure import Figure
from livectx.text.shell.parsing import bash_language, syntax_tree
from livectx.text.shell.script import parse_script
from support.guard_samples import CORPUS_GUARDS, Sample, corpus_samples, labelled, matches, script_of, wrongly_judged

# The longer script of each pair is just within the limits.
REPEATED = ("a && ", "a | ", "set -e; a; ", "sudo ", "git -x ", "a <<E\nx\nE\n")
FEW, MANY = 120, 480


def accuracy(name: str, samples: list[Sample]) -> Iterator[Figure]:
    runs, others = ([sample for sample in samples if sample.runs is label] for label in (True, False))
    missed, matched = wrongly_judged(runs), wrongly_judged(others)
    for sample in (*missed, *matched):
        print(f"Wrongly judged for {sample.guard!r}: {sample.command!r}", file=sys.stderr)
    found = f"{len(runs) - len(missed)} of {len(runs)}"
    yield Figure(f"runs that match, {name}", found, by_text(runs), "98%", len(missed) <= 0.02 * len(runs))
    yield Figure(f"others that match, {name}", f"{len(matched)} of {len(others)}", by_text(others), "0", not matched)


def by_text(samples: list[Sample]) -> str:
    return f"a search for the guard's text: {sum(sample.guard in sample.command for sample in samples)}"


def milliseconds(guard: str, command: str) -> tuple[float, float]:
    """The time to read and match a command, and that of the parser alone. Each is the least of five."""
    whole, parser = [], []
    for _ in range(5):
        started = time.perf_counter()
        matches(guard, parse_script(command, time.thread_time))
        middle = time.perf_counter()
        syntax_tree(command.encode(), bash_language(), lambda: False)
        whole.append(middle - started)
        parser.append(time.perf_counter() - middle)
    return min(whole) * 1000, min(parser) * 1000


def speed(samples: list[Sample]) -> Iterator[Figure]:
    times = [milliseconds(sample.guard, sample.command) for sample in samples]
    whole, parser = (statistics.median(column) for column in zip(*times, strict=True))
    measured = f"{whole:.2f} ms, {whole / parser:.1f} x"
    baseline = f"the parser alone: {parser:.3f} ms"
    yield Figure("reading and matching a command, median", measured, baseline, "10 x", whole <= 10 * parser)
    costs = {unit: [milliseconds("git push", unit * count + "a")[0] for count in (FEW, MANY)] for unit in REPEATED}
    unit = max(REPEATED, key=lambda unit: costs[unit][1] / costs[unit][0])
    few, many = costs[unit]
    growth = many / MANY / (few / FEW)
    measured = f"{many:.0f} ms; per repeat {growth:.1f} x"
    what = f"the script whose cost grows most ({unit!r} {MANY} times)".replace("|", r"\|")
    yield Figure(what, measured, f"{FEW} times: {few:.1f} ms", "2 x", growth <= 2)


def figures() -> Iterator[Figure]:
    yield from accuracy("model-labelled", labelled())
    yield from speed(labelled())
    folder = os.environ.get("LIVECTX_TEST_DATA")
    if not folder or not (corpus := Path(folder, "corpus")).is_dir():
        print("The commands of the corpus are left out: LIVECTX_TEST_DATA names no corpus.", file=sys.stderr)
        return
    samples = corpus_samples(corpus)
    lines = {sample.command for sample in samples}
    readable = {line for line in lines if script_of(line)}
    name = f"{len(CORPUS_GUARDS)} guards on the {len(readable)} of {len(lines)} fenced lines of the corpus that parse"
    yield from accuracy(name, [sample for sample in samples if sample.command in readable])
