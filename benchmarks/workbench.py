"""What the parts share: a running daemon with a project, and ways to time its hooks."""

import json
import socket
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path

from support.sandbox import Sandbox, ScriptedSession
from support.tools import Tools

SIZES = (20, 200, 2000)
NO_THROTTLE = {
    "debounce_seconds": 0,
    "change_aggregation_window_seconds": 0,
    "min_refresh_interval_seconds": 0,
    "max_refresh_rate_per_minute": 100_000,
}
MB = 1_000_000


def rule_text(number: int, points: int = 8) -> str:
    lines = (f"- Point {point} of rule {number} says how one part of the work is done.\n" for point in range(points))
    return f"# Rule {number}\n\n{''.join(lines)}"


@contextmanager
def sandbox() -> Iterator[Sandbox]:
    with tempfile.TemporaryDirectory(prefix="lc") as root, closing(Sandbox(root)) as box:
        yield box


@contextmanager
def installed(rules: int, **settings: object) -> Iterator[Sandbox]:
    """A running daemon, a project with that many rule files and an output, and a note in the memory."""
    with sandbox() as box:
        box.write("CLAUDE.md", "# Shop\n")
        for number in range(rules - 1):
            box.write(f".claude/rules/{number:04}.md", rule_text(number))
        box.configure(**{"refresh": None} | settings)
        box.run("install", "claude-code", "--no-service")
        tools = Tools(box)
        tools.log(tools.thread(), "Store money as integer cents.", "decision")
        tools.process.kill()
        yield box.start(box.project, "--output", "context.md")


def timed(box: Sandbox, command: Sequence[str | Path], given: bytes = b"") -> tuple[float, bytes]:
    started = time.perf_counter()
    printed = subprocess.run(command, input=given, env=box.env, stdout=subprocess.PIPE, check=True).stdout
    return time.perf_counter() - started, printed


def seconds(action: Callable[[], object]) -> float:
    started = time.perf_counter()
    action()
    return time.perf_counter() - started


def bare_python(box: Sandbox) -> float:
    return timed(box, [sys.executable, "-c", "pass"])[0]


def hook(box: Sandbox, session: ScriptedSession) -> tuple[float, str]:
    """A whole process, through the launcher, as a client runs it."""
    payload = json.dumps(session.payload("UserPromptSubmit")).encode()
    seconds, printed = timed(box, [box.home / "bin/hook", "claude-code"], payload)
    return seconds, _context(printed)


class DirectSession:
    """Speaks to the socket as the hook program does, so that many can run without a process for each hook."""

    def __init__(self, box: Sandbox, cwd: Path | None = None) -> None:
        self._address, self.script = str(box.home / "livectx.sock"), ScriptedSession(box, cwd)
        self._prompt = json.dumps(self.script.payload("UserPromptSubmit")).encode()
        self.answered_at = 0.0
        self.opening = self.send("SessionStart") + self.prompt()

    def prompt(self) -> str:
        return self._send(self._prompt)

    def send(self, sample: str, **fields: object) -> str:
        return self._send(json.dumps(self.script.payload(sample, **fields)).encode())

    def _send(self, payload: bytes) -> str:
        head, reply = self._ask(b"POST /v1/hooks/claude-code", payload)
        self.answered_at = time.perf_counter()
        if offer := head.partition(b"livectx-offer: ")[2].partition(b"\r\n")[0]:
            self._ask(b"PUT /v1/offers/" + offer)
        return _context(reply)

    def _ask(self, request: bytes, body: bytes = b"") -> tuple[bytes, bytes]:
        with socket.socket(socket.AF_UNIX) as connection:
            connection.connect(self._address)
            connection.sendall(b"%b HTTP/1.0\r\nContent-Length: %d\r\n\r\n%b" % (request, len(body), body))
            head, _, reply = b"".join(iter(lambda: connection.recv(1 << 16), b"")).partition(b"\r\n\r\n")
        assert head[9:10] == b"2", head
        return head, reply


def percentile(values: Sequence[float], which: int) -> float:
    return statistics.quantiles(values, n=100)[which - 1]


def ms(seconds: float) -> str:
    return f"{seconds * 1000:,.{int(seconds < 0.1)}f} ms"


def _context(printed: bytes) -> str:
    return json.loads(printed or "{}").get("hookSpecificOutput", {}).get("additionalContext", "")
