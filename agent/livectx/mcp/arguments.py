"""A model's arguments to a tool: which count as left out, and what to say when they are wrong. Pure."""

import inspect
import json
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from typing import Any

from pydantic import BaseModel, ValidationError, create_model

from livectx.plumbing.cached import cached_property
from livectx.plumbing.errors import LivectxError
from livectx.text.json_text import Json
from livectx.text.measure import one_line

_TYPES = {
    "string": "text",
    "integer": "a whole number",
    "number": "a number",
    "boolean": "true or false",
    "object": "a JSON object",
}


class Arguments:
    """The arguments of a tool's function, other than the first, which is the caller."""

    def __init__(self, function: Callable[..., object]) -> None:
        _, *self._parameters = inspect.signature(function).parameters.values()

    @cached_property
    def schema(self) -> Json:
        """It has no titles, which would only cost tokens."""
        schema = self._model.model_json_schema()
        for part in (schema, *schema["properties"].values()):
            del part["title"]
        return schema

    def checked(self, given: Json) -> Json:
        given = without_blanks(given, self.schema)
        if refusal := _unknown_arguments(given, self.schema):
            raise LivectxError(refusal)
        wanted = self.schema["properties"]
        parsed = {name: _parsed(value, wanted[name]) for name, value in given.items() if name in wanted}
        try:
            return dict(self._model.model_validate(parsed))
        except ValidationError as error:
            faults = "; ".join(dict.fromkeys(_faults(error, self.schema)))
            raise LivectxError(f"The call was not made: {faults}.") from None

    @cached_property
    def _model(self) -> type[BaseModel]:
        fields: Json = {p.name: (p.annotation, ... if p.default is p.empty else p.default) for p in self._parameters}
        return create_model("Arguments", **fields)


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


def _unknown_arguments(given: Json, schema: Json) -> str | None:
    """What was put there would be lost. A flag is let through, since a client may add one of its own to each call."""
    unknown = [name for name, value in given.items() if name not in schema["properties"] and type(value) is not bool]
    if not unknown:
        return None
    known = ", ".join(f"`{name}`" for name in schema["properties"]) or "none"
    return f"This tool has no argument `{one_line(unknown[0], 60)}`; it takes {known}."


def _parsed(value: object, schema: Json) -> object:
    """Some models write a list, an object or `null` as JSON inside a string."""
    kind = schema.get("anyOf", [schema])[0]
    if isinstance(value, str) and (kind["type"] != "string" or "enum" in kind):
        with suppress(ValueError, RecursionError):
            return json.loads(value)
    return value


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
