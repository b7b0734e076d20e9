"""Which of a model's arguments count as left out."""

import pytest

from livectx.mcp.arguments import without_blanks


@pytest.mark.parametrize("blank", ["", " ", None, 0, [""], []])
def test_a_blank_is_left_out_unless_its_argument_is_required(blank):
    assert without_blanks({"query": blank, "tags": blank}, {"required": ["query"]}) == {"query": blank}


def test_what_only_looks_blank_stays():
    given = {"params": ["", None, 0], "value": {"a": "", "b": [""]}, "since_days": 0, "pinned": False}
    assert without_blanks(given, {}) == given
