"""The command `sent`."""

import click

from livectx.cli.options import (
    json_option,
    plain,
    print_json,
)
from livectx.cli.overview import livectx
from livectx.plumbing import connection
from livectx.plumbing.home import Home
from livectx.text.controls import visible_line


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
