"""The marks that livectx suggests for a project's rules. Pure. `docs/audit.md` says which sentences get one.

There is none for a sentence with a condition before it or an exception after it, under a heading or lead that is
not known to be general, for a mark that would refuse what the same file recommends, for a block that has a mark
or stands under one, or after the first 50 marks of a file.
"""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from itertools import takewhile

from livectx.audit.code_spans import PACKAGE_MANAGERS, code_lines, comments_of
from livectx.audit.general_titles import is_general, is_general_file_title
from livectx.audit.placed_blocks import PlacedBlock, placed_blocks
from livectx.audit.plain_sentences import has_condition, has_exception, listed_code, marks_of_lead, marks_of_sentence
from livectx.core.guards.guard import invocation_of
from livectx.core.guards.mark_syntax import Mark
from livectx.core.guards.triggers import read_mark
from livectx.core.rules.model import MIRROR, Rule
from livectx.text.blocks import Block, flow
from livectx.text.sentences import CODE_SPAN, Sentence, is_code, sentences_of, without_emphasis, without_markers
from livectx.text.shell.invocations import Invocation, invocations, is_guarded

_LONGEST_SENTENCE = 500
_MOST_LISTED = 8
# Each is compared with all the commands that its file recommends.
_MOST_MARKS_IN_A_FILE = 50
_SPAN = re.compile(CODE_SPAN)
_FILE_NAME = re.compile(r"(?:CLAUDE|AGENTS|GEMINI)\.md", re.I)
_STRESSES_THE_LIST = re.compile(r"\b(?:these|the following)(?: (?:steps|commands|checks))?[:*.]*\Z")
_NAMES_AN_EXCEPTION = re.compile(r"\b(?:the|only|one) exception\b", re.I)
_ALLOWS_ADDING = re.compile(r"\b(?:new|append|immutable|migrations?)\b", re.I)
_ALTERNATIVE = re.compile(r"\b(?:or|alternative(?:ly)?|either|instead)\b", re.I)
_NEGATION = re.compile(r"\b(?:not|never|no|don['\u2019]ts?|avoid|instead|rather|forbidden|banned|prohibited)\b", re.I)
_ADVISES = re.compile(r"(?<!ever )(?<!not )(?<!n['\u2019]t )\b(?:run|use|with|via) \Z", re.I)
_ADVISED_PATH = {
    trigger: re.compile(rf"(?:\A\W*|[.;:,] )(?:{verbs}) `([^`]+)`", re.I)
    for trigger, verbs in (("edit", "edit|update"), ("read", "edit|update|read|use|see"))
}
_LISTS = re.compile(r"(?:\A[-+*]|[|:]) ?\Z")
_WRAPPER = re.compile(r"\b(?:uv|poetry|pipenv|npx|bunx|bundle|mise|exec)\b", re.I)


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
    blocks, room = placed_blocks(rule), _MOST_MARKS_IN_A_FILE
    known = {read_mark(mark.words) for mark in rule.marked.marks}
    marked = {one.block.place for one in blocks if one.has_mark}
    title = _file_title(blocks)
    for at, placed in enumerate(blocks):
        block = placed.block
        is_marked = any(block.place[:depth] in marked for depth in range(1, len(block.place) + 1))
        if is_marked or block.parts > 1 or is_code(block) or "<!--" in block.text or _is_narrowed(block, title):
            continue
        for sentence, mark in _marks(block, blocks[at + 1 : at + _MOST_LISTED + 4]):
            if mark in known or read_mark(str(mark)) != mark:
                continue
            if (room := room - 1) < 0:
                return
            if not (_refuses_new_files(mark, block) or refuses_advice(mark, block, blocks)):
                known.add(mark)
                yield Suggestion(rule, _line_of(sentence, placed), sentence.text, str(mark))


def _file_title(blocks: Sequence[PlacedBlock]) -> str | None:
    """The first heading that is more than a file's name, if it is of the first level."""
    headings = (block for block, _, _ in blocks if block.kind == "heading")
    first = next((block for block in headings if not _FILE_NAME.fullmatch(block.headings[-1])), None)
    return first.headings[0] if first and (first.text.startswith("# ") or first.text.endswith("==")) else None


def _is_narrowed(block: Block, file_title: str | None) -> bool:
    """Whether what it stands under may limit it to one task or one part of the project."""
    titles = (*block.headings, *block.leads)
    return not all(is_general_file_title(one) if one == file_title else is_general(one) for one in titles)


def _refuses_new_files(mark: Mark, block: Block) -> bool:
    """`deny edit` also refuses a new file in a folder, which the block may allow."""
    has_folder = mark.trigger == "edit" and any("*" in one for one in mark.patterns)
    return has_folder and bool(_ALLOWS_ADDING.search(block.text))


def _marks(block: Block, following: Sequence[PlacedBlock]) -> list[tuple[Sentence, Mark]]:
    sentences, below = _sentences(block), _below(block, following)
    above = without_emphasis(("", *block.headings, *block.leads)[-1])
    found = [(one, mark) for one in sentences for mark in marks_of_sentence(one.plain, above)]
    if sentences and below and (codes := _listed_code(below, following[len(below) :])):
        found += [(sentences[-1], mark) for mark in marks_of_lead(sentences[-1].plain, codes)]
    return [] if found and _is_excepted(block, below, following) else found


def _is_excepted(block: Block, below: Sequence[PlacedBlock], following: Sequence[PlacedBlock]) -> bool:
    """An exception often has a sentence or an item of its own. One beside the block must call itself so."""
    beside = (one.block.text for one in following if one.block.path == block.path)
    own = (block.text, *(one.block.text for one in below))
    return any(map(has_exception, own)) or any(map(_NAMES_AN_EXCEPTION.search, beside))


def _below(block: Block, following: Sequence[PlacedBlock]) -> list[PlacedBlock]:
    """The list or fence that a block introduces. After a heading, one paragraph may come first."""
    opening = list(following[:1]) if block.kind == "heading" and following and following[0].block.kind == "text" else []
    listed = takewhile(lambda one: one.block.kind in ("item", "code"), following[len(opening) :])
    depth = len(block.place if block.kind == "item" else block.path)
    return [*opening, *takewhile(lambda one: len(one.block.path) >= depth, listed)]


def _sentences(block: Block) -> list[Sentence]:
    """Those up to the first condition, on which later ones may depend. A row has one for each cell."""
    found = list(takewhile(lambda one: not has_condition(one.plain), sentences_of([block])))
    if block.kind == "row" and found:
        cells = found[0].plain.strip("| ").split("|")
        # The first cell is a title to the others.
        found = [Sentence(cell, cell) for cell in (cells if is_general(cells[0]) else cells[:1])]
    return [one for one in found if len(one.text) < _LONGEST_SENTENCE]


def _listed_code(below: Sequence[PlacedBlock], after: Sequence[PlacedBlock]) -> list[str]:
    """The lines of a fence, or those items of a list that are a piece of code and hold always."""
    codes: list[str] = []
    outermost = next((one.block.leads for one in below if one.block.kind != "text"), ())
    for block, _, has_mark in below:
        prose = comments_of(block) if block.kind == "code" else _SPAN.sub("", block.text)
        if has_mark or _ALTERNATIVE.search(prose) or (block.kind != "item" and has_condition(prose)):
            return []
        if block.kind == "text" and not _STRESSES_THE_LIST.search(block.text):
            return []
        if block.kind == "code" and block.leads == outermost:
            codes += code_lines(block)
        elif block.kind == "item" and block.leads == outermost:
            codes += filter(None, [listed_code(without_emphasis(flow(without_markers(block.text, "item"))))])
    next_text = after[0].block.text if after and after[0].block.kind == "text" else ""
    # A paragraph that offers another way makes the list a choice, unless that way has the same commands.
    is_choice = _ALTERNATIVE.match(next_text) and not all(code in next_text for code in codes)
    return [] if len(codes) > _MOST_LISTED or is_choice or has_exception(next_text) else codes


def _line_of(sentence: Sentence, placed: PlacedBlock) -> int:
    """A sentence has the words of its block, however that was wrapped."""
    opening = r"[\s>]+".join(map(re.escape, sentence.text.split()))
    found = re.search(opening, placed.block.text)
    return placed.line + (placed.block.text.count("\n", 0, found.start()) if found else 0)


def refuses_advice(mark: Mark, own: Block, blocks: Sequence[PlacedBlock]) -> bool:
    """Whether a mark would refuse a command or a file that its own rule recommends. `own` is the block of its sentence.

    A mark for "never run `pytest`" would also refuse `uv run pytest`.
    """
    if mark.strength != "deny":
        return False
    if advice := _ADVISED_PATH.get(mark.trigger or ""):
        paths = (path for block, _, _ in blocks if block is not own for path in advice.findall(block.text))
        return any(fnmatchcase(path, glob) for path in paths for glob in mark.patterns)
    if mark.trigger != "run":
        return False
    denied = [invocation_of(pattern) for pattern in mark.patterns]
    if _WRAPPER.search(own.text) and any(one.program not in (*PACKAGE_MANAGERS, "git") for one in denied):
        return True
    naming = (block for block, _, _ in blocks if any(one.program in block.text for one in denied))
    # A ban on a whole program also refuses its harmless uses, which a file names in passing.
    in_passing = not all(one.arguments for one in denied)
    advised = (one for block in naming for one in _advised(block, in_passing=in_passing and block is not own))
    return any(is_guarded(wanted, actual) for actual in advised for wanted in denied)


def _advised(block: Block, *, in_passing: bool) -> Iterator[Invocation]:
    is_warning = any(map(_NEGATION.search, (*block.leads, *block.headings[-1:])))
    if block.kind == "code":
        codes = [(line, not is_warning) for line in code_lines(block)]
    else:
        text, codes = without_emphasis(flow(block.text)), []
        for span in re.finditer(CODE_SPAN, text):
            before = text[max(0, span.start() - 20) : span.start()]
            is_listed = (in_passing and "directly" not in text) or _LISTS.search(before)
            is_advised = _ADVISES.search(before) or (is_listed and not _NEGATION.search(text))
            codes.append((span[0].strip("`"), bool(is_advised) and not is_warning))
    for code, is_meant in codes:
        for words in filter(None, (part.split() for part in code.split("&&"))):
            # Even a warning names a command under a wrapper only as what to run in its place.
            yield from invocations(words)[0 if is_meant else 1 :]
