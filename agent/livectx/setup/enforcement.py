"""Finding the guards of a project that a client's hooks cannot enforce, and what would mend that."""

from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from livectx.core.clients import CLIENTS
from livectx.core.clients.client import Client
from livectx.core.clients.values import Environment
from livectx.plumbing.errors import LivectxError
from livectx.setup import hook_entries, hooks
from livectx.setup.edits import read_if_present
from livectx.setup.hook_entries import SettingsError


class Unenforced(NamedTuple):
    """Some of a project's guards, which do not hold in one client."""

    client: str
    guards: int
    message: str
    """It says why, and ends with what to do."""


def unenforced_guards(
    project: Mapping[str, Any], status: Mapping[str, Any], environment: Environment
) -> Iterator[Unenforced]:
    """`status` is the daemon's report, and `project` is one of its projects."""
    in_use = {session["client"] for session in status["sessions"] if session["project"] == project["path"]}
    for name, strengths in project.get("guards_by_client", {}).items():
        client = CLIENTS[name]
        try:
            matters = name in in_use or hooks.is_installed(client, environment)
            obstacle = _obstacle(client, environment) if matters else None
        except (SettingsError, LivectxError):
            obstacle = "its settings cannot be read; run `livectx doctor`"
        still_hold = strengths.get("remind", 0) if client.installer.reminds_without_guard_entries else 0
        if obstacle and (count := sum(strengths.values()) - still_hold):
            guards = "1 guard is" if count == 1 else f"{count:,} guards are"
            yield Unenforced(name, count, f"{guards} not enforced in {name}, since {obstacle}")


def _obstacle(client: Client, environment: Environment) -> str | None:
    installer = client.installer
    is_plugin = bool(installer.plugin(""))
    if not hooks.has_guard_entries(client, environment):
        lack = "its plugin is from before guards" if is_plugin else "it lacks the hook entries for guards"
        return f"{lack}; run `livectx install {client.name}`"
    text = "" if is_plugin else read_if_present(installer.hook_file(environment)) or ""
    if installer.awaits_user(environment, hook_entries.positions(text, client)):
        return f"it does not yet trust all of livectx's hook entries; {installer.advice}"
    return None
