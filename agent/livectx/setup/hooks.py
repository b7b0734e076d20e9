"""The edits that install or remove the hooks and the MCP entry."""

import json
import os
import shlex
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from livectx import hook
from livectx.clients.client import Client
from livectx.errors import LivectxError
from livectx.home import Home, read_versioned
from livectx.setup import hook_entries, mcp_entries
from livectx.setup.edits import Edit, read_if_present
from livectx.setup.hook_entries import SettingsError, hook_command
from livectx.text.json_text import is_blank

_FORMAT = 1
_OUR_PLUGIN = "// Written by livectx."
# The names of the plugin's handlers for those two jobs.
_PLUGIN_DELIVERS, _PLUGIN_GUARDS = '"experimental.chat.system.transform"', '"tool.execute.before"'


def launcher_text() -> str:
    """`-IS` skips `site`, which is most of an interpreter's start."""
    return f'#!/bin/sh\nexec {shlex.join([sys.executable, "-IS", os.path.abspath(hook.__file__)])} "$@"\n'


def program_text(home: Home) -> str:
    """Some clients give an MCP server almost no environment, so this names the home itself."""
    command = shlex.join([sys.executable, "-P", "-m", "livectx"])
    return f'#!/bin/sh\nLIVECTX_HOME={shlex.quote(str(home.path))} exec {command} "$@"\n'


def plan_install(home: Home, clients: Sequence[Client]) -> list[Edit]:
    notes, edits = _read_notes(home), dict[Path, Edit]()
    for client in clients:
        path, place = client.installer.hook_file(os.environ), client.installer.mcp_place(os.environ, str(home.program))
        with _editing(edits, path) as edit:
            if not is_installed(client):
                notes[str(path)] = _note(path, edit.before) | _hooks_note(edit.before, client)
            edits[path] = edit._replace(after=_with_hooks(edit.after, client))
        with _editing(edits, place.path) as edit:
            present = mcp_entries.servers(edit.before or "", place)
            if mcp_entries.NAME not in (present or {}):
                known = notes.get(str(path), {}) if place.path == path else _note(place.path, edit.before)
                notes[str(place.path)] = known | {"keep_section": present is not None}
            start = "{}\n" if edit.after is None and place.path.suffix != ".toml" else edit.after or ""
            edits[place.path] = edit._replace(after=mcp_entries.add_server(start, place))
    scripts = {home.launcher: launcher_text(), home.program: program_text(home)}
    launchers = (Edit(path, read_if_present(path), text, executable=True) for path, text in scripts.items())
    return [*launchers, _notes_edit(home, notes), *edits.values()]


def plan_uninstall(home: Home, clients: Sequence[Client]) -> list[Edit]:
    """A file that has nothing of livectx's is not even parsed, so that a broken one is not in the way."""
    notes, edits = _read_notes(home), dict[Path, Edit]()
    for client in clients:
        path, place = client.installer.hook_file(os.environ), client.installer.mcp_place(os.environ, str(home.program))
        with _editing(edits, place.path) as edit:
            if edit.after and '/bin/livectx"' in edit.after:
                keep = notes.get(str(place.path), {}).get("keep_section", False)
                edits[place.path] = edit._replace(after=mcp_entries.remove_server(edit.after, place, keep_section=keep))
        with _editing(edits, path) as edit:
            if edit.after and f'/bin/hook\\" {client.name} ' in edit.after.replace("\\/", "/"):
                edits[path] = edit._replace(after=_without_hooks(edit.after, client, notes.get(str(path), {})))
        for own in dict.fromkeys((place.path, path)):
            note = notes.pop(str(own), {})
            if own in edits:
                emptied = "was" in note and (edits[own].after or "").strip() in ("", "{}")
                after = note["was"] if emptied else edits[own].after
                edits[own] = edits[own]._replace(after=after, made_folder=note.get("folder"))
    return [*edits.values(), _notes_edit(home, notes)]


@contextmanager
def _editing(edits: dict[Path, Edit], path: Path) -> Iterator[Edit]:
    """The edit to a file so far. Hooks and the MCP entry may share one."""
    text = read_if_present(path)
    try:
        yield edits.get(path) or Edit(path, text, text)
    except SettingsError as error:
        raise LivectxError(f"{path} {error}, so nothing was changed; mend or move it, and try again.") from None


def is_installed(client: Client) -> bool:
    """Whether any of its entries is there. Raises SettingsError."""
    text = read_if_present(client.installer.hook_file(os.environ)) or ""
    return text.startswith(_OUR_PLUGIN) if client.installer.plugin("") else bool(hook_entries.positions(text, client))


def is_complete(client: Client) -> bool:
    """Whether it has all that delivering rules needs, as an installation from before guards does."""
    text = read_if_present(client.installer.hook_file(os.environ)) or ""
    if client.installer.plugin(""):
        return json.dumps(hook_command(client)) in text and _PLUGIN_DELIVERS in text
    has_preamble = all(key in hook_entries.read_settings(text, client) for key, _ in client.installer.preamble)
    return has_preamble and client.installer.hook_entries("").keys() <= hook_entries.positions(text, client).keys()


def has_guard_entries(client: Client) -> bool:
    text = read_if_present(client.installer.hook_file(os.environ)) or ""
    if client.installer.plugin(""):
        return _PLUGIN_GUARDS in text
    return client.installer.guard_entries("").keys() <= hook_entries.positions(text, client).keys()


def _with_hooks(text: str | None, client: Client) -> str:
    if plugin := client.installer.plugin(hook_command(client)):
        if text and not text.startswith(_OUR_PLUGIN):
            raise SettingsError("was not written by livectx")
        return plugin
    return hook_entries.add_entries("{}\n" if text is None else text, client)


def _without_hooks(text: str, client: Client, note: dict[str, Any]) -> str | None:
    if client.installer.plugin(""):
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
    if client.installer.plugin(""):
        return {}
    settings = hook_entries.read_settings(text or "", client)
    added = [key for key, _ in client.installer.preamble if key not in settings]
    return {"keep": hook_entries.empty_names(text or "", client), "added": added}


def _read_notes(home: Home) -> dict[str, Any]:
    try:
        return dict(read_versioned(home.installed, _FORMAT)["files"])
    except (FileNotFoundError, ValueError, KeyError, TypeError):
        return {}


def _notes_edit(home: Home, notes: dict[str, Any]) -> Edit:
    after = json.dumps({"format": _FORMAT, "files": notes}) if notes else None
    return Edit(home.installed, read_if_present(home.installed), after)
