"""Reading the loosely typed values that clients supply: payloads, settings and the environment."""

import os
from collections.abc import Mapping
from typing import Any

from livectx.text.json_text import Json as Json

Environment = Mapping[str, str]


def user_home(environment: Environment) -> str:
    return environment.get("HOME") or os.path.expanduser("~")


def folder_named_by(environment: Environment, variable: str, default: str) -> str:
    """The absolute path in a variable, or else the default. Either may begin with `~`."""
    first, slash, rest = (environment.get(variable) or default).partition("/")
    return os.path.abspath((user_home(environment) if first == "~" else first) + slash + rest)


def count_at(payload: Mapping[str, Any], key: str) -> int:
    value = payload.get(key)
    return value if isinstance(value, int) and value > 0 else 0


def text_at(payload: Mapping[str, Any], key: str) -> str:
    value = payload.get(key)
    return value.encode(errors="replace").decode().replace("\0", "") if isinstance(value, str) else ""
