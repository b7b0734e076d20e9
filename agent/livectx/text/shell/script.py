"""The commands that a shell would run for a script: where each would run, and what depends on its success. Pure.

Nothing is expanded, except that a leading `$HOME` becomes `~`. Every branch counts as taken, and every `cd` as
having worked. A command counts as having succeeded only where the script proves it.
"""

import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import TYPE_CHECKING, Literal, NamedTuple

from livectx.text.shell.facts import (
    NEVER,
    OPTIONS,
    PIPEFAIL,
    STOPS_AT_FAILURE,
    Outcome,
    ShellFacts,
    positions,
    success_of,
    with_options,
)
from livectx.text.shell.folders import ShellFolders, moved
from livectx.text.shell.parsing import MOST_BYTES, UnreadableError, bash_language, syntax_tree
from livectx.text.shell.syntax import Chain, Pipeline, Stage, chains, unquoted
from livectx.text.shell.wrappers import InnerScript, inner_script

if TYPE_CHECKING:
    from tree_sitter import Node

MOST_NODES = 5_000
MOST_SECONDS = 0.1
# Without this limit, the needs of a long script under `set -e` would grow with the square of its length.
FARTHEST_NEED = 100
_DEEPEST_SHELL = 3

_HOME = re.compile(r"\A\$(?:HOME|\{HOME\})(?=/|\Z)")
_FAILING_STATUS = re.compile(r"[1-9]\d?|1\d\d|2[0-4]\d|25[0-5]")

# Types of node in the grammar.
_SUBSTITUTIONS = frozenset({"command_substitution", "process_substitution"})
_BRANCHES = frozenset({"elif_clause", "else_clause"})

Status = Literal["own", "piped", "background", "hidden"]


class Command(NamedTuple):
    words: tuple[str, ...]
    """The program and its arguments, without their quotes. Empty for such things as the list of a `for`."""
    folder: str | None = "."
    """Where it runs: from where the script starts, from `/` or from `~`. None if only running it could tell."""
    reads: tuple[str, ...] = ()
    writes: tuple[str, ...] = ()
    """The files that it is redirected into."""
    data: tuple[str, ...] = ()
    """Text that is no argument: here-documents, the values of variables, and the operands of a test."""
    script: str | None = None
    """The text that it gives a shell to run, as `bash -c` and `eval` do, whose own commands come next."""
    needs: frozenset[int] = frozenset()
    """The positions of the earlier commands that must have succeeded for it to run, up to `FARTHEST_NEED` back."""
    status: Status = "own"
    """It is "own" if a status of 0 from the script proves that it succeeded. The others say why that does not."""
    given: str | None = None
    """The here-document or here-string that is its input."""
    appends: bool = False
    """Whether its output is added to the end of the files that it is redirected into."""


class Script(NamedTuple):
    commands: tuple[Command, ...]
    """In the order that they would start, with those inside `$(...)` and `bash -c`."""
    last_folder: str | None
    """Where the shell is afterwards."""


def parse_script(text: str, clock: Callable[[], float]) -> Script | None:
    """None for a script with a syntax error, or one that is past a limit. The clock counts seconds."""
    language = bash_language()
    deadline = clock() + MOST_SECONDS
    reader = _Reader(lambda source: syntax_tree(source, language, lambda: clock() > deadline))
    try:
        return reader.script(text)
    except (UnreadableError, RecursionError):
        return None


def _texts(nodes: Iterable["Node"], source: bytes) -> tuple[str, ...]:
    texts = [unquoted(node, source) for node in nodes]
    return tuple([_HOME.sub("~", text) for text in texts] if b"HOME" in source else texts)


class _Reader:
    """Collects commands. Most methods take the outcome of what came before a part, and return that of the part."""

    def __init__(self, parse: Callable[[bytes], tuple["Node", bytes]]) -> None:
        self._parse = parse
        self._commands: list[Command] = []
        self._sources: list[bytes] = []
        """The script, and after it each script of a `bash -c` that is being read."""
        self._nodes = 0
        self._place = ShellFolders()
        self._at_early_success = NEVER
        """What is certain if this shell has ended early with a status of 0, as by `exit 0`."""
        self._in_condition = False
        """Whether the script tests the status of what is being read, so that `set -e` does not apply to it."""
        self._piped: ShellFacts = 0
        self._in_background: ShellFacts = 0

    def script(self, text: str) -> Script:
        proven = self._read(text, Outcome(0, NEVER)).success & self._at_early_success
        labels: dict[Status, ShellFacts] = {
            "own": max(proven, 0),
            "background": self._in_background,
            "piped": self._piped,
        }
        commands = (
            command._replace(status=next((name for name, facts in labels.items() if facts & success_of(at)), "hidden"))
            for at, command in enumerate(self._commands)
        )
        return Script(tuple(commands), self._place.folder)

    def _read(self, text: str, before: Outcome) -> Outcome:
        root, source = self._parse(text[: MOST_BYTES + 1].encode(errors="replace"))
        self._nodes += root.descendant_count
        if self._nodes > MOST_NODES or len(self._sources) > _DEEPEST_SHELL:
            raise UnreadableError
        self._sources.append(source)
        outcome = self._statements(root.children, before)
        self._sources.pop()
        return outcome

    def _statements(self, nodes: Iterable["Node"], outcome: Outcome) -> Outcome:
        for chain in chains(nodes, self._sources[-1]):
            outcome = self._background(chain, outcome) if chain.in_background else self._chain(chain, outcome)
        return outcome

    def _in_subshell(self, read: Callable[[Outcome], Outcome], before: Outcome) -> Outcome:
        """Read a part whose `cd`, `set` and `exit` end with it."""
        place, outer, self._at_early_success = self._place, self._at_early_success, NEVER
        success = read(before).success & self._at_early_success
        self._place, self._at_early_success = place, outer
        return Outcome(success & ~OPTIONS | before.either, before.either)

    @contextmanager
    def _as_condition(self, is_condition: bool) -> Iterator[None]:
        outer, self._in_condition = self._in_condition, is_condition
        yield
        self._in_condition = outer

    def _background(self, chain: Chain, before: Outcome) -> Outcome:
        first = len(self._commands)
        self._in_subshell(partial(self._chain, chain), before)
        self._in_background |= success_of(len(self._commands)) - success_of(first)
        return Outcome(before.either, NEVER)

    def _chain(self, chain: Chain, outcome: Outcome) -> Outcome:
        for pipeline in chain.pipelines:
            success, failure = outcome
            with self._as_condition(self._in_condition or pipeline.is_negated or pipeline is not chain.pipelines[-1]):
                if pipeline.operator == "&&":
                    outcome = self._pipeline(pipeline, Outcome(success, NEVER)).or_else(Outcome(NEVER, failure))
                elif pipeline.operator == "||":
                    outcome = self._pipeline(pipeline, Outcome(NEVER, failure)).or_else(Outcome(success, NEVER))
                else:
                    outcome = self._pipeline(pipeline, outcome)
        return outcome

    def _pipeline(self, pipeline: Pipeline, before: Outcome) -> Outcome:
        if len(pipeline.stages) == 1:
            outcome = self._stage(pipeline.stages[0], before)
        else:
            success = known = before.either
            for stage in pipeline.stages:
                proven = self._in_subshell(partial(self._stage, stage), before).success
                if known & PIPEFAIL or stage is pipeline.stages[-1]:
                    success |= proven
                else:
                    self._piped |= max(proven & ~known, 0)
            outcome = self._unless_stopped(Outcome(success, known))
        return Outcome(outcome.failure, outcome.success) if pipeline.is_negated else outcome

    def _unless_stopped(self, outcome: Outcome) -> Outcome:
        """Under `set -e`, the script does not go on after a failure."""
        stops = outcome.failure & STOPS_AT_FAILURE and not self._in_condition
        return Outcome(outcome.success, NEVER) if stops else outcome

    def _stage(self, stage: Stage, before: Outcome) -> Outcome:
        if stage.compound is None:
            return self._unless_stopped(self._command(stage, before))
        if stage.words or stage.reads or stage.writes or stage.data:
            self._command(stage, before)
            # A redirection that fails keeps the whole compound from running.
            return self._compound(stage.compound, before).or_else(Outcome(NEVER, before.either))
        return self._compound(stage.compound, before)

    def _compound(self, node: "Node", before: Outcome) -> Outcome:
        kind, children, known = node.type, node.children, before.either
        if kind == "subshell":
            return self._unless_stopped(self._in_subshell(partial(self._statements, children), before))
        if kind == "compound_statement" and children[0].type == "{":
            return self._statements(children, before)
        if kind == "if_statement":
            return self._if(children, before)
        if kind in _SUBSTITUTIONS:
            # Bash turns `set -e` off in a substitution.
            self._in_subshell(partial(self._statements, children), Outcome.unknown(known & ~STOPS_AT_FAILURE))
            return Outcome.unknown(known)
        if kind == "do_group":
            return self._statements(children, before).or_else(Outcome.unknown(known))
        return self._parts_that_may_run(node, known)

    def _if(self, children: list["Node"], before: Outcome) -> Outcome:
        outcome = Outcome(NEVER, NEVER)
        own = [child for child in children if child.type not in _BRANCHES]
        for branch in own, *(child.children for child in children if child.type in _BRANCHES):
            then = next((at for at, child in enumerate(branch) if child.type == "then"), None)
            if then is None:
                return outcome.or_else(self._statements(branch, before))
            with self._as_condition(True):
                success, failure = self._statements(branch[:then], before)
            outcome = outcome.or_else(self._statements(branch[then:], Outcome(success, NEVER)))
            before = Outcome(NEVER, failure)
        return outcome.or_else(Outcome(before.failure, NEVER))

    def _parts_that_may_run(self, node: "Node", known: ShellFacts) -> Outcome:
        """Read a loop, a `case`, a function, a test or an assignment. None of them proves that a command succeeded."""
        place, is_function = self._place, node.type == "function_definition"
        # A function may be called in a condition, and `while` has one.
        with self._as_condition(self._in_condition or is_function or node.type == "while_statement"):
            for chain in chains(node.children, self._sources[-1]):
                read = self._background if chain.in_background else self._chain
                known &= read(chain, Outcome.unknown(known)).either
        if is_function:
            self._place = place
        return Outcome.unknown(known)

    def _command(self, stage: Stage, before: Outcome) -> Outcome:
        source, known = self._sources[-1], before.either
        parts = (stage.words, stage.reads, stage.writes, stage.data)
        for nodes in parts if b"(" in source or b"`" in source else ():
            for node in nodes:
                self._substitutions(node, before)
        words, reads, writes, data = [_texts(nodes, source) if nodes else () for nodes in parts]
        inner = inner_script(words, given := stage.given and unquoted(stage.given, source))
        position = len(self._commands)
        needs = positions(known, range(max(position - FARTHEST_NEED, 0), position))
        folder, text = self._place.folder, inner and inner.text
        self._commands.append(Command(words, folder, reads, writes, data, text, needs, "own", given, stage.appends))
        self._place = moved(self._place, words)
        success, failure = self._inner_script(inner, before) if inner else Outcome.unknown(known)
        return self._builtin(words, before, Outcome(success | success_of(position), failure))

    def _substitutions(self, node: "Node", before: Outcome) -> None:
        if node.type in _SUBSTITUTIONS:
            self._compound(node, before)
            return
        for child in node.named_children:
            self._substitutions(child, before)

    def _inner_script(self, inner: InnerScript, before: Outcome) -> Outcome:
        if inner.in_same_shell:
            return self._read(inner.text, before)
        start = Outcome(with_options(before.either & ~OPTIONS, inner.options), NEVER)
        place, self._place = self._place, ShellFolders(self._place.folder)
        with self._as_condition(False):
            success = self._in_subshell(partial(self._read, inner.text), start).success
        self._place = place
        return Outcome(success & ~OPTIONS | before.either if inner.gives_status else before.either, before.either)

    def _builtin(self, words: tuple[str, ...], before: Outcome, after: Outcome) -> Outcome:
        """Follow the commands that change how the shell goes on. The outcome of any other is `after`."""
        known = before.either
        match words:
            case ("set", *options):
                return Outcome(with_options(after.success, options), with_options(known, options))
            case ("exit",) | ("exit", "$?"):
                self._at_early_success &= before.success
                return Outcome(NEVER, NEVER)
            case ("exit", status, *_):
                self._at_early_success &= NEVER if _FAILING_STATUS.fullmatch(status) else known
                return Outcome(NEVER, NEVER)
            case ("exec", _, *_):
                self._at_early_success &= after.success
                return Outcome(NEVER, NEVER)
            case ("trap", action, *_) if "exit" in action:
                self._at_early_success &= known
        return after
