"""`livectx-hook CLIENT`: forwards a client's payload to the daemon, and prints the daemon's reply.

It runs on every prompt and tool step, so it uses only modules that are built into the interpreter:
`json`, `socket` or `os` alone would each add a large share to its time. Whatever happens, it exits 0
by its deadline, and prints a whole reply or nothing.

Where no daemon runs, a session's start is answered by a short-lived process instead.
"""

import _signal  # type: ignore[import-not-found]
import _socket
import posix
import sys
import time

DEADLINE_SECONDS = 1.5
STANDALONE_SECONDS = 3.4
MOST_PAYLOAD_BYTES = 32 * 1024 * 1024
FORWARDED_VARIABLES = (
    b"HOME XDG_CONFIG_HOME CLAUDE_CONFIG_DIR CLAUDE_PROJECT_DIR CLAUDE_CODE_ENTRYPOINT "
    b"CODEX_HOME GEMINI_CLI_HOME COPILOT_HOME COPILOT_CLI"
).split()

_CONFIRM_SECONDS = 0.3
_LONGEST_SOCKET_PATH = 100
_TOLD = b"/data/told"
# What the short-lived process gives in place of an offer for an excluded folder, whose user misses nothing.
_EXCLUDED = b"excluded"
# The events at which a client shows a message to the user.
_VISIBLE_EVENTS = (
    b'"UserPromptSubmit" "SessionStart" "PreToolUse" "PostToolBatch" "PostToolUse" '
    b'"BeforeAgent" "BeforeTool" "AfterTool" "tools":['
)
# What marks the payload of a session's start, for the clients whose commands were released without options.
# Any other client says it in its command, as it does the variables that it needs.
_START_EVENTS = {
    b"claude-code": b'"SessionStart" "SubagentStart"',
    b"codex": b'"SessionStart" "SubagentStart"',
    b"opencode": b'"event":"start" "event":"compacted"',
    b"cursor": b'"sessionStart"',
}
_FIRST_PROMPT_EVENTS = {b"gemini-cli": b'"BeforeAgent"'}
_DOWN = (
    b"livectx: the daemon is not running, so rules and their changes are not being delivered, "
    b"and guards are not in force. Run `livectx start`."
)
_READ_ONCE = (
    b"livectx: the daemon is not running, so the rules were read once, and changes to them are not being delivered. "
    b"Guards are not in force. Run `livectx start`."
)
_SILENT = (
    b"livectx: the daemon is not answering, so rule changes are not being delivered, and guards are not in force. "
    b"Run `livectx status`."
)
_FAILURES = {
    b"504": (
        b"livectx: the daemon answered too late, so guards are not in force at this step, "
        b"and it may lack rule changes. The next one brings them."
    ),
    b"500": (
        b"livectx: the daemon could not work out this step's rule changes, and guards are not in force at it. "
        b"Run `livectx status`."
    ),
}
_TOO_LARGE = b"livectx: skipped a step whose hook payload is past the limit of 32 MB. Guards are not in force at it."
_HELP = """usage: livectx-hook CLIENT [OPTION]...

Assistants run this; `livectx install` sets that up. It reads a hook payload on standard input.

  env=NAME     Tell the daemon this variable too.
  start=EVENT  With no daemon, read the rules at this event.
  first=EVENT  The same, at the first such event after a start, for a client that takes no text at its start.

Example: livectx-hook claude-code < payload.json
"""


def main() -> None:
    try:
        if len(sys.argv) < 2 or sys.argv[1] in ("-h", "--help"):
            posix.write(1 if sys.argv[1:] else 2, _HELP.encode())
        elif sys.argv[1].isascii() and sys.argv[1].replace("-", "").isalnum():
            _signal.signal(_signal.SIGALRM, _time_is_up)
            _signal.setitimer(_signal.ITIMER_REAL, DEADLINE_SECONDS)
            _run(sys.argv[1].encode(), time.monotonic() + DEADLINE_SECONDS)
    finally:
        # This also swallows any exception, and skips the interpreter's tidying up.
        posix._exit(0)


def _run(client: bytes, deadline: float) -> None:
    home = _home()
    payload = sys.stdin.buffer.read(MOST_PAYLOAD_BYTES + 1)
    if len(payload) > MOST_PAYLOAD_BYTES:
        return _tell_user(_TOO_LARGE)
    if not payload.lstrip(b"\xef\xbb\xbf \t\r\n").startswith(b"{"):
        return None
    names = FORWARDED_VARIABLES + _options("env")
    variables = b"\0".join(name + b"=" + posix.environ[name] for name in names if name in posix.environ)
    headers = b"Livectx-Until: %f\r\nLivectx-Environment: %b\r\n" % (deadline, variables.hex().encode())
    try:
        head, reply = _ask(home, b"POST /v1/hooks/" + client, headers, payload)
    except TimeoutError:
        return _tell_once(home, payload, _SILENT)
    except OSError:
        if not (_is_start(home, client, payload) and _answer_alone(home, client, payload, deadline - DEADLINE_SECONDS)):
            _tell_once(home, payload, _DOWN)
        return None
    if head[9:12] in _FAILURES:
        return _tell_once(home, payload, _FAILURES[head[9:12]])
    if reply and head[9:12] == b"200":
        _deliver(home, _header(head, b"livectx-offer"), reply)
    if posix.access(home + _TOLD, posix.F_OK):
        for name in (_told_name(payload, _DOWN), _told_name(payload, _SILENT)):
            if posix.access(path := home + _TOLD + b"/" + name, posix.F_OK):
                posix.unlink(path)
    return None


def _options(name: str) -> list[bytes]:
    return [word.partition("=")[2].encode() for word in sys.argv[2:] if word.startswith(name + "=")]


def _tell_once(home: bytes, payload: bytes, message: bytes) -> None:
    """A session's user is not told again until the daemon has answered one of its hooks."""
    _signal.setitimer(_signal.ITIMER_REAL, _CONFIRM_SECONDS)
    # Cursor and Copilot CLI show no message, even from those of Claude Code's hooks that they run.
    is_copilot = b'"timestamp"' in payload and (b"COPILOT_CLI" in posix.environ or sys.argv[1] == "copilot")
    is_hidden = is_copilot or b'"cursor_version"' in payload
    visible = not is_hidden and any(word in payload for word in _VISIBLE_EVENTS.split())
    if visible and _mark(home, _TOLD, _told_name(payload, message)):
        _tell_user(message)


def _told_name(payload: bytes, message: bytes) -> bytes:
    """That the daemon has stopped is news also to a user who was told that it is slow."""
    return _session(payload) + (b".down" if message == _DOWN else b".late")


def _session(payload: bytes) -> bytes:
    """Its id, in a form that can name a file."""
    after = payload.partition(b'"sessionId"' if sys.argv[1] == "copilot" else b'"session_id"')[2]
    return b"".join(after.split(b'"', 2)[1:2])[:100].hex().encode()


def _is_copilot_start(home: bytes, payload: bytes) -> bool:
    """Its rules go with the first prompt of a session or subagent, and the first after a resume or a compaction."""
    if b'"toolName"' in payload:
        return False
    name = _session(payload)
    try:
        if b'"source"' in payload or b'"trigger"' in payload:
            posix.unlink(home + b"/data/prompted/" + name)
        return b'"prompt"' in payload and _mark(home, b"/data/prompted", name)
    except OSError:
        return b'"prompt"' in payload


def _is_start(home: bytes, client: bytes, payload: bytes) -> bool:
    if client == b"copilot":
        return _is_copilot_start(home, payload)

    def has_event(known: dict[bytes, bytes], option: str) -> bool:
        words = known.get(client, b"").split() + [b'"%b"' % event for event in _options(option)]
        return any(word in payload for word in words)

    session = _session(payload)
    try:
        if has_event(_START_EVENTS, "start"):
            if session and _options("first"):
                posix.unlink(home + b"/data/prompted/" + session)
            return True
        return bool(session) and has_event(_FIRST_PROMPT_EVENTS, "first") and _mark(home, b"/data/prompted", session)
    except OSError:
        return True


def _answer_alone(home: bytes, client: bytes, payload: bytes, began: float) -> bool:
    """Have a process of its own read the rules, print its reply, and return whether that went well."""
    deadline, began_at = began + STANDALONE_SECONDS, time.time() - (time.monotonic() - began)
    told = _told_name(payload, _DOWN)
    notice = b"" if posix.access(home + _TOLD + b"/" + told, posix.F_OK) else _READ_ONCE
    arguments: list[bytes | str] = [
        sys.executable,
        "-P",
        "-m",
        "livectx.core.delivery.standalone",
        client,
        str(began_at),
        str(deadline),
        notice,
    ]
    (child_in, to_child), (from_child, child_out) = posix.pipe(), posix.pipe()
    actions = [
        (posix.POSIX_SPAWN_DUP2, child_in, 0),
        (posix.POSIX_SPAWN_DUP2, child_out, 1),
        (posix.POSIX_SPAWN_OPEN, 2, "/dev/null", posix.O_WRONLY, 0),
    ]
    child = posix.posix_spawn(sys.executable, arguments, {**posix.environ, b"LIVECTX_HOME": home}, file_actions=actions)
    posix.close(child_in)
    posix.close(child_out)
    try:
        _signal.setitimer(_signal.ITIMER_REAL, max(0.01, deadline - time.monotonic()))
        _write(to_child, payload)
        posix.close(to_child)
        output = b"".join(iter(lambda: posix.read(from_child, 1 << 16), b""))
        if posix.waitpid(child, 0)[1]:
            return False
    except OSError:
        posix.kill(child, _signal.SIGKILL)
        return False
    _signal.setitimer(_signal.ITIMER_REAL, _CONFIRM_SECONDS)
    offer, _, reply = output.partition(b"\n")
    _write(1, reply)
    if offer not in (b"", _EXCLUDED):
        _mark(home, b"/data/printed", offer)
    if b'"systemMessage"' in reply or offer == _EXCLUDED:
        _mark(home, _TOLD, told)
    return True


def _deliver(home: bytes, offer: bytes, reply: bytes) -> None:
    _signal.setitimer(_signal.ITIMER_REAL, _CONFIRM_SECONDS)
    try:
        _write(1, reply)
    except OSError:
        _ask(home, b"DELETE /v1/offers/" + offer)
        return
    if not offer:
        return
    try:
        stored = _ask(home, b"PUT /v1/offers/" + offer)[0][9:12] == b"204"
    except OSError:
        stored = False
    if not stored:
        _mark(home, b"/data/printed", offer)


def _ask(home: bytes, request: bytes, headers: bytes = b"", body: bytes = b"") -> tuple[bytes, bytes]:
    address = home + b"/livectx.sock"
    connection = _socket.socket(_socket.AF_UNIX, _socket.SOCK_STREAM)
    if len(address) > _LONGEST_SOCKET_PATH:
        posix.chdir(home)
        address = b"livectx.sock"
    connection.connect(address)
    # HTTP/1.0, so that the reply is not chunked.
    connection.sendall(b"%b HTTP/1.0\r\n%bContent-Length: %d\r\n\r\n%b" % (request, headers, len(body), body))
    received = b""
    while chunk := connection.recv(1 << 16):
        received += chunk
        head, end, reply = received.partition(b"\r\n\r\n")
        if end and len(reply) >= int(_header(head, b"content-length") or 0):
            return head, reply
    raise ConnectionResetError


def _home() -> bytes:
    user_home = posix.environ.get(b"HOME", b"")
    home = posix.environ.get(b"LIVECTX_HOME") or b"~/.livectx"
    if home.startswith(b"~/"):
        if not user_home:
            import pwd

            user_home = pwd.getpwuid(posix.getuid()).pw_dir.encode()
        return user_home + home[1:]
    return home if home.startswith(b"/") else posix.getcwdb() + b"/" + home


def _header(head: bytes, name: bytes) -> bytes:
    return head.partition(b"\r\n" + name + b": ")[2].partition(b"\r\n")[0]


def _mark(home: bytes, folder: bytes, name: bytes) -> bool:
    """Create an empty file in the home folder, and return whether it is new."""
    for path in (home, home + b"/data", home + folder):
        if not posix.access(path, posix.F_OK):
            posix.mkdir(path, 0o700)
    try:
        posix.open(home + folder + b"/" + name, posix.O_CREAT | posix.O_EXCL, 0o600)
    except FileExistsError:
        return False
    return True


def _tell_user(message: bytes) -> None:
    _write(1, b'{"systemMessage": "%b"}' % message)


def _write(descriptor: int, data: bytes) -> None:
    while data:
        data = data[posix.write(descriptor, data) :]


def _time_is_up(signal_number: int, frame: object) -> None:
    raise TimeoutError


if __name__ == "__main__":
    main()
