"""The docs say what the program does."""

import subprocess
import sys

from support.pages import ROOT, examples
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
