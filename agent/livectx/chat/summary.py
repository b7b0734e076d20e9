"""The default summariser, which needs no model. Pure."""

import re
from collections.abc import Iterable, Sequence

from livectx.chat.extraction import extract_symbols
from livectx.chat.records import Message
from livectx.chat.references import extract_file_references
from livectx.text.measure import one_line

MOST_SUMMARY_BYTES = 16 * 1024
_FIRST_LINES = 3
_MOST_LINES = 30
_SENTENCE_END = re.compile(r"(?<=[.?!\u3002])\s|```|~~~")


def extractive_summary(earlier: str, messages: Sequence[Message]) -> str:
    """Each message's first sentence. The very first lines stay, since they usually say what is wanted."""
    openings = ((m["role"], _SENTENCE_END.split(m["content"].lstrip()[:400], maxsplit=1)[0]) for m in messages)
    lines = [*earlier.splitlines(), *(f"{role}: {one_line(text, 200)}" for role, text in openings if text.strip())]
    return "\n".join(lines[:_FIRST_LINES] + lines[_FIRST_LINES:][_FIRST_LINES - _MOST_LINES :])


def references_in(messages: Iterable[Message]) -> tuple[list[str], list[str]]:
    """The files and symbols, which are kept beside the summary whoever wrote it."""
    texts = [message["content"] for message in messages]
    files = [f"{file.path}:{file.lines}".rstrip(":") for text in texts for file in extract_file_references(text)]
    return files, [symbol for text in texts for symbol in extract_symbols(text)]
