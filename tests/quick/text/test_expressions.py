"""Regular expressions give the same answers on every supported Python.

Before Python 3.11.5, a group with a possessive quantifier keeps the characters that its last, failed, repeat had read.
An atomic group gives them back, so `(?>ab)*+` is right everywhere, and `(?:ab)*+` is not.
"""

import re

import pytest

from livectx.chat.extraction import extract_symbols
from livectx.chat.references import FileReference, extract_file_references
from livectx.text.json_text import parse
from livectx.text.redaction import redact
from support.pages import ROOT

TOKEN = re.compile(r"\\.|\[(?:\\.|[^]\\\n])+]|\(\?>|\(|\)(?:(?:[*+?]|\{+[\d,]+}+)\+)?")


def faulty_groups(source):
    """The groups that have a possessive quantifier and are not atomic."""
    opened, found = [], []
    for token in TOKEN.finditer(source):
        if token[0].startswith("("):
            opened.append(token)
        elif token[0].startswith(")") and opened:
            start = opened.pop()
            if token[0] != ")" and start[0] != "(?>":
                found.append(source[start.start() : token.end()])
    return found


def test_every_group_with_a_possessive_quantifier_is_atomic():
    assert faulty_groups(r"(?:a[)]\))*+ (?>a(b))++ (c){{1,5}}+ (d)+") == [r"(?:a[)]\))*+", "(c){{1,5}}+"]
    found = {path.name: faulty_groups(path.read_text()) for path in ROOT.glob("agent/**/*.py")}
    assert {name: groups for name, groups in found.items() if groups} == {}


@pytest.mark.parametrize(
    ("function", "text", "expected"),
    [
        (extract_file_references, "See file.py:10-20.", [FileReference("file.py", 10, 20)]),
        (extract_file_references, "See app/(shop)/page.tsx, too.", [FileReference("app/(shop)/page.tsx")]),
        (extract_symbols, "Call `Cart.total`, not `Cart.`.", ["Cart.total"]),
        (redact, "Pay with 4111 1111 1111 1111. Thanks.", "Pay with [removed]. Thanks."),
        (redact, r'password = "a\"b" here', 'password = "[removed]" here'),
        (lambda text: parse(text, comments=True), r'{"a": "\\", /* " */ "b": "//",}', {"a": "\\", "b": "//"}),
    ],
)
def test_a_repeat_that_fails_half_way_takes_nothing(function, text, expected):
    assert function(text) == expected
