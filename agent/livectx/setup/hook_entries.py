"""livectx's entries in the text of a client's settings. Pure."""

import json
from collections.abc import Collection, Iterator
from typing import Any

from livectx.core.clients.client import Client
from livectx.text import json_text

HOOKS = "hooks"


class SettingsError(ValueError):
    """A client's settings cannot be edited. The message completes "the file ..."."""


def hook_command(client: Client) -> str:
    """The same on every machine and in every release: people keep it in dotfiles, and Codex ties trust to it."""
    arguments = " ".join((client.name, *client.installer.hook_options))
    return f'"${{LIVECTX_HOME:-$HOME/.livectx}}/bin/hook" {arguments} 2>/dev/null || true'


def add_entries(text: str, client: Client) -> str:
    """Each goes last, so that the entries already there keep their positions."""
    settings = read_settings(text, client)
    text = json_text.as_object(text)
    for key, value in client.installer.preamble:
        text = text if key in settings else json_text.append(text, [], value, key)
    if HOOKS not in settings:
        text = json_text.append(text, [], {}, HOOKS)
    hooks = settings.get(HOOKS, {})
    present = {address[1] for address in _own_addresses(hooks, client)}
    for event, entry in _all_entries(client).items():
        if event not in hooks:
            text = json_text.append(text, [HOOKS], [entry], event)
        elif event not in present:
            text = json_text.append(text, [HOOKS, event], entry)
    return text


def remove_entries(text: str, client: Client, keep: Collection[str], added: Collection[str] = ()) -> str:
    """Also removes what that leaves empty, except for the names in `keep`, and then the keys that were `added`."""
    while address := next(_own_addresses(read_settings(text, client).get(HOOKS, {}), client), None):
        text = json_text.remove(text, address)
        while address := address[:-1]:
            emptied = not _at(read_settings(text, client), address)
            if emptied and len(address) == 4:  # A group with no hooks left goes whole.
                address = address[:-1]
            elif not emptied or address[-1] in keep:
                break
            text = json_text.remove(text, address)
    settings = read_settings(text, client)
    for key in added if not settings.get(HOOKS) else ():
        text = json_text.remove(text, [key]) if key in settings else text
    return text


def positions(text: str, client: Client) -> dict[str, tuple[int, int]]:
    """For each event that has an entry, the numbers of its group and of its place in that."""
    found = _own_addresses(read_settings(text, client).get(HOOKS, {}), client)
    return {str(at[1]): (int(at[2]), int(at[-1]) if len(at) > 3 else 0) for at in found}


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
    for event in _all_entries(client):
        if not isinstance(hooks.get(event, []), list):
            raise SettingsError(f"must have a list at `{HOOKS}.{event}`")
    return settings


def _all_entries(client: Client) -> dict[str, dict[str, Any]]:
    command = hook_command(client)
    return {**client.installer.hook_entries(command), **client.installer.guard_entries(command)}


def _own_addresses(hooks: dict[str, Any], client: Client) -> Iterator[list[str | int]]:
    def entries(listed: object) -> list[tuple[int, dict[str, Any]]]:
        return [(n, e) for n, e in enumerate(listed) if isinstance(e, dict)] if isinstance(listed, list) else []

    command = hook_command(client)
    for event, groups in hooks.items():
        for number, group in entries(groups):
            if command in group.values():
                yield [HOOKS, event, number]
            for inner, hook in entries(group.get(HOOKS)):
                if hook.get("command") == command:
                    yield [HOOKS, event, number, HOOKS, inner]


def _at(value: Any, address: json_text.Address) -> Any:
    for name in address:
        value = value[name]
    return value
