"""Reading `config.yaml`, with a plain message for each mistake in it."""

import difflib
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any, get_args

import yaml
from pydantic import BaseModel, ValidationError

from livectx.core.settings.config import Config, folder_glob, listed
from livectx.plumbing.errors import ConfigError
from livectx.plumbing.home import Home

_KEY_AT_LINE_START = re.compile(r"""^[ \t{]*["']?(\w+)["']?(?:[ \t]*[:=]|(?=\s+[-\[]))""", re.MULTILINE)


class _Loader(yaml.SafeLoader):
    """Refuses a repeated key. PyYAML keeps the last, so that a second `exclude` would undo the first."""

    def compose_mapping_node(self, anchor: Any) -> yaml.MappingNode:
        node, seen = super().compose_mapping_node(anchor), set()
        for key in (key for key, _ in node.value if isinstance(key, yaml.ScalarNode)):
            if key.value in seen:
                raise yaml.MarkedYAMLError(problem=f"`{key.value}` is given twice", problem_mark=key.start_mark)
            seen.add(key.value)
        return node


def load_config(home: Home) -> Config:
    try:
        given = yaml.load(home.config.read_text(encoding="utf-8-sig"), _Loader)
    except FileNotFoundError:
        given = None
    except OSError as error:
        raise ConfigError(f"{home.config} cannot be read ({error.strerror}); mend it and try again.") from None
    except UnicodeDecodeError:
        raise ConfigError(f"{home.config} is not UTF-8; save it as UTF-8.") from None
    except (yaml.YAMLError, ValueError, RecursionError) as error:
        # The parser's own message quotes the line, which may hold a password.
        mark = getattr(error, "problem_mark", None)
        place = f" on line {mark.line + 1}" if mark else ""
        cause = getattr(error, "problem", None) or "it cannot be parsed"
        raise ConfigError(f"{home.config} is not valid YAML{place} ({cause}); mend it and try again.") from None
    config = parse_config({} if given is None else given, home.path, str(home.config))
    kept = None if "node" in config.model_fields_set else home.kept_node_name()
    return config.model_copy(update={"node": kept}) if kept else config


def with_refused_limits(earlier: Config, home: Home) -> Config:
    """The settings that hold while `config.yaml` is wrong: the earlier ones, with its `exclude` and `review: all`.

    A mistake elsewhere in the file must not let in what it was meant to keep out.
    """
    text, exclude = "", dict.fromkeys(earlier.exclude)
    with suppress(OSError):
        text = home.config.read_text(encoding="utf-8-sig", errors="replace")
    for entry in _entries_under("exclude", text):
        with suppress(ValueError):
            exclude[folder_glob(entry)] = None
    review = "all" if "all" in _entries_under("review", text) else earlier.review
    return earlier.model_copy(update={"exclude": tuple(exclude), "review": review})


def _entries_under(wanted: str, text: str) -> Iterator[str]:
    """Each key's value is read by itself, since the whole may not be YAML. The key may be misspelt too."""
    _, *parts = _KEY_AT_LINE_START.split(text)
    for key, value in zip(parts[::2], parts[1::2], strict=True):
        if not difflib.get_close_matches(key.lower(), [wanted], cutoff=0.8):
            continue
        try:
            entries = listed(yaml.load(value, yaml.BaseLoader))
        except (yaml.YAMLError, RecursionError):
            entries = None
        if not isinstance(entries, list):
            pieces = re.split(r"[,\n]", re.sub(r"\s#.*", "", value))
            entries = [piece.lstrip(" \t-[\"'").rstrip(" \t]\"'") for piece in pieces]
        yield from (entry for entry in entries if entry and isinstance(entry, str))


def parse_config(given: object, base: Path, source: str) -> Config:
    """Relative paths count from `base`; `source` is named in messages."""
    try:
        return Config.model_validate(given, context=str(base))
    except ValidationError as error:
        first = error.errors(include_input=False, include_url=False)[0]
        raise ConfigError(f"{source}: {_explain(first['loc'], first['type'], first['msg'])}") from None


def _explain(location: tuple[int | str, ...], kind: str, message: str) -> str:
    key = "".join(f"[{part}]" if isinstance(part, int) else f".{part}" for part in location).lstrip(".")
    if kind == "extra_forbidden":
        names = list(_section_at(location[:-1]).model_fields)
        nearest = difflib.get_close_matches(str(location[-1]).lower(), names, n=1, cutoff=0)[0]
        return f"`{key}` is not a known key; the nearest is `{nearest}`."
    if kind == "missing":
        return f"`{key}` is missing; add it."
    plain = {"model_type": "it must be `key: value` lines", "tuple_type": "it must be a list, such as [a, b]"}
    reason = plain.get(kind, message.removeprefix("Value error, ").replace("Input should", "it must"))
    return f"{f'`{key}`' if key else 'the file'} is wrong: {reason}."


def _section_at(location: tuple[int | str, ...]) -> type[BaseModel]:
    section: Any = Config
    for part in location:
        section = get_args(section)[0] if isinstance(part, int) else section.model_fields[part].annotation
    return section  # type: ignore[no-any-return]
