"""The parts of a shell script, grouped as a shell groups them. Pure.

The parser's tree differs from a shell's reading around redirections, so the tree is read from left to right, and its
commands are grouped again by the operators between them.
"""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from livectx.text.shell.parsing import TEXT_SIGN, UnreadableError

if TYPE_CHECKING:
    from tree_sitter import Node

_ESCAPE = re.compile(r"\\(.)", re.DOTALL)
_ESCAPE_IN_QUOTES = re.compile(r'\\(?:\n|(["$`\\]))')

_LINE_END = re.compile(rb"(?<!\\)(?<!\\\r)\n")
_CLOSING_WORDS = frozenset({b"}", b"done", b"fi", b"esac"})
_ASSIGNMENT = re.compile(rb"\s*[A-Za-z_]\w*=")

# Types of node in the grammar.
_SEQUENCES = frozenset({"list", "pipeline", "negated_command"})
_KEYWORD_COMPOUNDS = frozenset(
    f"{kind}_statement" for kind in ("compound", "for", "c_style_for", "while", "if", "case")
)
_WORDS = frozenset({"word", "number", "string", "raw_string", "ansi_c_string", "concatenation"})


@dataclass(slots=True)
class Stage:
    """A stage is one member of a pipeline, with its nodes sorted by what they are for."""

    compound: "Node | None" = None
    """The node of anything but a plain command, such as a subshell, an `if` or a test."""
    words: list["Node"] = field(default_factory=list)
    reads: list["Node"] = field(default_factory=list)
    writes: list["Node"] = field(default_factory=list)
    data: list["Node"] = field(default_factory=list)
    given: "Node | None" = None
    """The here-document or here-string that is its input. It is among the data too."""
    appends: bool = False


@dataclass(slots=True)
class Pipeline:
    """A pipeline is one stage, or several with `|` between them."""

    operator: str = ""
    """The `&&` or `||` before it, if there is one."""
    is_negated: bool = False
    stages: list[Stage] = field(default_factory=list)


@dataclass(slots=True)
class Chain:
    """A chain is one pipeline, or several with `&&` or `||` between them."""

    pipelines: list[Pipeline]
    in_background: bool = False


def chains(nodes: Iterable["Node"], source: bytes) -> list[Chain]:
    """Group statements that follow one another. Keywords and brackets among the nodes are passed over."""
    grouper = _Grouper(source)
    for node in nodes:
        grouper.add(node)
        grouper.end_chain()
    return grouper.chains


class _Grouper:
    def __init__(self, source: bytes) -> None:
        self.chains: list[Chain] = []
        self._source = source
        self._pipeline: Pipeline | None = None

    def end_chain(self) -> None:
        self._pipeline = None

    def add(self, node: "Node") -> None:
        kind = node.type
        if not node.is_named:
            self._add_operator(kind)
        elif kind == "command":
            self._add_command(node)
        elif kind in _SEQUENCES:
            for child in node.children:
                self.add(child)
        elif kind == "redirected_statement":
            self._add_redirected(node)
        elif kind in _WORDS or kind.endswith("_redirect"):
            stage = self._new_stage()
            self._add_part(node, stage, stage.data)
        elif kind != "comment":
            if kind in _KEYWORD_COMPOUNDS and self._source[: node.start_byte].rstrip(b" ").endswith(b"!"):
                self._open_pipeline().is_negated = True
            self._new_stage().compound = node

    def _open_pipeline(self) -> Pipeline:
        if self._pipeline is None:
            self._pipeline = Pipeline()
            self.chains.append(Chain([self._pipeline]))
        return self._pipeline

    def _new_stage(self) -> Stage:
        self._open_pipeline().stages.append(stage := Stage())
        return stage

    def _add_operator(self, operator: str) -> None:
        if operator == "!":
            self._open_pipeline().is_negated ^= True
        elif operator in ("&&", "||") and self._pipeline:
            self._pipeline = Pipeline(operator)
            self.chains[-1].pipelines.append(self._pipeline)
        elif operator == "&" and self.chains:
            self.chains[-1].in_background = True

    def _add_redirected(self, node: "Node") -> None:
        if body := node.child_by_field_name("body"):
            self.add(body)
        # The grammar puts the redirection of `a && b > file` around the whole list, but it is that of `b`.
        stage = self._open_pipeline().stages[-1] if body else self._new_stage()
        for child in node.named_children:
            if child != body:
                self._add_part(child, stage, stage.data)

    def _add_command(self, node: "Node") -> None:
        stage, end = self._new_stage(), node.start_byte
        for part in node.named_children:
            # The grammar joins two lines in `a | b | c`, newline, `d > file`, and where a line starts with a backslash.
            if _LINE_END.search(self._source, end, part.start_byte + 1):
                self.end_chain()
                stage = self._new_stage()
            end = part.end_byte
            if not stage.words and self._source[part.start_byte : end] in _CLOSING_WORDS:
                raise UnreadableError
            if part.type == "subshell":
                stage.compound = part
            elif not stage.words and _ASSIGNMENT.match(self._source, part.start_byte, end):
                self._add_part(part, stage, stage.data)
            else:
                self._add_part(part, stage, stage.words)

    def _add_part(self, node: "Node", stage: Stage, otherwise: list["Node"]) -> None:
        kind = node.type
        if kind == "file_redirect":
            _add_file(node, stage, self._source)
        elif kind == "heredoc_redirect":
            self._add_here_document(node, stage)
        elif kind == "herestring_redirect":
            stage.given = node.named_children[-1]
            stage.data.append(stage.given)
        elif kind == "variable_assignment":
            stage.data += node.children_by_field_name("value")
        elif kind != "comment":
            otherwise.append(node)

    def _add_here_document(self, node: "Node", stage: Stage) -> None:
        """The grammar puts the rest of the line that opens a here-document inside it."""
        for at, child in enumerate(node.children):
            role = node.field_name_for_child(at)
            if role in ("argument", "redirect"):
                self._add_part(child, stage, stage.words)
            elif role in ("operator", "right") or child.type == "pipeline":
                self.add(child)
            elif child.type == "heredoc_body":
                stage.given = child
                stage.data.append(child)


def _add_file(node: "Node", stage: Stage, source: bytes) -> None:
    operator = next(child.type for child in node.children if not child.is_named)
    # The grammar takes the arguments that follow a redirection for more destinations.
    destinations = node.children_by_field_name("destination")
    if operator.endswith("-"):
        stage.words += destinations
        return
    stage.words += destinations[1:]
    stage.appends |= ">>" in operator
    if operator == "<" and destinations and source.startswith(TEXT_SIGN, destinations[0].start_byte):
        stage.given = destinations[0]
        stage.data.append(stage.given)
    elif destinations and not (operator.endswith("&") and destinations[0].type == "number"):
        (stage.writes if ">" in operator else stage.reads).append(destinations[0])


def unquoted(node: "Node", source: bytes) -> str:
    """Return a word as its program gets it, except that nothing in it is expanded."""
    if (kind := node.type) in ("command_name", "concatenation"):
        return "".join([unquoted(child, source) for child in node.children])
    text = source[node.start_byte : node.end_byte].decode(errors="replace")
    if kind == "word":
        return _ESCAPE.sub(r"\1", text.lstrip("\r\n")) if "\\" in text else text.lstrip("\r\n")
    if kind == "string":
        return _ESCAPE_IN_QUOTES.sub(r"\1", text[1:-1]) if "\\" in text else text[1:-1]
    if kind == "ansi_c_string":
        return _ESCAPE.sub(lambda found: {"n": "\n", "t": "\t"}.get(found[1], found[1]), text[2:-1])
    return text[1:-1] if kind == "raw_string" else text
