"""Checking the whole set-up."""

import json
import os
import shutil
import subprocess
from collections.abc import Iterator
from typing import Any, Literal, NamedTuple

from livectx.clients import CLIENTS
from livectx.clients.base import Client
from livectx.config import load_config
from livectx.errors import LivectxError
from livectx.home import Home
from livectx.setup import hook_entries, hooks
from livectx.setup.edits import read_if_present
from livectx.setup.hook_entries import SettingsError, hook_command
from livectx.setup.service import login_service

Status = dict[str, Any]


class Finding(NamedTuple):
    level: Literal["ok", "warning", "fault"]
    subject: str
    message: str
    """Unless all is well, it ends with how to mend things."""


def is_present(client: Client) -> bool:
    return bool(shutil.which(client.program)) or os.path.isdir(client.settings_folder(os.environ))


def examine(home: Home, status: Status | LivectxError) -> list[Finding]:
    """`status` is the daemon's own, or why there is none."""
    report = status if isinstance(status, dict) else None
    findings = [*_configuration(home), *_daemon(home, status), *_service(home)]
    clients = [finding for client in CLIENTS.values() for finding in _client(client, report)]
    nothing = Finding("fault", "hooks", "no client has them; run `livectx install`")
    return findings + (clients if any(finding.level != "warning" for finding in clients) else [*clients, nothing])


def _configuration(home: Home) -> Iterator[Finding]:
    try:
        load_config(home)
    except LivectxError as error:
        yield Finding("fault", "configuration", str(error))
    else:
        yield Finding("ok", "configuration", str(home.config) if home.config.exists() else "the defaults")
    if home != Home.default():
        yield Finding("warning", "home", f"is not the default; give the clients LIVECTX_HOME={home.path}")


def _daemon(home: Home, status: Status | LivectxError) -> Iterator[Finding]:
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
        yield from (Finding("warning", project["path"], f"{problem}; see `livectx check`") for problem in own)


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


def _client(client: Client, status: Status | None) -> Iterator[Finding]:
    path, install = client.hook_file(os.environ), f"run `livectx install {client.name}`"
    try:
        installed = hooks.is_installed(client)
    except (SettingsError, LivectxError) as error:
        yield Finding(
            "fault", client.name, f"{path} {error}; mend it" if isinstance(error, SettingsError) else str(error)
        )
        return
    if not installed:
        yield from [Finding("warning", client.name, f"is here, but has no hooks; {install}")] * is_present(client)
        return
    if not hooks.is_complete(client):
        yield Finding("fault", client.name, f"{path} lacks some of livectx's entries; {install}")
    text = "" if client.plugin("") else read_if_present(path) or ""
    if hook_entries.read_settings(text, client).get("disableAllHooks") is True:
        yield Finding("fault", client.name, f"`disableAllHooks` is on; take it out of {path}")
    if client.awaits_user(os.environ, hook_entries.positions(text, client)):
        yield Finding("warning", client.name, f"has not been told to trust the hooks; {client.advice}")
    if status is None:
        yield Finding("fault", client.name, "its hook gets no answer without the daemon; run `livectx start`")
    elif not _round_trip(client):
        yield Finding("fault", client.name, f"its hook entry does not reach the daemon; {install}")
    elif fired := status["hooks_last_fired"].get(client.name):
        yield Finding("ok", client.name, f"its hook reaches the daemon, and last fired at {fired}")
    else:
        yield Finding("ok", client.name, "its hook reaches the daemon")
        advice = client.advice or "start a session in it, and trust the folder if it asks"
        yield Finding("warning", client.name, f"its hook has never fired; {advice}")


def _round_trip(client: Client) -> bool:
    """Run the entry's own command, as the client would, and see whether the daemon echoes a token."""
    token = os.urandom(8).hex()
    probe = json.dumps({"livectx_probe": token})
    try:
        done = subprocess.run(
            ["sh", "-c", hook_command(client)], input=probe, capture_output=True, text=True, timeout=10
        )
    except subprocess.TimeoutExpired:
        return False
    return token in done.stdout
