"""Valid scripts that the grammar cannot parse, in other words that it can and that mean the same. Pure.

The grammar takes `< file` anywhere in a command, so the text of a here-document or here-string is put in the file's
place, after `TEXT_SIGN`. An extended glob and a bare `$` are quoted.
"""

import re

TEXT_SIGN = b"\"\"''"
"""It adds nothing to a word, and nobody begins a file's name with it."""

_WORD = rb"""(?>'[^'\n]*'|"[^"\n]*"|\\.|[^\s'"\\;&|()<>])++"""
_GLOB = rb"[?*+@!]\((?>[^\s()'\"`$\\;&]|\([^\s()'\"`$\\;&]*\))*+\)"
_IN_CODE = re.compile(
    rb"""\\. | '[^']*' | \$'(?>\\.|[^'\\])*+' | (?<![^\s;&|(])\#[^\n]* | \$\$ | (?P<string><<<[ \t]*)
    | \(\((?>[^()]|\([^()]*\))*+\)\)  # In arithmetic, `<<` is a shift.
    | <<(?P<tabs>-?)[ \t]*(?P<delimiter>%b)
    | (?P<command>(?:^|[;&|{]|\b(?:if|elif|then|else|do|while|until))[ \t]*!(?=\())  # It negates a subshell.
    | (?P<literal>%b | \$(?=[\s|&;<>)]))
    | (?P<mark>["()\n])"""
    % (_WORD, _GLOB),
    re.VERBOSE | re.DOTALL | re.MULTILINE,
)
_IN_QUOTES = re.compile(rb'\\.|(?P<mark>"|\$\()', re.DOTALL)
_QUOTING = re.compile(rb"""['"\\]""")
# In a here-document, a double quote is text unless it is in a substitution.
_IN_TEXT = re.compile(rb'(?P<text>\\?")|\\.|\$\((?>[^()]|\([^()]*\))*+\)', re.DOTALL)


def respelled(source: bytes) -> bytes:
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
    text = source[start:stop]
    if delimiter != opening["delimiter"]:
        return b"'%b'" % text.replace(b"'", b"'\\''"), end
    return b'"%b"' % _IN_TEXT.sub(_escaped, text), end


def _escaped(found: re.Match[bytes]) -> bytes:
    return found[0].replace(b"\\", b"\\\\").replace(b'"', b'\\"') if found["text"] else found[0]
