"""How the audit's report fills a screen."""

import re
import unicodedata

import pytest

from support.past import PastSession

FOLDERS = [f"generated-by-the-protocol-compiler/{name}" for name in ("a", "b", "c", "d")]


def cells(line):
    return sum(1 + (unicodedata.east_asian_width(one) == "W") for one in line)


@pytest.fixture
def _monorepo(box):
    box.git("init")
    old = [f"src/a/long/way/down/in/the/tree/module_{number}.py" for number in range(5)]
    rules = [f"Never edit `{folder}/`." for folder in FOLDERS] + [f"See `{path}`." for path in old]
    box.write(".claude/rules/jira.md", "---\nalwaysApply: false\n---\nFile a ticket.\n")
    for path in (*old, *(f"packages/p{number}/AGENTS.md" for number in range(8))):
        box.write(path, f"This is {path}.\n")
    box.commit()
    box.git("rm", *old)
    box.write("CLAUDE.md", "".join(f"- {rule}\n" for rule in (*rules, "Run `make test` before each commit.")))
    session = PastSession(box).run(*(f"touch packages/p{number}/a" for number in range(8)))
    session.run(*(f"touch {folder}/{'生成' * 30}" for folder in FOLDERS[:3]))


@pytest.mark.usefixtures("_monorepo")
@pytest.mark.parametrize(("width", "height"), [(80, 24), (120, 30)])
def test_the_report_fits_the_screen_and_leads_with_what_to_act_on(box, width, height):
    box.env |= {"COLUMNS": str(width), "LINES": str(height)}
    said = box.run("audit").stdout
    assert height - 4 <= len(said.splitlines()) < height, said
    assert max(map(cells, said.splitlines())) <= width, said
    first_rows = (
        r"Broken.*\n  CLAUDE.md:1 ",
        r"Out of date \(\d not shown\)\n  CLAUDE.md:5\b",
        r"Missed, until you run `livectx share AGENTS.md` \(\d not shown\)\n  packages/p0/AGENTS.md  1 session ",
        r"Tokens in every request.*\n +\d+  .claude/rules/jira.md\s+always loaded",
    )
    assert re.search("(?s:.*)".join(first_rows), said), said
    assert re.search(r"--add (\w+)", said)[1] in said.partition("Out of date")[0]

    whole = box.run("audit", "--all").stdout
    assert not re.search("not shown|--all", whole), whole
    assert whole.count("worked there without it") == 8
    assert re.search(r"Kept\n  CLAUDE.md:4 (?s:.*)No sessions to judge by\n  CLAUDE.md:10 ", whole), whole
