"""Taking a table out of a TOML file's text, so that the rest keeps its layout and comments. Pure."""

import tomllib
from collections.abc import Iterator
from typing import Any


def remove_table(text: str, address: tuple[str, ...]) -> str:
    """Remove the lines that define the table and the tables in it. Comments on lines of their own stay.

    The text must be valid TOML. A table that is written inside another's braces is left.
    """
    kept, table = list[str](), tuple[str, ...]()
    body = text.removeprefix("\ufeff")
    for statement, content in _statements(body):
        is_header = statement.lstrip().startswith("[")
        table = _names(content) if is_header else table
        names = table if is_header else (*table, *_key(statement)) if content else ()
        if names[: len(address)] != address:
            kept.append(statement)
        elif is_header and kept and not kept[-1].strip():
            kept.pop()
    return text[: len(text) - len(body)] + "".join(kept)


def _statements(text: str) -> Iterator[tuple[str, dict[str, Any]]]:
    """Each header, key with its value, comment or blank line: the fewest whole lines that parse by themselves."""
    *ended, last = text.split("\n")
    statement = ""
    for line in (*(f"{line}\n" for line in ended), last):
        statement += line
        if (content := _parsed(statement)) is not None:
            yield statement, content
            statement = ""


def _key(statement: str) -> tuple[str, ...]:
    """A quoted key may have `=` in it, so each is tried as the key's end."""
    ends = (at for at, character in enumerate(statement) if character == "=")
    return _names(next(filter(None, (_parsed(statement[:end] + "= 0") for end in ends))))


def _names(content: object) -> tuple[str, ...]:
    """The parts of the one dotted name that a statement defines."""
    if not isinstance(content, dict) or not content:
        return ()
    ((name, inner),) = content.items()
    return (name, *_names(inner))


def _parsed(text: str) -> dict[str, Any] | None:
    try:
        return tomllib.loads(text)
    except tomllib.TOMLDecodeError:
        return None
