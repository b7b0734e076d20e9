"""The commands `review`, `accept` and `reject`."""

import os
import shlex

import click

from livectx.cli.options import counted, json_option, print_diff, print_json, project_option, short_path
from livectx.cli.overview import livectx
from livectx.plumbing import connection
from livectx.plumbing.home import Home
from livectx.text.controls import visible_line
from livectx.text.json_text import Json


@livectx.command()
@project_option
@click.option("--all", "every", is_flag=True, help="List the rejected changes too, which can still be accepted.")
@json_option
def review(project: str, every: bool, as_json: bool) -> None:
    """Show the held changes and proposed rules that wait for you, why, and their diffs.

    Hidden characters are spelt out. An id stands for the exact text that is shown with it.

    Example: livectx review
    """
    report = connection.get(Home.from_environment(), "/v1/review", project=project, all=str(every))
    entries = report["entries"]
    if as_json:
        print_json(entries)
        return
    waiting = sum(not entry["rejected"] for entry in entries)
    click.echo(f"{_waiting(waiting)} for review in {short_path(report['project'])}.")
    for entry in entries:
        title = click.style(visible_line(f"{entry['id']}  {entry['origin']}"), bold=True)
        click.echo(f"\n{title}{'  (rejected)' if entry['rejected'] else ''}")
        click.secho(visible_line(f"The change {entry['explanation']}."), fg="yellow")
        print_diff(entry["diff"])
    if entries:
        example = entries[0]["id"] if len(entries) == 1 else "ID"
        click.echo(f"\nTo let a change in, run {_command(f'accept {example}', project)}.")
    if waiting:
        click.echo(f"To keep it out and be asked no more, run {_command(f'reject {example}', project)}.")
    if report["rejected"] and not every:
        click.echo(f"{_command('review --all', project)} also lists {counted(report['rejected'], 'rejected change')}.")


@livectx.command()
@click.argument("ids", nargs=-1, metavar="[ID]...")
@project_option
def accept(ids: tuple[str, ...], project: str) -> None:
    """Let held changes in, and remember proposed rules. Without an ID, all that waits in the project.

    Each ID is from `livectx review`, and its start is enough.

    Example: livectx accept 3fa91c
    """
    outcome = connection.post(Home.from_environment(), "/v1/accept", {"project": project, "ids": ids or None})
    for entry in outcome["entries"]:
        if entry["reason"] != "proposal":
            click.echo(visible_line(f"Accepted {entry['id']}, the change to {entry['origin']}."))
            continue
        click.echo(visible_line(f"Accepted {entry['id']}, a proposed rule, which is now in {entry['origin']}."))
        if entry["still_held"]:
            advice = _command("review --all", project)
            click.secho(f"It is not in force, since another change to that file is held; see {advice}.", fg="yellow")
    if not outcome["entries"]:
        click.echo(f"Nothing waits for review in {short_path(outcome['project'])}.")
    elif outcome["state"] != "live":
        state = outcome["state"].replace("-", " ")
        click.secho(f"The rules are {state}, so sessions get this after {_command('resume', project)}.", fg="yellow")
    _print_the_rest(outcome)


@livectx.command()
@click.argument("ids", nargs=-1, required=True, metavar="ID...")
@project_option
def reject(ids: tuple[str, ...], project: str) -> None:
    """Keep held changes out without being asked again, and delete proposed rules. Your files stay as they are.

    Each ID is from `livectx review`, and its start is enough. A rejected change can still be accepted by its id.

    Example: livectx reject 3fa91c
    """
    outcome = connection.post(Home.from_environment(), "/v1/reject", {"project": project, "ids": ids})
    for entry in outcome["entries"]:
        what = f"the change to {entry['origin']}, which stays in the file and out of force"
        what = "a proposed rule, which is deleted" if entry["reason"] == "proposal" else what
        click.echo(visible_line(f"Rejected {entry['id']}, {what}."))
    _print_the_rest(outcome)


def _print_the_rest(outcome: Json) -> None:
    if outcome["waiting"]:
        click.echo(f"{_waiting(outcome['waiting'])} for review now.")


def _waiting(number: int) -> str:
    return {0: "Nothing waits", 1: "1 change waits"}.get(number, f"{number:,} changes wait")


def _command(words: str, project: str) -> str:
    """Return the command as it has to be typed in the current folder."""
    option = "" if os.path.realpath(".") == project else f" --project {shlex.quote(project)}"
    return visible_line(f"`livectx {words}{option}`")
