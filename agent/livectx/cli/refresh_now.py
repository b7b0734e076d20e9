"""The command `refresh-now`."""

import click

from livectx.cli.events import describe_event
from livectx.cli.options import FOLDER, json_option, plain, print_json, short_path
from livectx.plumbing import connection
from livectx.plumbing.errors import LivectxError
from livectx.plumbing.home import Home


@click.command("refresh-now")
@click.option("--force", is_flag=True, help="Fetch what is followed, skip the throttle, and publish anyway.")
@click.option("--project", type=FOLDER, metavar="DIR", help="Only this project; by default all.")
@json_option
def refresh_now(force: bool, project: str | None, as_json: bool) -> None:
    """Write outputs and publish refresh events now.

    Sessions need no refresh: each of their steps checks the files.

    Example: livectx refresh-now --force
    """
    events = connection.post(Home.from_environment(), "/v1/refresh", {"force": force, "project": project})
    if as_json:
        print_json(events)
    else:
        click.echo("\n".join(map(describe_event, events)) or "No project is being served; name one with --project.")
    for problem in events[0]["metadata"].get("not_fetched", ()) if events else ():
        click.echo(plain(problem), err=True)
    if failed := next((event for event in events if not event["success"]), None):
        advice = "wait, or use --force" if failed["metadata"].get("throttled") else "mend that and try again"
        raise LivectxError(f"{short_path(failed['project'])} was not refreshed ({failed['error']}); {advice}.")


COMMANDS = (refresh_now,)
