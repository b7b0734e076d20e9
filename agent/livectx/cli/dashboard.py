"""The command `dashboard`."""

import sys

import click

from livectx.cli.overview import livectx
from livectx.plumbing import connection
from livectx.plumbing.home import Home


@livectx.command()
@click.option("--port", type=click.IntRange(0, 65535), metavar="N", help="Listen on this port; by default a free one.")
@click.option("--no-open", is_flag=True, help="Only print the URL.")
@click.option("--stop", is_flag=True, help="Close the port, which ends its token.")
def dashboard(port: int | None, no_open: bool, stop: bool) -> None:
    """See what every assistant knows, in the browser.

    Example: livectx dashboard
    """
    import subprocess

    if stop:
        connection.post(Home.from_environment(), "/v1/dashboard/stop")
        click.echo("The dashboard has stopped.")
        return
    click.echo(url := connection.post(Home.from_environment(), "/v1/dashboard", {"port": port})["url"])
    if not no_open:
        # Apart, since `webbrowser` waits for some browsers to end.
        command, nowhere = [sys.executable, "-P", "-m", "webbrowser", "-t", url], subprocess.DEVNULL
        subprocess.Popen(command, stdin=nowhere, stdout=nowhere, stderr=nowhere, start_new_session=True)
