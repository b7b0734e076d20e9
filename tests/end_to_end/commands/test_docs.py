"""The docs say what the program does."""

import re
import subprocess
import sys
from textwrap import dedent

from support.pages import ROOT, examples
from support.past import PastSession
from support.texts import FILLER


def test_the_delta_in_the_readme_is_real(box):
    box.write("CLAUDE.md", "## Testing\n\n- Run `pytest` before each commit." + FILLER)
    session = box.start().session()
    box.write("CLAUDE.md", "## Testing\n\n- Run `make test` before each commit." + FILLER)
    assert session.prompt() + "\n" == examples("README.md", "text")[0]
    assert session.receipt in (ROOT / "README.md").read_text()


def test_the_guard_in_the_readme_is_real(box):
    box.write("CLAUDE.md", examples("README.md", "markdown")[0])
    assert "- Install packages with pnpm.\n" in box.run("guards", "try", "npm", "install", status=1).stdout


def test_the_readmes_steps_give_a_guard_whatever_section_the_file_ended_with(box):
    own = "# Shop\n\n## Migrations\n\nIf you add one:\n\n- Name it well.\n"
    box.write("CLAUDE.md", own + dedent(examples("README.md", "markdown")[1]))
    PastSession(box).run("git stash")
    said = box.run("audit").stdout
    assert re.search(r"Broken\n.*Never run `git stash`", said), said
    box.run("audit", "--add", re.search(r"--add (\w+)", said)[1])
    assert "It would be refused" in box.run("guards", "try", "git", "stash", status=1).stdout


def test_the_python_example_runs(box):
    box.write("CLAUDE.md", "A rule.")
    code = examples("docs/python-api.md", "python")[0]
    done = subprocess.run([sys.executable, "-c", code], cwd=box.project, env=box.env, capture_output=True, text=True)
    assert (done.stdout.split()[:1], done.stderr) == (["manual"], "")
    assert "A rule." in (box.project / ".claude/context.md").read_text()


def test_the_chat_example_runs(box):
    code = examples("docs/chat.md", "python")[0]
    done = subprocess.run([sys.executable, "-c", code], env=box.env, capture_output=True, text=True)
    assert (done.stdout.split()[:1], done.stderr) == (["cart.py"], "")
