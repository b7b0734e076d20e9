"""The commands that a shell would run for a script, and the folder that each would run in. Pure.

Nothing is expanded, except that a leading `$HOME` becomes `~`. Every branch counts as taken, and every `cd` as
having worked. The parser is tree-sitter-bash, which is loaded for the first script.
"""

import posixpath
import re
from collections.abc import Callable, Sequence
from functools import cache
from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    from tree_sitter import Language, Node

MOST_BYTES = 64 * 1024
# At the end of a faulty pipeline the parser cannot be stopped, and its memory grows with the square of the length.
MOST_PIPES = 500
MOST_NODES = 5_000
MOST_SECONDS = 0.1
# The parser gets the script in chunks, so that it can be stopped while it reads the same text again and again.
_CHUNK_BYTES = 1024
_DEEPEST_SHELL = 3
_LONGEST_FOLDER = 512
# The grammar's C code looks the character after a `{` up in a table of 256, and a higher one can crash the process.
# So the parser sees an `x` for each byte beyond ASCII, and words are cut from the real text at the same offsets.
_AS_ASCII = bytes(range(128)) + b"x" * 128

_SHELLS = frozenset({"sh", "bash", "dash", "ksh", "zsh"})
_WRAPPERS = frozenset({"command", "env", "exec", "nice", "nohup", "sudo", "time", "timeout", "xargs"})
_SCRIPT_FLAG = re.compile(r"-[a-z]*c[a-z]*")
_HOME = re.compile(r"\A\$(?:HOME|\{HOME\})(?=/|\Z)")
_ESCAPE = re.compile(r"\\(.)", re.DOTALL)
_ESCAPE_IN_QUOTES = re.compile(r'\\(?:\n|(["$`\\]))')

# Types of node in the grammar.
_SUBSTITUTIONS = frozenset({"command_substitution", "process_substitution"})
_OWN_FOLDER = _SUBSTITUTIONS | {"subshell", "function_definition"}
_SEQUENCES = frozenset({"list", "pipeline", "negated_command"})
_WORDS = frozenset({"word", "number", "string", "raw_string", "ansi_c_string", "concatenation"})


class Command(NamedTuple):
    """A command is one program that a script runs, with its arguments."""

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
    """The argument of `bash -c`, whose own commands come next."""


class Script(NamedTuple):
    """A script is what a shell was given to run, read as its commands."""

    commands: tuple[Command, ...]
    """In the order that they would start, with those inside `$(...)` and `bash -c`."""
    last_folder: str | None
    """Where the shell is afterwards."""


def parse_script(text: str, clock: Callable[[], float]) -> Script | None:
    """None for a script with a syntax error, or one that is past a limit. The clock counts seconds."""
    language = _language()
    deadline = clock() + MOST_SECONDS
    reader = _Reader(lambda source: _syntax_tree(source, language, lambda: clock() > deadline))
    try:
        end = reader.read(text, _Place())
    except (_UnreadableError, RecursionError):
        return None
    return Script(tuple(reader.commands), end.folder)


class _UnreadableError(Exception):
    """The script has a syntax error, or is past a limit of size or time."""


class _Place(NamedTuple):
    """A place is what a shell remembers of its folders."""

    folder: str | None = "."
    previous: str | None = None
    pushed: tuple[str | None, ...] = ()


class _Reader:
    """Collects commands. Each method takes the shell's place before a node, and returns its place after it."""

    def __init__(self, parse: Callable[[bytes], "Node"]) -> None:
        self.commands: list[Command] = []
        self._parse = parse
        self._sources: list[bytes] = []
        """The script, and after it each script of a `bash -c` that is being read."""
        self._nodes = 0

    def read(self, text: str, place: _Place) -> _Place:
        root = self._parse(source := text[: MOST_BYTES + 1].encode(errors="replace"))
        self._nodes += root.descendant_count
        if self._nodes > MOST_NODES or len(self._sources) > _DEEPEST_SHELL:
            raise _UnreadableError
        self._sources.append(source)
        place = self._statement(root, place)
        self._sources.pop()
        return place

    def _statement(self, node: "Node", place: _Place, redirects: Sequence["Node"] = ()) -> _Place:
        if node.type == "redirected_statement":
            redirects = (*node.children_by_field_name("redirect"), *redirects)
            body = node.child_by_field_name("body")
            return self._statement(body, place, redirects) if body else self._command((), redirects, place)
        if node.type == "command":
            return self._command(node.named_children, redirects, place)
        if node.type in _WORDS or node.type.endswith("_redirect"):
            return self._command((), (node,), place)
        if redirects and node.type not in _SEQUENCES:
            place, redirects = self._command((), redirects, place), ()
        inner, children = place, node.children
        for child, following in zip(children, (*children[1:], None), strict=False):
            # The grammar puts the redirection of `a && b > file` around the whole list, but it is that of `b`.
            after = self._statement(child, inner, () if following else redirects)
            if not _runs_apart(child, node, following):
                inner = after
        return place if node.type in _OWN_FOLDER else inner

    def _command(self, parts: Sequence["Node"], redirects: Sequence["Node"], place: _Place) -> _Place:
        found = _Parts()
        for part in parts:
            found.add(part, found.words)
        for part in redirects:
            found.add(part, found.data)
        for node in (*found.words, *found.reads, *found.writes, *found.data):
            self._substitutions(node, place)
        words, reads, writes, data = (
            tuple(_HOME.sub("~", _unquoted(node, self._sources[-1])) for node in nodes)
            for nodes in (found.words, found.reads, found.writes, found.data)
        )
        self.commands.append(Command(words, place.folder, reads, writes, data, script := _inner_script(words)))
        if script:
            self.read(script, _Place(place.folder))
        place = _moved(place, words)
        for statement in found.following:
            place = self._statement(statement, place)
        return place

    def _substitutions(self, node: "Node", place: _Place) -> None:
        if node.type in _SUBSTITUTIONS:
            self._statement(node, place)
            return
        for child in node.named_children:
            self._substitutions(child, place)


class _Parts:
    """The parts are the nodes of one command, sorted by what they are for."""

    def __init__(self) -> None:
        self.words: list[Node] = []
        self.reads: list[Node] = []
        self.writes: list[Node] = []
        self.data: list[Node] = []
        self.following: list[Node] = []
        """The rest of the line that opens a here-document, which the grammar puts inside that."""

    def add(self, node: "Node", otherwise: list["Node"]) -> None:
        if node.type == "file_redirect":
            self._add_file(node)
        elif node.type == "heredoc_redirect":
            self.words += node.children_by_field_name("argument")
            for redirect in node.children_by_field_name("redirect"):
                self.add(redirect, self.data)
            self.data += (child for child in node.children if child.type == "heredoc_body")
            piped = [child for child in node.children if child.type == "pipeline"]
            self.following += node.children_by_field_name("right") or piped
        elif node.type == "herestring_redirect":
            self.data += node.named_children[-1:]
        elif node.type == "variable_assignment":
            self.data += node.children_by_field_name("value")
        elif node.type != "comment":
            otherwise.append(node)

    def _add_file(self, node: "Node") -> None:
        operator = next(child.type for child in node.children if not child.is_named)
        # The grammar takes the arguments that follow a redirection for more destinations.
        destinations = node.children_by_field_name("destination")
        if operator.endswith("-"):
            self.words += destinations
            return
        self.words += destinations[1:]
        if destinations and not (operator.endswith("&") and destinations[0].type == "number"):
            (self.writes if ">" in operator else self.reads).append(destinations[0])


@cache
def _language() -> "Language":
    import tree_sitter_bash
    from tree_sitter import Language

    return Language(tree_sitter_bash.language())


def _syntax_tree(source: bytes, language: "Language", is_late: Callable[[], bool]) -> "Node":
    if len(source) > MOST_BYTES or source.count(b"|") > MOST_PIPES:
        raise _UnreadableError
    from tree_sitter import Parser

    def read(offset: int, _: object) -> bytes:
        return b"" if is_late() else source[offset : offset + _CHUNK_BYTES].translate(_AS_ASCII)

    try:
        # A parser belongs to one thread. It stops at the first error, since recovering from one is its slowest work.
        tree = Parser(language).parse(read, progress_callback=lambda _, has_error: has_error or is_late())
    except ValueError:
        raise _UnreadableError from None
    if tree.root_node.has_error or is_late():
        raise _UnreadableError
    return tree.root_node


def _runs_apart(node: "Node", parent: "Node", following: "Node | None") -> bool:
    """Whether the node runs in the background or in a pipeline, so that its `cd` ends with it."""
    if following and following.type == "&":
        return True
    # The grammar takes all of `cd a && b > file` for the first part of `cd a && b > file | c`.
    body = node.child_by_field_name("body") if node.type == "redirected_statement" else node
    return parent.type == "pipeline" and not (body and body.type == "list")


def _unquoted(node: "Node", source: bytes) -> str:
    if node.type in ("command_name", "concatenation"):
        return "".join(_unquoted(child, source) for child in node.children)
    text = source[node.start_byte : node.end_byte].decode(errors="replace")
    if node.type == "word":
        return _ESCAPE.sub(r"\1", text)
    if node.type == "string":
        return _ESCAPE_IN_QUOTES.sub(r"\1", text[1:-1])
    if node.type == "ansi_c_string":
        return _ESCAPE.sub(lambda found: {"n": "\n", "t": "\t"}.get(found[1], found[1]), text[2:-1])
    return text[1:-1] if node.type == "raw_string" else text


def _inner_script(words: Sequence[str]) -> str | None:
    """The script of `bash -c SCRIPT`, also under a program such as `sudo`."""
    names = [posixpath.basename(word) for word in words]
    candidates = names if names and names[0] in _WRAPPERS else names[:1]
    shell = next((at for at, name in enumerate(candidates) if name in _SHELLS), len(words))
    return next((words[at + 1] for at in range(shell + 1, len(words) - 1) if _SCRIPT_FLAG.fullmatch(words[at])), None)


def _moved(place: _Place, words: Sequence[str]) -> _Place:
    program = words[0] if words else ""
    if program == "popd" and place.pushed:
        return _Place(place.pushed[-1], place.folder, place.pushed[:-1])
    if program not in ("cd", "pushd", "popd"):
        return place
    targets = [word for word in words[1:] if word == "-" or not word.startswith("-")]
    target = targets[0] if targets else "~" if program == "cd" else None
    folder = place.previous if target == "-" else _joined(place.folder, target)
    return _Place(folder, place.folder, (*place.pushed, place.folder) if program == "pushd" else place.pushed)


def _joined(folder: str | None, target: str | None) -> str | None:
    if target is None or "$" in target or "`" in target:
        return None
    start = "" if target.startswith(("/", "~")) else folder
    if start is None or len(start) + len(target) > _LONGEST_FOLDER:
        return None
    top, _, rest = (path := posixpath.join(start, target)).partition("/")
    # `normpath` would take `~` for a folder's name, and turn `~/..` into `.`.
    return posixpath.join(top, posixpath.normpath(rest)).removesuffix("/.") if top == "~" else posixpath.normpath(path)
