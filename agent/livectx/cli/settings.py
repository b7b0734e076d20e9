"""The commands that change a setting, and have the daemon take it up: `follow`, `share`, `off` and their opposites."""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any

import click

from livectx.cli.options import FOLDER, counted, plain, short_path, some
from livectx.cli.overview import livectx
from livectx.plumbing import connection, system
from livectx.plumbing.errors import LivectxError, NotRunningError
from livectx.plumbing.home import Home
from livectx.plumbing.locks import locked
from livectx.text.paths import is_within


@livectx.command()
@click.argument("url")
@click.option("--ref", metavar="REF", help="A branch, tag or commit; by default the repository's default branch.")
@click.option("--path", metavar="DIR", help="The folder of rules in the repository; by default `rules`.")
def follow(url: str, ref: str | None, path: str | None) -> None:
    """Take the rules in a git repository into every project. They are fetched now, and then every minute.

    Example: livectx follow git@example.com:acme/rules.git
    """
    import asyncio

    from livectx.core.settings.loading import load_config, parse_config
    from livectx.core.sources.followed import followed_in
    from livectx.core.sources.git_fetch import fetch

    home = Home.from_environment()
    given = {name: value for name, value in (("url", _absolute(url)), ("ref", ref), ("path", path)) if value}
    (entry,) = parse_config({"follow": [given]}, home.path, "follow").follow
    listed = load_config(home).follow

    def is_same(other: Any) -> bool:
        return bool((other.url, other.path) == (entry.url, entry.path))

    *_, followed = followed_in(home, [*(other for other in listed if not is_same(other)), entry])
    home.create()
    try:
        copy = asyncio.run(fetch(followed, needs_rules=True))
    except LivectxError as error:
        advice = "check the URL, --ref, --path and your git credentials"
        raise LivectxError(plain(f"That repository cannot be followed ({error}); {advice}.")) from None
    if entry not in listed:
        _change_list(home, "follow", is_same, given)
    click.echo(f"Following {followed.name}: {counted(len(copy.texts), 'rule')} at {copy.commit[:7]}.")
    for name, fault in copy.faults.items():
        click.echo(plain(f"{followed.name}/{name}: {fault}"), err=True)


@livectx.command()
@click.argument("url")
def unfollow(url: str) -> None:
    """Stop following a repository. Running sessions are told that its rules are withdrawn.

    Example: livectx unfollow git@example.com:acme/rules.git
    """
    import shutil

    from livectx.core.settings.loading import load_config
    from livectx.core.sources.followed import followed_in

    home = Home.from_environment()
    followed = followed_in(home, load_config(home).follow)
    gone = [one for one in followed if one.url in (url, _absolute(url)) or one.name == url]
    if not gone:
        raise LivectxError(f"That repository is not followed; `follow` in {home.config} lists those that are.")
    places = {(one.url, one.path) for one in gone}
    _change_list(home, "follow", lambda entry: (entry.url, entry.path) in places)
    for one in gone:
        shutil.rmtree(one.folder, ignore_errors=True)
    click.echo(f"No longer following {gone[0].name}.")


def _absolute(url: str) -> str:
    return os.path.abspath(url) if os.path.exists(url) else url.rstrip("/")


@livectx.command()
@click.argument("name", required=False)
def share(name: str | None) -> None:
    """Give the files of this name to every client that does not load them by itself, in every project.

    Without NAME, list the names that are shared.

    Example: livectx share AGENTS.md
    """
    from livectx.core.settings.config import shared_name_fault
    from livectx.core.settings.loading import load_config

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
        _change_list(home, "share", lambda other: other == name, name)
    click.echo(f"Every client gets the files named {name}.")


@livectx.command()
@click.argument("name")
def unshare(name: str) -> None:
    """Stop sharing the files of this name. Running sessions that were sent them are told that they are withdrawn.

    Example: livectx unshare AGENTS.md
    """
    from livectx.core.settings.loading import load_config

    home = Home.from_environment()
    if name not in load_config(home).share:
        raise LivectxError(plain(f"`{name}` is not shared; `livectx share` lists the names that are."))
    _change_list(home, "share", lambda other: other == name)
    click.echo(f"The files named {name} go only to the clients that load them by themselves.")


@livectx.command()
@click.argument("folder", type=FOLDER, default=".", metavar="[DIR]")
def off(folder: str) -> None:
    """Exclude a project: nothing in it is read, sent or recorded. A worktree elsewhere is another project.

    Example: livectx off ~/code/client-work
    """
    from livectx.core.git import other_work_trees, project_root
    from livectx.core.project import recorded_ids

    home, root = Home.from_environment(), project_root(folder)
    recorded_ids.note_place(home.data, root, lambda folder: not is_within(folder, root))
    with _changing_settings(home):
        home.set_folders_off(home.folders_off() | {root})
    click.echo(f"livectx is off in {short_path(root)}, and its guards no longer hold.")
    if others := [short_path(other) for other in other_work_trees(root) if not is_excluded(home, other)]:
        click.secho(f"It is still on in other worktrees, which share the notes: {some(others)}.", fg="yellow")


@livectx.command()
@click.argument("folder", type=click.Path(file_okay=False, resolve_path=True), default=".", metavar="[DIR]")
def on(folder: str) -> None:
    """Let an excluded project back in.

    Example: livectx on ~/code/client-work
    """
    from livectx.core.git import project_root
    from livectx.core.settings.exclusion import folder_off_around

    home, root = Home.from_environment(), project_root(folder)
    named = {system.comparable(path, path) for path in (root, folder)}
    with _changing_settings(home):
        still_off = frozenset(other for other in home.folders_off() if system.comparable(other, other) not in named)
        home.set_folders_off(still_off)
    if above := folder_off_around(root, still_off):
        raise LivectxError(f"{root} is inside {above}, which is off; run `livectx on` for that folder.")
    if is_excluded(home, root):
        raise LivectxError(f"{root} matches `exclude` in {home.config}; take it out there.")
    click.echo(f"livectx is on in {short_path(root)}.")


def is_excluded(home: Home, folder: str) -> bool:
    from livectx.core.settings import exclusion
    from livectx.core.settings.loading import load_config

    return exclusion.is_excluded(folder, load_config(home).exclude, home.folders_off())


def _change_list(home: Home, key: str, is_dropped: Callable[[Any], bool], *added: str | dict[str, str]) -> None:
    """Take entries out of a list in `config.yaml`, and put `added` at its end. The rest of the file stays as it is."""
    from livectx.core.settings.loading import load_config
    from livectx.setup.edits import SettingsEdit, read_if_present
    from livectx.text.yaml_text import with_list_changed

    with _changing_settings(home):
        before = read_if_present(home.config)
        dropped = [at for at, entry in enumerate(getattr(load_config(home), key)) if is_dropped(entry)]
        if (after := with_list_changed(before or "", key, dropped, added)) is None:
            raise LivectxError(f"{home.config} is laid out too unusually to be edited; change `{key}` there by hand.")
        SettingsEdit(home.config, before, after).apply()


@contextmanager
def _changing_settings(home: Home) -> Iterator[None]:
    """A script may run several of these commands at once, and none must undo another's change."""
    home.create()
    with locked(home.settings_lock):
        yield
    reload_daemon(home)


def reload_daemon(home: Home) -> None:
    """Once this returns, the next hook goes by the file as it is now."""
    with suppress(NotRunningError):
        connection.post(home, "/v1/reload")
