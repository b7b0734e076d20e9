"""`show`, `sent` and `events`."""

import json
from typing import Any

import click

from livectx import connection
from livectx.cli.options import (
    check_client,
    complete_client,
    counted,
    json_option,
    plain,
    print_json,
    print_problems,
    project_option,
    short_path,
    some,
)
from livectx.errors import NotRunningError
from livectx.home import Home
from livectx.text.controls import escaped_line

Json = dict[str, Any]


@click.command()
@project_option
@click.option("--client", metavar="NAME", shell_complete=complete_client, help="Only the rules that this client gets.")
@click.option("--session", metavar="ID", help="Say why this session has, or lacks, each rule.")
@json_option
def show(project: str, client: str | None, session: str | None, as_json: bool) -> None:
    """Print every rule with its origin, globs and token count.

    It works without the daemon too.

    Example: livectx show --client claude-code
    """
    home, client = Home.from_environment(), client and check_client(client)
    if session:
        report = connection.get(home, "/v1/session-rules", session=session)
    else:
        from livectx.project.report import current_rules

        report = current_rules(home, project, client)
    if as_json:
        print_json(report)
        return
    click.echo(f"{short_path(report['project'])}: {counted(len(report['rules']), 'rule')}, version {report['version']}")
    for rule in report["rules"]:
        terms = [rule["kind"], rule["authority"], f"priority {rule['priority']}", counted(rule["tokens"], "token")]
        terms += [f"for {rule['scope']}"] * bool(rule["scope"])
        terms += [f"to {' and '.join(rule['clients'])}"] * bool(rule["clients"])
        click.echo(f"\n{click.style(escaped_line(rule['origin']), bold=True)} ({escaped_line(', '.join(terms))})")
        if session:
            verdict = click.style("has it", fg="green") if rule["held"] else click.style("lacks it", fg="yellow")
            click.echo(f"The session {verdict}: {escaped_line(rule['reason'])}.")
        click.echo(plain(rule["text"].strip("\n")))
    print_problems(report["problems"])


@click.command()
@click.argument("session", required=False)
@json_option
def sent(session: str | None, as_json: bool) -> None:
    """Print the exact text that a session was given, and when.

    SESSION is an id from `livectx status`, or the start of one. By default it is the latest session
    that was given anything.

    Example: livectx sent 907eba03
    """
    deliveries = connection.get(Home.from_environment(), "/v1/sent", session=session)
    if as_json:
        print_json(deliveries)
        return
    for delivery in deliveries:
        agent = f", subagent {delivery['agent']}" if delivery["agent"] else ""
        title = f"{delivery['time']} to {delivery['client']} {delivery['session']}{agent}"
        click.echo(f"{click.style(escaped_line(title), bold=True)}\n{plain(delivery['text'])}\n")
    if not deliveries:
        click.echo("Nothing has been sent.")


@click.command()
@click.option("--json", "as_json", is_flag=True, help="Print JSON, one event a line.")
def events(as_json: bool) -> None:
    """Follow refreshes, deliveries and problems as they happen.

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
        outcome = f"{some(event['changes'])} to {event['client']} {event['session'][:8]}"
    else:
        outcome = f"{event['source']}: {event['message']}"
    return escaped_line(
        " ".join(filter(None, (event["type"], event["project"] and short_path(event["project"]) + ":", outcome)))
    )


COMMANDS = (show, sent, events)
