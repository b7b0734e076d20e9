import pytest

from livectx.core.rules.front_matter import read_front_matter
from livectx.core.rules.globs import Scope


@pytest.mark.parametrize(
    "front",
    [
        '---\npaths:\n  - "**/*.py"\n  - "src/*.{a,b}"\n---',
        "---\npaths:\n- **/*.py  # Python\n- src/*.{a,b}\n---",
        "---\nglobs: **/*.py,src/*.{a,b}\n---",
        "---\nglobs:**/*.py, src/*.{a,b}\n---",
        "---\nglobs: [**/*.py, 'src/*.{a,b}']\nalwaysApply: false\n---",
        '---\nglobs: "**/*.py", "src/*.{a,b}"\n---',
        "---\napplyTo: '**/*.py, src/*.{a,b}'\n---",
        "\n--- \r\nPaths: **/*.py, src/*.{a,b}\r\ndescription: Note: not YAML\r\n---\t",
        "---\n  APPLYTO: **/*.py, src/*.{a,b}\n...",
        "applyTo: **/*.py, src/*.{a,b}\n---",
    ],
)
def test_every_spelling_of_a_scope(front):
    settings, text = read_front_matter(f"{front}\nText.")
    assert (settings.globs, settings.faults, text) == (("**/*.py", "src/*.{a,b}"), (), "Text.")


@pytest.mark.parametrize(
    ("front", "globs", "on_request"),
    [
        ("globs: *.py\nalwaysApply: true", (), False),
        ("globs:\nalwaysApply: false", (), True),
        ("globs: []\nalwaysApply: False", (), True),
        ("applyTo: '**'\nalwaysApply: false", (), False),
        ("globs: {a,b}", ("{a,b}",), False),
        ("globs: [Aa]*.md", ("[Aa]*.md",), False),
        ("globs:\n  - *.py\n  - !test_*.py", ("*.py", "!test_*.py"), False),
    ],
)
def test_when_a_rule_applies(front, globs, on_request):
    settings, _ = read_front_matter(f"---\n{front}\n---\n")
    assert (settings.globs, settings.on_request) == (globs, on_request)


@pytest.mark.parametrize(
    ("front", "fault"),
    [
        ("priority: high\n---", "`priority` is `high`"),
        ("priority: 101\n---", "0 to 100"),
        ("authority: always\n---", "`absolute` or `default`"),
        ("globs: a{1..2000}\n---", "limit of 1,000"),
        ("globs: '*a*a*a*a*a*a*b'\n---", "limit of 4"),
        ("globs: *.py", "no closing `---`"),
    ],
)
def test_a_wrong_value_is_named_and_the_text_is_kept(front, fault):
    settings, text = read_front_matter(f"---\n{front}\nText.")
    assert fault in settings.faults[0]
    assert "Text." in text


@pytest.mark.parametrize("text", ["Title\n---\nText.", "---\nA paragraph.\n\n---\nText.", "Note: this\n---\nText."])
def test_text_that_only_looks_like_front_matter_stays(text):
    assert read_front_matter(text)[1] == text


@pytest.mark.parametrize(
    ("globs", "path", "matches"),
    [
        ("*.py", "a/b/c.py", True),
        ("*.py", "a/.hidden/C.PY", True),
        ("src/*.py", "src/a/b.py", False),
        ("src/**", "other/src/a.py", False),
        ("src/", "src/a/b.py", True),
        ("./src/*.{ts,tsx}", "src/a.tsx", True),
        ("/a.py", "b/a.py", False),
        ("*.py !test_*.py", "tests/test_a.py", False),
        ("*.py", "../shop2/a.py", False),
    ],
)
def test_globs(globs, path, matches):
    assert Scope("/shop", tuple(globs.split())).matches(f"/shop/{path}".replace("/shop/..", "")) is matches
