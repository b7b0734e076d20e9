"""Checking the whole set-up."""

import json
import os
import shutil
import subprocess
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Literal, NamedTuple

from livectx.core.clients import CLIENTS
from livectx.core.clients.client import Client
from livectx.core.git import project_root
from livectx.core.settings.loading import load_config
from livectx.plumbing import system
from livectx.plumbing.errors import LivectxError
from livectx.plumbing.home import Home
from livectx.setup import hook_entries, hooks, installation, mcp_entries
from livectx.setup.client_versions import installed_version, newest_tested
from livectx.setup.edits import read_if_present
from livectx.setup.hook_entries import SettingsError, hook_command
from livectx.setup.service import login_service
from livectx.setup.silent_hooks import unheard_prompt
from livectx.text.json_text import Json
from livectx.text.measure import timestamp


class Finding(NamedTuple):
    """A finding is one line of what `livectx doctor` reports."""

    level: Literal["ok", "warning", "fault"]
    subject: str
    message: str
    """Unless all is well, it ends with how to mend things."""


def is_present(client: Client) -> bool:
    return bool(shutil.which(client.installer.program)) or os.path.isdir(client.settings_folder(os.environ))


def examine(home: Home, status: Json | LivectxError, asked_at: float) -> list[Finding]:
    """`status` is the daemon's own, or why there is none. `asked_at` is when it was asked for."""
    report = status if isinstance(status, dict) else None
    findings = [*_configuration(home), *_daemon(home, status), *_service(home)]
    if installation.is_outdated(home, os.environ):
        findings.append(Finding("fault", *installation.OUTDATED))
    # A client may be slow to give its version, so all are asked at once, beside the other checks.
    with ThreadPoolExecutor(len(CLIENTS)) as pool:
        versions = pool.map(_version, CLIENTS.values())
        checks = [list(_client(home, client, report, asked_at)) for client in CLIENTS.values()]
    for version, own in zip(versions, checks, strict=True):
        findings += version + own
    if all(finding.level == "warning" for own in checks for finding in own):
        findings.append(Finding("fault", "hooks", "no client has them; run `livectx install`"))
    return findings


def _configuration(home: Home) -> Iterator[Finding]:
    try:
        load_config(home)
    except LivectxError as error:
        yield Finding("fault", "configuration", str(error))
    else:
        yield Finding("ok", "configuration", str(home.config) if home.config.exists() else "the defaults")
    if home != Home.default():
        yield Finding("warning", "home", f"is not the default; give the clients LIVECTX_HOME={home.path}")


def _daemon(home: Home, status: Json | LivectxError) -> Iterator[Finding]:
    if isinstance(status, LivectxError):
        yield Finding("fault", "daemon", str(status))
        return
    yield Finding("ok", "daemon", f"running (pid {status['pid']})")
    if home.socket.stat().st_mode & 0o077:
        yield Finding("fault", "socket", f"other users can reach it; run `chmod 600 {home.socket}`")
    advice = {"qdrant": f"; check `qdrant` in {home.config}", "mqtt": f"; check `mqtt.url` in {home.config}"}
    for problem in status["problems"]:
        source, _, message = problem.partition(": ")
        yield Finding("fault", source, message + advice.get(source, ""))
    for project in status["projects"]:
        own = [problem for problem in project["problems"] if problem not in status["problems"]]
        yield from _project_problems(project["path"], own)
        yield from (Finding("warning", project["path"], one["message"]) for one in project["unshared_files"])
        if waiting := len(project["review"]):
            changes = "1 change waits" if waiting == 1 else f"{waiting:,} changes wait"
            yield Finding("warning", project["path"], f"{changes} for review; run `livectx review` there")


def _project_problems(path: str, problems: list[str]) -> Iterator[Finding]:
    # `check` runs with the terminal's access, so it finds nothing wrong with a protected folder.
    advice = "" if any(system.PROTECTED in problem for problem in problems) else "; see `livectx check`"
    for problem in problems:
        if system.PROTECTED in problem:
            yield Finding("fault", path, problem.removeprefix(f"{path}: "))
        else:
            yield Finding("warning", path, problem if "`livectx " in problem else problem + advice)


def _service(home: Home) -> Iterator[Finding]:
    service = login_service(home)
    if not service.has_manager():
        yield Finding("warning", "login service", "there is no service manager; run `livectx start` at each login")
    elif not service.is_installed():
        yield Finding("warning", "login service", "is not installed; run `livectx install`")
    elif service.edit(present=True).changes:
        yield Finding("warning", "login service", "differs from what this livectx would write; run `livectx install`")
    else:
        yield Finding("ok", "login service", str(service.path))


def _version(client: Client) -> list[Finding]:
    if not is_present(client):
        return []
    installed = installed_version(client)
    tested = newest_tested(client, installed)
    message = f"version {'.'.join(map(str, installed))}" if installed else "its version is unknown"
    message += f"; the newest tested is {'.'.join(map(str, tested))}" if tested else "; no version is tested"
    # Clients have small releases almost daily, so a warning of those would always be there.
    if installed and tested and installed[0] > tested[0]:
        return [Finding("warning", client.name, f"{message}; if its rules do not arrive, upgrade livectx")]
    return [Finding("ok", client.name, message)]


def _client(home: Home, client: Client, status: Json | None, asked_at: float) -> Iterator[Finding]:
    path, install = client.installer.hook_file(os.environ), f"run `livectx install {client.name}`"
    try:
        installed = hooks.is_installed(client)
    except (SettingsError, LivectxError) as error:
        yield _unreadable(client, path, error)
        return
    if not installed:
        if is_present(client):
            yield Finding("warning", client.name, f"is here, but has no hooks; {install}")
        return
    yield from _mcp_entry(home, client, install)
    if setting := client.installer.disabling_setting(_settings(client, path)):
        yield Finding("fault", client.name, f"`{setting}` turns its hooks off; take it out of {path}")
    yield from _blocked_elsewhere(client, status)
    if hooks.awaits_trust(client, os.environ):
        yield Finding("warning", *installation.untrusted(client))
    if status is None:
        yield Finding("fault", client.name, "its hook gets no answer without the daemon; run `livectx start`")
    elif client.installer.plugin_name and hooks.is_outdated(client, os.environ):
        # The round trip does not go through the plugin, and one that fired earlier may have been in another version.
        yield Finding("ok", client.name, f"has a plugin in {path}")
        yield Finding("warning", client.name, f"that plugin is outdated, so the client may refuse it; {install}")
    elif not _round_trip(client):
        yield Finding("fault", client.name, f"its hook entry does not reach the daemon; {install}")
    else:
        yield from _hook_use(home, client, status, asked_at)


def _hook_use(home: Home, client: Client, status: Json, asked_at: float) -> Iterator[Finding]:
    """Whether the client itself runs the hook, which works when livectx does."""
    fired, unheard = status["hooks_last_fired"].get(client.name), None
    # A configuration that is refused has its own finding, and does not say which projects are excluded.
    with suppress(LivectxError, OSError):
        unheard = unheard_prompt(home, client, status, asked_at)
    if unheard:
        silence = f"has not fired since {fired}" if fired else "has never fired"
        use = f"was used at {timestamp(unheard.time)} in {unheard.cwd}, but its hook {silence}"
        advice = client.installer.advice or "restart it, and trust the folder if it asks"
        cure = f"{advice}; if that does not help, this version of it may need a newer livectx"
        yield Finding("fault", client.name, f"{use}, so it gets no rule changes and no guards; {cure}")
    elif fired:
        yield Finding("ok", client.name, f"its hook reaches the daemon, and last fired at {fired}")
    else:
        unproven = "has a plugin, which is not yet known to load" if client.installer.plugin_name else None
        yield Finding("ok", client.name, unproven or "its hook reaches the daemon")
        advice = client.installer.advice or "start a session in it, and trust the folder if it asks"
        yield Finding("warning", client.name, f"its hook has never fired; {advice}")


def _blocked_elsewhere(client: Client, status: Json | None) -> Iterator[Finding]:
    """A project whose hooks are off is never served, so the current one is looked at too."""
    served = [one["path"] for one in status["projects"]] if status else []
    files = client.installer.other_blocking_settings(dict.fromkeys((project_root("."), os.getcwd(), *served)))
    cure = "take it out, or ask whoever manages that file to allow livectx's hooks"
    for path in (path for path in files if path != client.installer.hook_file(os.environ)):
        with suppress(SettingsError, LivectxError):
            settings = _settings(client, path)
            for key in (key for key in files[path] if settings.get(key) is True):
                yield Finding("fault", client.name, f"`{key}` in {path} turns its hooks off; {cure}")


def _mcp_entry(home: Home, client: Client, install: str) -> Iterator[Finding]:
    """The hooks work without the server, so the user may have taken it out, or put their own in its place."""
    place = client.installer.mcp_place(os.environ, str(home.program))
    try:
        entry = (mcp_entries.servers(read_if_present(place.path) or "", place) or {}).get(mcp_entries.NAME)
    except (SettingsError, LivectxError) as error:
        yield _unreadable(client, place.path, error)
        return
    if entry is None and hooks.has_declined_tools(client, home):
        yield Finding("ok", client.name, "has no MCP server, as `--mcp none` asked")
    elif entry is None:
        yield Finding("warning", client.name, f"{place.path} lacks the MCP server; {install}")
    elif not mcp_entries.is_ours(entry):
        yield Finding("ok", client.name, f"its MCP entry in {place.path} is your own, and is not checked")
    elif not mcp_entries.is_current(entry, place):
        yield Finding("fault", client.name, f"its MCP entry in {place.path} is for another home; {install}")
    elif mcp_entries.lacks_project(entry, place):
        harm = "does not name the workspace, so the notes of all projects may land in one"
        yield Finding("fault", client.name, f"its MCP entry in {place.path} {harm}; {install}")
    elif not _starts(home.program):
        yield Finding("fault", client.name, f"its MCP server, {home.program}, does not start; {install}")
    else:
        yield Finding("ok", client.name, f"its MCP server is in {place.path}")
        if advice := permission_advice(client):
            yield Finding("warning", client.name, advice)


def permission_advice(client: Client) -> str | None:
    """livectx grants itself no permission, so it names the one that the user may want to grant."""
    path = client.installer.hook_file(os.environ)
    with suppress(SettingsError, LivectxError):
        if step := client.installer.permission_to_grant(_settings(client, path)):
            return f"asks before each use of the memory; to allow them all, {step} in {path}"
    return None


def _settings(client: Client, path: Path) -> Json:
    """A plugin has none."""
    return {} if client.installer.plugin_name else hook_entries.read_settings(read_if_present(path) or "", client)


def _unreadable(client: Client, path: Path, error: Exception) -> Finding:
    return Finding("fault", client.name, f"{path} {error}; mend it" if isinstance(error, SettingsError) else str(error))


@cache
def _starts(program: Path) -> bool:
    return bool(_output([str(program), "--version"]))


def _round_trip(client: Client) -> bool:
    """Run the entry's own command, as the client would, and see whether the daemon echoes a token."""
    token = os.urandom(8).hex()
    return token in _output(["sh", "-c", hook_command(client)], json.dumps({"livectx_probe": token}))


def _output(command: list[str], given: str = "") -> str:
    """Empty if the command fails."""
    try:
        return subprocess.run(command, input=given, capture_output=True, text=True, timeout=10, check=True).stdout
    except (OSError, subprocess.SubprocessError):
        return ""
