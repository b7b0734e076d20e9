"""What guards cost: the hooks of a tool call with 200 of them, the commands that list rules, and the idle daemon."""

import json
import shutil
import statistics
import sys
import time
from collections.abc import Iterator

import psutil

import rivals
from figure import Figure
from hook_speed import beside_python
from support.sandbox import BIN, Sandbox, ScriptedSession
from workbench import MB, bare_python, installed, ms, timed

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


def whole_call(box: Sandbox, session: ScriptedSession) -> Figure:
    """Each hook that is installed for a shell command that succeeds, one after the other."""
    times, starts = [], []
    for number in range(300):
        call = {
            "tool_input": {"command": f"cd src && git log --oneline -n {number} | head"},
            "tool_use_id": f"c{number}",
        }
        payloads = [
            session.payload("PreToolUse.shell", **call),
            session.payload("PostToolUse", **call),
            session.payload("PostToolBatch", tool_calls=[call | {"tool_name": "Bash", "tool_response": "ok"}]),
        ]
        runs = [timed(box, [box.home / "bin/hook", "claude-code"], json.dumps(one).encode()) for one in payloads]
        assert not any(b"livectx: " in printed or b'"deny"' in printed for _, printed in runs), runs
        times.append((sum(seconds for seconds, _ in runs), bare_python(box)))
        starts.append(sum(timed(box, [sys.executable, "-ISc", "import posix; posix._exit(0)"])[0] for _ in payloads))
    figure = beside_python(f"all three hooks of a shell call, {GUARDS} guards", times, 2.0)
    return figure._replace(baseline=f"{figure.baseline}; three bare interpreters: {ms(statistics.median(starts))}")


def beside_safety_net(box: Sandbox, session: ScriptedSession) -> Figure:
    """Both refuse the same forced push: livectx by a guard, and cc-safety-net by a rule that it comes with."""
    rivals.install()
    rival = [rivals.PREFIX / "bin/node", rivals.PREFIX / "node_modules/.bin/cc-safety-net", "hook", "--coding-cli"]
    box.write(".livectx/rules/push.md", 'Never force a push. <!-- livectx: deny run "git push --force" -->')
    session.drain()
    times = []
    for number in range(60):
        given = {"command": f"cd src && git push origin branch{number} --force"}
        payload = json.dumps(session.payload("PreToolUse.shell", tool_input=given)).encode()
        runs = [timed(box, command, payload) for command in ([box.home / "bin/hook", "claude-code"], rival)]
        assert all(b'"deny"' in printed for _, printed in runs), runs
        times.append([seconds for seconds, _ in runs])
    ours, theirs = map(statistics.median, zip(*times, strict=True))
    measured, baseline = f"{theirs / ours:.1f} x faster ({ms(ours)})", f"cc-safety-net: {ms(theirs)}"
    return Figure("hook that refuses a forced push", measured, baseline, "2 x faster", theirs >= 2 * ours)


def commands(box: Sandbox) -> Iterator[Figure]:
    """The copy is a project that the daemon does not serve, and so reads anew each time."""
    copy = shutil.copytree(box.project, box.root / "copy")
    for folder, kind in ((box.project, "served"), (copy, "not served")):
        for name, arguments in (("guards", ()), ("guards try", ("git log",)), ("show", ())):
            command = [BIN / "livectx", *name.split(), "--project", folder, *arguments]
            times = [(timed(box, command)[0], bare_python(box)) for _ in range(20)]
            yield beside_python(f"`livectx {name}`, {GUARDS} guards, {kind}", times, 12)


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
        yield whole_call(box, session)
        baseline = f"with {GUARDS} guards: {idle_megabytes(box):.0f} MB"
        yield Figure(
            "idle daemon, no guards", f"{without:.0f} MB", baseline, f"{MOST_IDLE_MB} MB", without <= MOST_IDLE_MB
        )
        yield from commands(box)
        yield beside_safety_net(box, session)
