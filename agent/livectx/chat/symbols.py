"""The names that code defines, and those that prose marks as code."""

import keyword
import re

from livectx.chat.references import is_file, without_urls

_NAME = r"[^\W\d][\w$]{0,199}+(?![\w$])"
_MODIFIER = (
    r"(?:export|default|declare|pub(?:\([a-z]+\))?|public|private|protected|internal|static|abstract|final|sealed"
    r"|partial|open|data|async|unsafe|override|virtual|suspend|inline|extern|readonly|local|typedef)[ ]"
)
_DEFINITION = re.compile(
    rf"""^(?:
        [ \t]*+ (?:{_MODIFIER}){{0,5}}
        (?: (?:def|defp|fn|const[ ]fn|fun|function\*?|func(?:[ ]\([^()\n]{{1,100}}\))?)[ ](?:self\.)?({_NAME})
            (?=[ ]?[(<\[{{]|[?!]?[ ]*+$|[ ]do\b)
          | (?:enum[ ]class|class|struct|enum|interface|trait|protocol|record|module|defmodule|type)[ ]({_NAME})
            (?=[ ]*+(?:[(<\[{{:=;]|$)|[ ](?:extends|implements|struct|interface|func|do|int|string)\b)
          | \#define[ ]({_NAME})
        )
        # A method in Java or C#.
      | [ \t]*+ (?>{_MODIFIER}){{1,5}}+ (?:[\w.<>\[\]?,]{{1,100}}+[ ]){{1,3}} ({_NAME}) (?=\()
        # Variables count at the margin alone: the indented ones are mostly local.
      | (?:{_MODIFIER}){{0,5}} (?:const|let|var|val|static)[ ]({_NAME}) (?=[ ]?[:=])
      | ([A-Z][A-Z0-9_]{{1,199}}+) (?=[ ]=[ ]|:[ ][^=\n]{{1,100}}=[ ])
        # A function in C or the shell.
      | (?:[\w:<>]{{1,100}}+[ ][*&]{{0,2}}){{0,4}} ({_NAME}) (?=\([^()\n;]{{0,300}}+\)\s?\{{)
    )""",
    re.VERBOSE | re.MULTILINE,
)
_DOTTED = r"[A-Za-z_][A-Za-z0-9_]*+(?>(?:\.|::)[A-Za-z_][A-Za-z0-9_]*+)*+"
_MARKED = re.compile(
    rf"`(?P<span>{_DOTTED})(?P<call>\([^`\n]{{0,200}}+(?<=\)))?`|(?<![A-Za-z0-9_.:/\\])(?P<called>{_DOTTED})\(\)"
)
_KEYWORDS = frozenset(keyword.kwlist) | {"catch", "function", "switch", "NULL"}
_LONGEST_NAME = 200


def defined_symbols(code: str) -> list[str]:
    """The functions, types and top-level constants that the code defines: in order, and each once."""
    code = code.removeprefix("\ufeff").replace("\r", "\n")
    names = ("".join(groups) for groups in _DEFINITION.findall(code))
    return list(dict.fromkeys(name for name in names if name not in _KEYWORDS))


def marked_symbols(prose: str) -> list[str]:
    """Calls, and names in backticks. One plain word in backticks is as often a command or a value, so it is left."""
    names = []
    for match in _MARKED.finditer(without_urls(prose)):
        name = match["span"] or match["called"]
        is_plain = name.isalnum() and name.islower()
        is_call = match["call"] or match["called"]
        if len(name) <= _LONGEST_NAME and name not in _KEYWORDS and (is_call or not (is_plain or is_file(name))):
            names.append(name)
    return names
