"""Options and output that several commands share."""

import json
import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from datetime import datetime
from typing import Any

import click

from livectx.plumbing.errors import ConfigError, LivectxError
from livectx.text.controls import visible_line, visible_text
from livectx.text.json_text import Json

_DIFF_COLOURS = {"+": "green", "-": "red", "@": "cyan"}

FOLDER = click.Path(exists=True, file_okay=False, resolve_path=True)

json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON.")
project_option = click.option(
    "--project", type=FOLDER, default=".", metavar="DIR", help="The project; by default the current one."
)


class TextCommand(click.Command):
    """A command whose argument is a sentence. One that begins with a dash, as a list item does, is no option."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        names = {name for parameter in self.params for name in parameter.opts}
        texts = [one for one in args if one[:1] == "-" and len(one.split()) > 1 and one.partition("=")[0] not in names]
        if texts and "--" not in args:
            args = [*(one for one in args if one not in texts), "--", *texts]
        return super().parse_args(ctx, args)


def print_json(value: Any) -> None:
    """Everything beyond ASCII is a JSON escape, so hidden characters show here too."""
    click.echo(json.dumps(value, indent=2, default=str))


def plain(text: str) -> str:
    """Text with nothing that is hidden or that a terminal would act on. For a name or a message, use `visible_line`."""
    return visible_text(text)


def short_path(path: str) -> str:
    user_home = os.path.expanduser("~")
    return visible_line("~" + path[len(user_home) :] if path.startswith(user_home + "/") else path)


def local_time(timestamp: str) -> str:
    return f"{datetime.fromisoformat(timestamp).astimezone():%Y-%m-%d %H:%M}"


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def place(one: Json) -> str:
    return visible_line(f"{one['origin']}:{one['line']}")


def some(names: Sequence[str]) -> str:
    return visible_line(", ".join(names[:4])) + (f" and {len(names) - 4} more" if len(names) > 4 else "")


def print_rows(rows: Sequence[Sequence[str]], indent: str = "") -> None:
    for line in columns(rows):
        click.echo(indent + line)


def columns(rows: Sequence[Sequence[str]]) -> list[str]:
    """One line for each row. Cells may be coloured."""
    lengths = [[len(click.unstyle(cell)) for cell in row] for row in rows]
    widths = [max(column) for column in zip(*lengths, strict=True)]
    return [
        "  ".join(cell + " " * (width - length) for cell, length, width in zip(row, own, widths, strict=True)).rstrip()
        for row, own in zip(rows, lengths, strict=True)
    ]


def print_diff(diff: str) -> None:
    for line in plain(diff).split("\n")[:-1]:
        click.secho(line, fg=_DIFF_COLOURS.get(line[:1]))


def print_problems(problems: Sequence[str]) -> None:
    if problems:
        click.secho("\nProblems", bold=True)
    for problem in problems:
        click.secho(f"  {visible_line(problem)}", fg="yellow")


def _complete_client(context: click.Context, parameter: click.Parameter, start: str) -> list[str]:
    from livectx.core.clients import CLIENTS

    return [name for name in CLIENTS if name.startswith(start)]


def check_client(name: str) -> str:
    from livectx.core.clients import client_name

    try:
        return client_name(name)
    except ConfigError as error:
        raise click.UsageError(str(error)) from None


@contextmanager
def _checked_on_failure(name: str | None) -> Iterator[str | None]:
    """The daemon refuses a wrong name. Loading the clients here for a right one would double a command's time."""
    try:
        yield name
    except LivectxError:
        if name:
            check_client(name)
        raise


client_option = click.option(
    "--client",
    metavar="NAME",
    callback=lambda context, parameter, name: context.with_resource(_checked_on_failure(name)),
    shell_complete=_complete_client,
    help="Only the rules that this client gets.",
)
clients_argument = click.argument(
    "names", nargs=-1, metavar="[CLIENT]...", type=check_client, shell_complete=_complete_client
)
