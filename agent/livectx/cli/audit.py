"""The command `audit`."""

import os
import shutil
import sys
import time
from collections.abc import Iterator, Sequence
from contextlib import suppress
from datetime import datetime

import click

from livectx.cli.options import columns, counted, json_option, print_json, project_option
from livectx.plumbing.errors import ConfigError
from livectx.plumbing.home import Home
from livectx.text.controls import visible_line, without_surrogates
from livectx.text.json_text import Json

_MOST_DAYS = 36_500
_MOST_ROWS = {"broken": 5, "kept": 3, "stale": 3, "files": 4}
_QUIET_SECONDS = 0.5
_WOULD_HAVE = {"ask": "would have asked ", "interrupt": "would have interrupted ", "remind": "would have reminded "}


@click.command()
@click.argument("ids", nargs=-1, metavar="[ID]...")
@click.option(
    "--since", default="30d", metavar="TIME", help="A duration or a date, such as 90d or 2026-01-31; by default 30d."
)
@click.option("--mark", "marks", multiple=True, metavar="MARK", help="Try only this mark; it may be repeated.")
@click.option("--add", is_flag=True, help="Make the suggestions with these IDs guards.")
@click.option("--all", "shows_all", is_flag=True, help="List everything, and not only what fits a screen.")
@project_option
@json_option
def audit(
    ids: tuple[str, ...], since: str, marks: tuple[str, ...], add: bool, shows_all: bool, project: str, as_json: bool
) -> None:
    """Say which rules your past sessions broke, which are out of date, and what they cost.

    It reads the assistants' transcripts on this machine, and needs no daemon, install, model or network.

    Example: livectx audit --mark 'deny run "npm install"'
    """
    from livectx.audit import report

    home = Home.from_environment()
    if add != bool(ids) or (add and marks):
        raise click.UsageError("Give the IDs of suggestions with --add, and then no --mark")
    if add:
        added = report.add_suggestions(home, project, ids)
        rows = [
            {"id": one.id, "origin": one.guard.origin, "line": one.guard.line, "mark": str(one.guard.mark)}
            for one in added
        ]
        return print_json(rows) if as_json else _print(_added(rows, home))
    found = report.audit(home, project, _time_of(since), list(map(without_surrogates, marks)), _ProgressLine().show)
    return print_json(found) if as_json else _print(_report(found, is_of_marks=bool(marks), shows_all=shows_all))


class _ProgressLine:
    """It shows only at a terminal, and only once the work has proved long."""

    def __init__(self) -> None:
        self._due, self._is_shown = time.monotonic() + _QUIET_SECONDS, False

    def show(self, done: int, total: int) -> None:
        if done == total and self._is_shown:
            click.echo("\r\x1b[K", err=True, nl=False)
        elif done < total and time.monotonic() > self._due and sys.stderr.isatty():
            click.echo(f"\rReading transcripts: {done >> 20:,} of {total >> 20:,} MB", err=True, nl=False)
            self._due, self._is_shown = time.monotonic() + 0.1, True


def _time_of(since: str) -> float:
    from livectx.core.corrections.passing import parse_duration

    with suppress(ValueError, OverflowError):
        return max(0, datetime.fromisoformat(since).timestamp())
    try:
        return max(0, time.time() - parse_duration(since, _MOST_DAYS))
    except ConfigError:
        raise click.UsageError("--since takes a duration such as 90d, or a date such as 2026-01-31") from None


def _print(lines: Iterator[str]) -> None:
    click.echo("\n".join(lines), color=False if os.environ.get("NO_COLOR") else None)


def _added(rows: Sequence[Json], home: Home) -> Iterator[str]:
    yield from (f"Added to {_place(row)}: {visible_line(row['mark'])}" for row in rows)
    if not home.launcher.exists():
        yield "Guards hold once you have run `livectx install`."


def _report(report: Json, *, is_of_marks: bool, shows_all: bool) -> Iterator[str]:
    def section(title: str, colour: str | None, kind: str, rows: Sequence[Sequence[str]]) -> Iterator[str]:
        most = len(rows) if shows_all or is_of_marks else _MOST_ROWS[kind]
        if rows:
            yield "\n" + click.style(title, fg=colour, bold=True)
            yield from (f"  {line}" for row in rows[:most] for line in row)
        if len(rows) > most:
            yield click.style(f"  and {len(rows) - most} more; `--all` lists them", dim=True)

    yield _headline(report)
    guards = sorted(report["guards"], key=lambda one: (-one["broken"], not one["suggested"], -one["matched"]))
    broken = [one for one in guards if one["broken"]]
    kept = [one for one in guards if one["judged_sessions"] and not one["broken"]]
    untried = [one for one in guards if not one["judged_sessions"] and (one["suggested"] or is_of_marks)]
    yield from section("Broken", "red", "broken", list(map(_guard_lines, broken)))
    yield from section("Kept", "green", "kept", list(map(_guard_lines, kept)))
    yield from section("No sessions to judge by", None, "kept", list(map(_guard_lines, untried)))
    stale = [[f"{_place(one)}  {visible_line(one['message'])}"] for one in report["stale"]]
    yield from section("Out of date", "yellow", "stale", stale)
    sizes = ", ".join(f"{_title(name)} {tokens:,}" for name, tokens in report["per_request"].items())
    files = sorted(report["files"], key=lambda one: not one["note"])
    rows = columns([(visible_line(one["origin"]), f"{one['tokens']:>7,}", visible_line(one["note"])) for one in files])
    yield from section(f"Tokens in every request: {sizes}", None, "files", [[row] for row in rows])
    if notes := list(_notes(report, is_of_marks=is_of_marks)):
        yield "\n" + "\n".join(notes)
    if first := next((one for one in guards if one["suggested"]), None):
        yield f"`livectx audit --add {first['id']}` makes a suggestion a guard."


def _headline(report: Json) -> str:
    name, since = click.style(visible_line(os.path.basename(report["project"])), bold=True), _day(report["since"])
    if not report["sessions"]:
        return (
            f"{name}: no session of an assistant has been found here since {since}; `--since 365d` looks further back."
        )
    clients = ", ".join(f"{_title(client)} {count:,}" for client, count in report["clients"].items())
    sizes = f"{counted(report['sessions'], 'session')} and {counted(report['calls'], 'tool call')}"
    return f"{name}: {sizes} since {since} ({clients})"


def _guard_lines(guard: Json) -> list[str]:
    width, mark = shutil.get_terminal_size((120, 0)).columns - 2, visible_line(guard["mark"])
    head = f"{_place(guard)}  {visible_line(guard['text'])}" if guard["text"] else mark
    lines = [click.style(_cut(head, width), bold=bool(guard["broken"]))]
    if guard["judged_sessions"]:
        lines.append(_cut(f"  {_outcome(guard)}", width))
    if guard["text"]:
        lines.append(
            click.style(f"  {guard['id']}  {mark}", fg="cyan")
            if guard["suggested"]
            else click.style(f"  has {mark}", dim=True)
        )
    return lines


def _outcome(guard: Json) -> str:
    unknown = f"; {guard['unknown']:,} unknown" if guard["unknown"] else ""
    whole = counted(guard["matched"], "turn" if guard["trigger"] == "stop" else "call")
    if not guard["broken"]:
        within = (
            f"in {whole}" if guard["strength"] == "require" else f"in {counted(guard['judged_sessions'], 'session')}"
        )
        return f"never broken {within}{unknown}"
    times = f"{guard['broken']:,} of {whole}" if guard["strength"] == "require" else counted(guard["broken"], "time")
    last, sessions = guard["examples"][0], counted(guard["broken_sessions"], "session")
    example = "" if guard["trigger"] == "stop" else f": {last['text']}"
    return (
        f"{_WOULD_HAVE.get(guard['strength'], '')}{times} in {sessions}{unknown}; last on {_day(last['time'])}{example}"
    )


def _notes(report: Json, *, is_of_marks: bool) -> Iterator[str]:
    if not (report["rule_files"] or is_of_marks):
        yield 'This project has no rule files. Write a CLAUDE.md or AGENTS.md, or run `livectx remember "A rule."`.'
    if report["not_judged"]:
        statements = counted(report["not_judged"], "statement")
        yield f"Not judged: {statements} with no plain command or path. `--mark` tries your own mark."
    if report["caveat"]:
        yield visible_line(report["caveat"])
    if report["problems"]:
        yield f"The rule files have {counted(len(report['problems']), 'problem')}; `livectx check` lists them."
    if paths := {one["path"] for one in report["skipped"]}:
        yield f"{counted(len(paths), 'transcript')} could not be read in full; `--json` says why."


def _title(client: str) -> str:
    from livectx.core.clients import CLIENTS

    return CLIENTS[client].title


def _place(one: Json) -> str:
    return visible_line(f"{one['origin']}:{one['line']}")


def _day(timestamp: str) -> str:
    day = datetime.fromisoformat(timestamp).astimezone()
    return f"{day.day} {day:%b %Y}"


def _cut(line: str, width: int) -> str:
    return line if len(line) <= width else f"{line[: max(20, width - 1)]}…"


COMMANDS = (audit,)
