"""The commands `share` and `unshare`."""

import click

from livectx.cli.config_lists import change_list, reload_daemon
from livectx.cli.options import plain
from livectx.plumbing.errors import LivectxError
from livectx.plumbing.home import Home


@click.command()
@click.argument("name", required=False)
def share(name: str | None) -> None:
    """Give the files of this name to every client that does not load them by itself, in every project.

    Without NAME, list the names that are shared.

    Example: livectx share AGENTS.md
    """
    from livectx.core.settings.config import load_config, shared_name_fault

    home = Home.from_environment()
    listed = load_config(home).share
    if name is None:
        click.echo("\n".join(dict.fromkeys(listed)) or "No file name is shared; `livectx share AGENTS.md` shares one.")
        return
    if fault := shared_name_fault(name):
        raise LivectxError(f"That cannot be shared: {fault}.")
    if name in listed:
        reload_daemon(home)
    else:
        home.create()
        change_list(home, "share", (), [name])
    click.echo(f"Every client gets the files named {name}.")


@click.command()
@click.argument("name")
def unshare(name: str) -> None:
    """Stop sharing the files of this name. Running sessions that were sent them are told that they are withdrawn.

    Example: livectx unshare AGENTS.md
    """
    from livectx.core.settings.config import load_config

    home = Home.from_environment()
    if not (places := [at for at, other in enumerate(load_config(home).share) if other == name]):
        raise LivectxError(plain(f"`{name}` is not shared; `livectx share` lists the names that are."))
    change_list(home, "share", places, [])
    click.echo(f"The files named {name} go only to the clients that load them by themselves.")


COMMANDS = (share, unshare)
