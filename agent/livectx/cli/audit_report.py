"""The audit's report at a terminal: what is worth acting on comes first, and the rest takes the room that is left."""

import os
import shutil
import textwrap
import unicodedata
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from datetime import datetime
from itertools import accumulate
from typing import NamedTuple

import click

from livectx.cli.options import counted, place
from livectx.text.controls import visible_line
from livectx.text.json_text import Json

_SIZE_OF_A_PIPE = (120, 50)
_LEAST_COLUMNS, _LEAST_LINES = 40, 24
_HEAD_START = 3
"""How many rows to act on each section gets before any row that only informs."""
_WOULD_HAVE = {"ask": "would have asked ", "interrupt": "would have interrupted ", "remind": "would have reminded "}


class _Row(NamedTuple):
    lines: list[str]
    is_to_act_on: bool = True
    suggestion: str = ""


class _Section(NamedTuple):
    title: str
    colour: str | None
    rows: list[_Row]


class _Page(NamedTuple):
    width: int
    is_whole: bool
    """Whether nothing may be cut or left out."""

    def wrapped(self, text: str, indent: int = 0, hanging: int = 2) -> list[str]:
        first, later = " " * indent, " " * (indent + hanging)
        return textwrap.wrap(
            text,
            self.width,
            initial_indent=first,
            subsequent_indent=later,
            break_long_words=False,
            break_on_hyphens=False,
        )

    def cut(self, text: str, indent: int) -> list[str]:
        line = " " * indent + text
        if self.is_whole or _cells(line) <= self.width:
            return self.wrapped(text, indent)
        return [line[: bisect_right(list(accumulate(map(_cells, line))), self.width - 1)].rstrip() + "…"]

    def remarked(self, subject: str, remark: str, hanging: int = 2) -> list[str]:
        """A remark that does not fit beside its subject goes below it, unless that takes more lines."""
        beside = self.wrapped(f"{subject}  {remark}", 2, hanging)
        below = [*self.wrapped(subject, 2), *self.wrapped(remark, 2 + hanging, 0)]
        return min(below, beside, key=len)

    def height(self, lines: Sequence[str]) -> int:
        return sum(max(0, _cells(click.unstyle(line)) - 1) // self.width + 1 for line in lines)


def report_lines(report: Json, *, is_of_marks: bool, shows_all: bool) -> Iterator[str]:
    width, height = shutil.get_terminal_size(_SIZE_OF_A_PIPE)
    page = _Page(max(width, _LEAST_COLUMNS), shows_all or is_of_marks)
    sections = [one for one in _sections(report, page, is_of_marks=is_of_marks) if one.rows]
    notes = [line for note in _notes(report, is_of_marks=is_of_marks) for line in page.wrapped(note)]

    def with_rows(counts: Sequence[int]) -> list[str]:
        lines = [*_styled(page.wrapped(_headline(report)), bold=True), ""]
        for (title, colour, rows), count in zip(sections, counts, strict=True):
            rest = f" ({len(rows) - count:,} not shown)" if count < len(rows) else ""
            lines += _styled(page.wrapped(title + rest), colour, bold=True)
            lines += [*(line for row in rows[:count] for line in row.lines), ""] if count else []
        closing = [*_styled(notes, dim=True), *page.wrapped(_next_steps(sections, counts))]
        lines = lines if lines[-1] else lines[:-1]
        return [*lines, "", *closing] if closing else lines

    counts = [len(one.rows) if page.is_whole else 0 for one in sections]
    for number, position in () if page.is_whole else _by_urgency(sections):
        more = [count + (at == number) for at, count in enumerate(counts)]
        # The last line of the screen is for the shell's prompt. The most urgent row shows in any case.
        if counts[number] == position and (not any(counts) or page.height(with_rows(more)) < max(height, _LEAST_LINES)):
            counts = more
    yield from with_rows(counts)


def _by_urgency(sections: Sequence[_Section]) -> list[tuple[int, int]]:
    """Return each row's section and position in it. The sections take turns."""
    ranked = (
        (position + (0 if row.is_to_act_on else _HEAD_START), number, position)
        for number, section in enumerate(sections)
        for position, row in enumerate(section.rows)
    )
    return [(number, position) for _, number, position in sorted(ranked)]


def _sections(report: Json, page: _Page, *, is_of_marks: bool) -> Iterator[_Section]:
    guards = sorted(report["guards"], key=lambda one: (-one["broken"], not one["suggested"], -one["matched"]))
    yield _Section("Broken", "red", [_guard_row(one, page) for one in guards if one["broken"]])
    stale = [_Row(page.remarked(place(one), visible_line(one["message"]))) for one in report["stale"]]
    yield _Section("Out of date", "yellow", stale)
    yield from _missed([one for one in report["files"] if one["missed_by"]], page)
    yield _costs(report["per_request"], [one for one in report["files"] if not one["missed_by"]], page)
    yield _Section("Kept", "green", [_guard_row(one, page) for one in guards if _is_judged(one) and not one["broken"]])
    untried = (one for one in guards if not _is_judged(one) and (one["suggested"] or is_of_marks))
    yield _Section("No sessions to judge by", None, [_guard_row(one, page) for one in untried])


def _missed(files: Sequence[Json], page: _Page) -> Iterator[_Section]:
    by_name: dict[str, list[_Row]] = {}
    column = min(max((len(one["origin"]) for one in files), default=0), page.width // 2)
    for one in files:
        remark = f"{counted(one['missed_by'], 'session')} worked there without it"
        lines = page.remarked(visible_line(one["origin"]).ljust(column), remark)
        by_name.setdefault(os.path.basename(one["origin"]), []).append(_Row(lines))
    for name, rows in by_name.items():
        yield _Section(f"Missed, until you run `livectx share {name}`", "yellow", rows)


def _costs(per_request: Json, files: Sequence[Json], page: _Page) -> _Section:
    sizes = ", ".join(f"{_title(name)} {tokens:,}" for name, tokens in per_request.items())
    digits, rows = max((len(f"{one['tokens']:,}") for one in files), default=0), []
    for one in sorted(files, key=lambda one: not one["note"]):
        subject = f"{one['tokens']:>{digits},}  {visible_line(one['origin'])}"
        rows.append(_Row(page.remarked(subject, visible_line(one["note"]), digits + 2), is_to_act_on=bool(one["note"])))
    return _Section(f"Tokens in every request: {sizes}", None, rows)


def _is_judged(guard: Json) -> bool:
    """A rule about what comes before a commit has not been kept by sessions that never committed."""
    return bool(guard["matched" if guard["strength"] == "require" else "judged_sessions"])


def _headline(report: Json) -> str:
    name, since = visible_line(os.path.basename(report["project"])), _day(report["since"])
    if not report["sessions"]:
        return f"{name}: no transcripts since {since}; `--since` looks further back."
    clients = ", ".join(f"{_title(client)} {count:,}" for client, count in report["clients"].items())
    sizes = f"{counted(report['sessions'], 'session')} and {counted(report['calls'], 'tool call')}"
    return f"{name}: {sizes} since {since} ({clients})"


def _guard_row(guard: Json, page: _Page) -> _Row:
    mark = visible_line(guard["mark"])
    lines = page.cut(f"{place(guard)}  {visible_line(guard['text'])}" if guard["text"] else mark, 2)
    if _is_judged(guard):
        lines += page.cut(_outcome(guard), 4)
    if guard["suggested"]:
        # Never cut, since it is to be read before it is added.
        lines += _styled(page.wrapped(f"{guard['id']}  {mark}", 4), fg="cyan")
    elif guard["text"]:
        lines += _styled(page.cut(f"has {mark}", 4), dim=True)
    return _Row(lines, bool(guard["broken"]), guard["id"] if guard["suggested"] else "")


def _outcome(guard: Json) -> str:
    unknown = f"; {guard['unknown']:,} unknown" if guard["unknown"] else ""
    is_require = guard["strength"] == "require"
    whole = counted(guard["matched"], "turn" if guard["trigger"] == "stop" else "call")
    if not guard["broken"]:
        return f"never broken in {whole if is_require else counted(guard['judged_sessions'], 'session')}{unknown}"
    times = f"{guard['broken']:,} of {whole}" if is_require else counted(guard["broken"], "time")
    last, sessions = guard["examples"][0], counted(guard["broken_sessions"], "session")
    example = "" if guard["trigger"] == "stop" else f": {last['text']}"
    return (
        f"{_WOULD_HAVE.get(guard['strength'], '')}{times} in {sessions}{unknown}; last on {_day(last['time'])}{example}"
    )


def _notes(report: Json, *, is_of_marks: bool) -> Iterator[str]:
    if report["not_judged"]:
        yield f"Not judged: {counted(report['not_judged'], 'statement')}; `--help` says why, and how to try one."
    if report["caveat"]:
        yield visible_line(report["caveat"])
    if report["problems"]:
        yield f"The rule files have {counted(len(report['problems']), 'problem')}; `livectx check` lists them."
    if paths := {one["path"] for one in report["skipped"]}:
        yield f"{counted(len(paths), 'transcript')} could not be read in full; `--json` says why."
    if not (report["rule_files"] or is_of_marks):
        yield "There are no rule files. Write a CLAUDE.md or AGENTS.md, and run this again."


def _next_steps(sections: Sequence[_Section], counts: Sequence[int]) -> str:
    shown = [row for one, count in zip(sections, counts, strict=True) for row in one.rows[:count]]
    adding = [f"`livectx audit --add {row.suggestion}` makes a suggestion a guard." for row in shown if row.suggestion]
    more = ["`--all` shows more."] if len(shown) < sum(len(one.rows) for one in sections) else []
    return " ".join([*adding[:1], *more])


def _styled(lines: Sequence[str], fg: str | None = None, *, bold: bool = False, dim: bool = False) -> list[str]:
    return [click.style(line, fg, bold=bold or None, dim=dim or None) for line in lines]


def _cells(text: str) -> int:
    """Chinese and Japanese characters take two columns."""
    return len(text) if text.isascii() else sum(1 + (unicodedata.east_asian_width(one) in "WF") for one in text)


def _title(client: str) -> str:
    from livectx.core.clients import CLIENTS

    return CLIENTS[client].title


def _day(timestamp: str) -> str:
    day = datetime.fromisoformat(timestamp).astimezone()
    return f"{day.day} {day:%b}" + ("" if day.year == datetime.now().year else f" {day.year}")
