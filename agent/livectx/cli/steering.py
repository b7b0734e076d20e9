"""`refresh-now`, `off` and `on`."""

from contextlib import suppress

import click

from livectx import connection
from livectx.cli.options import FOLDER, json_option, plain, print_json, short_path
from livectx.cli.reporting import describe_event
from livectx.errors import LivectxError, NotRunningError
from livectx.home import Home


@click.command("refresh-now")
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


@click.command()
@click.argument("folder", type=FOLDER, default=".", metavar="[DIR]")
def off(folder: str) -> None:
    """Exclude a project: nothing in it is read, sent or recorded.

    Example: livectx off ~/code/client-work
    """
    from livectx.sources.git import project_root

    home, root = Home.from_environment(), project_root(folder)
    _set_folders_off(home, home.folders_off() | {root})
    click.echo(f"livectx is off in {short_path(root)}.")


@click.command()
@click.argument("folder", type=click.Path(file_okay=False, resolve_path=True), default=".", metavar="[DIR]")
def on(folder: str) -> None:
    """Let an excluded project back in.

    Example: livectx on ~/code/client-work
    """
    from livectx.config import is_excluded, load_config
    from livectx.sources.git import project_root
    from livectx.text.paths import is_within

    home, root = Home.from_environment(), project_root(folder)
    still_off = home.folders_off() - {root, folder}
    _set_folders_off(home, still_off)
    if above := next((other for other in still_off if is_within(root, other)), None):
        raise LivectxError(f"{root} is inside {above}, which is off; run `livectx on` for that folder.")
    if is_excluded(root, load_config(home).exclude, still_off):
        raise LivectxError(f"{root} matches `exclude` in {home.config}; take it out there.")
    click.echo(f"livectx is on in {short_path(root)}.")


def _set_folders_off(home: Home, folders: frozenset[str]) -> None:
    home.set_folders_off(folders)
    with suppress(NotRunningError):
        connection.post(home, "/v1/reload")


COMMANDS = (refresh_now, off, on)
