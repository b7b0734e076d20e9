"""The marks that an audit judges: the project's guards, the suggestions, or those that the user tries."""

import os
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from livectx.audit.suggestions import Suggestion, suggest
from livectx.core.git.commands import Git, GitError
from livectx.core.guards.guard import Guard
from livectx.core.guards.in_force import guard_set
from livectx.core.guards.triggers import read_mark
from livectx.core.rules.marks import without_marks
from livectx.core.rules.model import Rule, RuleSet
from livectx.plumbing.errors import ConfigError
from livectx.text.controls import escaped_line
from livectx.text.markdown import with_line_feeds
from livectx.text.measure import digest, one_line
from livectx.text.paths import is_within
from livectx.text.sentences import sentences_of

_ID_DIGITS = 5
_BARE_FOLDER = re.compile(r'"([\w.@-]+)/\*\*"')
_MOST_SENTENCE_CHARACTERS = 300
# The step quotes a guard's block, so a mark that stands in no file yet needs one.
_ANY_MARKED_TEXT = "A rule. <!-- livectx: repeat -->"


class Candidate(NamedTuple):
    id: str
    guard: Guard
    sentence: str
    suggestion: Suggestion | None = None
    since: float = 0.0
    """When its sentence was committed; zero if it has not been."""


def distinct_rules(rule_set: RuleSet) -> list[Rule]:
    """Clients may read one file under several names."""
    return list({rule.file: rule for rule in reversed(list(rule_set.rules))}.values())[::-1]


def existing(rule_set: RuleSet) -> Iterator[Candidate]:
    origins = {rule.origin for rule in distinct_rules(rule_set)}
    for guard in (guard for guard in guard_set(rule_set).guards if guard.origin in origins):
        text = " ".join(one.text for one in sentences_of([guard.rule.marked.blocks[guard.block]]))
        yield Candidate(f"g{guard.id[:_ID_DIGITS]}", guard, one_line(text, _MOST_SENTENCE_CHARACTERS))


def suggested(root: str, rule_set: RuleSet) -> Iterator[Candidate]:
    """An id holds for as long as its file stays the same but for marks, so nothing has to be stored to add it later."""
    own = [rule for rule in distinct_rules(rule_set) if rule.path and is_within(rule.path, root) and not rule.personal]
    taken = list[str]()
    for one in (_with_folders_placed(root, one) for one in suggest(own)):
        words = digest(one.rule.origin, one.sentence, one.mark, *one.rule.sent_text.split())
        taken.append(words)
        name = f"s{digest(words, str(taken.count(words)))[:_ID_DIGITS]}"
        yield Candidate(
            name, _guard(one.rule, one.line, one.mark), one_line(one.sentence, _MOST_SENTENCE_CHARACTERS), one
        )


def tried(root: str, marks: Iterable[str]) -> Iterator[Candidate]:
    rule = Rule("--mark", "--mark", "", (), f"{root}/AGENTS.md")
    for number, mark in enumerate(marks, 1):
        words = mark.strip().removeprefix("<!--").removesuffix("-->").strip().removeprefix("livectx:")
        yield Candidate(f"m{number}", _guard(rule, number, words), "")


def with_commit_times(root: str, candidates: Sequence[Candidate]) -> list[Candidate]:
    paths = {path for one in candidates if (path := one.guard.rule.real_path) and is_within(path, root)}
    try:
        changes = Git(root).changed_lines(sorted(paths)) if paths else []
    except GitError:
        return list(candidates)
    brought_at: dict[str | None, float] = {}
    for time, added, removed in changes:
        new = set(map(_plain, added))
        for line in set(map(_plain, removed)) - new:
            brought_at.pop(line, None)
        brought_at = dict.fromkeys(new, time) | brought_at
    return [one._replace(since=brought_at.get(_line_of(one.guard), 0.0)) for one in candidates]


def _with_folders_placed(root: str, suggestion: Suggestion) -> Suggestion:
    """A sentence may give only the name of a folder that lies further down, as a monorepo does with `dist/`."""
    tops = (root, _guard(suggestion.rule, suggestion.line, suggestion.mark).folder or root)

    def placed(found: re.Match[str]) -> str:
        return found[0] if any(os.path.isdir(f"{top}/{found[1]}") for top in tops) else f'"**/{found[1]}/**"'

    return replace(suggestion, mark=_BARE_FOLDER.sub(placed, suggestion.mark))


def _guard(rule: Rule, line: int, words: str) -> Guard:
    if isinstance(mark := read_mark(words), str) or not mark.trigger:
        fault = mark if isinstance(mark, str) else "judges no call"
        raise ConfigError(f"The mark `{escaped_line(one_line(words.strip(), 80))}` {escaped_line(fault)}.")
    return Guard(replace(rule, text=_ANY_MARKED_TEXT, mark_lines=()), line, mark, 0)


def _line_of(guard: Guard) -> str | None:
    """A mark on a line of its own belongs to the line above."""
    try:
        text = Path(guard.rule.real_path or "").read_text(encoding="utf-8-sig", errors="replace")
    except OSError:
        return None
    return next(filter(None, map(_plain, reversed(with_line_feeds(text).split("\n")[: guard.line]))), None)


def _plain(line: str) -> str:
    """A sentence is no newer for gaining a mark, another bullet or other line ends."""
    text = without_marks(line.strip()) if "<!--" in line else line
    return " ".join(text.split()).lstrip("\ufeff-*+ ")
