"""Extraction's time and accuracy, and the token estimate beside real tokenizers."""

import os
import re
import statistics
import sys
import time
from collections.abc import Iterator
from pathlib import Path

from figure import Figure
from livectx.chat.extraction import extract_code_and_symbols
from livectx.chat.references import extract_file_references
from livectx.text.markdown import find_fences, split_lines
from livectx.text.measure import estimate_tokens
from support.labelled import scores

SIZES = (10_000, 100_000, 1_000_000)
ORDINARY = """The retry in `Client.send` gives up too early, and/or the delay is wrong since 2.4.1. It is the loop at
src/net/client.py:40-52, which https://example.com/issues describes. I would change it like this:

```python
def send(self, request):
    for attempt in range(self.retries):
        if (response := self.attempt(request)).ok:
            return response
```

"""
HOSTILE = (
    "a",
    "`",
    ">",
    "a/",
    ".",
    "- ",
    "\n",
    "```\na\n```\n",
    "> ```\na\n",
    "[a\n",
    "- a\n",
    "- - - - - a\n",
    "a(\n",
)
TOKENIZERS = ("HuggingFaceTB/SmolLM2-135M-Instruct", "answerdotai/ModernBERT-base")
CJK = re.compile("[\u3040-\u9fff\uac00-\ud7af]")


def seconds_per_mb(unit: str, size: int) -> float:
    # The fence keeps the Markdown parse from being skipped.
    text = "~~~\n~~~\n" + unit * (size // len(unit)) + "a"
    times = []
    for _ in range(3 if size < SIZES[-1] else 1):
        started = time.process_time()
        extract_file_references(text)
        extract_code_and_symbols(text, estimate_tokens)
        times.append(time.process_time() - started)
    return statistics.median(times) / len(text) * 1e6


def speed() -> Iterator[Figure]:
    costs = {unit: [seconds_per_mb(unit, size) for size in SIZES] for unit in (ORDINARY, *HOSTILE)}
    slowest = max(HOSTILE, key=lambda unit: costs[unit][-1])
    steepest = max(HOSTILE, key=lambda unit: costs[unit][-1] / costs[unit][0])
    for name, unit in (
        ("ordinary text", ORDINARY),
        (f"the slowest hostile text ({slowest!r} repeated)", slowest),
        (f"the hostile text whose cost grows most ({steepest!r} repeated)", steepest),
    ):
        small, middle, large = costs[unit]
        measured = f"{large:.1f} s; per byte {large / small:.1f} x that at 10 KB"
        baseline = f"100 KB: per byte {middle / small:.1f} x"
        yield Figure(f"extraction from 1 MB of {name}", measured, baseline, "3 x", large / small <= 3)


def accuracy(corpus: Path) -> Iterator[Figure]:
    held_out, tuning = scores(corpus, "held-out"), scores(corpus, "tuning")
    for name, *halves in zip(("file references", "fences"), held_out, tuning, strict=True):
        measured, baseline = (
            f"precision {half.right}/{half.found}, recall {half.right}/{half.labelled}" for half in halves
        )
        met = halves[0].precision >= 0.8 and halves[0].recall >= 0.9
        yield Figure(f"{name}, model-labelled", measured, f"tuning half: {baseline}", "80%, 90%", met)


def passages(corpus: Path) -> dict[str, list[str]]:
    """Fences and ASCII paragraphs of 200 characters or more, and paragraphs with much Chinese, Japanese or Korean."""
    code, paragraphs = [], []
    for path in sorted((corpus / "files").rglob("*.sample")):
        lines = split_lines(path.read_text(encoding="utf-8-sig"))
        for fence in find_fences("\n".join(lines)):
            code.append(fence.code)
            lines[fence.start : fence.end] = [""] * (fence.end - fence.start)
        paragraphs += re.split("\n\n+", "\n".join(lines))
    return {
        "prose": [text for text in paragraphs if len(text) >= 200 and text.isascii()],
        "code": [text for text in code if len(text) >= 200],
        "CJK": [text for text in paragraphs if len(CJK.findall(text)) >= max(20, len(text) * 0.3)],
    }


def estimates(corpus: Path) -> Iterator[Figure]:
    from tokenizers import Tokenizer

    kinds = passages(corpus)
    for name in TOKENIZERS:
        try:
            tokenizer = Tokenizer.from_pretrained(name).compile()
        except Exception as error:  # The library raises nothing narrower.
            print(f"The token estimate beside {name} is left out: {error}", file=sys.stderr)
            continue
        for kind, texts in kinds.items():
            counts = [len(tokenizer.encode(text, add_special_tokens=False)) for text in texts]
            errors = [estimate_tokens(text) / count - 1 for text, count in zip(texts, counts, strict=True)]
            low = sum(error < 0 for error in errors)
            measured = f"median {statistics.median(errors):+.0%}, least {min(errors):+.0%}; {low} of {len(texts)} low"
            yield Figure(f"token estimate, {kind}", measured, name, "5% low", low <= len(texts) * 0.05)


def figures() -> Iterator[Figure]:
    yield from speed()
    folder = os.environ.get("LIVECTX_TEST_DATA")
    if not folder or not (corpus := Path(folder, "corpus")).is_dir():
        print(
            "Extraction's accuracy and the token estimate are left out: LIVECTX_TEST_DATA names no corpus.",
            file=sys.stderr,
        )
        return
    yield from accuracy(corpus)
    yield from estimates(corpus)
