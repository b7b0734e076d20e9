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
from livectx.setup.edits import Edit, read_if_present
from livectx.setup.hook_entries import SettingsError, add_entries, empty_names, installed_events, remove_entries

_FORMAT = 1


def launcher_text() -> str:
    """`-IS` skips `site`, which is most of an interpreter's start."""
    return f'#!/bin/sh\nexec {shlex.join([sys.executable, "-IS", os.path.abspath(hook.__file__)])} "$@"\n'


def plan_install(home: Home, clients: Sequence[Client]) -> list[Edit]:
    notes, edits = _read_notes(home), []
    for client in clients:
        path = client.hook_file(os.environ)
        before = read_if_present(path)
        try:
            if not installed_events(before or "", client):
                blank = before if before is not None and not before.strip("\ufeff \t\r\n") else None
                notes[str(path)] = {
                    "created": before is None,
                    "blank": blank,
                    "keep": empty_names(before or "", client),
                }
            edits.append(Edit(path, before, add_entries("{}\n" if before is None else before, client)))
        except SettingsError as error:
            raise _refusal(path, error) from None
    launcher = Edit(home.launcher, read_if_present(home.launcher), launcher_text(), executable=True)
    return [launcher, _notes_edit(home, notes), *edits]


def plan_uninstall(home: Home, clients: Sequence[Client]) -> list[Edit]:
    notes, edits = _read_notes(home), []
    for client in clients:
        path = client.hook_file(os.environ)
        note = notes.pop(str(path), {})
        if (before := read_if_present(path)) is None:
            continue
        try:
            after: str | None = remove_entries(before, client, note.get("keep", ()))
        except SettingsError as error:
            raise _refusal(path, error) from None
        if after and after.strip() == "{}" and (note.get("created") or note.get("blank") is not None):
            after = note.get("blank")
        edits.append(Edit(path, before, after))
    return [*edits, _notes_edit(home, notes)]


def _refusal(path: Path, error: SettingsError) -> LivectxError:
    return LivectxError(f"{path} {error}, so nothing was changed; mend it and try again.")


def _read_notes(home: Home) -> dict[str, Any]:
    """How each settings file was before the first install, which is how uninstalling leaves it."""
    try:
        return dict(read_versioned(home.installed, _FORMAT)["files"])
    except (FileNotFoundError, ValueError, KeyError, TypeError):
        return {}


def _notes_edit(home: Home, notes: dict[str, Any]) -> Edit:
    after = json.dumps({"format": _FORMAT, "files": notes}) if notes else None
    return Edit(home.installed, read_if_present(home.installed), after)
