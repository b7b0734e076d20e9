"""Text as the full-text index needs it, and a question as search terms. Pure."""

import re
import unicodedata
from itertools import groupby, pairwise

# Scripts that do not put spaces between words, or that join particles to them: Thai, CJK, Hangul.
_UNSPACED = "\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af"
_CHARACTER = re.compile(f"[{_UNSPACED}]")
_RUN = re.compile(f"[{_UNSPACED}]+|[^{_UNSPACED}]+")
_MOST_TERMS = 64
_LONGEST_QUESTION = 10_000
_CHUNK = 400
_MOST_CHUNKS = 128
_STOP_WORDS = frozenset(
    """a about after all also am an and any are as at be been before but by can could d did do does for from had has
    have he her him his how i if in into is it its ll m me my of on or our re s she should so some t than that the
    their them then there these they this those to us ve was we were what when where which who whom why will with
    would you your""".split()  # noqa: SIM905
)


def indexed(text: str) -> str:
    return text if text.isascii() else _CHARACTER.sub(r" \g<0> ", unicodedata.normalize("NFKC", text))


def terms(question: str) -> list[str]:
    """Each is quoted, so that nothing in it is taken for the index's own syntax."""
    text = unicodedata.normalize("NFKC", question[:_LONGEST_QUESTION]).lower()
    words = ("".join(run) for inside, run in groupby(text, _is_word_character) if inside)
    found: list[str] = []
    for run in (run for word in words for run in _RUN.findall(word)):
        found += map(" ".join, pairwise(run)) if _CHARACTER.match(run) and len(run) > 1 else [run]
    telling = [term for term in found if term not in _STOP_WORDS] or found
    return [f'"{term}"' for term in dict.fromkeys(telling)][:_MOST_TERMS]


def chunks(text: str) -> list[str]:
    """Pieces short enough for one embedding to stand for each."""
    pieces = re.findall(rf"(?s)\S.{{0,{_CHUNK}}}(?=\s|$)|\S{{1,{_CHUNK}}}", text)
    return pieces[:: -(-len(pieces) // _MOST_CHUNKS)] if pieces else []


def _is_word_character(character: str) -> bool:
    return unicodedata.category(character)[0] in "LNM"
