"""The commands `off` and `on`."""

from contextlib import suppress

import click

from livectx.cli.options import FOLDER, short_path
from livectx.plumbing import connection, system
from livectx.plumbing.errors import LivectxError, NotRunningError
from livectx.plumbing.home import Home


@click.command()
@click.argument("folder", type=FOLDER, default=".", metavar="[DIR]")
def off(folder: str) -> None:
    """Exclude a project: nothing in it is read, sent or recorded.

    Example: livectx off ~/code/client-work
    """
    from livectx.core.sources.git import project_root

    home, root = Home.from_environment(), project_root(folder)
    _set_folders_off(home, home.folders_off() | {root})
    click.echo(f"livectx is off in {short_path(root)}.")


@click.command()
@click.argument("folder", type=click.Path(file_okay=False, resolve_path=True), default=".", metavar="[DIR]")
def on(folder: str) -> None:
    """Let an excluded project back in.

    Example: livectx on ~/code/client-work
    """
    from livectx.core.settings.config import load_config
    from livectx.core.settings.exclusion import folder_off_around, is_excluded
    from livectx.core.sources.git import project_root

    home, root = Home.from_environment(), project_root(folder)
    named = {system.comparable(path, path) for path in (root, folder)}
    still_off = frozenset(other for other in home.folders_off() if system.comparable(other, other) not in named)
    _set_folders_off(home, still_off)
    if above := folder_off_around(root, still_off):
        raise LivectxError(f"{root} is inside {above}, which is off; run `livectx on` for that folder.")
    if is_excluded(root, load_config(home).exclude, still_off):
        raise LivectxError(f"{root} matches `exclude` in {home.config}; take it out there.")
    click.echo(f"livectx is on in {short_path(root)}.")


def _set_folders_off(home: Home, folders: frozenset[str]) -> None:
    home.set_folders_off(folders)
    with suppress(NotRunningError):
        connection.post(home, "/v1/reload")


COMMANDS = (off, on)
