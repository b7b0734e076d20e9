"""What is counted in a Markdown text, and what is refused."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from livectx.text.blocks import split_blocks
from livectx.text.imports import find_imports
from livectx.text.limits import PastLimitError
from livectx.text.markdown import count_elements, has_conflict, parse

WIDE_TABLES = ("|a" * 250 + "|\n" + "|-" * 250 + "|\n" + "a\n" * 250 + "\n") * 200
PARENTS = "".join("  " * depth + "- " + "w" * 500 + "\n" for depth in range(40))
LINES = ["", "a", "a|b|c", "|a|", "-|-|-", "|:-|", "- a", "- - a", "1. a", "# a", "```", "  a", "a|b|c\n-|-|-"]


@pytest.mark.parametrize(
    ("text", "limit"),
    [
        pytest.param(WIDE_TABLES, "100,000 lines", id="short rows under a wide header"),
        pytest.param(WIDE_TABLES.replace("\n", "\r"), "100,000 lines", id="the same with other line ends"),
        pytest.param(("- " * 49 + "a\n") * 2001, "100,000 lines", id="deep lists"),
        pytest.param((">" * 99 + "a\n") * 1001, "100,000 lines", id="deep quotes"),
        pytest.param("> # a\nb\n" * 1000, "10 passes", id="quotes that break off"),
        pytest.param("> # a\nb\n" * 30 + "> a\n" * 3000, "10 passes", id="the same before a long quote"),
        pytest.param(">" * 99 + "a\n" * 1000, "10 passes", id="a deep quote that goes on without markers"),
        pytest.param("- " * 49 + "-" * 50_000 + "a", "10 passes", id="a long line in a deep list"),
        pytest.param(PARENTS + "".join(f"{'  ' * 40}- {n}\n" for n in range(500)), "8,000,000", id="long leads"),
        pytest.param(f"|{'h' * 9000}|\n|-|\n" + "".join(f"{n}\n" for n in range(20_000)), "8,000,000", id="header"),
    ],
)
def test_a_text_that_would_cost_far_more_than_its_size_is_refused_by_name(text, limit):
    with pytest.raises(PastLimitError, match=f"limit of {limit}"):
        split_blocks(text)


def test_the_limit_itself_is_allowed():
    assert len(split_blocks("\n" * 99_999 + "a")) == 1
    with pytest.raises(PastLimitError):
        split_blocks("\n" * 100_000 + "a")


def test_a_long_text_of_the_usual_forms_is_taken():
    section = "# Part {0}\n\n> A quote\nthat goes on {0}.\n\n- a\n  - b\n    1. c\n\n|a|b|\n|-|-|\n|{0}|d|\n\n"
    assert len(split_blocks("".join(map(section.format, range(500))))) == 7 * 500


@pytest.mark.parametrize(("lines", "kinds"), [(20, []), (21, ["paragraph"])])
def test_a_link_title_is_followed_only_so_far(lines, kinds):
    definition = '[a]: b "' + "c\n" * (lines - 1) + 'd"'
    assert [node.type for node in parse(definition.split("\n")).children] == kinds


def test_a_comment_of_any_length_imports_nothing_unless_it_is_left_open():
    assert find_imports(f"@a.md <!-- @b.md <!-- {'c' * 3000} --> `<!--` @d.md <!-- @e.md") == ("a.md", "d.md", "e.md")


def test_signs_inside_a_line_are_no_markers():
    assert count_elements("Note: " + "- > 1. " * 100) == 1


def test_what_looks_at_a_text_before_it_is_refused_does_not_raise():
    assert find_imports("@a.md\n\n" + WIDE_TABLES) == ()
    assert has_conflict("<<<<<<< a\n=======\n>>>>>>> b\n\n" + WIDE_TABLES)


@given(st.lists(st.tuples(st.sampled_from(["", "", "> ", "  "]), st.sampled_from(LINES)).map("".join), max_size=14))
def test_the_count_covers_every_cell_item_and_quote_that_the_parser_makes(lines):
    text = "\n".join(lines)
    made = [node for node in parse(text.split("\n")).walk() if node.type in ("th", "td", "list_item", "blockquote")]
    assert len(made) <= count_elements(text)
