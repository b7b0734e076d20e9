"""Comments that are no marks, and were probably meant to be."""

import difflib
import re
from collections.abc import Iterator

from livectx.core.guards.mark_syntax import STRENGTHS
from livectx.core.rules.lint import Remark
from livectx.core.rules.mirrors import split_mirrors
from livectx.text.comments import OPENING, find_comments
from livectx.text.markdown import split_lines

_NAME = "livectx"
_LEAST_LIKENESS = 0.7
_QUOTE = "[\"'\u201c\u2018]"
_FIRST_WORDS = re.compile(r"-*\s*(?P<name>\w[\w-]{0,20})\s*(?P<colon>:?)\s*(?P<next>\w*)")
_QUOTED_TEXT_FOLLOWS = re.compile(rf"\s+(?:\w+\s+)?{_QUOTE}")
_MARK_WITHOUT_NAME = re.compile(
    rf"-*\s*(?:(?:remind|interrupt|ask|deny)\s+(?:run|edit|write|read|tool)\s+{_QUOTE}|require\s+{_QUOTE}.{{1,200}}\sbefore\s)",
    re.IGNORECASE,
)
_MESSAGE = "has a comment that looks like a mark and guards nothing; a mark begins with `<!-- livectx:`"


def near_mark_remarks(text: str) -> Iterator[Remark]:
    """Raises `PastLimitError` for a text that is too large."""
    if OPENING not in text:
        return
    # What a mirror has copied is reported in the rule that it came from.
    own_text = "\n".join(split_lines(split_mirrors(text)[1]))
    for comment in find_comments(split_lines(text), _FIRST_WORDS):
        if _is_near_mark(comment.content) and comment.content in own_text:
            yield Remark(comment.line + 1, "mark", _MESSAGE)


def _is_near_mark(content: str) -> bool:
    if _MARK_WITHOUT_NAME.match(content):
        return True
    if not (words := _FIRST_WORDS.match(content)):
        return False
    name, begins_as_mark = words["name"].lower(), bool(words["colon"]) or words["next"].lower() in STRENGTHS
    if name == _NAME and begins_as_mark:
        # It is read as a mark, and any fault in it is reported as such.
        return False
    is_like_name = difflib.SequenceMatcher(None, name, _NAME).ratio() >= _LEAST_LIKENESS
    return is_like_name and (begins_as_mark or bool(_QUOTED_TEXT_FOLLOWS.match(content, words.end())))
