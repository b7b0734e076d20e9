"""The edits that install or remove the hooks and the MCP entry."""

import json
import os
import re
import shlex
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

from livectx import hook
from livectx.core.clients.client import Client
from livectx.core.clients.installer import McpPlace
from livectx.core.clients.values import Environment
from livectx.plumbing.home import Home, read_versioned
from livectx.setup import hook_entries, mcp_entries
from livectx.setup.edits import Obstacles, SettingsEdit, UnreadableError, read_if_present
from livectx.setup.hook_entries import SettingsError, hook_command
from livectx.text.json_text import is_blank

_FORMAT = 1
_OUR_PLUGIN = "// Written by livectx."


def launchers(home: Home) -> dict[Path, str]:
    return {home.launcher: launcher_text(home), home.program: program_text(home)}


def launcher_text(home: Home) -> str:
    """`-IS` skips `site`, which is most of an interpreter's start.

    A script is compiled at each run, so the hook is imported, and without its package, which would be one more import.
    Python renews the bytecode after an upgrade. It is kept in the home, since the package may be read-only.
    """
    cache, folder = str(home.bytecode), os.path.dirname(os.path.abspath(hook.__file__))
    code = f"import sys; sys.pycache_prefix = {cache!a}; sys.path.insert(0, {folder!a}); import hook; hook.main()"
    # A shell in between costs each hook a tenth more, but a `#!` line has no way to quote, and may be cut off.
    if re.fullmatch(r"[!-~]{1,120}", _interpreter()):
        return f"#!{_interpreter()} -IS\n{code}\n"
    return f'#!/bin/sh\nexec {shlex.join([_interpreter(), "-ISc", code])} "$@"\n'


def _interpreter() -> str:
    """A virtual environment has several names for it, and a launcher must not depend on which one started livectx."""
    return sys.executable if sys.prefix == sys.base_prefix else os.path.join(sys.prefix, "bin", "python")


def program_text(home: Home) -> str:
    """Some clients give an MCP server almost no environment, so this names the home itself."""
    command = shlex.join([_interpreter(), "-P", "-m", "livectx"])
    return f'#!/bin/sh\nLIVECTX_HOME={shlex.quote(str(home.path))} exec {command} "$@"\n'


class ClientFile(NamedTuple):
    """One file of a client's that livectx edits. It holds the hooks, the MCP entry, or both."""

    client: Client
    path: Path
    has_hooks: bool
    place: McpPlace | None
    tools: str | None = None
    """The set of MCP tools that the user has chosen: `core`, `all` or `none`."""


def files_of(client: Client, home: Home, tools: str | None = None) -> list[ClientFile]:
    path, place = client.installer.hook_file(os.environ), client.installer.mcp_place(os.environ, str(home.program))
    if place.path == path:
        return [ClientFile(client, path, True, place, tools)]
    return [ClientFile(client, path, True, None), ClientFile(client, place.path, False, place, tools)]


def has_declined_tools(client: Client, home: Home) -> bool:
    """Whether the user's last choice for this client was `--mcp none`."""
    return _declined_key(client) in _read_notes(home)


def _declined_key(client: Client) -> str:
    return f"no MCP server for {client.name}"


def plan_install(
    home: Home, clients: Sequence[Client], obstacles: Obstacles, tools: str | None = None
) -> list[SettingsEdit]:
    """`tools` is the value of `--mcp`. Without it, each client stays with what was chosen for it before."""
    notes, edits, files = _read_notes(home), list[SettingsEdit](), list[ClientFile]()
    for client in clients:
        if tools == "none":
            notes[_declined_key(client)] = {}
        elif tools:
            notes.pop(_declined_key(client), None)
        own = files_of(client, home, tools)
        if tools is None and _declined_key(client) in notes:
            own = [file._replace(place=None) for file in own if file.has_hooks]
        files += own
    for file in files:
        by_hand = _text_to_add(file)
        try:
            before = read_if_present(file.path)
            known = notes.get(str(file.path), {})
            edit = SettingsEdit(file.path, before, _installed(file, before, known), by_hand=by_hand).checked(obstacles)
            if edit.changes and (note := _install_note(file, before, known)) is not None:
                notes[str(file.path)] = note
        except (SettingsError, UnreadableError, OSError) as error:
            if file.place and isinstance(error, mcp_entries.InlineServersError):
                by_hand = f"Add this inside those braces:\n{mcp_entries.inline_entry(file.place, tools)}"
            edit = _left(file, error, by_hand)
        edits.append(edit)
    scripts = (
        SettingsEdit(path, read_if_present(path), text, executable=True) for path, text in launchers(home).items()
    )
    return [*scripts, _notes_edit(home, notes), *edits]


def plan_uninstall(home: Home, clients: Sequence[Client], obstacles: Obstacles) -> list[SettingsEdit]:
    notes, edits = _read_notes(home), list[SettingsEdit]()
    for file in (file for client in clients for file in files_of(client, home)):
        note, by_hand = notes.get(str(file.path), {}), _text_to_remove(file)
        try:
            before = read_if_present(file.path)
            after = _uninstalled(file, before, note)
            edit = SettingsEdit(file.path, before, after, made_folder=note.get("folder"), by_hand=by_hand).checked(
                obstacles
            )
        except (SettingsError, UnreadableError, OSError) as error:
            edit = _left(file, error, by_hand)
        if not edit.obstacle:
            notes.pop(str(file.path), None)
        edits.append(edit)
    for client in clients:
        notes.pop(_declined_key(client), None)
    return [*edits, _notes_edit(home, notes)]


def _installed(file: ClientFile, text: str | None, note: dict[str, Any]) -> str | None:
    if file.has_hooks:
        text = _with_hooks(text, file.client)
    if file.place and file.tools == "none":
        return _uninstalled(file._replace(has_hooks=False), text, note)
    if file.place:
        start = "{}\n" if text is None and file.path.suffix != ".toml" else text or ""
        text = mcp_entries.add_server(start, file.place, file.tools)
    return text


def _uninstalled(file: ClientFile, before: str | None, note: dict[str, Any]) -> str | None:
    """A file that has nothing of livectx's is not even parsed, so that a broken one is not in the way."""
    text = before
    if file.place and text and '/bin/livectx"' in text:
        text = mcp_entries.remove_server(text, file.place, keep_section=note.get("keep_section", False))
    if file.has_hooks and text and f'/bin/hook\\" {file.client.name} ' in text.replace("\\/", "/"):
        text = _without_hooks(text, file.client, note)
    is_emptied = text != before and "was" in note and (text or "").strip() in ("", "{}")
    return note["was"] if is_emptied else text


def _install_note(file: ClientFile, before: str | None, known: dict[str, Any]) -> dict[str, Any] | None:
    """Return None if the file has livectx's entries already, so that what was noted before them stays."""
    note = None
    if file.has_hooks and not is_installed(file.client):
        note = known = _note(file.path, before) | _hooks_note(before, file.client)
    if file.tools == "none":
        return note
    if file.place and mcp_entries.NAME not in ((present := mcp_entries.servers(before or "", file.place)) or {}):
        note = (known if file.has_hooks else _note(file.path, before)) | {"keep_section": present is not None}
    return note


def _text_to_add(file: ClientFile) -> str:
    if file.tools == "none" and not file.has_hooks:
        return _text_to_remove(file)
    is_plugin = file.has_hooks and file.client.installer.plugin_name
    lead = "Make this its whole text:" if is_plugin else "Merge this into it, without repeating what it has already:"
    return f"{lead}\n{(_installed(file, None, {}) or '').strip()}"


def _text_to_remove(file: ClientFile) -> str:
    steps = [f"Remove the entry `{mcp_entries.NAME}` from its `{file.place.section}`."] if file.place else []
    if file.has_hooks and file.client.installer.plugin_name:
        steps.append("Delete it.")
    elif file.has_hooks:
        steps.append(f"Remove each hook whose command is:\n{json.dumps(hook_command(file.client))}")
    return " ".join(steps)


def _left(file: ClientFile, error: SettingsError | UnreadableError | OSError, by_hand: str) -> SettingsEdit:
    if isinstance(error, OSError):
        obstacle = f"cannot be read ({error.strerror})"
    else:
        obstacle = error.obstacle if isinstance(error, UnreadableError) else str(error)
    return SettingsEdit(file.path, None, None, by_hand=by_hand, obstacle=obstacle)


def is_installed(client: Client, environment: Environment = os.environ) -> bool:
    """Whether any of its entries is there. Raises SettingsError."""
    text = read_if_present(client.installer.hook_file(environment)) or ""
    is_plugin = client.installer.plugin_name
    return text.startswith(_OUR_PLUGIN) if is_plugin else bool(hook_entries.installed_entries(text, client))


def is_outdated(client: Client, environment: Environment) -> bool:
    """Whether `install` would change its hooks. Raises SettingsError."""
    text = read_if_present(client.installer.hook_file(environment))
    return _with_hooks(text, client) != text


def awaits_trust(client: Client, environment: Environment) -> bool:
    """Whether it skips some of livectx's entries until the user trusts them. Raises SettingsError."""
    text = "" if client.installer.plugin_name else read_if_present(client.installer.hook_file(environment)) or ""
    return client.installer.awaits_user(environment, hook_entries.installed_entries(text, client))


def _with_hooks(text: str | None, client: Client) -> str:
    if plugin := client.installer.plugin(hook_command(client)):
        if text and not text.startswith(_OUR_PLUGIN):
            raise SettingsError("was not written by livectx")
        return plugin
    return hook_entries.add_entries("{}\n" if text is None else text, client)


def _without_hooks(text: str, client: Client, note: dict[str, Any]) -> str | None:
    if client.installer.plugin_name:
        return None if text.startswith(_OUR_PLUGIN) else text
    return hook_entries.remove_entries(text, client, note.get("keep", ()), note.get("added", ()))


def _note(path: Path, text: str | None) -> dict[str, Any]:
    """What uninstalling must know to leave a file as it is now."""
    note: dict[str, Any] = {}
    if missing := [folder for folder in path.parents if not folder.exists()]:
        note["folder"] = str(missing[-1])
    if text is None or is_blank(text):
        note["was"] = text
    return note


def _hooks_note(text: str | None, client: Client) -> dict[str, Any]:
    if client.installer.plugin_name:
        return {}
    settings = hook_entries.read_settings(text or "", client)
    added = [key for key, _ in client.installer.preamble if key not in settings]
    return {"keep": hook_entries.empty_names(text or "", client), "added": added}


def _read_notes(home: Home) -> dict[str, Any]:
    try:
        return dict(read_versioned(home.installed, _FORMAT)["files"])
    except (FileNotFoundError, ValueError, KeyError, TypeError):
        return {}


def _notes_edit(home: Home, notes: dict[str, Any]) -> SettingsEdit:
    after = json.dumps({"format": _FORMAT, "files": notes}) if notes else None
    return SettingsEdit(home.installed, read_if_present(home.installed), after)
