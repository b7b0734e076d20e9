"""Surrogates, from each kind of input that has escapes for them."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from livectx.core.rules.front_matter import KEYS, read_front_matter
from livectx.core.sources.qdrant.layouts import read_payload
from livectx.text.controls import without_surrogates

HALVES = st.text(st.sampled_from("a/🚀\ud83d\ude80"), min_size=1, max_size=8)


@given(HALVES)
def test_a_pair_is_joined_as_json_does_and_each_lone_one_is_replaced(text):
    joined = json.loads(json.dumps(text))
    assert without_surrogates(text) == "".join("\ufffd" if "\ud800" <= c <= "\udfff" else c for c in joined)


def test_a_pair_in_front_matter_is_its_one_character():
    settings, _ = read_front_matter('---\ndescription: "\\ud83d\\ude80"\nglobs: ["\\ude80/*"]\n---\n')
    assert (settings.description, settings.globs) == ("🚀", ("\ufffd/*",))


@given(st.sampled_from(sorted(KEYS)), HALVES, st.booleans())
def test_no_key_of_front_matter_lets_one_in(key, value, in_list):
    settings, _ = read_front_matter(f"---\n{key}: {json.dumps([value] if in_list else value)}\n---\n")
    written = json.dumps(vars(settings), ensure_ascii=False)
    assert written == without_surrogates(written)


@pytest.mark.parametrize("escape", ["\\U00110000", "\\UFFFFFFFF"])
def test_an_escape_past_the_end_of_unicode_stays_as_it_is_written(escape):
    assert escape in read_front_matter(f'---\ndescription: "{escape}"\n---\n')[0].description


@given(HALVES)
def test_no_field_of_a_point_lets_one_in(value):
    mended = without_surrogates(value)
    layout_a = {"rule": value, "name": value, "globs": value, "metadata": {"project_id": value}}
    layout_b = {"content": value, "label": value, "globs": [value], "scope": f"project:{value}"}
    for rule in (read_payload("1", layout_a), read_payload("1", layout_b)):
        assert (rule.name, rule.text, rule.project, rule.globs) == (mended, mended, mended, (mended,))
