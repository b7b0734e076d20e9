"""A user's machine in a temporary folder: a HOME, a project, and livectx's own commands."""

import json
import os
import subprocess
import sys
import threading
import uuid
from contextlib import contextmanager, suppress
from pathlib import Path

import httpx
import yaml

from support import needs
from support.waiting import until

BIN = Path(sys.executable).parent
PAYLOADS = Path(__file__).parent.parent / "payloads"
NO_THROTTLE = {
    "debounce_seconds": 0.05,
    "change_aggregation_window_seconds": 0.5,
    "min_refresh_interval_seconds": 0,
    "max_refresh_rate_per_minute": 1000,
}


class Sandbox:
    def __init__(self, root, popen=subprocess.Popen):
        """`popen` starts the `livectx` command. Tests give that of `support.forks`, which is quicker."""
        self.popen = popen
        self.root = Path(root).resolve()
        self.user, self.project = self.root / "u", self.root / "shop"
        self.home = self.user / ".livectx"
        self.user.mkdir()
        self.project.mkdir()
        self.env = {"HOME": str(self.user), "PATH": "/usr/bin:/bin", "LANG": "C.UTF-8"}
        self.daemon = None
        self._processes = []

    def write(self, name, content):
        """`name` counts from the project, unless it is absolute."""
        path = self.project / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    def configure(self, **settings):
        self.write(
            self.home / "config.yaml",
            yaml.safe_dump({"node": "desk", "refresh": NO_THROTTLE, "memory": {"semantic": False}} | settings),
        )

    def git(self, *arguments, cwd=None):
        identity = ["-c", "user.name=test", "-c", "user.email=test@example.com", "-c", "init.defaultBranch=main"]
        command = [needs.program("git"), *identity, *map(str, arguments)]
        subprocess.run(command, cwd=cwd or self.project, env=self.env, check=True, capture_output=True)

    def commit(self):
        self.git("add", "-A")
        self.git("commit", "-m", "change")

    def run(self, *arguments, status=0, cwd=None, stdin=None):
        pipe = subprocess.PIPE
        process = self.spawn(
            *arguments, cwd=cwd, stdin=None if stdin is None else pipe, stdout=pipe, stderr=pipe, text=True
        )
        printed = process.communicate(stdin, timeout=90)
        self._processes.remove(process)
        done = subprocess.CompletedProcess(process.args, process.returncode, *printed)
        assert "Traceback" not in done.stderr, done.stderr
        assert status is None or done.returncode == status, done.stdout + done.stderr
        return done

    def json(self, *arguments, **options):
        return json.loads(self.run(*arguments, "--json", **options).stdout)

    def spawn(self, *arguments, wrapper=(), cwd=None, program=None, **options):
        command = [*wrapper, program or BIN / "livectx", *map(str, arguments)]
        popen = subprocess.Popen if wrapper or program else self.popen
        process = popen(command, cwd=cwd or self.project, env=self.env, **options)
        self._processes.append(process)
        return process

    def start(self, *arguments, wrapper=()):
        self.daemon = self.spawn("run", "--quiet", *arguments, wrapper=wrapper)

        def answers():
            assert self.daemon.poll() is None, "the daemon ended"
            with suppress(httpx.TransportError):
                return self.status()

        until(answers, pause=0.01)
        return self

    def kill(self):
        self.daemon.kill()
        self.daemon.wait()

    def stop(self):
        self.daemon.terminate()
        assert self.daemon.wait(20) == 0

    def http(self):
        transport = httpx.HTTPTransport(uds=str(self.home / "livectx.sock"), verify=False)
        return httpx.Client(transport=transport, base_url="http://livectx", trust_env=False, timeout=30)

    def status(self):
        with self.http() as client:
            return client.get("/v1/status").raise_for_status().json()

    def dashboard(self, *arguments):
        """Its URL, with the token."""
        return self.run("dashboard", "--no-open", *arguments).stdout.strip()

    def problems(self):
        status = self.status()
        return "\n".join(status["problems"] + [p for project in status["projects"] for p in project["problems"]])

    def reload(self, **settings):
        self.configure(**settings)
        with self.http() as client:
            client.post("/v1/reload").raise_for_status()

    @contextmanager
    def events(self, kind="refresh"):
        """A list that fills with the events of one kind."""
        seen = []

        def collect():
            with suppress(httpx.HTTPError, httpx.StreamClosed):
                found = (json.loads(line[6:]) for line in response.iter_lines() if line.startswith("data: "))
                for event in found:
                    seen.extend([event] if event["type"] == kind else [])

        with self.http() as client, client.stream("GET", "/v1/events", timeout=None) as response:
            threading.Thread(target=collect, daemon=True).start()
            yield seen

    def hook(self, payload, client="claude-code", **env):
        """Run the hook program, and return the object on the last line that it printed."""
        data = payload if isinstance(payload, bytes) else json.dumps(payload).encode()
        done = subprocess.run(
            [BIN / "livectx-hook", client], input=data, env=self.env | env, capture_output=True, timeout=20
        )
        assert (done.returncode, done.stderr) == (0, b"")
        return json.loads(done.stdout.splitlines()[-1]) if done.stdout else {}

    def session(self, **options):
        """A session that has started and has had its first prompt. `opening` is what it was given then."""
        session = ScriptedSession(self, **options)
        session.opening = session.send("SessionStart") + session.prompt()
        return session

    def close(self):
        for process in self._processes:
            process.kill()
            with suppress(BrokenPipeError, ValueError):
                process.communicate()
        if (self.home / "livectx.sock").exists():
            self.run("stop", status=None, cwd=self.root)
        log = self.home / "data/logs/livectx.log"
        if log.exists():
            assert "Traceback" not in log.read_text(), log.read_text()


class ScriptedSession:
    """Sends the payloads that the real Claude Code sends, without running it."""

    def __init__(self, box, cwd=None, env=None, **fields):
        self.box, self.env = box, env or {}
        self.id = fields.pop("session_id", None) or str(uuid.uuid4())
        self.transcript = box.root / f"{self.id}.jsonl"
        cwd = os.fspath(cwd or box.project)
        self.fields = {"session_id": self.id, "cwd": cwd, "transcript_path": str(self.transcript)} | fields
        self.receipt = None

    def payload(self, sample, **fields):
        return json.loads((PAYLOADS / "claude-code" / f"{sample}.json").read_text()) | self.fields | fields

    def send(self, sample, **fields):
        """The text for the model, or an empty string."""
        payload = self.payload(sample, **fields)
        reply = self.box.hook(payload, **self.env)
        self.receipt = reply.get("systemMessage")
        if "hookSpecificOutput" not in reply:
            return ""
        assert reply["hookSpecificOutput"]["hookEventName"] == payload["hook_event_name"]
        return reply["hookSpecificOutput"]["additionalContext"]

    def prompt(self, text="Go on."):
        return self.send("UserPromptSubmit", prompt=text)

    def tool(self, name="Bash", **given):
        call = {"tool_name": name, "tool_input": given or {"command": "true"}, "tool_response": "ok"}
        return self.send("PostToolBatch", tool_calls=[call])

    def touch(self, name, tool="Read"):
        return self.tool(tool, file_path=str(self.box.project / name))

    def compact(self):
        return self.send("SessionStart.compact")

    def subagent(self, agent_type="general-purpose"):
        agent = ScriptedSession(self.box, **self.fields, agent_id=uuid.uuid4().hex, agent_type=agent_type)
        agent.opening = agent.send("SubagentStart")
        return agent

    def drain(self):
        """Every answer until there is nothing more."""
        return list(iter(self.tool, ""))
