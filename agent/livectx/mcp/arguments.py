"""A model's arguments to a tool: which count as left out, and what to say when they are wrong. Pure."""

from collections.abc import Iterator, Mapping
from typing import Any

from pydantic import ValidationError

from livectx.text.json_text import Json
from livectx.text.measure import one_line

_TYPES = {
    "string": "text",
    "integer": "a whole number",
    "number": "a number",
    "boolean": "true or false",
    "object": "a JSON object",
}


def without_blanks(given: Json, schema: Json) -> Json:
    """Some models fill in every optional argument, with a blank where they have nothing to say."""
    kept = {}
    for name, value in given.items():
        if name in schema.get("required", ()) or (name == "since_days" and value == 0):
            kept[name] = value
            continue
        # In `params` a blank is a value for the statement.
        if isinstance(value, list) and name != "params":
            value = [one for one in value if not _is_blank(one)]
        if not _is_blank(value):
            kept[name] = value
    return kept


def unknown_arguments(given: Json, schema: Json) -> str | None:
    """What was put there would be lost. A flag is let through, since a client may add one of its own to each call."""
    unknown = [name for name, value in given.items() if name not in schema["properties"] and type(value) is not bool]
    if not unknown:
        return None
    known = ", ".join(f"`{name}`" for name in schema["properties"]) or "none"
    return f"This tool has no argument `{one_line(unknown[0], 60)}`; it takes {known}."


def in_a_sentence(error: ValidationError, schema: Json) -> str:
    return f"The call was not made: {'; '.join(dict.fromkeys(_faults(error, schema)))}."


def _faults(error: ValidationError, schema: Json) -> Iterator[str]:
    for fault in error.errors():
        name = str(fault["loc"][0])
        wanted = _described(schema["properties"][name])
        yield (
            f"`{name}` is missing, and must be {wanted}" if fault["type"] == "missing" else f"`{name}` must be {wanted}"
        )


def _described(schema: Mapping[str, Any]) -> str:
    if "anyOf" in schema:
        return _described(schema["anyOf"][0])
    if "enum" in schema:
        return f"one of {', '.join(schema['enum'])}"
    if schema["type"] == "array":
        return "a list of strings" if schema["items"].get("type") == "string" else "a list"
    if "maximum" in schema:
        return f"{_TYPES[schema['type']]} from {schema['minimum']} to {schema['maximum']}"
    return _TYPES[schema["type"]] + (f" of at least {schema['minimum']}" if "minimum" in schema else "")


def _is_blank(value: object) -> bool:
    if isinstance(value, str):
        return not value.strip()
    return value is not False and value in (None, 0, [])
