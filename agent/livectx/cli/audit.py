"""The command `audit`."""

import gc
import os
import sys
import time
from collections.abc import Iterator, Sequence
from contextlib import suppress
from datetime import datetime

import click

from livectx.cli.audit_report import report_lines
from livectx.cli.options import json_option, place, print_json, project_option
from livectx.cli.overview import livectx
from livectx.plumbing.errors import ConfigError
from livectx.plumbing.home import Home
from livectx.text.controls import visible_line, without_surrogates
from livectx.text.json_text import Json

_MOST_DAYS = 36_500
_QUIET_SECONDS = 0.5


@livectx.command()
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

    A statement is not judged if it has a condition, stands under a narrow heading such as "Frontend", or names no
    plain command or path. To judge one, say with --mark what would break it.

    Example: livectx audit --mark 'deny run "npm install"'
    """
    from livectx.audit import report

    # As in `main`, for the many modules that have just been loaded.
    gc.freeze()
    home = Home.from_environment()
    if add != bool(ids):
        raise click.UsageError("Give --add together with the ID of a suggestion, such as `--add s3f9a1`")
    if add and marks:
        raise click.UsageError("Give either --add or --mark")
    if add:
        added = report.add_suggestions(home, project, ids)
        rows = [
            {"id": one.id, "origin": one.guard.origin, "line": one.guard.line, "mark": str(one.guard.mark)}
            for one in added
        ]
        return print_json(rows) if as_json else _print(_added(rows, home))
    found = report.audit(home, project, _time_of(since), list(map(without_surrogates, marks)), _ProgressLine().show)
    return print_json(found) if as_json else _print(report_lines(found, is_of_marks=bool(marks), shows_all=shows_all))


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
    yield from (f"Added to {place(row)}: {visible_line(row['mark'])}" for row in rows)
    if not home.launcher.exists():
        yield "Guards hold once you have run `livectx install`."
