"""Finding notes by a plain question: BM25, fused with embeddings where there are any."""

import json
import math
import re
import sqlite3
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import lru_cache
from itertools import accumulate

from livectx.memory import words
from livectx.memory.database import Memory
from livectx.memory.embeddings import Embeddings, Likeness
from livectx.memory.excluded import outside
from livectx.memory.project_notes import ProjectNotes, as_entry, as_thought, replacements, threads_of_all
from livectx.memory.projects import EVERY_PROJECT, ProjectRef, all_ids, project_named
from livectx.memory.schema import CONTEXT, THOUGHTS, THREADS, UNEXPIRED, stamp
from livectx.memory.versions import Row
from livectx.plumbing.errors import LivectxError

# Ranking costs by the match, and the commonest words bring most matches and say least.
_MOST_RANKED = 8000
_MOST_SCANNED = 100_000
_FEW = 2000
_CANDIDATES = 200
_ENOUGH = 20
_WORDS_WEIGHT = 0.7
_THREAD_NAME_WEIGHT = 0.5
_LEAST_LIKENESS = 0.25
_SHORTEST_BEGINNING = 3
_MOST_COMPLETED = 3
_MOST_COMPLETIONS = 16
# A shorter word of a question begins too many others: "cat" is not "category".
_SHORTEST_WHOLE_BEGINNING = 4
_MOST_BEGINNINGS = 8
_LONGER_WORDS_WEIGHT = 0.5


@dataclass(frozen=True)
class Filters:
    thread: int | None = None
    project: str | None = None
    tags: Sequence[str] = ()
    since: str | None = None
    until: str | None = None


def search(
    memory: Memory, embeddings: Embeddings | None, here: ProjectRef, question: str, filters: Filters, limit: int
) -> Row:
    memory.catch_up()
    likeness = embeddings.likeness(question) if embeddings else None
    found = {}
    with memory.reading() as connection:
        counts = {term: _count(connection, term) for term in words.terms(question)}
        longer = _longer_words(connection, counts)
        replaced_by, conditions = replacements(connection), _conditions(connection, here, filters)
        for name, table in (("thoughts", THOUGHTS), ("context", CONTEXT)):
            candidates = _Candidates(connection, table, *conditions, limit)
            scores = candidates.by_words(counts)
            if more := candidates.by_words(longer):
                # However rare a longer word is, it counts for less than one of the question's own.
                weight = _LONGER_WORDS_WEIGHT * max(scores.values(), default=1) / len(counts) / max(more.values())
                scores |= {seq: scores.get(seq, 0) + weight * score for seq, score in more.items()}
            if table == THOUGHTS:
                weight = _THREAD_NAME_WEIGHT * max(scores.values(), default=1)
                for seq, share in candidates.by_thread_name(set(counts)).items():
                    scores[seq] = scores.get(seq, 0) + weight * share
            if likeness:
                scores = fused(scores, candidates.by_meaning(likeness) | likeness.among(scores))
            best = sorted(scores, key=lambda seq: (-scores[seq], -seq))[:limit]
            rows = (row | {"score": round(scores[seq], 4)} for seq in best if (row := _note(connection, table, seq)))
            results = [as_thought(row, replaced_by) if table == THOUGHTS else as_entry(row) for row in rows]
            found[name] = {"results": results, "count": len(results)}
    return found


def completed(memory: Memory, question: str) -> str:
    """The question, with the words of the newest notes that begin with one of its last words.

    The index's own search by prefix would not do: it holds stems, and "migrati" is no beginning of "migrat".
    """
    typed = [term.strip('"') for term in words.terms(question)]
    beginnings = [word for word in typed if len(word) >= _SHORTEST_BEGINNING and word.isalnum()]
    memory.catch_up()
    statement = f"SELECT words FROM _lx_text WHERE words LIKE ? ORDER BY rowid DESC LIMIT {_CANDIDATES}"
    longer: list[str] = []
    for beginning in beginnings[-_MOST_COMPLETED:]:
        longer += _completions(beginning, (row["words"] for row in memory.query(statement, f"%{beginning}%")))
    return " ".join((question, *longer))


def _longer_words(connection: sqlite3.Connection, counts: Mapping[str, int]) -> dict[str, int]:
    """The terms that begin with the question's rarer words, as "postgresql" does with "postgres", and their counts.

    The index finds what begins with a word's stem, which for "using" is "us", so the notes' own words decide.
    """
    rare = (term.strip('"') for term in sorted(counts, key=counts.__getitem__) if counts[term] < _FEW)
    beginnings = [word for word in rare if len(word) >= _SHORTEST_WHOLE_BEGINNING and word.isalnum()]
    statement = f"SELECT words FROM _lx_text(?) ORDER BY rowid DESC LIMIT {_CANDIDATES}"
    longer: list[str] = []
    for word in beginnings[:_MOST_BEGINNINGS]:
        longer += _completions(word, (text for (text,) in connection.execute(statement, (f'"{word}"* NOT "{word}"',))))
    return {term: _count(connection, term) for term in words.terms(" ".join(longer)) if term not in counts}


def _completions(beginning: str, texts: Iterable[str]) -> list[str]:
    # With the letters first, the search can skip to them.
    found = re.findall(rf"{beginning}(?<![^\W_]{beginning})[^\W_]+", " ".join(texts).lower())
    return list(dict.fromkeys(found))[:_MOST_COMPLETIONS]


def fused(by_words: Mapping[int, float], by_meaning: Mapping[int, float]) -> dict[int, float]:
    """Each scaled to 0..1, then weighted. Fusing by rank would do worse than the words alone."""
    top = max(by_words.values(), default=0) or 1
    low, high = min(by_meaning.values(), default=0), max(by_meaning.values(), default=0)
    alike = (seq for seq, cosine in by_meaning.items() if cosine >= _LEAST_LIKENESS)
    return {
        seq: _WORDS_WEIGHT * by_words.get(seq, 0) / top
        + (1 - _WORDS_WEIGHT) * ((by_meaning.get(seq, low) - low) / (high - low) if high > low else 1)
        for seq in (*by_words, *alike)
    }


def _count(connection: sqlite3.Connection, term: str) -> int:
    """How many notes have the term. Past a point that is estimated from how far back the newest ones reach."""
    statement = (
        "SELECT count(*), min(rowid), max(rowid) FROM (SELECT rowid FROM _lx_text(?) ORDER BY rowid DESC LIMIT ?)"
    )
    count, first, last = connection.execute(statement, (term, _FEW)).fetchone()
    return int(count if count < _FEW else count * last / (last - first + 1))


def _conditions(connection: sqlite3.Connection, here: ProjectRef, filters: Filters) -> tuple[str, list[object]]:
    """SQL for the filters, in which `n` is a note's row in the index, and the values that it takes."""
    notes = ProjectNotes(connection, here)
    where, values = [outside(notes.hidden, "n.project_id")], list[object]()

    def require(condition: str, value: object) -> None:
        where.append(condition)
        values.append(value)

    if filters.thread is not None:
        require("n.thread_id = ?", filters.thread)
    if filters.project and filters.project != EVERY_PROJECT:
        # One of that name which belongs to no repository, such as an imported one, is meant too.
        namesakes = "SELECT id FROM timeline_projects WHERE repo_id IS NULL AND name = ?"
        ids = json.dumps(all_ids(connection, project_named(connection, filters.project, here)))
        require(f"n.project_id IN (SELECT value FROM json_each('{ids}') UNION {namesakes})", filters.project)
    elif not filters.project and filters.thread is None:
        where.append(notes.nearby("n.project_id"))
    for tag in filters.tags:
        require("n.seq IN (SELECT seq FROM _lx_tags WHERE tag = ?)", tag.strip().casefold())
    if filters.since:
        require("n.time >= ?", _bound(filters.since, "since", end=False))
    if filters.until:
        require("n.time <= ?", _bound(filters.until, "until", end=True))
    return " AND ".join(where), values


def _bound(text: str, name: str, *, end: bool) -> str:
    try:
        moment = datetime.fromisoformat(text.strip())
        if end and len(text.strip()) <= len("2000-01-01"):
            moment += timedelta(days=1, milliseconds=-1)
        return stamp(moment)
    except (ValueError, OverflowError):
        raise LivectxError(f"`{name}` is not an ISO date; write it like 2026-03-31.") from None


class _Candidates:
    """The notes of one table that the filters let through. Each method scores some of them, by their `seq`."""

    def __init__(
        self, connection: sqlite3.Connection, table: str, where: str, values: list[object], limit: int
    ) -> None:
        # The `+` leaves SQLite to choose among the indexes that narrow things down.
        self._where = f"{'+' if table == THOUGHTS else ''}n.tbl = '{table}' AND {where}"
        self._connection, self._values, self._limit = connection, values, limit
        some = f"SELECT seq FROM _lx_notes n WHERE {self._where} LIMIT {_FEW + 1}"
        listed, count = connection.execute(f"SELECT json_group_array(seq), count(*) FROM ({some})", values).fetchone()
        self._few: list[int] | None = json.loads(listed) if count <= _FEW else None
        """All of them, unless there are many."""

    def by_words(self, counts: Mapping[str, int]) -> dict[int, float]:
        """The rarest terms are used. Among few notes, passing over a match is cheap, so more of them are."""
        terms, few = sorted((term for term in counts if counts[term]), key=counts.__getitem__), self._few
        if not terms or few == []:
            return {}
        room, totals = _MOST_RANKED if few is None else _MOST_SCANNED, accumulate(map(counts.__getitem__, terms))
        chosen = [term for term, total in zip(terms, totals, strict=True) if total <= room]
        if few is None:
            source, values = f"CROSS JOIN _lx_notes n ON n.seq = t.rowid WHERE {self._where}", self._values
        else:
            source = "WHERE t.rowid BETWEEN ? AND ? AND +t.rowid IN (SELECT value FROM json_each(?))"
            values = [min(few), max(few), json.dumps(few)]
        # Where even the rarest word is common, the newest notes that have it are ranked.
        statement = f"""SELECT seq, score FROM (
                SELECT t.rowid AS seq, -bm25(_lx_text) AS score FROM _lx_text(?) t {source}
                ORDER BY t.rowid DESC LIMIT {_MOST_RANKED}
            ) ORDER BY score DESC LIMIT {max(self._limit, _CANDIDATES)}"""
        rest = terms[len(chosen) :]
        attempts = [" OR ".join(chosen), *rest[:1]] if chosen else [" AND ".join(terms[:3]), terms[0]]
        scores: dict[int, float] = {}
        for attempt in dict.fromkeys(attempts):
            if len(scores) < _ENOUGH:
                ceiling = min(scores.values(), default=math.inf) * 0.99
                more = self._connection.execute(statement, (attempt, *values))
                scores = {seq: min(score, ceiling) for seq, score in more} | scores
        return scores

    def by_thread_name(self, terms: set[str]) -> dict[int, float]:
        """The newest thoughts of the threads whose names have some of the terms, with the share of the name that does.

        The names are not in the text index, since every release that opens the file must agree on what that holds.
        """
        unnamed, shares = set(threads_of_all(self._connection)), dict[object, float]()
        for thread, name in self._connection.execute(f"SELECT id, name FROM {THREADS}"):
            if thread not in unnamed and (common := terms & (own := _terms_of_name(str(name)))):
                shares[thread] = len(common) / len(own)
        statement = f"""SELECT seq FROM _lx_notes n INDEXED BY _lx_notes_by_thread
            WHERE n.thread_id = ? AND {self._where} ORDER BY seq DESC LIMIT {self._limit}"""
        found: dict[int, float] = {}
        for thread in sorted(shares, key=shares.__getitem__, reverse=True):
            if len(found) >= max(self._limit, _CANDIDATES):
                break
            found |= {seq: shares[thread] for (seq,) in self._connection.execute(statement, (thread, *self._values))}
        return found

    def by_meaning(self, likeness: Likeness) -> dict[int, float]:
        if self._few is not None:
            return likeness.among(self._few)
        statement = f"SELECT n.seq FROM json_each(?) j CROSS JOIN _lx_notes n ON n.seq = j.value WHERE {self._where}"
        nearest = self._connection.execute(statement, (json.dumps(likeness.nearest()), *self._values))
        return likeness.among(seq for (seq,) in nearest)


@lru_cache(maxsize=4096)
def _terms_of_name(name: str) -> frozenset[str]:
    return frozenset(words.terms(name))


def _note(connection: sqlite3.Connection, table: str, seq: int) -> Row | None:
    column, alive = ("id", "1") if table == THOUGHTS else ("key", UNEXPIRED)
    statement = f"SELECT * FROM {table} WHERE {column} = (SELECT key FROM _lx_notes WHERE seq = ?) AND {alive}"
    return next(map(dict, connection.execute(statement, (seq,))), None)
