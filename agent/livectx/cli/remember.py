"""The command `remember`."""

import os
from pathlib import Path

import click

from livectx.cli.options import TextCommand, project_option, short_path
from livectx.cli.overview import livectx
from livectx.cli.settings import is_excluded
from livectx.plumbing.errors import ConfigError, ExcludedError
from livectx.plumbing.home import Home
from livectx.text.controls import escaped_line
from livectx.text.paths import is_within


@livectx.command(cls=TextCommand)
@click.argument("text")
@click.option("--mine", is_flag=True, help="Add it to your own rules for this repository, outside the project.")
@click.option("--global", "is_global", is_flag=True, help="Add it to your own rules, for every project.")
@click.option("--to", "named", type=click.Path(), metavar="FILE", help="Add it to this file, such as CLAUDE.md.")
@project_option
def remember(text: str, mine: bool, is_global: bool, named: str | None, project: str) -> None:
    """Add a rule, as a list item in the project's .livectx/rules/remembered.md.

    The text may hold a guard. The same text twice adds nothing. It works without the daemon too.

    Example: livectx remember 'Use pnpm. <!-- livectx: deny run "npm" -->'
    """
    from livectx.core.corrections import remembering
    from livectx.core.git import project_root, work_tree
    from livectx.core.sources.folders import link_own_rules, own_rules_for

    home, root = Home.from_environment(), project_root(project)
    if mine + is_global + (named is not None) > 1:
        raise click.UsageError("Give only one of --mine, --global and --to")
    # The rules folder of a "project" in the home folder is that of the user's own rules.
    is_in_home = not mine and named is None and remembering.remembered_file(root).parent == home.rules.resolve()
    if is_global or is_in_home:
        path, owner, reach = home.rules / remembering.FILE_NAME, None, "your sessions in every project"
    elif mine:
        path, owner = own_rules_for(home, root) / remembering.FILE_NAME, None
        reach = "your sessions in this repository and its worktrees, and nobody else's"
    elif named is None:
        path, owner = remembering.remembered_file(root), root
        reach = "this checkout's sessions, and everyone's once you commit it"
        reach = reach if work_tree(root) else "the sessions that start in this folder"
    elif os.path.exists(path := Path(os.path.abspath(os.path.expanduser(named)))):
        owner = _project_of(path, root)
    else:
        raise ConfigError(f"{escaped_line(named)} is not there; create it first, or leave out `--to`.")
    if (owner or mine) and is_excluded(home, os.path.realpath(root if mine else path.parent)):
        raise ExcludedError(owner or root)
    is_changed = remembering.remember(home, text, path, owner)
    if mine:
        link_own_rules(home, root)
    shown = short_path(os.path.relpath(path, root) if is_within(str(path), root) else str(path))
    click.echo(f"Remembered in {shown}." if is_changed else f"{shown} has that already.")
    if named is None:
        click.echo(f"It reaches {reach}.")
    else:
        from livectx.core.corrections.readers import limit_of_reach

        if limit := limit_of_reach(home, str(path), owner or root):
            click.echo(f"{limit}; without `--to`, a rule goes to every session of the project.")
    if state := _pause_state(home, root):
        click.secho(f"This project's rules are {state}, so its sessions get this after `livectx resume`.", fg="yellow")


def _pause_state(home: Home, root: str) -> str | None:
    from livectx.core.store.database import Database
    from livectx.core.store.projects import PAUSE, ProjectRecord

    pause = ProjectRecord(Database.copy_of(home.state), root).get(PAUSE)
    return pause.state.replace("-", " ") if pause else None


def _project_of(path: Path, root: str) -> str | None:
    """A file that is in no project is the user's own, and may be a link to anywhere."""
    from livectx.core.git import work_tree

    if any(os.path.realpath(folder) == root for folder in path.parents):
        return root
    return (other := work_tree(str(path.parent))) and os.path.realpath(other)
