"""Front matter as people write it, which is often not valid YAML."""

import re
from dataclasses import dataclass, replace
from itertools import accumulate
from typing import Literal

import yaml

from livectx.core.rules.globs import count_patterns, glob_fault, match_everything, split_globs
from livectx.text.controls import without_surrogates
from livectx.text.limits import PATTERNS, PastLimitError
from livectx.text.markdown import split_lines
from livectx.text.measure import one_line

Authority = Literal["absolute", "default"]
DEFAULT_PRIORITY = 50

_KEY = re.compile(r"""["']?([A-Za-z_][\w-]*)["']?\s*:(.*)""")
GLOB_KEYS = ("paths", "globs", "applyto")
_TRANSLATED_KEYS = {"description", "clients", "alwaysapply", *GLOB_KEYS}
KEYS = {"name", "authority", "priority", *_TRANSLATED_KEYS}
_BOOLEANS = {"true": True, "yes": True, "on": True, "false": False, "no": False, "off": False}
# The time that the YAML parser takes grows with the square of the depth.
_DEEPEST_BRACKETS = 32


@dataclass(frozen=True)
class FrontMatter:
    """Front matter is the settings at the top of a rule file. This holds them, with what is wrong in them."""

    name: str = ""
    description: str = ""
    authority: Authority = "default"
    priority: int = DEFAULT_PRIORITY
    clients: tuple[str, ...] = ()
    globs: tuple[str, ...] = ()
    on_request: bool = False
    """Cursor's `alwaysApply: false` without globs: the assistant opens the file when it needs it."""
    others: tuple[str, ...] = ()
    """The lines of all keys but the description and those that say where the rule applies."""
    faults: tuple[str, ...] = ()


def read_front_matter(text: str) -> tuple[FrontMatter, str]:
    """A rule file's settings and its text. A wrong value is a fault, and its default is used."""
    opened, lines = _after_opening(text)
    end = next((number for number, line in enumerate(lines) if line in ("---", "...")), None)
    known = _has_known_key(lines[:end])
    if end is None:
        unclosed = ("its front matter has no closing `---`, so it is read as text",)
        return FrontMatter(faults=unclosed if opened and known else ()), text
    only_fields = _has_only_fields(lines[:end])
    if not ((opened and (known or only_fields)) or (known and only_fields)):
        return FrontMatter(), text
    settings = _interpret({key.lower(): value for key, value in read_fields(lines[:end]).items()})
    kept = {key: chunk for key, chunk in _chunks(lines[:end]).items() if key.lower() not in _TRANSLATED_KEYS}
    others = tuple(line for key, chunk in kept.items() for line in (f"{key}: {chunk[0]}".rstrip(), *chunk[1:]))
    return replace(settings, others=others), "\n".join(lines[end + 1 :])


def split_at_dashes(text: str) -> tuple[list[str], str]:
    """The lines of front matter and the rest, for a client that takes it only between a first `---` and a second."""
    lines = split_lines(text) if text.startswith("---") else [""]
    if lines[0] != "---" or "---" not in lines[1:]:
        return [], text
    end = lines.index("---", 1)
    return lines[1:end], "\n".join(lines[end + 1 :])


def measure_front_matter(text: str) -> int:
    """Return the length of what any client may read as front matter, without parsing it.

    Raise `PastLimitError` if its brackets are nested too deeply to be parsed.
    """
    opened, lines = _after_opening(text)
    # Claude Code reads on past a `...`.
    closing = "---" if "---" in lines else "..."
    head = lines[: lines.index(closing)] if closing in lines else []
    before_dots = head[: head.index("...")] if "..." in head else head
    if not (_has_known_key(head) and (opened or _has_only_fields(before_dots))):
        return 0
    front = "\n".join(head if opened else before_dots)
    if _bracket_depth(front) > _DEEPEST_BRACKETS:
        raise PastLimitError(f"has brackets in its front matter past the limit of {_DEEPEST_BRACKETS} deep")
    return len(front)


def _after_opening(text: str) -> tuple[bool, list[str]]:
    """Return whether the text opens with `---`, and its other lines."""
    lines = split_lines(text.lstrip())
    return (True, lines[1:]) if lines[0] == "---" else (False, lines)


def _has_known_key(lines: list[str]) -> bool:
    return any(key.lower() in KEYS for key in _chunks(lines))


def _has_only_fields(lines: list[str]) -> bool:
    """Without an opening line, only a run of `key: value` lines can be told from a heading."""
    return all(_KEY.match(line) or line.startswith((" ", "\t", "- ")) for line in lines if line)


def _bracket_depth(text: str) -> int:
    steps = (1 if bracket in "[{" else -1 for bracket in re.findall(r"[][{}]", text))
    return max(accumulate(steps, lambda depth, step: max(0, depth + step), initial=0))


def read_fields(lines: list[str]) -> dict[str, list[str]]:
    """Each key's values. Keys are read one by one, so that one which is not YAML spoils no other."""
    return {key: _values(chunk) for key, chunk in _chunks(lines).items() if key.lower() in KEYS}


def key_lines(lines: list[str]) -> dict[str, int]:
    """The number of the line, from 1, on which each key stands."""
    return {found[1]: number for number, line in enumerate(lines, 1) if (found := _KEY.match(line))}


def _chunks(lines: list[str]) -> dict[str, list[str]]:
    indent = next((len(line) - len(line.lstrip()) for line in lines if line.strip()), 0)
    chunks: dict[str, list[str]] = {}
    current: list[str] = []
    for line in lines:
        if found := _KEY.match(line, indent):
            current = chunks[found[1]] = [found[2].strip()]
        else:
            current.append(line)
    return chunks


def usable_globs(values: list[str]) -> tuple[tuple[str, ...], list[str]]:
    """The globs in a field's values, and the faults of those left out. No globs means everywhere.

    Too many patterns in all are one fault, and none is left out, so that a rule with them can be refused as a whole.
    """
    listed = tuple(dict.fromkeys(pattern for value in values for pattern in split_globs(value)))
    if too_many := PATTERNS.fault(count_patterns(listed)):
        return listed, [too_many]
    found = {pattern: glob_fault(pattern) for pattern in listed}
    faults = [f"the glob `{one_line(pattern, 60)}` {fault}" for pattern, fault in found.items() if fault]
    globs = tuple(pattern for pattern, fault in found.items() if not fault)
    return (() if match_everything(globs) else globs), faults


def _values(chunk: list[str]) -> list[str]:
    # YAML would take these openings for a tag or an anchor, and lose the glob.
    if not any(line.lstrip("- ").startswith(("!", "&")) for line in chunk):
        try:
            value = yaml.load("key: " + "\n".join(chunk), yaml.BaseLoader)["key"]
        except (yaml.YAMLError, RecursionError, ValueError, OverflowError):
            # The last two are from an escape past the end of Unicode, such as `\U99999999`.
            value = None
        values = value if isinstance(value, list) else [value]
        if all(isinstance(entry, str) for entry in values):
            return [without_surrogates(entry) for entry in values if entry not in ("", "~", "null")]
    entries = [clean for line in chunk if (clean := f" {line}".partition(" #")[0].strip())]
    if entries and entries[0].startswith("[") and entries[-1].endswith("]"):
        return [" ".join(entries)[1:-1]]
    return [entry.removeprefix("- ").strip() for entry in entries]


def _interpret(fields: dict[str, list[str]]) -> FrontMatter:
    def text(key: str) -> str:
        return " ".join(fields.get(key, [])).strip()

    def wrong(key: str, expected: str) -> None:
        faults.append(f"`{key}` is `{one_line(text(key.lower()), 40)}`, and must be {expected}")

    globs, faults = usable_globs([value for key in GLOB_KEYS for value in fields.get(key, [])])
    authority = text("authority").lower()
    if authority not in ("", "absolute", "default"):
        wrong("authority", "`absolute` or `default`")
    priority = DEFAULT_PRIORITY
    if re.fullmatch(r"100|\d?\d", text("priority")):
        priority = int(text("priority"))
    elif text("priority"):
        wrong("priority", "a whole number from 0 to 100")
    always = _BOOLEANS.get(text("alwaysapply").lower())
    if always is None and text("alwaysapply"):
        wrong("alwaysApply", "`true` or `false`")
    return FrontMatter(
        name=text("name"),
        description=text("description"),
        authority="absolute" if authority == "absolute" else "default",
        priority=priority,
        clients=tuple(name.lower() for value in fields.get("clients", []) for name in split_globs(value)),
        globs=() if always else globs,
        on_request=always is False and not any(fields.get(key) for key in GLOB_KEYS),
        faults=tuple(faults),
    )
