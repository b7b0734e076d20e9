"""The commands `history`, `diff`, `rollback`, `pause` and `resume`."""

import click

from livectx.cli.options import (
    counted,
    json_option,
    plain,
    print_diff,
    print_json,
    print_rows,
    project_option,
    short_path,
    some,
)
from livectx.cli.overview import livectx
from livectx.plumbing import connection
from livectx.plumbing.home import Home


@livectx.command()
@project_option
@json_option
def history(project: str, as_json: bool) -> None:
    """List a project's rule sets, newest first, with what changed and what that cost to send.

    Example: livectx history
    """
    entries = connection.get(Home.from_environment(), "/v1/history", project=project)
    if as_json:
        print_json(entries)
        return
    print_rows(
        [
            (
                ("* " if entry["in_force"] else "  ") + entry["version"],
                entry["time"],
                counted(entry["tokens"], "token"),
                f"{entry['cost']:,} to send",
                some(entry["changes"]),
            )
            for entry in entries
        ]
    )
    for entry in entries:
        if entry["left"]:
            click.echo(f"* {_left_alone(entry['left'])} With that, the version in force is {entry['in_force_as']}.")


@livectx.command()
@click.argument("older", required=False, metavar="[A")
@click.argument("newer", required=False, metavar="[B]]")
@project_option
@json_option
def diff(older: str | None, newer: str | None, project: str, as_json: bool) -> None:
    """Show how version B differs from version A.

    By default B is the latest, and A the one before it. The first digits of a version are enough.

    Example: livectx diff 9f2c41d0
    """
    report = connection.get(Home.from_environment(), "/v1/diff", project=project, older=older, newer=newer)
    if as_json:
        print_json(report)
        return
    print_diff(report["text"])
    sizes = f"{report['tokens']:+,} tokens, {report['cost']:,} to send"
    click.echo(f"{report['from']} to {report['to']}: {counted(len(report['changes']), 'rule')} changed, {sizes}.")


@livectx.command()
@click.argument("version")
@project_option
def rollback(version: str, project: str) -> None:
    """Take sessions and outputs back to an earlier version, until `resume`. Your files stay as they are.

    Example: livectx rollback 9f2c41d0
    """
    _post_and_print_state("/v1/rollback", project=project, version=version)


@livectx.command()
@project_option
def pause(project: str) -> None:
    """Hold the version in force, whatever is edited, until `resume`.

    Example: livectx pause
    """
    _post_and_print_state("/v1/pause", project=project)


@livectx.command()
@project_option
def resume(project: str) -> None:
    """End a pause or a rollback, and follow the files again.

    Example: livectx resume
    """
    _post_and_print_state("/v1/resume", project=project)


def _post_and_print_state(route: str, **body: str) -> None:
    outcome = connection.post(Home.from_environment(), route, body)
    state = {"live": "follows its files, at", "paused": "is paused at", "rolled-back": "is rolled back to"}
    until = "" if outcome["state"] == "live" else ", until `livectx resume`"
    click.echo(f"{short_path(outcome['project'])} {state[outcome['state']]} version {outcome['version']}{until}.")
    if outcome["left"]:
        click.echo(_left_alone(outcome["left"]))


def _left_alone(files: list[str]) -> str:
    return f"Not rolled back, since your own files are for all projects: {plain(', '.join(files))}."
