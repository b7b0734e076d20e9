"""A loopback model endpoint that records requests and plays back a script."""

from __future__ import annotations

import json
import socket
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from model_wire import (
    STREAMING_ROUTES,
    Encoder,
    Json,
    Reply,
    ToolCall,
    gemini,
    server_sent_events,
)

# Text ends the turn, a list is a batch of parallel tool calls, and a callable
# runs after a request has been recorded and before the next reply is sent.
Step = str | ToolCall | list[ToolCall] | Callable[[], object]

DEFAULT_REPLY = "Done."
_USUAL_TOKENS = 100


def tool_call(name: str, input: Json | str, namespace: str | None = None) -> ToolCall:
    """A step in which the model calls one of the client's tools."""
    return ToolCall(name, input, namespace)


def count(request: Json, text: str) -> int:
    """How often text occurs in the decoded strings of a request."""
    return sum(value.count(text) for value in strings(request))


def contains(request: Json, text: str) -> bool:
    """Whether text occurs in the decoded strings of a request."""
    return count(request, text) > 0


def strings(value: object) -> Iterator[str]:
    """The decoded strings of a request, in order."""
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict):
        yield from strings(list(value.values()))
    elif isinstance(value, list):
        for item in value:
            yield from strings(item)


def _offers_tools(request: Json) -> bool:
    """For a model that calls tools from scripts, Codex lists them in the first item of the input."""
    return bool(request.get("tools")) or contains(request.get("input", [])[:1], "additional_tools")


class MockModel:
    """Answers requests that offer tools from the script, all others with stock text.

    Clients also call the model for titles and summaries. Those calls offer no
    tools, go to `side_requests`, and never use up a step.
    """

    def __init__(self) -> None:
        self.requests: list[Json] = []
        self.side_requests: list[Json] = []
        self.side_tokens = _USUAL_TOKENS
        """The prompt size to report for a side request."""
        self._steps: deque[Step] = deque()
        self._own_steps: dict[str, deque[Step]] = {}
        self._failure: BaseException | None = None
        self._next_tokens: deque[int] = deque()
        self._lock = threading.Lock()
        self._server: _Server | None = None

    def start(self, listener: socket.socket | None = None) -> str:
        """Serve on listener, or on a free loopback port, and return the base URL."""
        listener = listener or socket.create_server(("127.0.0.1", 0))
        self._server = _Server(listener, self)
        threading.Thread(target=self._server.serve_forever, args=[0.05], daemon=True).start()
        return f"http://127.0.0.1:{listener.getsockname()[1]}"

    def stop(self) -> None:
        """Close the port. The recorded requests stay."""
        if self._server is not None:
            self._server.shutdown()
            self._server.server_close()
            self._server = None

    def script(self, steps: Iterable[Step]) -> None:
        """Set the replies to come. Past their end the model says DEFAULT_REPLY."""
        with self._lock:
            self._steps = deque(steps)
            self._failure = None

    def script_for(self, prompt: str, steps: Iterable[Step]) -> None:
        """Set the replies to a subagent, whose requests have its prompt as a whole string. Its parent's must not."""
        with self._lock:
            self._own_steps[prompt] = deque(steps)

    @contextmanager
    def holding(self, *steps: Step) -> Iterator[threading.Event]:
        """Keep the reply after those steps back until the block ends. The event is set once the request has come."""
        asked, released = threading.Event(), threading.Event()

        def hold() -> None:
            asked.set()
            released.wait(60)

        self.script([*steps, hold])
        try:
            yield asked
        finally:
            released.set()

    def check(self) -> None:
        """Raise what a callable step raised, or complain about unplayed steps."""
        with self._lock:
            if self._failure is not None:
                raise self._failure
            if self._steps:
                raise AssertionError(f"the turn ended before {list(self._steps)!r}")

    def report_usage(self, tokens: int, times: int = 1) -> None:
        """Set the prompt size of the next replies; 990,000 provokes automatic compaction."""
        self._next_tokens = deque([tokens] * times)

    def answer(self, request: Json, encode: Encoder) -> list[Json]:
        """Record a request and return the events that reply to it."""
        with self._lock:
            if not _offers_tools(request):
                self.side_requests.append(request)
                return encode(DEFAULT_REPLY, request, self.side_tokens)
            self.requests.append(request)
            reply = self._play(self._steps_for(request))
            tokens = self._next_tokens.popleft() if self._next_tokens else _USUAL_TOKENS
            return encode(reply, request, tokens)

    def _steps_for(self, request: Json) -> deque[Step]:
        own = (steps for prompt, steps in self._own_steps.items() if prompt in strings(request))
        return next(own, self._steps)

    def _play(self, steps: deque[Step]) -> Reply:
        while steps:
            step = steps.popleft()
            if not callable(step):
                return [step] if isinstance(step, ToolCall) else step
            try:
                step()
            except BaseException as error:
                self._failure = error
                break
        return DEFAULT_REPLY


class _Server(ThreadingHTTPServer):
    def __init__(self, listener: socket.socket, model: MockModel) -> None:
        super().__init__(listener.getsockname(), _Handler, bind_and_activate=False)
        self.socket.close()
        self.socket = listener
        self.model = model


class _Handler(BaseHTTPRequestHandler):
    server: _Server

    def do_POST(self) -> None:
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        path = self.path.partition("?")[0]
        for suffix, encode in STREAMING_ROUTES.items():
            if path.endswith(suffix):
                events = self.server.model.answer(request, encode)
                self._send("text/event-stream", server_sent_events(events))
                return
        if path.endswith(":generateContent"):
            self._send_json(self.server.model.answer(request, gemini)[0])
        elif path.endswith(("/count_tokens", ":countTokens")):
            self._send_json({"input_tokens": _USUAL_TOKENS, "totalTokens": _USUAL_TOKENS})
        else:
            self.send_error(404)

    def do_GET(self) -> None:
        self.send_error(404)

    def log_message(self, format: str, *args: object) -> None:
        """Keep the access log out of test output."""

    def _send_json(self, body: Json) -> None:
        self._send("application/json", json.dumps(body).encode())

    def _send(self, content_type: str, body: bytes) -> None:
        with suppress(ConnectionError):
            self.send_response(200)
            self.send_header("Content-Type", content_type)
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body)
