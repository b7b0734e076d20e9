"""`install` and `uninstall`."""

import os
import shutil
from typing import TYPE_CHECKING

import click

from livectx import lock
from livectx.cli.lifecycle import start_daemon
from livectx.cli.options import check_client, short_path
from livectx.errors import LivectxError
from livectx.home import Home

if TYPE_CHECKING:
    from livectx.clients.base import Client


@click.command()
@click.argument("names", nargs=-1, metavar="[CLIENT]...")
@click.option("--no-service", is_flag=True, help="Add only the hooks, and leave starting the daemon to you.")
@click.option("--dry-run", is_flag=True, help="Show the changes, and make none.")
def install(names: tuple[str, ...], no_service: bool, dry_run: bool) -> None:
    """Add the hooks to each CLIENT, by default to every one found, and start the daemon.

    Example: livectx install claude-code --no-service
    """
    from livectx.clients import CLIENTS
    from livectx.setup.hooks import plan_install

    home = Home.from_environment()
    clients = [CLIENTS[check_client(name)] for name in names] or list(filter(_is_present, CLIENTS.values()))
    if not clients:
        raise LivectxError(f"No client was found; name one of {', '.join(CLIENTS)}.")
    edits = plan_install(home, clients)
    if dry_run:
        click.echo("\n".join(e.diff() for e in edits if e.changes and e.path != home.installed) or "Nothing to change.")
        return
    home.create()
    for edit in edits:
        edit.apply()
    changed = {edit.path for edit in edits if edit.changes}
    for client in clients:
        path = client.hook_file(os.environ)
        click.echo(f"{client.name}: hooks {'added to' if path in changed else 'already in'} {short_path(str(path))}")
    if home != Home.default():
        click.echo(f"The clients need LIVECTX_HOME={home.path} in their environment, since that is not the default.")
    if not no_service:
        click.echo(f"livectx is running (pid {start_daemon(home)}).")
    elif lock.holder(home) is None:
        click.echo("Start the daemon with `livectx start`.")


@click.command()
@click.argument("names", nargs=-1, metavar="[CLIENT]...")
def uninstall(names: tuple[str, ...]) -> None:
    """Remove livectx's own entries from each CLIENT, by default from all.

    Example: livectx uninstall claude-code
    """
    from livectx.clients import CLIENTS
    from livectx.setup.hooks import plan_uninstall

    home = Home.from_environment()
    clients = [CLIENTS[check_client(name)] for name in names] or list(CLIENTS.values())
    edits = [edit for edit in plan_uninstall(home, clients) if edit.changes]
    for edit in edits:
        edit.apply()
    removed = [f"Hooks removed from {short_path(str(edit.path))}" for edit in edits if edit.path != home.installed]
    click.echo("\n".join(removed) or "There were no hooks to remove.")


def _is_present(client: "Client") -> bool:
    return bool(shutil.which(client.program)) or os.path.isdir(client.settings_folder(os.environ))


COMMANDS = (install, uninstall)
