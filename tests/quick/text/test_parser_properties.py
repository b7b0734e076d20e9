"""Each parser beside a simpler account of the same thing."""

import json
from pathlib import PurePosixPath

import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st

from livectx.core.rules.front_matter import read_front_matter
from livectx.core.rules.globs import Scope, glob_fault, split_globs
from livectx.text import json_text
from livectx.text.credentials import find_credentials
from livectx.text.imports import find_imports
from livectx.text.redaction import redact
from livectx.text.yaml_text import with_list_changed


def joined(*pieces, most=12):
    return st.lists(st.sampled_from(pieces), max_size=most).map("".join)


STRINGS = joined("a", "//", "/*", "*/", ",]", '"', "\\", "é", most=3)
VALUES = st.recursive(STRINGS | st.integers(0, 9), lambda v: st.lists(v) | st.dictionaries(STRINGS, v), max_leaves=4)
GAPS = joined(" ", "\n", "\r\n", "\t", '// "a, ]\n', '/* ", } */', most=2)
NAMES = st.sampled_from(["a", "b", "src", ".x"])


@st.composite
def commented(draw, value):
    if isinstance(value, dict):
        entries, ends = [f"{json.dumps(k)}{draw(GAPS)}:{draw(commented(v))}" for k, v in value.items()], "{}"
    elif isinstance(value, list):
        entries, ends = [draw(commented(inner)) for inner in value], "[]"
    else:
        return draw(GAPS) + json.dumps(value) + draw(GAPS)
    comma = "," * (bool(entries) and draw(st.booleans()))
    return draw(GAPS) + ends[0] + draw(GAPS) + ",".join(entries) + comma + draw(GAPS) + ends[1]


@given(st.dictionaries(STRINGS, VALUES, max_size=3), VALUES, st.data())
def test_json_with_comments_is_read_and_edited_as_its_value(value, new, data):
    text = data.draw(commented(value))
    assert json_text.parse(text, comments=True) == value
    longer = json_text.append(text, [], new, "new")
    assert json_text.parse(longer, comments=True) == value | {"new": new}
    assert json_text.remove(longer, ["new"]) == text
    for key in value:
        shorter = json_text.remove(text, [key])
        assert json_text.parse(shorter, comments=True) == {k: v for k, v in value.items() if k != key}


@given(
    st.lists(st.sampled_from(["/a", "{url: /b}", "url: /c\n{0}  ref: main", "'/d' # why"]), max_size=3),
    st.sampled_from(["", "  ", "    "]),
    st.sampled_from(["", "\ufeff", "---\n", "node: a\n"]),
    st.sampled_from(["", "\n", "\nreceipts: true\n"]),
    st.sampled_from(["\n", "\r\n"]),
    st.sets(st.integers(0, 2)),
    st.lists(st.fixed_dictionaries({"url": joined("a", ": ", "#", "é", "'", most=3)}), max_size=2),
)
def test_a_yaml_list_changes_and_its_comments_stay(items, indent, head, tail, newline, dropped, added):
    lines = "".join(f"\n# above\n{indent}- {item.replace('{0}', indent)}" for item in items)
    text = f"{head}follow: # key{lines}{tail}".replace("\n", newline)
    dropped, before = dropped & set(range(len(items))), yaml.safe_load(text)
    edited = with_list_changed(text, "follow", dropped, added)
    wanted = [entry for at, entry in enumerate(before["follow"] or ()) if at not in dropped] + added
    assert yaml.safe_load(edited) == before | {"follow": wanted or None}
    assert (edited.count("# above"), edited.count("# key")) == (len(items), 1)


@given(joined(*"a*?[]{},!/\\.-^()|", "**", "..", "1", "[:alpha:]", "\0", "\n"), st.booleans())
def test_a_glob_without_a_fault_can_be_used_and_stays_in_its_folder(text, any_depth):
    for pattern in (pattern for pattern in split_globs(text) if not glob_fault(pattern)):
        scope = Scope("/p", (pattern,), any_depth)
        assert scope.matches("/p/a/a.a") == scope.matches("/p/A/A.A") or "[" in pattern
        assert not scope.matches("/pp/a")


@given(st.lists(NAMES | st.just("*"), min_size=2, max_size=3), st.lists(NAMES, min_size=1, max_size=4))
def test_a_glob_with_a_slash_matches_a_path_or_a_folder_above_it(parts, names):
    pattern, path = "/".join(parts), PurePosixPath("/p", *names)
    expected = any(one.match(f"/p/{pattern}") for one in (path, *path.parents))
    assert Scope("/p", (pattern,)).matches(str(path)) == expected
    assert Scope("/p", ("**", f"!{pattern}")).matches(str(path)) != expected


@given(
    st.lists(
        st.sampled_from(["*.py", "src/**", "**/*.{ts,tsx}", "!gen/", "[ab].c", "{a,b}/x"]), min_size=1, unique=True
    ),
    st.sampled_from(["paths", "Globs", "applyTo"]),
    st.sampled_from(["{}", '"{}"', "'{}'"]),
    st.sampled_from([(" ", ", ", ""), (" [", ", ", "]"), ("\n- ", "\n- ", ""), ("\n\t- ", "\n\t- ", "")]),
    st.sampled_from(["\n", "\r\n", " \n"]),
)
def test_globs_are_read_however_they_are_written(globs, key, quoted, layout, newline):
    value = layout[0] + layout[1].join(map(quoted.format, globs)) + layout[2]
    settings, body = read_front_matter(f"---\n{key}:{value}\npriority: 7\n---\nText.".replace("\n", newline))
    assert (settings.globs, settings.priority, settings.faults, body) == (tuple(globs), 7, (), "Text.")


@given(st.lists(st.sampled_from(["See @{}.", "- @{}", "> @{}", "`@{}`", "```\n@{}\n```", "<!-- @{} -->", "me@{}"])))
def test_only_prose_imports(forms):
    text = "\n\n".join(form.format(f"f{at}.md") for at, form in enumerate(forms))
    assert find_imports(text) == tuple(f"f{at}.md" for at, form in enumerate(forms) if form[0] in "S->")


AROUND = joined(*" \n\"'`:=,é", "word", "password", "token", "12", "[removed]", most=6)


@pytest.mark.parametrize("form", ["ghp_{}", "sk-{}", "Bearer {}", "https://me:{}@example.com", "password={}"])
@given(before=AROUND, after=AROUND)
def test_a_credential_is_found_and_removed_whatever_surrounds_it(form, before, after):
    text = f"{before} {form.format('a1B2' * 9)} {after}"
    assert list(find_credentials(text))
    assert "a1B2" not in redact(text)


def test_braces_may_expand_to_their_limit_and_no_further():
    assert glob_fault("{1..1000}") is None
    assert Scope("/p", ("{1..1000}",)).matches("/p/1000")
    assert "limit of 1,000" in glob_fault("{1..1001}")


def test_mixed_line_ends_survive_an_edit_of_json():
    assert json_text.remove(json_text.append("{\n\r\n}", [], 1, "new"), ["new"]) == "{\n\r\n}"
