"""A formatter's changes to a mirror are no hand edit, and a hand edit is never taken for a formatter's."""

import re

import pytest

from livectx.core.rules.mirrors import mirror_block
from livectx.core.rules.model import Rule
from support.formatter import RULE, formatted, with_blank_lines

COPILOT = ".github/instructions/style.instructions.md"


@pytest.mark.parametrize("line_end", ["\n", "\r\n"])
def test_a_formatted_mirror_is_left_so_and_still_follows_its_source(box, line_end):
    box.configure(projects=[{"path": str(box.project), "mirrors": ["copilot", "agents"], "output": "out.md"}])
    source = box.write(".livectx/rules/style.md", RULE)
    box.write("AGENTS.md", "Mine.\n")
    box.start().stop()
    paths = [box.project / "AGENTS.md", box.project / COPILOT]
    contents = [box.write(path, formatted(path.read_text()).replace("\n", line_end)).read_bytes() for path in paths]
    box.write("out.md", with_blank_lines((box.project / "out.md").read_text()))
    assert (box.start().problems(), [path.read_bytes() for path in paths]) == ("", contents)
    source.write_text("Changed.")
    box.run("refresh-now", "--force")
    assert all("Changed." in path.read_text() and "Nested" not in path.read_text() for path in paths)
    source.unlink()
    box.run("refresh-now", "--force")
    assert box.problems() == ""
    assert paths[0].read_text() == "Mine.\n"
    assert not paths[1].exists()


def test_mirrors_without_a_wording_hash_are_left_so_and_may_get_blank_lines(box):
    box.configure(projects=[{"path": str(box.project), "mirrors": ["copilot", "agents"]}])
    source = box.write(".livectx/rules/style.md", "Be brief.")
    box.start().stop()
    earlier = {
        "AGENTS.md": mirror_block([Rule(".livectx/rules/style.md", "style", "Be brief.", ())]),
        COPILOT: re.sub(r', "wording": "\w+"', "", (box.project / COPILOT).read_text()),
    }
    paths = [box.write(name, text) for name, text in earlier.items()]
    box.start().stop()
    assert [path.read_text() for path in paths] == list(earlier.values())
    for path in paths:
        path.write_text(with_blank_lines(path.read_text()))
    source.write_text("Changed.")
    assert box.start().problems() == ""
    assert all("Changed." in path.read_text() for path in paths)
