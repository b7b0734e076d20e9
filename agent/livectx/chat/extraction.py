"""The code, files and symbols in a message, found in time linear in its size."""

import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass

from livectx.chat.references import extract_file_references
from livectx.chat.symbols import defined_symbols, marked_symbols
from livectx.text.markdown import Fence, find_fences, with_line_feeds
from livectx.text.measure import estimate_tokens

_LANGUAGE = re.compile(r"\{?\.?([A-Za-z][\w+#-]{0,39}+)(?![=./\\]|:\\)")
_COMMENT = re.compile(r"\s*(?:#(?!!|include|import)|//|--|/\*|<!--|;)\s*(?:(?:file(?:name)?|path):\s*)?(\S+)", re.I)


@dataclass(frozen=True)
class CodeBlock:
    """A code block is the content of a fence, and the file that it is from if the message says so."""

    language: str
    code: str
    line_count: int
    tokens: int
    file: str | None = None
    message: int = 0
    """In a chat, the number of its message, counted from 1."""


def extract_code_blocks(text: str, *, count_tokens: Callable[[str], int] = estimate_tokens) -> list[CodeBlock]:
    """The fenced code, in order. A fence that is never closed runs to the end of its list item, quote or message."""
    return [_block(prose, fence, count_tokens) for prose, fence in _sections(text) if fence]


def extract_symbols(text: str) -> list[str]:
    """The names that fenced code defines or that prose marks as code: in order, and each once."""
    return _symbols(_sections(text))


def extract_code_and_symbols(text: str, count_tokens: Callable[[str], int]) -> tuple[list[CodeBlock], list[str]]:
    """Both, from one parse."""
    sections = list(_sections(text))
    return [_block(prose, fence, count_tokens) for prose, fence in sections if fence], _symbols(sections)


def _block(prose: str, fence: Fence, count_tokens: Callable[[str], int]) -> CodeBlock:
    language = match[1].lower() if (match := _LANGUAGE.match(fence.info)) else ""
    lines = fence.code.count("\n") + 1 if fence.code else 0
    return CodeBlock(language, fence.code, lines, count_tokens(fence.code), _file(prose, fence))


def _symbols(sections: Iterable[tuple[str, Fence | None]]) -> list[str]:
    names = []
    for prose, fence in sections:
        names += marked_symbols(prose)
        if fence:
            names += defined_symbols(fence.code)
    return list(dict.fromkeys(names))


def _sections(text: str) -> Iterator[tuple[str, Fence | None]]:
    """Each fence with the prose before it, and then the prose that is left."""
    text = with_line_feeds(text.removeprefix("\ufeff"))
    lines, position = text.split("\n"), 0
    for fence in find_fences(text):
        yield "\n".join(lines[position : fence.start]), fence
        position = fence.end
    yield "\n".join(lines[position:]), None


def _file(prose: str, fence: Fence) -> str | None:
    comment = _COMMENT.match(fence.code.partition("\n")[0])
    lead = prose.rstrip("> \t\n").rpartition("\n")[2]
    for place in (fence.info, comment[1] if comment else "", lead):
        paths = {reference.path for reference in extract_file_references(place)}
        if len(paths) == 1:
            return paths.pop()
    return None
