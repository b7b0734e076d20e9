"""Reading the loosely typed values that clients supply: payloads, settings and the environment."""

import os
from collections.abc import Mapping
from typing import Any

Json = dict[str, Any]
Environment = Mapping[str, str]


def user_home(environment: Environment) -> str:
    return environment.get("HOME") or os.path.expanduser("~")


def count_at(payload: Mapping[str, Any], key: str) -> int:
    value = payload.get(key)
    return value if isinstance(value, int) and value > 0 else 0


def text_at(payload: Mapping[str, Any], key: str) -> str:
    value = payload.get(key)
    return value.encode(errors="replace").decode().replace("\0", "") if isinstance(value, str) else ""
