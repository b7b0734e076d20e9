"""The regular expressions of `write` marks. RE2 takes linear time, and is loaded for the first of them."""

from collections import Counter
from collections.abc import Callable, Iterator
from functools import lru_cache
from itertools import islice
from typing import Any

from livectx.core.rules.marks import MOST_MARKS
from livectx.text.markdown import with_line_feeds
from livectx.text.measure import one_line

MOST_TEXT_BYTES = 1024 * 1024
# At worst, a search takes as long as the size of its text times that of its compiled expression.
MOST_WORK = 50 * MOST_TEXT_BYTES
_MOST_MATCHES = 1000
_MOST_MEMORY_BYTES = 512 * 1024


def expression_fault(expression: str) -> str | None:
    """Return why an expression cannot be used, if it cannot."""
    import re2

    try:
        matches_nothing = _compiled(expression).search(b"")
    except re2.error as error:
        reason = one_line(error.args[0].decode(errors="replace").replace("(?m)", ""), 80)
        has_lookaround = any(opening in expression for opening in ("(?=", "(?!", "(?<=", "(?<!"))
        return f"does not compile ({reason}{'; RE2 has no lookahead or lookbehind' if has_lookaround else ''})"
    return "matches empty text, and so would match every edit" if matches_nothing else None


def searchable(text: str) -> bytes | None:
    """Return the text as it is searched, or None if it is past the limit."""
    data = with_line_feeds(text[: MOST_TEXT_BYTES + 1]).encode(errors="replace")
    return data if len(data) <= MOST_TEXT_BYTES >= len(text) else None


def is_added(expression: str, new: bytes, before: bytes | None, is_late: Callable[[], bool]) -> bool:
    """Whether the new text has a match more often than the old one had it. Past a limit, the answer is no."""
    if is_late():
        return False
    pattern = _compiled(expression)
    if len(new) * pattern.programsize > MOST_WORK or not pattern.search(new):
        return False
    if before is None or len(before) * pattern.programsize > MOST_WORK:
        return False
    there_already = Counter(_matches(pattern, before, is_late))
    if there_already.total() == _MOST_MATCHES or is_late():
        return False
    for match in _matches(pattern, new, is_late):
        there_already[match] -= 1
        if there_already[match] < 0:
            return True
    return False


def _matches(pattern: Any, text: bytes, is_late: Callable[[], bool]) -> Iterator[bytes]:
    for match in islice(pattern.finditer(text), _MOST_MATCHES):
        if is_late():
            return
        yield match[0]


@lru_cache(maxsize=MOST_MARKS)
def _compiled(expression: str) -> Any:
    import re2

    options = re2.Options()
    options.log_errors, options.max_mem = False, _MOST_MEMORY_BYTES
    # As in grep, `^` and `$` stand for the ends of a line.
    return re2.compile(f"(?m){expression}".encode(errors="replace"), options)
