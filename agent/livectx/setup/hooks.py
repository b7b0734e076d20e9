"""The edits that install or remove the hooks."""

import json
import os
import shlex
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from livectx import hook
from livectx.clients.base import Client
from livectx.errors import LivectxError
from livectx.home import Home, read_versioned
from livectx.setup import hook_entries
from livectx.setup.edits import Edit, read_if_present
from livectx.setup.hook_entries import SettingsError, hook_command

_FORMAT = 1
_OUR_PLUGIN = "// Written by livectx."


def launcher_text() -> str:
    """`-IS` skips `site`, which is most of an interpreter's start."""
    return f'#!/bin/sh\nexec {shlex.join([sys.executable, "-IS", os.path.abspath(hook.__file__)])} "$@"\n'


def plan_install(home: Home, clients: Sequence[Client]) -> list[Edit]:
    notes, edits = _read_notes(home), []
    for client in clients:
        path = client.hook_file(os.environ)
        before = read_if_present(path)
        try:
            if not is_installed(client):
                notes[str(path)] = _note(path, before, client)
            edits.append(Edit(path, before, _with_hooks(before, client)))
        except SettingsError as error:
            raise _refusal(path, error) from None
    launcher = Edit(home.launcher, read_if_present(home.launcher), launcher_text(), executable=True)
    return [launcher, _notes_edit(home, notes), *edits]


def plan_uninstall(home: Home, clients: Sequence[Client]) -> list[Edit]:
    notes, edits = _read_notes(home), []
    for client in clients:
        path = client.hook_file(os.environ)
        note, before = notes.pop(str(path), {}), read_if_present(path)
        # Another client's broken settings must not stand in the way, if livectx was never in them.
        if before is None or f'/bin/hook\\" {client.name} ' not in before.replace("\\/", "/"):
            continue
        try:
            edits.append(Edit(path, before, _without_hooks(before, client, note), made_folder=note.get("folder")))
        except SettingsError as error:
            raise _refusal(path, error) from None
    return [*edits, _notes_edit(home, notes)]


def is_installed(client: Client) -> bool:
    """Whether any of its entries is there. Raises SettingsError."""
    text = read_if_present(client.hook_file(os.environ)) or ""
    return text.startswith(_OUR_PLUGIN) if client.plugin("") else bool(hook_entries.positions(text, client))


def is_complete(client: Client) -> bool:
    text = read_if_present(client.hook_file(os.environ))
    return text == _with_hooks(text, client)


def _with_hooks(text: str | None, client: Client) -> str:
    if plugin := client.plugin(hook_command(client)):
        if text and not text.startswith(_OUR_PLUGIN):
            raise SettingsError("was not written by livectx")
        return plugin
    return hook_entries.add_entries("{}\n" if text is None else text, client)


def _without_hooks(text: str, client: Client, note: dict[str, Any]) -> str | None:
    if client.plugin(""):
        return None if text.startswith(_OUR_PLUGIN) else text
    after = hook_entries.remove_entries(text, client, note.get("keep", ()), note.get("added", ()))
    return note["was"] if "was" in note and after.strip() == "{}" else after


def _note(path: Path, text: str | None, client: Client) -> dict[str, Any]:
    """What uninstalling must know to leave things as they are now."""
    note: dict[str, Any] = {}
    if missing := [folder for folder in path.parents if not folder.exists()]:
        note["folder"] = str(missing[-1])
    if text is None or not text.strip("\ufeff \t\r\n"):
        note["was"] = text
    if not client.plugin(""):
        settings = hook_entries.read_settings(text or "", client)
        note["keep"] = hook_entries.empty_names(text or "", client)
        note["added"] = [key for key, _ in client.preamble if key not in settings]
    return note


def _refusal(path: Path, error: SettingsError) -> LivectxError:
    return LivectxError(f"{path} {error}, so nothing was changed; mend or move it, and try again.")


def _read_notes(home: Home) -> dict[str, Any]:
    try:
        return dict(read_versioned(home.installed, _FORMAT)["files"])
    except (FileNotFoundError, ValueError, KeyError, TypeError):
        return {}


def _notes_edit(home: Home, notes: dict[str, Any]) -> Edit:
    after = json.dumps({"format": _FORMAT, "files": notes}) if notes else None
    return Edit(home.installed, read_if_present(home.installed), after)
