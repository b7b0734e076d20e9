"""Commands to try `run` guards on: the model-labelled ones in tests/quick/guards, and the corpus's code fences."""

import re
import shlex
from functools import cache
from pathlib import Path
from typing import NamedTuple

from livectx.text.markdown import find_fences
from livectx.text.shell.invocations import Invocation, invocations, is_guarded
from livectx.text.shell.script import parse_script

_SHELL_FENCES = {"", "bash", "sh", "shell", "zsh", "console"}
CORPUS_GUARDS = (
    *("git push --force", "git reset --hard", "git commit", "git checkout", "rm -rf", "npm install", "npm test"),
    *("npm run build", "pip install", "uv sync", "pytest", "ruff check", "vitest", "make test", "make benchmark"),
    *("dotnet build", "dotnet test", "go build", "gh pr create", "docker push", "python", "test", "install", "run"),
)


class Sample(NamedTuple):
    guard: str
    command: str
    runs: bool


@cache
def script_of(command):
    return parse_script(command, clock=lambda: 0)


def matches(guard, script):
    program, *arguments = guard.split()
    wanted = Invocation(program, tuple(arguments))
    commands = script.commands if script else ()
    return any(is_guarded(wanted, actual) for command in commands for actual in invocations(command.words))


def labelled():
    text = (Path(__file__).parents[1] / "quick/guards/commands.txt").read_text(encoding="utf-8")
    return [
        Sample(guard, command.strip(), label == "runs")
        for label, guard, commands in re.findall(r"^== (\w+): (.*?)\n(.*?)(?=^== |\Z)", text, re.DOTALL | re.MULTILINE)
        for command in re.split(r"(?m)^\$ ", commands)[1:]
    ]


def wrongly_judged(samples):
    return [sample for sample in samples if matches(sample.guard, script_of(sample.command)) != sample.runs]


def corpus_commands(corpus):
    """Each different line of the fences that are marked as shell or not marked, unless it is only a comment."""
    texts = (path.read_text(encoding="utf-8-sig") for path in sorted((corpus / "files").rglob("*.sample")))
    fences = (fence.code for text in texts for fence in find_fences(text) if fence.info in _SHELL_FENCES)
    lines = (line.strip().removeprefix("$ ") for code in fences for line in code.replace("\\\n", " ").splitlines())
    return list(dict.fromkeys(line for line in lines if line and not line.startswith("#")))


def corpus_samples(corpus):
    return [
        Sample(guard, command, any(words[: len(guard.split())] == guard.split() for words in commands))
        for command, commands in ((command, _plainly_run(command)) for command in corpus_commands(corpus))
        for guard in CORPUS_GUARDS
    ]


def _plainly_run(line):
    """A reading that shares no code with livectx, and knows only the forms that the corpus has."""
    try:
        text = " ".join(word.replace(" ", "_") for word in shlex.split(line, comments=True))
    except ValueError:
        return []
    parts = [re.sub(r"^(\w+=\S* )*", "", part) for part in re.split(r" (?:&&|\|\|?) |; ", text)]
    inner = [re.sub(r"^(uv run( --(extra|with|python|group) \S+| --\S+)*|npx) ", "", part) for part in parts]
    modules = [re.sub(r"^(python |coverage run )?-m ", "", part) for part in inner]
    return [re.sub(r"^(python|pip)3", r"\1", re.sub(r"^\S*/", "", part)).split() for part in (*parts, *inner, *modules)]
