"""What a person sees first at the command line."""

import os
import re

from livectx.cli import livectx
from livectx.cli.overview import GROUPS


def at_terminal(box, *arguments):
    terminal, other_end = os.openpty()
    box.spawn(*arguments, stdout=other_end).wait(30)
    os.close(other_end)
    with open(terminal, "rb", buffering=0) as screen:
        return re.sub(r"\x1b\[\d+m|\r", "", screen.read(1 << 16).decode())


def test_help_has_every_command_once_on_a_whole_line_and_the_daily_ones_first(box):
    lines = [line for line in box.run("--help").stdout.partition("Every day:\n")[2].split("\n") if line[:1] == " "]
    assert lines[0].split()[0] == "audit"
    assert sorted(line.split()[0] for line in lines) == sorted(livectx.commands)
    assert [line.split(maxsplit=1)[1] for line in lines] == [one for group in GROUPS.values() for one in group.values()]


def test_show_is_a_table_at_a_terminal_and_gives_the_text_of_a_named_rule(box):
    box.write(".livectx/rules/python.md", "---\nglobs: '*.py'\nauthority: absolute\n---\nAnnotate.")
    box.write(".livectx/rules/web/style.md", "Use tabs.")
    box.start()
    table = at_terminal(box, "show")
    assert re.search(r"\n\.livectx/rules/python\.md \(absolute\) +\d+  \*\.py +every client\n", table)
    assert "Annotate." not in table
    assert "Annotate." in box.run("show").stdout
    for name in ("Python", ".livectx/rules/python.md", box.project / ".livectx/rules/python.md"):
        text = at_terminal(box, "show", name)
        assert "Annotate." in text
        assert "Use tabs." not in text
    assert "No rule here is named 'java'" in box.run("show", "java", status=1).stderr
    assert "has 2 rules in files, which `livectx show` lists" in box.run("rules", "list").stdout


def test_recall_takes_the_beginning_of_a_word_when_nothing_else_is_found(box):
    box.run("memory", "add", "Use PostgreSQL for the orders.")
    assert "Use PostgreSQL" in box.run("recall", "postgres").stdout
    assert box.run("recall", "mysql").stdout == "Nothing was found.\n"
