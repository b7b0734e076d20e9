"""The commands `show` and `sent`."""

import os
import sys
from collections.abc import Sequence

import click

from livectx.cli.options import (
    client_option,
    counted,
    json_option,
    plain,
    print_json,
    print_problems,
    print_rows,
    project_option,
    short_path,
)
from livectx.cli.overview import livectx
from livectx.core.delivery.queries import current_rules
from livectx.plumbing import connection
from livectx.plumbing.errors import LivectxError
from livectx.plumbing.home import Home
from livectx.text.controls import visible_line
from livectx.text.json_text import Json

_WIDEST_SCOPE = 40


@livectx.command()
@click.argument("names", nargs=-1, metavar="[RULE]...")
@project_option
@client_option
@click.option("--session", metavar="ID", help="Say why this session has, or lacks, each rule.")
@json_option
def show(names: tuple[str, ...], project: str, client: str | None, session: str | None, as_json: bool) -> None:
    """List the rules in force, or print the text of each RULE, given by its file or its name.

    At a terminal the list is a table. Into a pipe or a file, it has every rule's whole text. It works without
    the daemon too.

    Example: livectx show CLAUDE.md
    """
    home = Home.from_environment()
    if session:
        report = connection.get(home, "/v1/session-rules", session=session)
    else:
        report = current_rules(home, project, client)
    if names:
        report = report | {"rules": [rule for name in names for rule in _named(report, name)]}
    if as_json:
        print_json(report)
        return
    click.echo(f"{short_path(report['project'])}: {counted(len(report['rules']), 'rule')}, version {report['version']}")
    if sys.stdout.isatty() and report["rules"] and not names:
        _print_table(report["rules"])
    else:
        for rule in report["rules"]:
            _print_rule(rule)
    print_problems(report["problems"])


@livectx.command()
@click.argument("session", required=False)
@json_option
def sent(session: str | None, as_json: bool) -> None:
    """Print the exact text that a session was given, and when. Hidden characters are spelt out.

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
        click.echo(f"{click.style(visible_line(title), bold=True)}\n{plain(delivery['text'])}\n")
    if not deliveries:
        click.echo("Nothing has been sent.")


def _named(report: Json, name: str) -> list[Json]:
    """A name that is a rule's origin or its file means that rule. Otherwise it means each that is called so."""
    rules, path = report["rules"], os.path.realpath(name)

    def is_its_file(rule: Json) -> bool:
        file: str = os.path.join(report["project"], os.path.expanduser(rule["origin"]))
        return os.path.realpath(file) == path

    def is_called_so(rule: Json) -> bool:
        return name.casefold() in (rule["name"].casefold(), os.path.basename(rule["origin"]).casefold())

    exact = [rule for rule in rules if rule["origin"] == name]
    if found := exact or list(filter(is_its_file, rules)) or list(filter(is_called_so, rules)):
        return found
    raise LivectxError(f"No rule here is named {name!r}; `livectx show` lists them.")


def _print_table(rules: Sequence[Json]) -> None:
    of_session = "held" in rules[0]
    titles = ["Rule", "Tokens", "Applies to", "The session" if of_session else "Goes to"]
    rows = [[click.style(title, bold=True) for title in titles]]
    for rule in rules:
        name = visible_line(rule["origin"]) + (" (absolute)" if rule["authority"] == "absolute" else "")
        last = _verdict(rule) if of_session else visible_line(", ".join(rule["clients"]) or "every client")
        rows.append([name, f"{rule['tokens']:>6,}", visible_line(_shortened(rule["scope"] or "everything")), last])
    click.echo()
    print_rows(rows)
    click.echo("\n`livectx show RULE` prints a rule's text.")


def _print_rule(rule: Json) -> None:
    terms = [rule["kind"], rule["authority"], f"priority {rule['priority']}", counted(rule["tokens"], "token")]
    if rule["scope"]:
        terms.append(f"for {rule['scope']}")
    if rule["clients"]:
        terms.append(f"to {' and '.join(rule['clients'])}")
    click.echo(f"\n{click.style(visible_line(rule['origin']), bold=True)} ({visible_line(', '.join(terms))})")
    if "held" in rule:
        click.echo(f"The session {_verdict(rule)}.")
    click.echo(plain(rule["text"].strip("\n")))


def _shortened(text: str) -> str:
    return text if len(text) <= _WIDEST_SCOPE else f"{text[: _WIDEST_SCOPE - 1]}…"


def _verdict(rule: Json) -> str:
    words = click.style("has it", fg="green") if rule["held"] else click.style("lacks it", fg="yellow")
    return f"{words}: {visible_line(rule['reason'])}"
