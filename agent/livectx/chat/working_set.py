"""The files and symbols that a coding session is working on, and their words. Pure.

Only names are kept, in `state.db`, so that no hook waits for Redis. A name in a prompt or a search may be a password.
So it stays in memory until the compaction, and is listed only if one of the listed files has it, other than as a
value.
"""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

from livectx.chat.symbols import defined_symbols
from livectx.text.measure import estimate_tokens

_MOST_FILES = 40
_MOST_SYMBOLS = 12
_LONGEST_SYMBOL = 80
_OPENING = "Before the compaction, this session was working on these, the latest first:"


class Visit(NamedTuple):
    path: str
    """Relative to the project."""
    edited: bool = False
    lines: str = ""
    symbols: tuple[str, ...] = ()


@dataclass(frozen=True)
class WorkingSet:
    """A working set holds the files and symbols that a session is working on, the latest first."""

    files: tuple[Visit, ...] = ()
    symbols: tuple[str, ...] = ()
    """Those that were named or searched for, and that stood in one of the files at a compaction."""

    def after(self, visits: Iterable[Visit], symbols: Iterable[str]) -> Self:
        files = {visit.path: visit for visit in reversed(self.files)}
        for visit in visits:
            old = files.pop(visit.path, visit)
            known = _some((*visit.symbols, *old.symbols))
            files[visit.path] = Visit(visit.path, visit.edited or old.edited, visit.lines or old.lines, known)
        # However much is read afterwards, what was edited is the work itself.
        ranked = sorted(files.values(), key=lambda visit: visit.edited)[::-1]
        return replace(self, files=tuple(ranked[:_MOST_FILES]), symbols=_some((*symbols, *self.symbols)))

    def words(self, tokens: int) -> str:
        """As much as fits, or nothing."""
        lines, tokens = list[str](), tokens - estimate_tokens(_OPENING)
        for line in self._lines():
            if (cost := estimate_tokens(f"\n{line}")) <= tokens:
                lines.append(line)
                tokens -= cost
        return "\n".join((_OPENING, *lines)) if lines else ""

    def _lines(self) -> Iterator[str]:
        for visit in self.files:
            place = f"{visit.path}:{visit.lines}" if visit.lines else visit.path
            symbols = f" ({', '.join(visit.symbols)})" if visit.symbols else ""
            yield f"- {'Edited' if visit.edited else 'Looked at'} `{place}`{symbols}"
        if self.symbols:
            yield f"- Symbols named or searched for: {', '.join(self.symbols)}"


def stands_in(symbol: str, code: str) -> bool:
    """Whether each name in a symbol such as `Cart.total` is in the code, other than as a value, which may be a key."""
    return all(
        name in code and re.search(rf"""{name}(?!\w)(?<![\w"'`=:]{name})(?<![=:] {name})""", code)
        for name in re.findall(r"\w+", symbol)
    )


def enclosing_symbols(code: str, fragment: str) -> list[str]:
    """The definitions inside which a fragment stands, the innermost first, as far as indentation tells."""
    if not (wanted := fragment.strip()) or (at := code.find(wanted)) < 0:
        return []
    *above, own = code[:at].split("\n")
    found, depth = [], len(own) - len(own.lstrip())
    for line in reversed(above):
        if depth == 0:
            break
        # A signature may end on a line of its own, as deep as it began.
        if (text := line.lstrip()) and text[0] not in ")]{#" and (indent := len(line) - len(text)) < depth:
            found += defined_symbols(line)
            depth = indent
    return found


def _some(symbols: Iterable[str]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(symbol for symbol in symbols if len(symbol) <= _LONGEST_SYMBOL))[:_MOST_SYMBOLS]
