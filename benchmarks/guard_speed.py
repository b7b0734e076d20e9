"""What guards cost: the hook before a tool with 200 of them, and the idle daemon's memory with none."""

import json
import time
from collections.abc import Iterator

import psutil

from figure import Figure
from hook_speed import beside_python
from support.sandbox import Sandbox, ScriptedSession
from workbench import MB, bare_python, installed, timed

GUARDS = 200
RULES = 20
MOST_IDLE_MB = 70
_MARKS = (
    'deny run "git task{0} --force" "tool{0}"',
    'deny edit "src/generated{0}/**"',
    r'remind write "legacy{0}\(" in "src/**/*.py"',
    'require "make check{0}" before "git release{0}"',
)


def write_guards(box: Sandbox) -> None:
    """Ten go into each of the project's rule files."""
    lines = [f"- Rule {number}. <!-- livectx: {_MARKS[number % 4].format(number)} -->\n" for number in range(GUARDS)]
    for number, path in enumerate([box.project / "CLAUDE.md", *box.project.glob(".claude/rules/*.md")]):
        box.write(path, path.read_text() + "".join(lines[number::RULES]))
    assert len(box.json("guards")) == GUARDS


def before_tool(box: Sandbox, session: ScriptedSession, what: str, given: dict[str, str], *, refused: bool) -> Figure:
    """Each call differs from the last, so that nothing remembered about one can serve the next."""
    fields = session.fields | {"hook_event_name": "PreToolUse", "tool_name": "Bash" if "command" in given else "Edit"}
    times = []
    for number in range(300):
        own = {key: value.format(number) for key, value in given.items()}
        payload = json.dumps(fields | {"tool_input": own, "tool_use_id": f"call{number}"}).encode()
        seconds, printed = timed(box, [box.home / "bin/hook", "claude-code"], payload)
        assert b'"deny"' in printed if refused else not printed, printed
        times.append((seconds, bare_python(box)))
    return beside_python(f"hook before {what}, {GUARDS} guards", times, 1.25)


def idle_megabytes(box: Sandbox) -> float:
    # Long enough for the workers' threads to end.
    time.sleep(12)
    return psutil.Process(box.daemon.pid).memory_info().rss / MB


def figures() -> Iterator[Figure]:
    with installed(RULES) as box:
        session = box.session()
        without = idle_megabytes(box)
        write_guards(box)
        session.drain()
        harmless = {"command": "cd src && git log --oneline -n {} | head"}
        yield before_tool(box, session, "a command that matches none", harmless, refused=False)
        forbidden = {"command": "cd src && git task0 origin branch{} --force"}
        yield before_tool(box, session, "a command that is refused", forbidden, refused=True)
        lines = "total += compute(item, {0})\n" * 40
        edit = {"file_path": f"{box.project}/src/part{{}}.py", "old_string": "pass", "new_string": lines}
        yield before_tool(box, session, "an edit", edit, refused=False)
        baseline = f"with {GUARDS} guards: {idle_megabytes(box):.0f} MB"
        yield Figure(
            "idle daemon, no guards", f"{without:.0f} MB", baseline, f"{MOST_IDLE_MB} MB", without <= MOST_IDLE_MB
        )
