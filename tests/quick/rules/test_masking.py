import pytest
from hypothesis import given
from hypothesis import strategies as st

from livectx.core.rules.globs import Scope
from livectx.core.rules.masking import masked_for_scopes

GLOBS = ["**", "*", "*.*", "*.py", "a/**", "a/*.py", "?b", "[ab]*", "b*/**/a", "!*.py", "!a", "!b*"]


@pytest.mark.parametrize(
    ("glob", "expected"), [("**", "/p/src/*/*"), ("*.py", "/p/src/*/*.py"), ("test_*.py", "/p/src/*/test_*.py")]
)
def test_only_what_the_glob_needs_is_kept(glob, expected):
    assert masked_for_scopes("/p/src/key/test_key.py", "/p/src", [Scope("/p", (glob,))]) == expected


@given(
    st.lists(st.sampled_from(["a", "b", "ab", "a.py", "b.md"]), min_size=1, max_size=4),
    st.lists(st.lists(st.sampled_from(GLOBS), min_size=1, max_size=3), max_size=4),
)
def test_a_masked_path_is_in_the_same_scopes(names, globs):
    path, scopes = "/".join(("/p", *names)), [Scope("/p", tuple(some)) for some in globs]
    masked = masked_for_scopes(path, "/p", scopes)
    assert [scope.matches(masked) for scope in scopes] == [scope.matches(path) for scope in scopes]
