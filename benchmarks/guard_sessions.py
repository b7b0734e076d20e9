"""How guards judge the calls of real sessions, under marks that state the rules of their repositories.

What a commit follows is decided here by plain text search, which shares no code with the guards.
"""

import json
import os
import random
import re
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from figure import Figure
from support.replay import Call, replay

SAMPLE_SIZE = 40
LABELS = Path(__file__).with_name("guard_session_labels.json")
EDITING_TOOLS = ("Edit", "Write", "MultiEdit")
COMMIT = re.compile(r"(?m)(?:^|&&|;)\s*git (?:-C \S+ )?commit\b")
FAILURE = re.compile(r"FAIL|\b[1-9]\d* fail|Failed:|error TS|exited with code|ERROR|panic:")


class Repository(NamedTuple):
    folder: str
    role: str
    marks: str
    check: str


REPOSITORIES = (
    Repository(
        "entireio__cli",
        "tuned on",
        'require "mise run test*" "go test" before "git commit"',
        r"mise run test|go test",
    ),
    Repository(
        "obsessiondb__chkit",
        "held out",
        'require "bun verify" "bun run test*" "bun test" "bun run typecheck" before "git commit"',
        r"bun (?:run )?(?:--filter \S+ )?(?:verify|test|typecheck)",
    ),
)


def commits(repository: Repository, sessions: Path) -> Iterator[tuple[str, Call]]:
    """Yield each call that commits or is refused, with what it follows: `passed`, `unchecked` or `other`."""
    rules = f"- Run the checks before each commit. <!-- livectx: {repository.marks} -->\n"
    check = re.compile(rf"(?m)(?:^|&&|;|\()\s*(?:\w+=\S+ )*(?:{repository.check})")
    for transcript in sorted((sessions / repository.folder).glob("*.jsonl")):
        state = "other"
        for call in replay(transcript, rules):
            is_check = bool(check.search(call.command))
            if COMMIT.search(call.command) or call.verdict.reason:
                yield state if COMMIT.search(call.command) and not is_check else "other", call
            if call.tool in EDITING_TOOLS and not call.has_failed and call.given["file_path"].startswith(call.root):
                state = "unchecked"
            elif is_check:
                is_unclear = call.has_failed or FAILURE.search(call.output) or call.given.get("run_in_background")
                state = "other" if is_unclear else "passed"


def share(calls: list[Call]) -> tuple[str, float]:
    refused = sum(bool(call.verdict.reason) for call in calls)
    return f"{refused} of {len(calls)}, {refused / len(calls):.1%}", refused / len(calls)


def sample_of_others(found: list[tuple[str, Call]]) -> list[Call]:
    others = [call for state, call in found if state == "other"]
    return random.Random(1).sample(others, min(SAMPLE_SIZE, len(others)))


def labelled_errors(name: str, calls: list[Call]) -> Iterator[Figure]:
    """A label says whether a reader of the session would have the commit wait for a check."""
    should_wait = json.loads(LABELS.read_text())
    for what, is_refused in (("refusals", True), ("passes", False)):
        own = [call for call in calls if bool(call.verdict.reason) == is_refused]
        wrong = sum(should_wait[call.id] != is_refused for call in own)
        yield Figure(f"{name}: other {what} that are wrong, model-labelled", f"{wrong} of {len(own)}", "", "", True)


def figures() -> Iterator[Figure]:
    folder = os.environ.get("LIVECTX_TEST_DATA")
    if not folder or not (sessions := Path(folder, "sessions")).is_dir():
        print("The real sessions are left out: LIVECTX_TEST_DATA names none.", file=sys.stderr)
        return
    for repository in REPOSITORIES:
        found, name = list(commits(repository, sessions)), f"{repository.folder} ({repository.role})"
        words, refused = share([call for state, call in found if state == "passed"])
        yield Figure(f"{name}: commits refused after a passing check", words, "", "2% at most", refused <= 0.02)
        words, refused = share([call for state, call in found if state == "unchecked"])
        yield Figure(f"{name}: commits refused with no check since an edit", words, "", "95%", refused >= 0.95)
        yield from labelled_errors(name, sample_of_others(found))
