"""The command `tell`."""

from collections.abc import Iterable, Mapping

import click

from livectx.cli.options import TextCommand, columns, json_option, local_time, print_json, project_option, short_path
from livectx.cli.overview import livectx
from livectx.cli.settings import is_excluded
from livectx.plumbing.errors import ExcludedError
from livectx.plumbing.home import Home
from livectx.plumbing.locks import daemon_pid
from livectx.text.controls import visible_line

_USUAL_DURATION = "12h"


@livectx.command(cls=TextCommand)
@click.argument("text", required=False)
@click.option(
    "--for", "duration", metavar="TIME", help=f"How long, such as 30s, 10m, 4h or 2d; by default {_USUAL_DURATION}."
)
@click.option("--everywhere", is_flag=True, help="Tell, list or clear in every project.")
@click.option(
    "--clear",
    is_flag=True,
    help="Withdraw the one that has the words TEXT, or without TEXT all here, also those told everywhere.",
)
@project_option
@json_option
def tell(text: str | None, duration: str | None, everywhere: bool, clear: bool, project: str, as_json: bool) -> None:
    """Give a passing instruction to every session of this repository, open or started later.

    It writes nothing in the project, and is withdrawn when its time is up. Without TEXT, it lists those in force.

    Example: livectx tell "Do not push; the release is being cut." --for 4h
    """
    from livectx.core.corrections.passing import Audience, PassingInstructions, parse_duration
    from livectx.core.git import project_root

    if clear and duration is not None:
        raise click.UsageError("Give either --for or --clear")
    if duration is not None and text is None:
        raise click.UsageError("Give the text that --for is about")
    home, root = Home.from_environment(), project_root(project)
    stored, audience = PassingInstructions(home), None if everywhere else Audience.of(root)
    # Exclusion comes last, since it loads the configuration, which may be refused.
    if audience and any(one.has_moved_to(audience) for one in stored.in_force()) and not is_excluded(home, root):
        stored.follow_move(audience)
    if clear:
        title, instructions = "Withdrawn:", stored.clear(audience, text)
    elif text is not None:
        seconds = parse_duration(_USUAL_DURATION if duration is None else duration)
        if audience and is_excluded(home, root):
            raise ExcludedError(root)
        title, instructions = "Sessions are told from their next step:", [stored.add(text, audience, seconds)]
    else:
        title, instructions = "Sessions are being told:", stored.in_force(audience)
    described = [one.described() for one in instructions]
    if as_json:
        print_json(described)
    elif described:
        click.echo("\n".join((title, *instruction_lines(described))))
    else:
        click.echo(f"No passing instruction is in force {'anywhere' if everywhere else 'here'}.")
    if text is not None and not clear and not daemon_pid(home):
        click.echo("The daemon is not running, so only new sessions get it; run `livectx start`.", err=True)


def instruction_lines(described: Iterable[Mapping[str, str | None]]) -> list[str]:
    rows = [
        (
            f"in {short_path(one['project'])}" if one["project"] else "everywhere",
            f"until {local_time(one['until'] or '')}",
            visible_line(" ".join((one["text"] or "").split())),
        )
        for one in described
    ]
    return [f"  {line}" for line in columns(rows)]
