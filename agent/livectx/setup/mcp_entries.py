"""The MCP server's entry in the text of a client's settings. Pure."""

import json
import tomllib
from itertools import pairwise
from typing import Any

from livectx.core.clients.installer import McpPlace
from livectx.setup.hook_entries import SettingsError
from livectx.setup.toml_text import remove_table
from livectx.text import json_text

NAME = "livectx"


class InlineServersError(SettingsError):
    """A TOML file has its servers inside braces, to which no table can be added."""


def servers(text: str, place: McpPlace) -> dict[str, Any] | None:
    """The client's servers, or None if it has no such section."""
    try:
        if place.path.suffix == ".toml":
            settings = tomllib.loads(text.removeprefix("\ufeff"))
        else:
            settings = json_text.parse(json_text.as_object(text), comments=place.comments)
    except (ValueError, RecursionError) as error:
        raise SettingsError(f"cannot be parsed ({error})") from None
    if not isinstance(settings, dict) or not isinstance(found := settings.get(place.section), dict | None):
        raise SettingsError(f"must be an object, and so must its `{place.section}`")
    return found


def is_ours(entry: object) -> bool:
    return isinstance(entry, dict) and '/bin/livectx"' in json.dumps(entry, default=str)


def own_entry(text: str, place: McpPlace) -> dict[str, Any] | None:
    entry = (servers(text, place) or {}).get(NAME)
    return entry if is_ours(entry) else None


def is_current(entry: dict[str, Any], place: McpPlace) -> bool:
    command, wanted = entry.get("command"), place.entry["command"]
    return bool(command[:1] == wanted[:1] if isinstance(command, list) else command == wanted)


def lacks_project(entry: dict[str, Any], place: McpPlace) -> bool:
    """Whether the client must tell the server its project, and the entry does not."""
    return "--project" in place.entry.get("args", ()) and "--project" not in str(entry.get("args"))


def tools_of(entry: dict[str, Any]) -> str:
    """The set of tools that an entry asks for."""
    words = _arguments(entry)
    return "core" if "--tools=core" in words or ("--tools", "core") in pairwise(words) else "all"


def with_tools(entry: dict[str, Any], tools: str) -> dict[str, Any]:
    """The entry for all tools has no `--tools`, as in the first release. Any other argument stays."""
    words = _arguments(entry) or ["mcp"]
    kept = [word for before, word in pairwise(["", *words]) if "--tools" not in (before, str(word).partition("=")[0])]
    return entry | {_arguments_key(entry): [*kept, "--tools", "core"] if tools == "core" else kept}


def _arguments(entry: dict[str, Any]) -> list[Any]:
    return words if isinstance(words := entry.get(_arguments_key(entry)), list) else []


def _arguments_key(entry: dict[str, Any]) -> str:
    """OpenCode has the program and its arguments in one list."""
    return "command" if isinstance(entry.get("command"), list) else "args"


def add_server(text: str, place: McpPlace, tools: str | None = None) -> str:
    """Without `tools`, a new entry gets the core tools, and an existing one keeps those that it has.

    The user's own entry of that name is left as it is. Ours is mended if it names another home or lacks the project.
    """
    present, wanted = servers(text, place), place.entry
    if present and NAME in present:
        if not is_ours(entry := present[NAME]):
            return text
        tools = tools or tools_of(entry)
        if is_current(entry, place):
            if not lacks_project(entry, place) and tools == tools_of(entry):
                return text
            if place.path.suffix == ".toml":
                return _with_toml_arguments(text, place, with_tools(entry, tools)["args"])
            # What the user has added to it stays.
            wanted = entry | place.entry if lacks_project(entry, place) else entry
        text = remove_server(text, place, keep_section=True)
    wanted = with_tools(wanted, tools or "core")
    if place.path.suffix == ".toml":
        added = text + _toml_table(text, place.section, wanted)
        try:
            servers(added, place)
        except SettingsError:
            raise InlineServersError(f"has `{place.section}` inside braces, where no table can be added") from None
        return added
    text = json_text.as_object(text)
    if present is None:
        return json_text.append(text, [], {NAME: wanted}, place.section)
    return json_text.append(text, [place.section], wanted, NAME)


def remove_server(text: str, place: McpPlace, *, keep_section: bool) -> str:
    present = servers(text, place)
    if not present or not is_ours(present.get(NAME)):
        return text
    if place.path.suffix != ".toml":
        return json_text.remove(text, [place.section, NAME] if keep_section or len(present) > 1 else [place.section])
    # This also takes back the line end that was added to a file without a final one.
    text = text.removesuffix(_toml_table(text, place.section, with_tools(place.entry, tools_of(present[NAME]))))
    text = remove_table(text, (place.section, NAME))
    # If it is still there, it is inside braces, as in `mcp_servers = { livectx = ... }`.
    return _with_toml_arguments(text, place, None) if NAME in (servers(text, place) or {}) else text


def _with_toml_arguments(text: str, place: McpPlace, arguments: list[str] | None) -> str:
    """With None, the whole entry is removed."""
    import tomlkit

    body = text.removeprefix("\ufeff")
    document: Any = tomlkit.parse(body)
    if arguments is None:
        del document[place.section][NAME]
    else:
        document[place.section][NAME]["args"] = arguments
    return text.removesuffix(body) + tomlkit.dumps(document)


def inline_entry(place: McpPlace, tools: str | None) -> str:
    """The entry as it is written inside TOML's braces."""
    settings = _toml_settings(with_tools(place.entry, tools or "core"))
    return f"{NAME} = {{ {', '.join(settings)} }}"


def _toml_table(text: str, section: str, entry: dict[str, Any]) -> str:
    return ("\r\n" if "\r\n" in text else "\n").join(["", f"[{section}.{NAME}]", *_toml_settings(entry), ""])


def _toml_settings(entry: dict[str, Any]) -> list[str]:
    return [f"{key} = {json.dumps(value, ensure_ascii=False)}" for key, value in entry.items()]
