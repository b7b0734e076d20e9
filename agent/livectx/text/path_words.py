"""Cutting text into the words that may be paths. Pure."""

import math
import re
from collections.abc import Iterator
from itertools import islice

import bracex

# Thai, Chinese, Japanese and Korean put no space between a path and the words around it.
_UNSPACED = r"\u0e00-\u0eff\u3005\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af\uf900-\ufaff\uff66-\uff9f\U00020000-\U0003ffff"
_WIDE_PUNCTUATION = r"\u2014\u2018-\u201f\u2026\u3001-\u3004\u3008-\u301f\uff01-\uff0f\uff1a-\uff1f\uff5b-\uff65"
_SEPARATORS = rf"""\s"'`<>|;&=,:*?(){{}}{_WIDE_PUNCTUATION}"""
# A space belongs to a word after a backslash, and brackets do in a folder such as `app/(shop)/`.
_WORD = re.compile(rf"(?>\\ |(?<=/)\([\w.-]{{1,40}}\)(?=[\w/\[])|[^{_SEPARATORS}])++")
_UNSPACED_RUN = re.compile(rf"[{_UNSPACED}]+")
_EXTENSION = r"\.[A-Za-z][A-Za-z0-9_]{0,9}"
_ENDS_IN_EXTENSION = re.compile(rf"{_EXTENSION}\Z")
_LONGEST_EXTENSION = 11
_REST_OF_NAME = re.compile(rf"/|{_EXTENSION}")
_QUOTED = re.compile(r"""(?<![A-Za-z0-9])(["'`])([^"'`\n]++)\1""")
_FILE_NAME = re.compile(r"[\w ./~@+&,()\[\]-]+")
_MOST_LEADING_CHARACTERS = 40
# The place in a file that a link leads to, as in `a.py#L3` and `a.md#usage`.
_FRAGMENT = re.compile(r"#[\w-]+\Z")
_PLAIN = r"\w./~@+-"
_CHOICES = rf"\{{[*?{_PLAIN}]*+,[*?,{_PLAIN}]*+\}}"
_PATTERN = re.compile(rf"(?<![*?{_PLAIN}])[{_PLAIN}]*+(?:[*?]|{_CHOICES})(?>[*?{_PLAIN}]|{_CHOICES})*+")
_LONGEST_PATTERN = 200
_MOST_PATTERNS = 10
_MOST_CHOICES = 25


def path_words(text: str) -> Iterator[str]:
    """The words of a text, without the punctuation and the Chinese or Japanese words around them."""
    for found in _WORD.finditer(text):
        for word in _split_at_unspaced_words(found[0].replace("\\ ", " ")):
            yield _FRAGMENT.sub("", word.lstrip("[]@").rstrip("[].!"))


def path_patterns(text: str) -> Iterator[tuple[str, list[str]]]:
    """Each word with a wildcard or braces that may stand for paths, and the words that its braces give."""
    if not any(sign in text for sign in "*?{"):
        return
    words = (found[0].lstrip("@").rstrip(".?") for found in _PATTERN.finditer(text))
    for word in islice(dict.fromkeys(filter(_is_pattern, words)), _MOST_PATTERNS):
        yield word, bracex.expand(word)


def _is_pattern(word: str) -> bool:
    is_emphasis = word.startswith("*") and word.endswith("*")
    has_signs = any(sign in word for sign in "*?{") and ("/" in word or "." in word)
    if is_emphasis or not has_signs or len(word) > _LONGEST_PATTERN:
        return False
    return math.prod(choices.count(",") + 1 for choices in word.split("{")) <= _MOST_CHOICES


def quoted_spans(text: str) -> Iterator[str]:
    return (found[2] for found in _QUOTED.finditer(text))


def has_extension(word: str) -> bool:
    return bool(_ENDS_IN_EXTENSION.search(word[-_LONGEST_EXTENSION:]))


def is_spelt_like_a_file(text: str) -> bool:
    """Whether the whole text, spaces and brackets included, could well be the path of one file."""
    return has_extension(text) and bool(_FILE_NAME.fullmatch(text))


def possible_starts(word: str) -> list[str]:
    """Where a word begins in Chinese or Japanese, the path may begin at any of those characters. Longest first."""
    run = _UNSPACED_RUN.match(word)
    return [word[at:] for at in range(max(0, run.end() - _MOST_LEADING_CHARACTERS), run.end() + 1)] if run else []


def _split_at_unspaced_words(word: str) -> Iterator[str]:
    """Such characters are part of a path where they touch a slash or stand before an extension."""
    start = 0
    for run in _UNSPACED_RUN.finditer(word):
        before = word[max(start, run.start() - _LONGEST_EXTENSION) : run.start()]
        if not (before.endswith("/") or _REST_OF_NAME.match(word, run.end())):
            yield word[start : run.start()]
            start = run.end()
        elif has_extension(before):
            yield word[start : run.start()]
            start = run.start()
    yield word[start:]
