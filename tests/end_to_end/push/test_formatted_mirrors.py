"""A formatter's changes to a mirror are no hand edit, and a hand edit is never taken for a formatter's."""

import re

import pytest

from livectx.rules.mirrors import mirror_block, split_mirrors, with_block
from livectx.rules.model import Rule

COPILOT = ".github/instructions/style.instructions.md"
RULE = """\
Style
=====
* Be *brief*, and run `rm -rf *.tmp`
  in snake_case folders, 3 times.
    * Nested.

1. One.
2. [Two](a.md).

a|b
-|-
x|y

~~~python
if a:
    b()
~~~
"""
FORMATTED = """\
# Style

- Be _brief_, and run `rm -rf *.tmp` in snake\\_case folders, 3 times.
  - Nested.

1. One.
1. [Two](a.md).

| a   | b   |
| --- | --- |
| x   | y   |

```python
if a:
    b()
```
"""


def with_blank_lines(text):
    """As Prettier does around comments and front matter."""
    return text.replace("-->\n", "-->\n\n").replace("---\n<!--", "---\n\n<!--").rstrip("\n") + "\n"


def formatted(text):
    assert RULE in text
    return with_blank_lines(text).replace(RULE, FORMATTED).replace('applyTo: "**"', "applyTo: '**'")


def block(text):
    return mirror_block([Rule("a.md", "a", text, ()), Rule("b.md", "b", "Second.", ())])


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
    assert (box.problems(), paths[0].read_text(), paths[1].exists()) == ("", "Mine.\n", False)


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


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("_brief_", "_short_"),
        ("-rf", "rf"),
        ("*.tmp", ".tmp"),
        ("3 times", "4 times"),
        ("snake\\_case", "snake-case"),
        ("times.", "times!"),
        ("  - Nested", "- Nested"),
        ("    b()", "b()"),
        ("(a.md)", "(a1.md)"),
        ("| y   |", "| y   | surplus |"),
        ("Second.", "Second.\n\n[unused]: b.md"),
        ("Second.", "Second.\n\n<!-- A note. -->"),
    ],
)
def test_a_small_hand_edit_of_a_formatted_block_is_kept(old, new):
    text = formatted(with_block("", block(RULE)))
    assert "Changed." in with_block(text, block("Changed."))
    assert with_block(text.replace(old, new), block("Changed.")) is None


def test_a_block_follows_again_once_its_edit_is_in_the_source():
    edited = with_block("", block("Be brief.")).replace("brief", "short")
    assert with_block(edited, block("Be short.")) == with_block("", block("Be short."))


def test_a_formatted_block_is_read_back_without_its_titles():
    copies, _ = split_mirrors(formatted(with_block("", block(RULE))))
    assert [(copy.text.strip(), copy.untouched) for copy in copies] == [(FORMATTED.strip(), True), ("Second.", True)]


def test_the_wording_hash_is_the_one_that_committed_mirrors_hold():
    assert '"wording": "ad7764c3e058a55e"' in with_block("", block(RULE))
