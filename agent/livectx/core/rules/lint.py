"""What may be wrong with the text of one rule file. Each finding is a line number, a kind and a message."""

import difflib
import re
from collections.abc import Iterator
from itertools import groupby
from typing import Literal, NamedTuple

from livectx.core.rules.front_matter import GLOB_KEYS, KEYS, key_lines, read_front_matter
from livectx.text.credentials import find_credentials
from livectx.text.hidden import find_hidden
from livectx.text.markdown import split_lines

Flavour = Literal["managed", "claude", "cursor", "copilot", "plain"]

_CHARACTERS_SHOWN = 4
_READERS = {"claude": ("Claude Code", "paths"), "cursor": ("Cursor", "globs"), "copilot": ("Copilot", "applyTo")}
_LOOKS_LIKE_FILE = re.compile(r"^(\.{1,2}|~)/|\.(md|mdc|markdown|txt)$", re.IGNORECASE)


class Remark(NamedTuple):
    line: int
    kind: str
    message: str


def flavour_of(path: str) -> Flavour:
    """Who reads the file's front matter."""
    if "/.claude/rules/" in path:
        return "claude"
    if "/.cursor/rules/" in path:
        return "cursor"
    if "/.github/instructions/" in path:
        return "copilot"
    plain = re.search(r"/((CLAUDE|AGENTS|GEMINI|QWEN)[.\w]*\.md|copilot-instructions\.md|\.cursorrules)$", path)
    return "plain" if plain and "/.livectx/rules/" not in path else "managed"


def front_matter_remarks(text: str, flavour: Flavour, *, scoped: bool) -> Iterator[Remark]:
    """`scoped` is whether the file's own reader finds globs in it."""
    (settings, body), lines = read_front_matter(text), split_lines(text)
    keys = key_lines(lines[: len(lines) - body.count("\n") - 1]) if body != text else {}
    for fault in settings.faults if flavour != "plain" else ():
        named = re.match(r"`(\w+)`", fault)
        line = next((at for key, at in keys.items() if named and key.lower() == named[1].lower()), 1)
        yield Remark(line, "front-matter", fault)
    given = [key for key in keys if key.lower() in GLOB_KEYS]
    if flavour == "managed":
        for key, line in keys.items():
            if key.lower() not in KEYS and (near := difflib.get_close_matches(key.lower(), KEYS, n=1, cutoff=0.8)):
                yield Remark(line, "front-matter", f"`{key}` is ignored; the nearest key is `{near[0]}`")
    elif not (settings.globs and given):
        return
    elif flavour == "plain":
        yield Remark(keys[given[0]], "front-matter", f"`{given[0]}` is ignored in this file, which always loads")
    else:
        yield from _scope_remarks(text, {key: keys[key] for key in given}, *_READERS[flavour], scoped=scoped)


def _scope_remarks(text: str, given: dict[str, int], client: str, own: str, *, scoped: bool) -> Iterator[Remark]:
    if not text.startswith("---"):
        yield Remark(1, "front-matter", f"{client} ignores front matter unless the first line is `---`")
    elif own not in given:
        key, line = next(iter(given.items()))
        yield Remark(line, "front-matter", f"{client} ignores `{key}`; it takes its globs from `{own}`")
    elif not scoped:
        yield Remark(given[own], "front-matter", f"{client} ignores front matter that is not YAML; quote the globs")


def credential_remarks(text: str) -> Iterator[Remark]:
    for number, line in enumerate(split_lines(text), 1):
        for kind in find_credentials(line):
            yield Remark(number, "credential", f"holds what looks like {kind}, which every session would be sent")


def hidden_character_remarks(text: str) -> Iterator[Remark]:
    """Each kind is reported once for a line, with its first characters."""
    for (line, kind), stretches in groupby(find_hidden(text), lambda one: (one.line, one.kind)):
        characters = "".join(one.characters for one in stretches)
        sample = characters[:_CHARACTERS_SHOWN].encode("unicode_escape").decode()
        rest = f" and {len(characters) - _CHARACTERS_SHOWN:,} more" if len(characters) > _CHARACTERS_SHOWN else ""
        yield Remark(line, "hidden-characters", f"holds {kind}, which a model reads and you do not see: {sample}{rest}")


def looks_like_file(word: str) -> bool:
    """Whether an `@word` was meant as an import, and not as a package or a person."""
    return bool(_LOOKS_LIKE_FILE.search(word))


def line_of(text: str, part: str) -> int:
    return text.count("\n", 0, max(0, text.find(part))) + 1
