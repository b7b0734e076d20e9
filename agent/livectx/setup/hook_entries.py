"""livectx's entries in the text of a client's settings. Pure."""

import json
from collections.abc import Collection, Mapping
from typing import Any

from livectx.core.clients.client import Client
from livectx.core.clients.installer import InstalledEntry
from livectx.text import json_text

HOOKS = "hooks"


class SettingsError(ValueError):
    """A client's settings cannot be edited. The message completes "the file ..."."""


def hook_command(client: Client) -> str:
    """The same on every machine and in every release: people keep it in dotfiles, and Codex ties trust to it."""
    arguments = client.name + client.installer.command_suffix
    return f'"${{LIVECTX_HOME:-$HOME/.livectx}}/bin/hook" {arguments} 2>/dev/null || true'


def add_entries(text: str, client: Client) -> str:
    """Make livectx's entries what they should be. Codex ties its trust to an entry's values and its position.

    So one that is right stays untouched, one that differs is changed where it stands, and a new one goes last.
    """
    settings = read_settings(text, client)
    text = json_text.as_object(text)
    for key, value in client.installer.preamble:
        text = text if key in settings else json_text.append(text, [], value, key)
    if HOOKS not in settings:
        text = json_text.append(text, [], {}, HOOKS)
    wanted = _wanted_entries(client)
    # From the last to the first, so that taking one out moves none that is still to come.
    for entry in reversed(installed := installed_entries(text, client)):
        is_first = entry is next(one for one in installed if one.event == entry.event)
        text = _updated(text, client, entry, wanted.get(entry.event) if is_first else None)
    hooks, present = read_settings(text, client)[HOOKS], {entry.event for entry in installed_entries(text, client)}
    for event, content in wanted.items():
        if event not in hooks:
            text = json_text.append(text, [HOOKS], [content], event)
        elif event not in present:
            text = json_text.append(text, [HOOKS, event], content)
    return text


def _updated(text: str, client: Client, entry: InstalledEntry, wanted: dict[str, Any] | None) -> str:
    """With nothing wanted, it is taken out. So it is from a group of the user's, whose matcher must stay as it is."""
    if entry.content == wanted:
        return text
    address = _address(entry)
    if wanted and _at(read_settings(text, client), address[:3]) == entry.content:
        return json_text.replace(text, address[:3], wanted)
    if wanted and entry.content | {HOOKS: wanted.get(HOOKS)} == wanted:
        return json_text.replace(text, address, wanted[HOOKS][0])
    return _without(text, client, entry, keep=[HOOKS])


def remove_entries(text: str, client: Client, keep: Collection[str], added: Collection[str] = ()) -> str:
    """Also removes what that leaves empty, except for the names in `keep`, and then the keys that were `added`."""
    for entry in reversed(installed_entries(text, client)):
        text = _without(text, client, entry, keep)
    settings = read_settings(text, client)
    for key in added if not settings.get(HOOKS) else ():
        text = json_text.remove(text, [key]) if key in settings else text
    return text


def _without(text: str, client: Client, entry: InstalledEntry, keep: Collection[str]) -> str:
    text = json_text.remove(text, address := _address(entry))
    while address := address[:-1]:
        emptied = not _at(read_settings(text, client), address)
        if emptied and len(address) == 4:  # A group with no hooks left goes whole.
            address = address[:-1]
        elif not emptied or address[-1] in keep:
            break
        text = json_text.remove(text, address)
    return text


def installed_entries(text: str, client: Client) -> list[InstalledEntry]:
    command, found = hook_command(client), []
    for event, groups in read_settings(text, client).get(HOOKS, {}).items():
        for number, group in _numbered_objects(groups):
            if command in group.values():
                found.append(InstalledEntry(event, (number,), group))
            for inner, hook in _numbered_objects(group.get(HOOKS)):
                if hook.get("command") == command:
                    found.append(InstalledEntry(event, (number, inner), group | {HOOKS: [hook]}))
    return found


def empty_names(text: str, client: Client) -> list[str]:
    """The containers that the user has left empty, and that `remove_entries` must therefore keep."""
    hooks = read_settings(text, client).get(HOOKS)
    return [HOOKS] if hooks == {} else [event for event, groups in (hooks or {}).items() if groups == []]


def read_settings(text: str, client: Client) -> dict[str, Any]:
    try:
        settings = json_text.parse(json_text.as_object(text), comments=client.installer.allows_comments)
    except json.JSONDecodeError as error:
        raise SettingsError(f"is not valid JSON (line {error.lineno}: {error.msg})") from None
    except RecursionError:
        raise SettingsError("is nested too deeply") from None
    if not isinstance(settings, dict) or not isinstance(hooks := settings.get(HOOKS, {}), dict):
        raise SettingsError(f"must be a JSON object, and so must its `{HOOKS}`")
    for event in _wanted_entries(client):
        if not isinstance(hooks.get(event, []), list):
            raise SettingsError(f"must have a list at `{HOOKS}.{event}`")
    return settings


def _wanted_entries(client: Client) -> Mapping[str, dict[str, Any]]:
    return client.installer.hook_entries(hook_command(client))


def _numbered_objects(listed: object) -> list[tuple[int, dict[str, Any]]]:
    return [(n, one) for n, one in enumerate(listed) if isinstance(one, dict)] if isinstance(listed, list) else []


def _address(entry: InstalledEntry) -> json_text.Address:
    group: json_text.Address = (HOOKS, entry.event, entry.position[0])
    return (*group, HOOKS, entry.position[1]) if len(entry.position) > 1 else group


def _at(value: Any, address: json_text.Address) -> Any:
    for name in address:
        value = value[name]
    return value
