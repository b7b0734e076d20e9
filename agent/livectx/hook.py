"""`livectx-hook CLIENT`: forwards a client's payload to the daemon, and prints the daemon's reply.

It runs on every prompt and tool step, so it uses only modules that are built into the interpreter:
`json`, `socket` or `os` alone would each add a large share to its time. Whatever happens, it exits 0
by its deadline, and prints a whole reply or nothing.

All that it does when the daemon gives no answer is in `hook_fallback.py`, which is loaded only then.
"""

import _signal  # type: ignore[import-not-found]
import _socket
import posix
import sys
import time

DEADLINE_SECONDS = 1.5
MOST_PAYLOAD_BYTES = 32 * 1024 * 1024
FORWARDED_VARIABLES = (
    b"HOME XDG_CONFIG_HOME CLAUDE_CONFIG_DIR CLAUDE_PROJECT_DIR CLAUDE_CODE_ENTRYPOINT "
    b"CODEX_HOME GEMINI_CLI_HOME COPILOT_HOME COPILOT_CLI QWEN_HOME QWEN_PROJECT_DIR PI_CODING_AGENT_DIR"
).split()

CONFIRM_SECONDS = 0.3
_LONGEST_SOCKET_PATH = 100
TOLD = b"/data/told"
_HELP = """usage: livectx-hook CLIENT

Assistants run this; `livectx install` sets that up. It reads a hook payload on standard input.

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
        return _fall_back(b"413", home, client, payload, deadline)
    if not payload.lstrip(b"\xef\xbb\xbf \t\r\n").startswith(b"{"):
        return None
    given = posix.environ
    variables = b"\0".join(name + b"=" + given[name] for name in FORWARDED_VARIABLES if name in given)
    headers = b"Livectx-Until: %f\r\nLivectx-Environment: %b\r\n" % (deadline, variables.hex().encode())
    try:
        head, reply = _ask(home, b"POST /v1/hooks/" + client, headers, payload)
    except TimeoutError:
        return _fall_back(b"silent", home, client, payload, deadline)
    except OSError:
        return _fall_back(b"down", home, client, payload, deadline)
    if (status := head[9:12]) in (b"500", b"504"):
        return _fall_back(status, home, client, payload, deadline)
    if reply and status == b"200":
        _deliver(home, _header(head, b"livectx-offer"), reply)
    # The user is to be told again when the daemon next fails.
    for kind in (b".down", b".late"):
        if posix.access(path := home + TOLD + b"/" + session_name(client, payload) + kind, posix.F_OK):
            posix.unlink(path)
    return None


def _fall_back(cause: bytes, home: bytes, client: bytes, payload: bytes, deadline: float) -> None:
    # A launcher runs this file by itself, with no way to its package.
    sys.path.append(__file__.rsplit("/", 2)[0])
    from livectx import hook_fallback

    hook_fallback.answer(cause, home, client, payload, deadline - DEADLINE_SECONDS)


def session_name(client: bytes, payload: bytes) -> bytes:
    """Its id, in a form that can name a file."""
    after = payload.partition(b'"sessionId"' if client == b"copilot" else b'"session_id"')[2]
    return b"".join(after.split(b'"', 2)[1:2])[:100].hex().encode()


def _deliver(home: bytes, offer: bytes, reply: bytes) -> None:
    _signal.setitimer(_signal.ITIMER_REAL, CONFIRM_SECONDS)
    try:
        write(1, reply)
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
        mark(home, b"/data/printed", offer)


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


def mark(home: bytes, folder: bytes, name: bytes) -> bool:
    """Create an empty file in the home folder, and return whether it is new."""
    for path in (home, home + b"/data", home + folder):
        if not posix.access(path, posix.F_OK):
            posix.mkdir(path, 0o700)
    try:
        posix.open(home + folder + b"/" + name, posix.O_CREAT | posix.O_EXCL, 0o600)
    except FileExistsError:
        return False
    return True


def write(descriptor: int, data: bytes) -> None:
    while data:
        data = data[posix.write(descriptor, data) :]


def _time_is_up(signal_number: int, frame: object) -> None:
    raise TimeoutError


if __name__ == "__main__":
    main()
