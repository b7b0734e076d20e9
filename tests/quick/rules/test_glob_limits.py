"""How globs are counted, and that compiling their patterns only when needed changes no answer."""

import pytest
from hypothesis import assume, given
from hypothesis import strategies as st
from wcmatch import glob

from livectx.core.rules.globs import Scope, count_patterns, glob_fault, matches_path
from livectx.core.sources.qdrant.layouts import MalformedPointError, read_payload

FLAGS = glob.GLOBSTAR | glob.BRACE | glob.DOTGLOB | glob.FORCEUNIX
PIECES = [*"aaK./*?é", "**", "[ab]", "[!a]", "{a,b}", "{,k}", "{1..3}", "{a/b,*}", "\\*", "\\{", "{", "}", "[", ","]
GLOBS = st.lists(st.sampled_from(PIECES), min_size=1, max_size=4).map("".join)
NAMES = st.text("aabkK\u212a2é*{", min_size=1, max_size=2)
PATHS = st.lists(st.lists(NAMES, min_size=1, max_size=3).map("/".join), min_size=20, max_size=20)


@given(GLOBS, PATHS)
def test_a_glob_matches_what_the_library_matches_with_all_of_it_compiled(pattern, paths):
    assume(not glob_fault(pattern := f"**/{pattern}") and not pattern.endswith("/"))
    exact, in_scope = glob.compile(pattern, flags=FLAGS), Scope("/shop", (pattern,))
    loose = glob.compile([pattern, f"{pattern}/**"], flags=FLAGS | glob.IGNORECASE)
    for path in paths:
        assert matches_path(f"/{path}", [pattern]) == exact.match(path)
        assert in_scope.matches(f"/shop/{path}") == loose.match(path)


@pytest.mark.parametrize(
    ("globs", "count"),
    [(["*.py", "*.{js,ts}"], 3), (["d1/{1..999}", "d2/{1..999}"], 1998), (["a" * 250 + "{b,c}"], 6)],
)
def test_patterns_are_counted_after_expansion_and_by_length(globs, count):
    assert count_patterns(globs) == count


def test_wildcards_are_counted_after_expansion_too():
    assert "limit of 4" in glob_fault("{a*,b*}" * 5)
    assert glob_fault("{*a*,*b*,*c*}") is None


@pytest.mark.parametrize(
    ("payload", "limit"),
    [
        ({"rule": "Text.", "globs": [f"d{n}/{{1..999}}" for n in range(50)]}, "2,000 glob patterns"),
        ({"rule": "- a\r" * 50_001}, "100,000 lines"),
    ],
)
def test_a_point_past_a_limit_is_malformed(payload, limit):
    with pytest.raises(MalformedPointError, match=f"limit of {limit}"):
        read_payload("1", payload)
