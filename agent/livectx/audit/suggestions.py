"""The marks that livectx suggests for a project's rules. Pure. `docs/audit.md` says which sentences get one."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice, takewhile

from livectx.audit.placed_blocks import PlacedBlock, placed_blocks
from livectx.audit.plain_sentences import has_condition, marks_of_lead, marks_of_sentence
from livectx.core.guards.guard import invocation_of
from livectx.core.guards.mark_syntax import Mark
from livectx.core.guards.triggers import read_mark
from livectx.core.rules.model import MIRROR, Rule
from livectx.text.blocks import Block
from livectx.text.sentences import CODE_SPAN, Sentence, is_code, is_fence_line, sentences_of
from livectx.text.shell.invocations import invocations, is_run

_LONGEST_SENTENCE = 500
_MOST_LISTED = 8
_SPAN = re.compile(CODE_SPAN)
_EXCEPTION = re.compile(r"\b(?:unless|except|exceptions?|however|but|only|fine|okay|allowed|skip|if you)\b", re.I)
_NARROWING_TITLE = re.compile(
    r"\b(?:if|when|unless|while|during|optional|examples?|bad|wrong|releas\w+|windows|macos|linux|ci|production)\b",
    re.I,
)
_NEGATION = re.compile(r"\b(?:not|never|no|don['\u2019]t|avoid|instead|rather|forbidden|banned|prohibited)\b", re.I)
_LISTED_CODE = re.compile(r"(?:\[[ x]\] )?(?:[Rr]un )?`([^`]+)`(?:\.| pass(?:es)?\.?|(?::| [-\u2014\u2013(]).*)?")
_ALTERNATIVE = re.compile(r"\b(?:or|alternative(?:ly)?|either|instead)\b", re.I)


@dataclass(frozen=True)
class Suggestion:
    rule: Rule
    line: int
    """That on which the sentence begins in the rule's file, from 1."""
    sentence: str
    mark: str


def suggest(rules: Iterable[Rule]) -> list[Suggestion]:
    """In the order of the rules and their lines. A rule is not given a mark that it has, or the same one twice."""
    return [found for rule in rules if rule.kind is not MIRROR for found in _suggestions(rule)]


def count_statements(rules: Iterable[Rule]) -> int:
    """Count the list items and paragraphs."""
    blocks = (block for rule in rules if rule.kind is not MIRROR for block, _, _ in placed_blocks(rule))
    return sum(block.kind in ("item", "text") for block in blocks)


def _suggestions(rule: Rule) -> Iterator[Suggestion]:
    blocks = placed_blocks(rule)
    known = {read_mark(mark.words) for mark in rule.marked.marks}
    marked = {one.block.place for one in blocks if one.has_mark}
    for at, placed in enumerate(blocks):
        block = placed.block
        is_marked = any(block.place[:depth] in marked for depth in range(1, len(block.place) + 1))
        if is_marked or block.parts > 1 or is_code(block) or "<!--" in block.text or _is_narrowed(block):
            continue
        for sentence, mark in _marks(block, _under(blocks, at)):
            if mark not in known and read_mark(str(mark)) == mark and not _refuses_advice(mark, placed, blocks):
                known.add(mark)
                yield Suggestion(rule, _line_of(sentence, placed), sentence.text, str(mark))


def _is_narrowed(block: Block) -> bool:
    """Whether what it stands under says that it holds only at times."""
    return any(map(has_condition, block.leads)) or any(map(_NARROWING_TITLE.search, (*block.headings, *block.leads)))


def _under(blocks: Sequence[PlacedBlock], at: int) -> Iterator[PlacedBlock]:
    place = blocks[at].block.place
    later = (blocks[position] for position in range(at + 1, len(blocks)))
    return takewhile(lambda one: one.block.path[: len(place)] == place, later)


def _marks(block: Block, under: Iterator[PlacedBlock]) -> Iterator[tuple[Sentence, Mark]]:
    sentences = _sentences(block)
    below = list(islice(under, _MOST_LISTED + 1))
    found = [(one, mark) for one in sentences for mark in marks_of_sentence(one.plain)]
    if sentences and 0 < len(below) <= _MOST_LISTED and not any(one.has_mark for one in below):
        found += [(sentences[-1], mark) for mark in marks_of_lead(sentences[-1].plain, _listed_code(below))]
    # An exception often has a sentence or an item of its own.
    around = (block.text, *(one.block.text for one in below))
    if found and not any(_EXCEPTION.search(_SPAN.sub("", text)) for text in around):
        yield from found


def _sentences(block: Block) -> list[Sentence]:
    """One that follows a condition may depend on it, and is left out. A row's cells are read together."""
    found = sentences_of([block])
    if block.kind == "row":
        cells = found[0].plain.split("|")
        found = [] if has_condition(found[0].plain) else [Sentence(cell, cell) for cell in cells]
    return [
        one for one in takewhile(lambda one: not has_condition(one.plain), found) if len(one.text) < _LONGEST_SENTENCE
    ]


def _listed_code(below: Sequence[PlacedBlock]) -> list[str]:
    """The items of a list or the lines of a fence. There are none unless each is a piece of code and holds always."""
    codes: list[str] = []
    for block, _, _ in below:
        if has_condition(block.text) or _ALTERNATIVE.search(_SPAN.sub("", block.text)):
            return []
        if block.kind == "code":
            codes += _code_lines(block)
        elif block.kind == "item" and (found := _LISTED_CODE.fullmatch(sentences_of([block])[0].plain)):
            codes.append(found[1])
        else:
            return []
    return codes if len(codes) <= _MOST_LISTED else []


def _code_lines(block: Block) -> list[str]:
    lines = (line.strip().removeprefix("$ ") for line in block.text.split("\n") if not is_fence_line(line))
    return [code for line in lines if (code := f" {line}".partition(" #")[0].strip())]


def _refuses_advice(mark: Mark, own: PlacedBlock, blocks: Sequence[PlacedBlock]) -> bool:
    """Whether the rule itself recommends a command that the mark would deny, as `pytest` denies `uv run pytest`."""
    if mark.strength != "deny" or mark.trigger != "run":
        return False
    denied = [invocation_of(pattern) for pattern in mark.patterns]
    for block, line, _ in blocks:
        if not any(one.program in block.text for one in denied):
            continue
        is_warning = line == own.line or any(map(_NEGATION.search, (block.text, *block.leads, *block.headings[-1:])))
        codes = _code_lines(block) if block.kind == "code" else [one.strip("`") for one in _SPAN.findall(block.text)]
        for words in filter(None, (part.split() for code in codes for part in code.split("&&"))):
            # A warning names the banned command itself, but under a wrapper only as what to run in its place.
            advised = list(invocations(words))[1 if is_warning else 0 :]
            if any(is_run(wanted, actual) for wanted in denied for actual in advised):
                return True
    return False


def _line_of(sentence: Sentence, placed: PlacedBlock) -> int:
    """A sentence has the words of its block, however that was wrapped."""
    opening = r"[\s>]+".join(map(re.escape, sentence.text.split()))
    found = re.search(opening, placed.block.text)
    return placed.line + (placed.block.text.count("\n", 0, found.start()) if found else 0)
