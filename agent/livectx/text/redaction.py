"""Removing passwords, tokens and card numbers. Pure.

It removes more than `text.credentials` reports: a false alarm costs a word here, and a miss stores a secret.
"""

import re
from collections.abc import Iterator
from typing import Any

from livectx.text.credentials import credential_spans
from livectx.text.passwords import password_spans

REMOVED = "[removed]"

_PRIVATE_KEY = re.compile(r"-----BEGIN [A-Z ]{0,20}PRIVATE KEY.*?(?:-----END [A-Z ]{0,40}-----|\Z)", re.DOTALL)
_DIGITS = re.compile(r"(?<![A-Za-z0-9])(?<![0-9]\.)[0-9]{4,}+(?>[ \u00a0.-][0-9]++)*+")
_GROUP = re.compile(r"[0-9]+")
_SECRET_KEY = re.compile(
    r"pass_?(word|wd|phrase)|(^|_)(pwd|pass|cvv|cvc|authorization)$|(secrets?|token|(api|access|private|secret)_?keys?)$"
)
_WORD_BREAK = re.compile(r"[\W_]+|(?<=[a-z])(?=[A-Z])")
_DOUBLED = str.maketrans("0123456789", "0246813579")


def redact(text: str) -> str:
    spans = [
        *password_spans(text),
        *(found.span() for found in _PRIVATE_KEY.finditer(text)),
        *(span for _, span in credential_spans(text)),
        *_card_spans(text),
    ]
    parts, done = list[str](), 0
    for start, end in sorted(spans):
        if start >= done:
            parts += text[done:start], REMOVED
        done = max(done, end)
    return "".join((*parts, text[done:]))


def redact_value(value: Any) -> Any:
    """The same for JSON, where a key's name also tells."""
    if isinstance(value, dict):
        return {redact(key): REMOVED if _is_secret(key, inner) else redact_value(inner) for key, inner in value.items()}
    if isinstance(value, list):
        return [redact_value(inner) for inner in value]
    if isinstance(value, int | float) and _is_card(str(value).removesuffix(".0")):
        return REMOVED
    return redact(value) if isinstance(value, str) else value


def _is_secret(key: str, value: object) -> bool:
    name = _WORD_BREAK.sub("_", key).lower()
    if name.endswith("tokens"):
        # `max_tokens` is a count.
        return isinstance(value, str | list | dict)
    return not isinstance(value, bool | None) and bool(_SECRET_KEY.search(name))


def _card_spans(text: str) -> Iterator[tuple[int, int]]:
    """Any run of neighbouring groups may be the card, since an expiry date or an order number often touches it."""
    for run in _DIGITS.finditer(text):
        groups = list(_GROUP.finditer(text, *run.span())) if len(run[0]) >= 13 else []
        for at, first in enumerate(groups):
            digits = ""
            for last in groups[at : at + 5] if len(first[0]) >= 4 else ():
                digits += last[0][:20]
                if _is_card(digits):
                    yield first.start(), last.end()


def _is_card(digits: str) -> bool:
    # No card begins with 1, and a time in milliseconds does.
    if not (13 <= len(digits) <= 19 and digits[0] in "23456" and digits.isdigit()):
        return False
    return sum(map(int, digits[::-2] + digits[-2::-2].translate(_DOUBLED))) % 10 == 0
