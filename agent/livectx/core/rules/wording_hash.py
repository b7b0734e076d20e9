"""A hash of what a Markdown text says, which a formatter such as Prettier does not change.

Mirrors store it, so it must be worked out in the same way in every release.
"""

import re
from collections.abc import Iterator, Sequence

from markdown_it import MarkdownIt
from markdown_it.token import Token

from livectx.text.measure import digest

_PARSER = MarkdownIt("commonmark", {"maxNesting": 100}).enable("table")
_FRONT_MATTER = re.compile(r"\A---\n(?:.*?\n)??---\n", re.DOTALL)


def wording_hash(text: str) -> str:
    """Blank lines, wrapping, padding, escapes, list numbers and the signs for bullets and emphasis do not count."""
    body = _FRONT_MATTER.sub("", text)
    front = re.sub(r"""[\s'"]""", "", text[: len(text) - len(body)])
    # The parser leaves some text out, such as a link definition or a table's surplus cell, so letters count too.
    letters = re.sub(r"[\W\d_]+", "", body)
    return digest(front, letters, *_elements(_PARSER.parse(body)))


def _elements(tokens: Sequence[Token]) -> Iterator[str]:
    for token in tokens:
        if token.type == "inline":
            yield " ".join("".join(map(_inline, token.children or ())).split())
        elif token.type == "html_block":
            yield " ".join(token.content.split())
        else:
            # Indentation counts in code, and spaces at the end of a line do not.
            yield "\n".join((f"{token.tag} {token.nesting}", *map(str.rstrip, token.content.split("\n"))))


def _inline(token: Token) -> str:
    if token.type == "softbreak":
        return " "
    if token.type == "text":
        return token.content
    return f"<{token.tag} {token.nesting} {sorted(token.attrs.items())} {token.content}>"
