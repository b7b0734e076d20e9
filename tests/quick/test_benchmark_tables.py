"""`make bench` rewrites the tables of docs/performance.md."""

from figure import HEADER, Figure, with_tables

PAGE = "Before.\n\n<!-- parts: hooks deltas -->\n| old |\n|---|\n| 1 |\n\nThe method.\n"
HOOKS = {"hooks": [Figure("hook", "2 ms", "1 ms", "3 ms", met=True)]}


def test_a_table_is_rewritten_and_says_what_was_missed():
    page = with_tables(PAGE, HOOKS | {"deltas": [Figure("delta", "9%", "7%", "8%", met=False)]})
    rows = "| hook | 2 ms | 1 ms | 3 ms |\n| delta | 9% | 7% | 8% (missed) |\n"
    assert page == f"Before.\n\n<!-- parts: hooks deltas -->\n{HEADER}\n{rows}\nThe method.\n"


def test_a_table_stays_until_all_its_parts_are_measured():
    assert with_tables(PAGE, HOOKS) == PAGE


def test_a_detail_is_written_only_if_it_is_missed():
    details = [Figure(name, "", "", "", met=name == "held", is_detail=True) for name in ("held", "broken")]
    page = with_tables(PAGE, HOOKS | {"deltas": details})
    assert "broken" in page
    assert "held" not in page
