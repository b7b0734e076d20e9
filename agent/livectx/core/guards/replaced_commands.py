"""The reminder for a session that runs a command which an edit has taken out of its rules."""

import posixpath
import re
from collections.abc import Iterator, Sequence
from functools import lru_cache

from livectx.core.clients.actions import Action
from livectx.core.delta.passages import Passage
from livectx.core.delta.similarity import pair_passages
from livectx.core.guards import wording
from livectx.core.guards.excerpts import Excerpt
from livectx.core.guards.guard import Surroundings
from livectx.core.guards.record import Reminder
from livectx.core.rules.items import Items
from livectx.core.rules.model import Rule
from livectx.text.blocks import Block, whole_blocks
from livectx.text.measure import digest
from livectx.text.sentences import CODE_SPAN
from livectx.text.shell.invocations import Invocation, invocations, is_run

_SPAN = re.compile(CODE_SPAN)
_PROGRAM = re.compile(r"[\w./-]*[A-Za-z][\w.+-]*")
_JOINT = re.compile(r"&&|;")
_WORD = re.compile(r"[\w-]+(?:\.[\w-]+)*")
_SUBCOMMAND = re.compile(r"[a-z][\w:-]*")


def replaced_commands(
    action: Action, superseded: Items, rules: Sequence[Rule], around: Surroundings
) -> Iterator[Reminder]:
    """`superseded` is the text that the session once held, and `rules` are those in force."""
    settled = set[str]()
    for old, wanted in _once_named(superseded) if action.runs else ():
        if around.is_late():
            return
        if wanted.program in settled or wanted.program not in action.script or not _is_run_by(action, wanted):
            continue
        if any(_names(rule, wanted.program) for rule in rules):
            settled.add(wanted.program)
        # An edit may only have taken the backticks away.
        elif (successor := _successor(old, rules)) and wanted.program not in _WORD.findall(successor.block.text):
            settled.add(wanted.program)
            text = wording.replaced_command(" ".join((wanted.program, *wanted.arguments)), successor)
            yield Reminder(digest("replaced", wanted.program), text, wording.files_receipt([successor]))


def _once_named(superseded: Items) -> Iterator[tuple[Passage, Invocation]]:
    for item in (item for item in superseded.values() if item.replaced_by):
        for position, parts in whole_blocks(item.blocks):
            yield from ((Passage(item, position, parts), command) for command in _commands_in(parts[0]))


@lru_cache(maxsize=256)
def _commands_in(block: Block) -> tuple[Invocation, ...]:
    """Each has its subcommand and no other argument, so that `git push origin` does not stand for `git status`."""
    spans = () if block.kind == "code" else _SPAN.findall(block.text)
    commands = (part.split() for span in spans for part in _JOINT.split(span.strip("`$ ")))
    programs = (words for words in commands if words and words[0] != "cd" and _PROGRAM.fullmatch(words[0]))
    found = (one for words in programs for one in invocations(words))
    return tuple(Invocation(one.program, tuple(filter(_SUBCOMMAND.fullmatch, one.arguments[:1]))) for one in found)


def _is_run_by(action: Action, wanted: Invocation) -> bool:
    return any(is_run(wanted, actual) for run in action.runs for actual in run.invocations)


def _successor(old: Passage, rules: Sequence[Rule]) -> Excerpt | None:
    ids = set(old.item.replaced_by)
    new = [
        Passage(rule.item, position, parts)
        for rule in rules
        if any(block.id in ids for block in rule.blocks)
        for position, parts in whole_blocks(rule.blocks)
        if parts[0].id in ids
    ]
    found = pair_passages([old], new, in_place=True).get(old)
    return Excerpt(found.item, found.position) if found else None


def _names(rule: Rule, program: str) -> bool:
    """Only code counts, since `make`, `go` and `test` are also ordinary words."""
    blocks = (block for block in rule.blocks if program in block.text)
    code = (text for block in blocks for text in ([block.text] if block.kind == "code" else _SPAN.findall(block.text)))
    return any(posixpath.basename(word) == program for text in code for word in re.split(r"[\s`;|&()'\"]+", text))
