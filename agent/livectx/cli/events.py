"""The commands that print the daemon's events: `events` and `refresh-now`."""

import json

import click

from livectx.cli.options import FOLDER, json_option, plain, print_json, short_path, some
from livectx.cli.overview import livectx
from livectx.plumbing import connection
from livectx.plumbing.errors import LivectxError, NotRunningError
from livectx.plumbing.home import Home
from livectx.text.controls import visible_line
from livectx.text.json_text import Json
from livectx.text.measure import short_id

_GUARD_OUTCOMES = {"refused": "refused", "reminded": "reminded", "insisted": "was followed by the same call in"}


@livectx.command()
@click.option("--json", "as_json", is_flag=True, help="Print JSON, one event a line.")
def events(as_json: bool) -> None:
    """Follow refreshes, deliveries, guards, what waits for review, and problems as they happen.

    Example: livectx events --json
    """
    try:
        for event in connection.follow_events(Home.from_environment()):
            click.echo(json.dumps(event) if as_json else f"{event['time']} {describe_event(event)}")
    except KeyboardInterrupt:
        return
    raise NotRunningError


def describe_event(event: Json) -> str:
    if event["type"] == "refresh":
        outcome = event["error"] or f"{some(event['changes_detected']) or 'no change'}, version {event['version']}"
    elif event["type"] == "delivery":
        outcome = f"{some(event['changes'])} to {event['client']} {short_id(event['session'])}"
    elif event["type"] == "guard":
        place, session = f"{event['origin']}:{event['line']}", f"{event['client']} {short_id(event['session'])}"
        outcome = f"{place} {_GUARD_OUTCOMES[event['outcome']]} {session}"
    elif event["type"] == "review":
        names = {key: some([f"{one['origin']} ({one['id']})" for one in event[key]]) for key in ("began", "ended")}
        parts = (
            names["began"] and f"{names['began']} began to wait",
            names["ended"] and f"{names['ended']} ceased to wait",
        )
        outcome = "; ".join((*filter(None, parts), f"{event['waiting']:,} waiting"))
    else:
        outcome = f"{event['source']}: {event['message']}"
    return visible_line(
        " ".join(filter(None, (event["type"], event["project"] and short_path(event["project"]) + ":", outcome)))
    )


@livectx.command("refresh-now")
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
