"""Searching and writing the memory, beside bare SQLite with the same texts and questions."""

import itertools
import random
import sqlite3
import statistics
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import closing

from figure import Figure
from livectx.memory.database import Memory
from support.sandbox import Sandbox
from support.tools import Tools

SIZES = (10_000, 100_000)
COMMON = ["the", "to", "a", "of", "and", "we", "in", "is", "for", "it", "that", "on", "with", "was", "did", "what"]


class Prose:
    """Words with the frequencies of natural language: the nth commonest comes 1/n as often as the first."""

    def __init__(self) -> None:
        self._chance = random.Random(1)
        syllables = [a + b for a in "bdfgklmnprtvz" for b in "aiou"]
        self._words = COMMON + ["".join(self._chance.choices(syllables, k=3)) for _ in range(30_000)]
        self._weights = list(itertools.accumulate(1 / rank for rank in range(1, len(self._words) + 1)))

    def text(self, words: int) -> str:
        return " ".join(self._chance.choices(self._words, cum_weights=self._weights, k=words))


def slowest_ms(action: Callable[[str], object], inputs: list[str]) -> float:
    """The 95th percentile."""
    times = []
    for given in inputs:
        started = time.perf_counter()
        action(given)
        times.append(time.perf_counter() - started)
    return statistics.quantiles(times, n=20)[-1] * 1000


def figures() -> Iterator[Figure]:
    prose, stored, results = Prose(), 0, []
    questions, notes = [prose.text(10) + "?" for _ in range(200)], [prose.text(30) for _ in range(300)]
    with tempfile.TemporaryDirectory(prefix="lc") as root, closing(Sandbox(root)) as box:
        box.configure()
        tools, memory = Tools(box), Memory(box.home / "data/memory.db")
        threads = [tools.thread(f"Thread {number}") for number in range(100)]
        bare = sqlite3.connect(box.root / "bare.db", isolation_level=None)
        bare.executescript(
            """PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL;
            CREATE VIRTUAL TABLE notes USING fts5(content, tokenize = 'porter unicode61')"""
        )

        def bare_search(question: str) -> object:
            terms = " OR ".join(question.rstrip("?").split())
            return bare.execute("SELECT content FROM notes(?) ORDER BY rank LIMIT 20", (terms,)).fetchall()

        for size in SIZES:
            texts, stored = [prose.text(30) for _ in range(size - stored)], size
            with memory.writing() as writer:
                for thread, text in zip(itertools.cycle(threads), texts):
                    writer.put("timeline_thoughts", {"thread_id": thread, "content": text})
            bare.execute("BEGIN")
            bare.executemany("INSERT INTO notes VALUES (?)", zip(texts))
            bare.execute("COMMIT")
            results.append(
                (
                    slowest_ms(tools.found, questions),
                    slowest_ms(bare_search, questions[:40]),
                    slowest_ms(lambda text: tools.log(threads[0], text), notes),
                    slowest_ms(lambda text: bare.execute("INSERT INTO notes VALUES (?)", (text,)), notes),
                )
            )
    small, large = results
    for name, at, baseline, target in (("search", 0, "an OR of every word", 50), ("write", 2, "one insert", 10)):
        measured = f"{large[at]:.1f} ms; {large[at] / small[at]:.1f} x that at 10,000"
        theirs = f"bare SQLite, {baseline}: {large[at + 1]:.1f} ms; {large[at + 1] / small[at + 1]:.1f} x"
        yield Figure(f"{name} over MCP, 100,000 thoughts", measured, theirs, f"{target} ms", large[at] <= target)
