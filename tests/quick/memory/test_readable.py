"""Values as a person reads and compares them."""

from livectx.memory.dashboard_rows import difference, outline


def test_an_outline_has_a_line_for_each_part_and_keeps_types_apart():
    value = {"db": {"port": 1, "pin": "1"}, "hosts": ["a", {"b": None, "c": []}], "how": "One.\nTwo.", "none": ""}
    lines = ["db:", "  port: 1", '  pin: "1"', "hosts:", "  - a", "  - b: null", "    c: []", "how: One.", "  Two."]
    assert outline(value).split("\n") == [*lines, 'none: ""']


def test_each_of_three_long_texts_shows_where_it_leaves_the_one_most_like_it():
    shared = "x" * 9000
    texts = [f"{shared} red{shared}", f"{shared} pink{shared}", "short"]
    assert [difference(text, texts).part for text in texts] == ["red", "pink", "short"]
    assert difference(texts[0], texts) == (f"…{'x' * 159} ", "red", f"{'x' * 160}…")


def test_a_text_that_another_only_continues_has_no_part_of_its_own():
    assert [difference(text, ["aa", "aaa"]) for text in ("aa", "aaa")] == [("aa", "", ""), ("aa", "a", "")]
