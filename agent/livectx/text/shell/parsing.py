"""Getting a script's syntax tree from tree-sitter-bash, which is loaded for the first script. Pure.

A valid script that the grammar cannot parse, or would misread, is *rewritten* in words that mean the same. The grammar
takes `< file` anywhere in a command, so the text of a here-document or here-string is put in the file's place, after
`TEXT_SIGN`. An extended glob and a bare `$` are quoted.
"""

import re
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from tree_sitter import Language, Node

MOST_BYTES = 64 * 1024
# At the end of a faulty pipeline the parser cannot be stopped, and its memory grows with the square of the length.
MOST_PIPES = 500
# The parser gets the script in chunks, so that it can be stopped while it reads the same text again and again.
_CHUNK_BYTES = 1024
# The grammar's C code looks the character after a `{` up in a table of 256, and a higher one can crash the process.
# So the parser sees an `x` for each byte beyond ASCII, and words are cut from the real text at the same offsets.
_AS_ASCII = bytes(range(128)) + b"x" * 128

TEXT_SIGN = b"\"\"''"
"""It adds nothing to a word, and nobody begins a file's name with it."""

_DELIMITER = re.compile(rb"""(?<!<)<< *['"\\]?([A-Za-z_][\w.-]*)""")
# After `<<EOF |` and a line end, the grammar takes the text for the next command. It drops the space that a text begins
# with, takes a first line that begins with a backslash for arguments, and keeps the tabs that `<<-` removes.
_MISREAD_OPENING = re.compile(rb"<<(?:-|[^\n]{1,200}(?:(?:\||&&) *\r?\n|\n[\s\\]))")
_EXPANDED_HERE_DOCUMENT = re.compile(rb"(?<!<)<< *\w")
# The grammar knows no compound after `time` or `!`, and then takes the word that closes it for a program.
# So the parser sees spaces there, and the `!` is read from the real text.
_BEFORE_COMPOUND = re.compile(
    rb"((?:^|[;&|({]|\b(?:if|elif|then|else|do|while|until) )[ \t]*+)(time|!)(?= +(?:\{|for|while|until|if|case)\s)",
    re.MULTILINE,
)
_MAY_BE_BEFORE_COMPOUND = re.compile(rb"(?:time|!) +[{fwuic]")

_WORD = rb"""(?>'[^'\n]*'|"[^"\n]*"|\\.|[^\s'"\\;&|()<>])++"""
_GLOB = rb"[?*+@!]\((?>[^\s()'\"`$\\;&]|\([^\s()'\"`$\\;&]*\))*+\)"
_IN_CODE = re.compile(
    rb"""\\. | '[^']*' | \$'(?>\\.|[^'\\])*+' | (?<![^\s;&|(])\#[^\n]* | \$\$ | (?P<string><<<[ \t]*)
    | \(\((?>[^()]|\([^()]*\))*+\)\) | \$\[[^][]*\]  # In arithmetic, `<<` is a shift.
    | <<(?P<tabs>-?)[ \t]*(?P<delimiter>%b)
    | (?P<command>(?:^|[;&|{]|\b(?:if|elif|then|else|do|while|until))[ \t]*!(?=\())  # It negates a subshell.
    | (?P<literal>%b | \$(?=[\s|&;<>)]))
    | (?P<mark>["()\n])"""
    % (_WORD, _GLOB),
    re.VERBOSE | re.DOTALL | re.MULTILINE,
)
# A double quote inside `${…}` ends nothing.
_IN_QUOTES = re.compile(rb'\\.|`[^`\n]*`|\$\{(?>"[^"\n]*"|\\.|\$(?![({])|[^}"$\n])*+\}|(?P<mark>"|\$\()', re.DOTALL)
_QUOTING = re.compile(rb"""['"\\]""")
_ESCAPE_IN_TEXT = re.compile(rb"\\(?:\n|([$\\]))")
# In a here-document, a double quote is text unless it is in a substitution.
_IN_TEXT = re.compile(rb'(?P<text>\\?")|\\.|\$\((?>[^()]|\([^()]*\))*+\)', re.DOTALL)


class UnreadableError(Exception):
    """The script has a syntax error, or is past a limit of size or time."""


@cache
def bash_language() -> "Language":
    import tree_sitter_bash
    from tree_sitter import Language

    return Language(tree_sitter_bash.language())


def syntax_tree(source: bytes, language: "Language", is_late: Callable[[], bool]) -> tuple["Node", bytes]:
    """Return the tree, and the text from which its words are cut."""
    if len(source) > MOST_BYTES or source.count(b"|") > MOST_PIPES:
        raise UnreadableError
    if _may_be_misread(source):
        with suppress(UnreadableError):
            return _parse(other := _rewritten(source), language, is_late), other
    with suppress(UnreadableError):
        return _parse(source, language, is_late), source
    return _parse(other := _rewritten(source), language, is_late), other


def _may_be_misread(source: bytes) -> bool:
    """Whether it has a here-document that the grammar would get wrong without seeing an error."""
    if b"<<" not in source:
        return False
    # In a text that is expanded, it misses backticks and an indented `$(`, and leaves the escapes.
    has_expansion = any(sign in source for sign in (b"`", b"$(", b"\\")) and _EXPANDED_HERE_DOCUMENT.search(source)
    # It ends a text at any line that merely starts with the delimiter.
    delimiters = _DELIMITER.findall(source)
    may_end_early = delimiters and (len(set(delimiters)) > 1 or source.count(delimiters[0]) != 2 * len(delimiters))
    loses_dash = b" - <<" in source
    return bool(has_expansion or may_end_early or loses_dash or _MISREAD_OPENING.search(source))


def _parse(source: bytes, language: "Language", is_late: Callable[[], bool]) -> "Node":
    from tree_sitter import Parser

    if _MAY_BE_BEFORE_COMPOUND.search(source):
        source = _BEFORE_COMPOUND.sub(lambda found: found[1] + b" " * len(found[2]), source)
    shown = source.translate(_AS_ASCII)

    def read(offset: int, _: object) -> bytes:
        return b"" if is_late() else shown[offset : offset + _CHUNK_BYTES]

    try:
        # A parser belongs to one thread. It stops at the first error, since recovering from one is its slowest work.
        tree = Parser(language).parse(read, progress_callback=lambda _, has_error: has_error or is_late())
    except ValueError:
        raise UnreadableError from None
    if tree.root_node.has_error or is_late():
        raise UnreadableError
    return tree.root_node


def _rewritten(source: bytes) -> bytes:
    parts, position = list[bytes](), 0
    is_quoted = [False]
    """For the script, and for each bracket or double quote that is open."""
    waiting = list[tuple[int, re.Match[bytes]]]()
    """The here-documents that this line has opened, each with its place among the parts."""
    while found := (_IN_QUOTES if is_quoted[-1] else _IN_CODE).search(source, position):
        parts += source[position : found.start()], found[0]
        position, mark = found.end(), found["mark"]
        if found.lastgroup == "literal":
            parts[-1] = b"'%b'" % found[0]
        elif found.lastgroup == "string":
            parts[-1] = b"<" + TEXT_SIGN
        elif found.lastgroup == "delimiter":
            waiting.append((len(parts) - 1, found))
        elif mark == b"\n":
            for place, opening in waiting:
                word, position = _as_word(opening, position)
                parts[place] = b"<" + TEXT_SIGN + word
            waiting.clear()
        elif mark == (b'"' if is_quoted[-1] else b")"):
            # A pattern of a `case` closes a bracket that was never opened.
            if len(is_quoted) > 1:
                is_quoted.pop()
        elif mark:
            is_quoted.append(mark == b'"')
    return b"".join((*parts, source[position:]))


def _as_word(opening: re.Match[bytes], start: int) -> tuple[bytes, int]:
    """Return the here-document that begins at `start` as one word, and where the script goes on after it."""
    source, delimiter = opening.string, _QUOTING.sub(b"", opening["delimiter"])
    stop = end = start
    while stop < len(source):
        end = source.find(b"\n", stop) + 1 or len(source)
        if source[stop:end].rstrip(b"\r\n").lstrip(b"\t" if opening["tabs"] else b"") == delimiter:
            break
        stop = end
    text = re.sub(rb"(?m)^\t+", b"", source[start:stop]) if opening["tabs"] else source[start:stop]
    if delimiter == opening["delimiter"]:
        if b"`" in text or b"$(" in text:
            return b'"%b"' % _IN_TEXT.sub(_escaped, text), end
        text = _ESCAPE_IN_TEXT.sub(rb"\1", text)
    # In other quotes, each line or apostrophe would add nodes to the tree, whose size has a limit.
    return b"$'%b'" % text.replace(b"\\", b"\\\\").replace(b"'", b"\\'"), end


def _escaped(found: re.Match[bytes]) -> bytes:
    return found[0].replace(b"\\", b"\\\\").replace(b'"', b'\\"') if found["text"] else found[0]
