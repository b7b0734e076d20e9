"""`@path` imports."""

import re
from collections.abc import Collection, Iterator
from functools import lru_cache

from livectx.text.limits import PastLimitError
from livectx.text.markdown import parse, split_lines

_IMPORT = re.compile(r"(?:^|(?<=[\s*\[|]))@((?:\\ |[^\s*\]|])+)")
_REST_OF_LINE = re.compile(r"(?:^|(?<=[\s*\[|]))@(?=(\S[^\n]{0,300}))")
_CODE_OR_COMMENT = re.compile(r"(?<!`)(`{1,3})(?!`).{1,2000}?(?<!`)\1(?!`)|<!--", re.DOTALL)
_NOT_TEXT = re.compile(r"\.(png|jpe?g|gif|webp|ico|pdf|zip|gz)$", re.IGNORECASE)
_BULLET = re.compile(r"^\s*(?:[-+*]|\d+[.)])\s")


def find_imports(text: str) -> tuple[str, ...]:
    """The words that would be imports if they named a file. Code and HTML hold none."""
    targets = (_target(word) for content in _prose(text) for word in _IMPORT.findall(content))
    return tuple(dict.fromkeys(filter(None, targets)))


def find_text_imports(text: str) -> tuple[str, ...]:
    """The same without pictures and archives, which Claude Code does not import."""
    return tuple(target for target in find_imports(text) if not _NOT_TEXT.search(target))


def find_bare_imports(text: str) -> tuple[str, ...]:
    """The same for Gemini CLI, which takes all that stands between the `@` and the next space."""
    return tuple(dict.fromkeys(word for content in _prose(text) for word in re.findall(r"(?<!\S)@(\S+)", content)))


def find_import_lines(text: str) -> Iterator[str]:
    """What follows each `@` that begins a word, up to the end of its line."""
    return (found[1] for content in _prose(text) for found in _REST_OF_LINE.finditer(content))


# Each client that reads a file asks in turn.
@lru_cache(maxsize=4)
def _prose(text: str) -> list[str]:
    if "@" not in text:
        return []
    try:
        return [_without_code_and_comments(node.content) for node in parse(split_lines(text)).walk()]
    except PastLimitError:
        # Such a text is refused when it is split into blocks, so it imports nothing.
        return []


def _without_code_and_comments(text: str) -> str:
    """Only a comment that is known to close is searched for its end, which keeps the time linear."""
    last_closing, kept, done, position = text.rfind("-->"), list[str](), 0, 0
    while found := _CODE_OR_COMMENT.search(text, position):
        position = found.end()
        if found[1] or position <= last_closing:
            kept.append(text[done : found.start()])
            done = position = position if found[1] else text.index("-->", position) + len("-->")
    return " ".join((*kept, text[done:]))


@lru_cache(maxsize=4)
def without_import_lines(text: str, imports: tuple[str, ...]) -> str:
    """The text without the lines that do nothing but import."""
    if not imports:
        return text
    lines, targets = split_lines(text), frozenset(imports)
    paragraphs = (node for node in parse(lines).walk() if node.type == "paragraph")
    dropped = {
        number for node in paragraphs for number in range(node.start, node.end) if _only_imports(lines[number], targets)
    }
    return "\n".join(line for number, line in enumerate(lines) if number not in dropped)


def _only_imports(line: str, imports: Collection[str]) -> bool:
    rest, found = _IMPORT.subn(lambda match: "" if _target(match[1]) in imports else match[0], line)
    return found > 0 and not _BULLET.sub("", rest).strip()


def _target(word: str) -> str:
    return word.partition("#")[0].rstrip(".,;:!?)").replace("\\ ", " ")
