"""The commands `install` and `uninstall`."""

import os
import shutil
import sys
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

import click

from livectx.cli.options import clients_argument, counted, short_path
from livectx.cli.overview import livectx
from livectx.cli.start_stop import start_daemon, stop_daemon
from livectx.plumbing.errors import LivectxError
from livectx.plumbing.home import Home
from livectx.plumbing.locks import daemon_pid

if TYPE_CHECKING:
    from livectx.core.clients.client import Client
    from livectx.setup.edits import SettingsEdit
    from livectx.setup.hooks import ClientFile
    from livectx.setup.service import Service


@livectx.command()
@clients_argument
@click.option(
    "--mcp",
    "tools",
    type=click.Choice(["core", "all", "none"]),
    help="Which of the memory's tools to offer. A new install takes core, and an existing one keeps its choice.",
)
@click.option("--no-service", is_flag=True, help="Leave starting the daemon to you.")
@click.option("--dry-run", is_flag=True, help="Show the changes, and make none.")
def install(names: tuple[str, ...], tools: str | None, no_service: bool, dry_run: bool) -> None:
    """Add the hooks and the MCP server to each CLIENT, by default to all found, and start the daemon at login.

    The clients are claude-code, codex, gemini-cli, opencode, cursor, copilot, qwen-code and pi.

    Example: livectx install --dry-run
    """
    from livectx.core.clients import CLIENTS
    from livectx.core.settings.loading import load_config
    from livectx.setup.doctor import is_present
    from livectx.setup.edits import Obstacles, SettingsEdit, carry_out
    from livectx.setup.hooks import plan_install
    from livectx.setup.service import login_service

    home = Home.from_environment()
    named = [CLIENTS[name] for name in dict.fromkeys(names)]
    clients = named or list(filter(is_present, CLIENTS.values()))
    if not clients:
        raise LivectxError(f"No client was found; name one of {', '.join(CLIENTS)}.")
    service, service_edits = login_service(home), list[SettingsEdit]()
    if not no_service:
        load_config(home)
        service_edits = _service_edits(service)

    def plan(obstacles: Obstacles) -> list[SettingsEdit]:
        return [*plan_install(home, clients, obstacles, tools), *(edit.checked(obstacles) for edit in service_edits)]

    if dry_run:
        _preview(plan({}), home)
        return
    home.create()
    changed, blocked = carry_out(plan)
    blocked_paths, left = {edit.path for edit in blocked}, list[str]()
    for client in clients:
        left += _report_client(client, home, changed, blocked_paths)
        if client.installer.advice and client.installer.hook_file(os.environ) in changed | blocked_paths:
            left.append(f"{client.name}: {client.installer.advice}.")
    if home != Home.default():
        left.append(f"Give the clients LIVECTX_HOME={home.path} in their environment, since that is not the default.")
    if not no_service and service.path not in blocked_paths:
        left += _start_service(home, service, rewritten=service.path in changed)
    elif daemon_pid(home) is None:
        left.append("Start the daemon with `livectx start`.")
    if left:
        click.echo("\nLeft for you:\n" + "\n".join(f"  {step}" for step in left))
    _fail_if_any(blocked)


@livectx.command()
@clients_argument
@click.option(
    "--purge", is_flag=True, help="Remove everything, and delete your rules, settings, history and memory too."
)
@click.option("--yes", is_flag=True, help="Do not ask before --purge. Without a terminal, --purge needs this.")
def uninstall(names: tuple[str, ...], purge: bool, yes: bool) -> None:
    """Remove livectx's own entries from each CLIENT.

    Without a CLIENT that is from all, and the daemon and its login service go too.

    Example: livectx uninstall codex
    """
    from livectx.core.clients import CLIENTS
    from livectx.setup.edits import carry_out
    from livectx.setup.hooks import plan_uninstall
    from livectx.setup.service import login_service

    home = Home.from_environment()
    clients = [CLIENTS[name] for name in dict.fromkeys(names)]
    # Without the home, no client's hook would have anything to run.
    clients = clients if clients and not purge else list(CLIENTS.values())
    if purge and not yes:
        _confirm_purge(home)
    changed, blocked = carry_out(lambda obstacles: plan_uninstall(home, clients, obstacles))
    removed = [f"Removed livectx from {short_path(str(path))}" for path in sorted(changed - {home.installed})]
    click.echo("\n".join(removed) or ("No hooks were removed." if blocked else "There were no hooks to remove."))
    if names and not purge:
        _fail_if_any(blocked)
        return
    if (service := login_service(home)).is_installed():
        if service.has_manager():
            service.disable()
        unit = service.edit(present=False)._replace(made_folder=str(service.path.parent.parent), by_hand="Delete it.")
        if kept := carry_out(lambda obstacles: [unit.checked(obstacles)]).left:
            blocked += kept
        else:
            click.echo(f"Removed {short_path(str(service.path))}")
    stop_daemon(home)
    for script in (home.launcher, home.program):
        script.unlink(missing_ok=True)
    shutil.rmtree(home.bytecode, ignore_errors=True)
    if purge:
        _purge(home)
    elif home.path.exists():
        click.echo(f"Your rules and data are still in {short_path(str(home.path))}; --purge deletes them.")
    _fail_if_any(blocked)


def _service_edits(service: "Service") -> list["SettingsEdit"]:
    from livectx.plumbing.atomic import free_name
    from livectx.setup.edits import SettingsEdit

    unit = service.edit(present=True)
    unit = unit._replace(by_hand=f"Make this its whole text:\n{unit.after}").checked({})
    if not (unit.before and unit.changes):
        return [unit]
    copy = free_name(unit.path, "before")
    click.echo(f"{short_path(str(unit.path))} differs from what livectx writes, and is kept as {copy.name}")
    return [SettingsEdit(copy, None, unit.before), unit]


def _preview(edits: list["SettingsEdit"], home: Home) -> None:
    blocked = [edit for edit in edits if edit.obstacle]
    diffs = "\n".join(edit.diff() for edit in edits if edit.changes and edit.path != home.installed)
    click.echo(diffs or ("Nothing can be changed." if blocked else "Nothing to change."))
    _fail_if_any(blocked)


def _report_client(client: "Client", home: Home, changed: set[Path], blocked: set[Path]) -> list[str]:
    """Say what the client has now. Returns the permission that is left for the user to grant, if there is one."""
    from livectx.setup.doctor import permission_advice
    from livectx.setup.hooks import files_of, has_declined_tools

    files = [file for file in files_of(client, home) if file.path not in blocked]
    if is_declined := has_declined_tools(client, home):
        files = [file._replace(place=None) for file in files if file.has_hooks]
    if files:
        click.echo(f"{client.name}: {_what_is_where(files, changed)}{'; no MCP server' if is_declined else ''}")
    advice = None if is_declined else permission_advice(client)
    return [f"{client.name} {advice}."] if advice else []


def _what_is_where(files: list["ClientFile"], changed: set[Path]) -> str:
    parts = {"hooks": any(file.has_hooks for file in files), "MCP server": any(file.place for file in files)}
    state = "added to" if any(file.path in changed for file in files) else "already in"
    where = " and ".join(short_path(str(file.path)) for file in files)
    return f"{' and '.join(part for part in parts if parts[part])} {state} {where}"


def _fail_if_any(blocked: list["SettingsEdit"]) -> None:
    """End with an error that names each file that cannot be edited, and says what to do by hand."""
    if blocked:
        parts = (f"{edit.path} {edit.obstacle}. It is left as it is.\n{edit.by_hand.strip()}" for edit in blocked)
        raise LivectxError("\n\n".join((f"\n{counted(len(blocked), 'file')} must be edited by hand.", *parts)))


def _start_service(home: Home, service: "Service", *, rewritten: bool) -> list[str]:
    """Returns what is left for the user."""
    if not service.has_manager():
        click.echo(f"There is no service manager here, so livectx was started by itself (pid {start_daemon(home)}).")
        return ["Run `livectx start` after each login."]
    service.enable()
    if rewritten:
        # One that was started by hand would keep the service from running.
        stop_daemon(home)
    click.echo(f"livectx is running (pid {start_daemon(home)}), and starts at each login.")
    return []


def _confirm_purge(home: Home) -> None:
    if not (sys.stdin and sys.stdin.isatty()):
        raise LivectxError("Nothing was changed; with no terminal to ask at, --purge needs --yes.")
    question = (
        f"Uninstall livectx, and delete your rules, settings, history and memory in {short_path(str(home.path))}?"
    )
    if not click.confirm(question, err=True):
        raise LivectxError("Nothing was changed; to uninstall and keep your data, leave --purge out.")


def _purge(home: Home) -> None:
    """Only what livectx keeps there, since the home may be a folder that holds more."""
    for path in (home.data, home.rules, home.repositories, home.config, home.socket, home.tools_socket):
        if path.is_dir() and not path.is_symlink():
            shutil.rmtree(path)
        else:
            path.unlink(missing_ok=True)
    for folder in (home.launcher.parent, home.path):
        with suppress(OSError):
            folder.rmdir()
    click.echo(f"Deleted livectx's files in {short_path(str(home.path))}")
