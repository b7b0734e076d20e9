import csv

import pytest

from support import needs

KEY = "ghp_" + "a1B2" * 9
GUARD = '- Never stash. <!-- livectx: deny run "git stash" -->\n'


@pytest.fixture(autouse=True)
def source(box):
    box.write("src/app.py", "")


def found(box, *paths):
    findings = box.json("check", *paths, status=None)
    return [(finding["path"], finding["line"], finding["kind"]) for finding in findings]


@pytest.mark.parametrize(
    ("name", "text", "line", "kind", "words"),
    [
        (".claude/rules/a.md", "---\nname: a\nglobs: '*.py'\n---\nA.", 3, "front-matter", "ignores `globs`"),
        (".claude/rules/a.md", "\ufeff---\r\nPaths: '*.py'\r\n---\r\nA.", 2, "front-matter", "ignores `Paths`"),
        (".claude/rules/a.md", "\n---\npaths: '*.py'\n---\nA.", 1, "front-matter", "first line"),
        (".claude/rules/a.md", "---\npaths:\n  - *.py\n x: [\n---\nA.", 2, "front-matter", "not YAML"),
        (".cursor/rules/a.md", "---\nglobs: *.py\n---\nA.", 1, "name", "must end in .mdc"),
        (".livectx/rules/a.txt", GUARD, 1, "name", "must end in .md"),
        ("claude.md", "A.", 1, "name", "written as CLAUDE.md"),
        ("src/Agents.md", GUARD, 1, "name", "written as AGENTS.md"),
        (".claude/Claude.md", "A.", 1, "name", "written as .claude/CLAUDE.md"),
        (".claude/rules/a.MD", "A.", 1, "name", "written as .claude/rules/*.md"),
        (".livectx/Rules/web/a.md", "A.", 1, "name", "written as .livectx/rules/*.md"),
        (".github/instructions/a.instructions.md", "---\npaths: '*.py'\n---\nA.", 2, "front-matter", "`applyTo`"),
        ("CLAUDE.md", "---\npaths: '*.py'\n---\nA.", 2, "front-matter", "always loads"),
        (".livectx/rules/a.md", "---\nname: a\nprioritty: 7\n---\nA.", 3, "front-matter", "`priority`"),
        (".livectx/rules/a.md", "---\nname: a\npriority: high\n---\nA.", 3, "front-matter", "0 to 100"),
        (".livectx/rules/a.md", "---\nglobs: '*.rs'\n---\nA.", 2, "glob", "`*.rs`"),
        (
            ".claude/rules/a.md",
            "---\npaths:\n  - '*.py'\n  - '*.rs'\n  - lib/**\n---\nA.",
            5,
            "glob",
            "matches `lib/**`",
        ),
        ("CLAUDE.md", "Ask @alice about @types/node.\n\nSee @docs/style.md.", 3, "import", "@docs/style.md"),
        ("AGENTS.md", f"A.\n\nUse {KEY}.", 3, "credential", "GitHub token"),
        ("GEMINI.md", "postgres://app:s3cretpass@db/shop", 1, "credential", "password"),
        ("AGENTS.md", ("x" * 1023 + "\n") * 40, 33, "size", "codex"),
        ("src/AGENTS.md", ("x" * 1023 + "\n") * 40, 33, "size", "codex"),
        ("CLAUDE.md", "A.\r\n\r\nB\U000e0061 c\U000e0062.", 3, "hidden-characters", r"\U000e0061\U000e0062"),
        (".livectx/rules/a.md", "---\nname: a\u202eb\n---\nA.", 2, "hidden-characters", "bidirectional override"),
        ("CLAUDE.md", b"\0", 1, "unreadable", "binary"),
    ],
)
def test_a_problem_is_reported_with_its_file_and_line(box, name, text, line, kind, words):
    box.write(name, text)
    assert found(box) == found(box, name) == [(name, line, kind)]
    said = box.run("check", status=1).stdout
    assert f"{name}:{line}: " in said
    assert words in said
    assert KEY not in said


@pytest.mark.each_python
def test_a_rule_that_one_client_would_get_twice(box):
    rule = "- Run the whole test suite before each commit.\n"
    for name in ("CLAUDE.md", "GEMINI.md", "AGENTS.md"):
        box.write(name, rule)
    assert found(box) == []
    box.write(".claude/rules/a.md", f"# Tests\n\n- Keep them quick.\n{rule}")
    assert found(box) == found(box, ".claude") == [(".claude/rules/a.md", 4, "duplicate")]
    assert found(box, "CLAUDE.md") == []


def test_any_file_can_be_named_and_so_can_the_users_own_rules(box):
    box.write("notes.txt", KEY)
    box.write(box.home / "rules/a.md", "---\nglobs: '*.rs'\nauthority: high\n---\nA.")
    assert found(box) == []
    assert found(box, "notes.txt") == [("notes.txt", 1, "credential")]
    assert found(box, box.home / "rules") == [("../u/.livectx/rules/a.md", 3, "front-matter")]


def test_named_paths_get_their_part_of_what_the_whole_project_gets(box):
    box.git("init")
    for name in ("CLAUDE.md", "src/CLAUDE.md", "web/CLAUDE.md"):
        box.write(name, f"Start {name} at `src/app.py`.\n\nUse {KEY}.")
    box.commit()
    box.git("rm", "src/app.py")
    whole = found(box)
    assert [kind for _, _, kind in whole] == ["stale", "credential"] * 3
    assert found(box, "src/CLAUDE.md") == whole[2:4]
    assert found(box, "CLAUDE.md", "web") == whole[:2] + whole[4:]


def test_an_unusual_name_is_no_problem_if_the_file_is_loaded_or_may_be_no_rule(box):
    names = ("claude.md", "gemini.md", ".livectx/rules/a.MD", ".livectx/rules/b.markdown", ".claude/rules/c.md.bak")
    for number, name in enumerate(names):
        box.write(name, GUARD.replace("Never", f"{number} times never"))
    box.write("CLAUDE.md", "@claude.md")
    (box.project / "GEMINI.md").symlink_to("gemini.md")
    box.write("context.md", "A.")
    box.write(".cursor/rules/README.md", "A.")
    box.write("docs/agents.md", f"Write `{GUARD.strip()}`.\n\n{KEY}")
    assert found(box) == []
    assert found(box, "docs/agents.md") == [("docs/agents.md", 1, "name"), ("docs/agents.md", 3, "credential")]


def test_mirrors_and_placeholders_raise_no_alarm(box):
    box.configure(projects=[{"path": str(box.project), "mirrors": ["cursor", "copilot", "agents"]}])
    box.write(".livectx/rules/a.md", "Set `API_KEY=your-api-key-goes-here1` and use postgres://user:password@host/db.")
    box.start()
    assert box.run("check").stdout == "0 problems found.\n"


def test_on_the_corpus_it_finds_only_what_is_really_wrong(box):
    corpus = needs.shared("corpus")
    with (corpus / "SOURCES.tsv").open() as table:
        for row in csv.DictReader(table, delimiter="\t"):
            if row["role"] == "file":
                box.write(f"{row['repo'].replace('/', '__')}/{row['path']}", (corpus / row["sample"]).read_bytes())
    assert found(box, *(path.name for path in box.project.iterdir())) == [
        ("ChiiAyano__DesktopClock/.github/instructions/csharp.instructions.md", 1, "front-matter"),
        ("openai__openai-agents-python/AGENTS.md", 296, "size"),
    ]


def test_annotations_for_github_keep_names_and_messages_as_text(box):
    name = "a,line=9::100%0A\n::notice::b/CLAUDE.md"
    box.write(name, "Be brief.\n\nSee @docs/gone.md first.\n")
    found, total = box.run("check", "--github", name, status=1).stdout.splitlines()
    _, properties, message = found.split("::", 2)
    assert properties == "error file=a%2Cline=9%3A%3A100%250A%0A%3A%3Anotice%3A%3Ab/CLAUDE.md,line=3,title=livectx"
    assert message.startswith("a,line=9::100%250A%0A::notice::b/CLAUDE.md:3: `@docs/gone.md`")
    assert total == "1 problem found."
    assert "not both" in box.run("check", "--github", "--json", status=2).stderr
