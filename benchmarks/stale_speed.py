"""`livectx check` with its stale rules, on a repository with a long history."""

import json
import random
import statistics
import subprocess
from collections.abc import Iterator

from figure import Figure
from workbench import sandbox, seconds

COMMITS, RULE_FILES, PACKAGES, FIRST_FILES = 10_000, 50, 25, 5000
MOST_SECONDS = 5
_RUNS = 3


def figures() -> Iterator[Figure]:
    with sandbox() as box:
        stream, planted = _history(random.Random(1))
        box.git("init")
        subprocess.run(
            ["git", "fast-import", "--quiet"], input=stream.encode(), cwd=box.project, env=box.env, check=True
        )
        box.git("reset", "--hard")
        found = sum(finding["kind"] == "stale" for finding in box.json("check", status=1))
        check = statistics.median(seconds(lambda: box.run("check", status=1)) for _ in range(_RUNS))
        log = statistics.median(seconds(lambda: box.git("log", "--name-status")) for _ in range(_RUNS))
    yield Figure(
        f"`livectx check`, {COMMITS:,} commits and {RULE_FILES} rule files",
        f"{check / log:.1f} x ({check:.1f} s); {found} findings for {planted} stale references",
        f"`git log --name-status`: {log:.1f} s",
        f"{MOST_SECONDS} s",
        check <= MOST_SECONDS and found == planted,
    )


def _history(chance: random.Random) -> tuple[str, int]:
    """Return the input for `git fast-import`, and how many references in its rules are stale."""

    def new_path(number: int) -> str:
        return f"packages/p{chance.randrange(PACKAGES)}/src/part{chance.randrange(10)}/file{number}.ts"

    def source(path: str, version: int) -> str:
        return _file(path, "".join(f"// line {line} of {path}\n" for line in range(20)) + f"// {version}\n")

    present, gone = [new_path(number) for number in range(FIRST_FILES)], list[str]()
    commits = ["".join(source(path, 0) for path in present)]
    for number in range(1, COMMITS - 1):
        changes = [source(path, number) for path in chance.sample(present, 3)]
        if number % 5 == 0:
            gone.append(present.pop(chance.randrange(len(present))))
            present.append(new_path(FIRST_FILES + number))
            changes += [f"R {gone[-1]} {present[-1]}\n"] if number % 10 else [f"D {gone[-1]}\n", source(present[-1], 0)]
        if number % 10 == 0:
            changes.append(_file("package.json", json.dumps({"scripts": {f"task{number}": "true"}})))
            changes.append(_file("Makefile", f"task{number}:\n\ttrue\n"))
        commits.append("".join(changes))
    rules = list[str]()
    for number in range(RULE_FILES):
        paths = [*chance.sample(present, 30), *chance.sample(gone, 2), *(f"never/{number}/{at}.ts" for at in range(8))]
        named = [*paths, f"npm run task{10 + 10 * number}", f"make task{10 + 10 * number}"]
        rules.append(_file(f".claude/rules/{number}.md", "".join(f"- See `{one}`.\n" for one in named)))
    heads = (
        f"commit refs/heads/main\ncommitter a <a@example.com> {10**9 + at} +0000\ndata 0\n" for at in range(COMMITS)
    )
    return "".join(head + body for head, body in zip(heads, [*commits, "".join(rules)], strict=True)), 4 * RULE_FILES


def _file(path: str, text: str) -> str:
    return f"M 100644 inline {path}\ndata {len(text)}\n{text}\n"
