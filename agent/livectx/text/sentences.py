"""A block's text as sentences, or as lines where it is code, each with a form that is blind to layout and emphasis."""

import re
import textwrap
from collections.abc import Sequence
from typing import NamedTuple

from livectx.text.blocks import HEADING_NUMBER, LIST_MARKER, QUOTE_MARKERS, Block, Kind, flow, table_cells

CODE_SPAN = r"`[^`]*`"
# Where a mark of emphasis stood. Markdown does not allow this character, so no text needs it.
_GAP = "\0"
_OPENING_CHARACTERS = 40
_DELIMITER = re.compile(rf"{CODE_SPAN}|\*+|_+")
_NO_SENTENCE_END = r"(?<!\be\.g\.)(?<!\bi\.e\.)(?<!\betc\.)(?<!\bvs\.)(?<!\bcf\.)(?<!\.\.)"
_SENTENCE_END = re.compile(
    rf"{CODE_SPAN}|([.!?]{_NO_SENTENCE_END}[\0)\"'\u201d\u2019]*(?= )|[\u3002\uff01\uff1f][\0\u300d\uff09]*)"
)
_MAY_END_SENTENCE = re.compile(r"[.!?][\0)\"'\u201d\u2019]* |[\u3002\uff01\uff1f]")
# A block with more signs is no prose, and reading them one by one would take seconds.
_MOST_EMPHASIS_SIGNS = 20_000
_FENCE_LINE = re.compile(r"\s*(?:```|~~~)")
_WORD = re.compile(rf"{CODE_SPAN}|[\u3040-\u9fff]|[^\W\u3040-\u9fff]+(?:[-./'\u2019:][^\W\u3040-\u9fff]+)*|\S")
_PUNCTUATION = frozenset(".,;:()\u3002\u3001\uff0c\u2014\u2013")


class Sentence(NamedTuple):
    """A sentence is one of prose, a row of a table, or a line of code."""

    text: str
    plain: str
    """Two sentences with the same plain form say the same."""

    @property
    def opening(self) -> str:
        return self.plain.strip()[:_OPENING_CHARACTERS]


class Word(NamedTuple):
    plain: str
    start: int
    end: int


def sentences_of(parts: Sequence[Block]) -> list[Sentence]:
    """Those of one block, which is given as its parts."""
    text, kind = "".join(part.text for part in parts), parts[0].kind
    if kind == "heading":
        title = HEADING_NUMBER.sub("", flow(text.partition("\n")[0]).strip("# "))
        return [Sentence(title, without_emphasis(title))]
    if is_code(parts[0]):
        return [Sentence(line, line) for line in textwrap.dedent(text).split("\n")]
    if kind == "row":
        row = text.partition("\n")[0]
        return [Sentence(flow(row), without_emphasis(table_cells(row)))]
    prose = flow(without_markers(text, kind))
    masked = _mask_emphasis(prose)
    if not _MAY_END_SENTENCE.search(masked):
        return [Sentence(prose, masked.replace(_GAP, ""))] if prose else []
    ends = [found.end() for found in _SENTENCE_END.finditer(masked) if found[1]]
    spans = zip([0, *ends], [*ends, len(prose)], strict=True)
    found = (Sentence(prose[start:end].strip(), masked[start:end].replace(_GAP, "").strip()) for start, end in spans)
    return [sentence for sentence in found if sentence.text]


def is_code(block: Block) -> bool:
    return block.kind == "code" or (block.kind == "item" and is_fence_line(LIST_MARKER.sub("", block.text)))


def without_markers(text: str, kind: Kind) -> str:
    if kind == "item":
        return LIST_MARKER.sub("", text)
    return QUOTE_MARKERS.sub("", text) if text.lstrip().startswith(">") else text


def without_emphasis(text: str) -> str:
    return _mask_emphasis(text).replace(_GAP, "")


def is_fence_line(line: str) -> bool:
    return bool(_FENCE_LINE.match(line))


def split_words(text: str) -> list[Word]:
    """Words, code spans and signs. Commas and the like are left out, since they change with any added clause."""
    return [Word(found[0], *found.span()) for found in _WORD.finditer(text) if found[0] not in _PUNCTUATION]


def word_set(text: str) -> frozenset[str]:
    """The words in lower case, those inside code spans too, and no signs."""
    return frozenset(word for word in _WORD.findall(text.replace("`", " ").casefold()) if word[0].isalnum())


def _mask_emphasis(text: str) -> str:
    """The text with a gap for each sign of emphasis. Globs, products and names such as `__init__.py` keep theirs."""
    if not 0 < text.count("*") + text.count("_") <= _MOST_EMPHASIS_SIGNS:
        return text
    characters, padded = list(text), f" {text}  "
    open_signs: dict[str, list[int]] = {"*": [], "_": []}
    for found in _DELIMITER.finditer(text):
        if found[0][0] == "`":
            continue
        (start, end), waiting = found.span(), open_signs[found[0][0]]
        before, after = padded[start], padded[end + 1 : end + 3]
        if len(waiting) >= end - start and _closes(before, after):
            for at in range(start, end):
                characters[at] = characters[waiting.pop()] = _GAP
        elif _opens(before, after):
            waiting.extend(range(start, end))
    return "".join(characters)


def _opens(before: str, after: str) -> bool:
    return not (_is_in_name(before) or before in "\\." or after[0].isspace() or after[0] in "/.")


def _closes(before: str, after: str) -> bool:
    has_extension = after[0] == "." and _is_in_name(after[1])
    return not (before.isspace() or before in "\\/" or _is_in_name(after[0]) or has_extension)


def _is_in_name(character: str) -> bool:
    return character == "/" or (character.isascii() and character.isalnum())
