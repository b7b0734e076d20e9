"""What the hook does when the daemon gives it no answer. Like `hook.py`, it uses only built-in modules.

It tells the user once. Where no daemon runs, it has a short-lived process answer a session's start,
and judge a tool call unless the session is known to have no guard.
"""

import _signal  # type: ignore[import-not-found]
import posix
import sys
import time

from livectx.hook import CONFIRM_SECONDS, TOLD, mark, session_name, write

_STANDALONE_SECONDS = 3.4
_PROMPTED = b"/data/prompted"
_UNGUARDED = b"/data/unguarded"
_LARGE_PRIME = 18_446_744_073_709_551_557
_BEFORE_TOOLS = b'"PreToolUse" "BeforeTool" "preToolUse" "before_tool"'
# What the short-lived process gives in place of an offer for an excluded folder, whose user misses nothing.
_EXCLUDED = b"excluded"
# The events at which a client shows a message to the user.
_VISIBLE_EVENTS = (
    b'"UserPromptSubmit" "SessionStart" "PreToolUse" "PostToolBatch" "PostToolUse" '
    b'"BeforeAgent" "BeforeTool" "AfterTool" "tools":['
)
_OWN_VISIBLE_EVENTS = {b"copilot": b'"prompt" "toolName"', b"qwen-code": b'"Stop"'}
# For each client, the words in a payload that mark a session's start, and those that mark a prompt.
# A client that has the second may take no text at its start, and gets its rules with the first prompt after it.
_STARTS_AND_PROMPTS = {
    b"claude-code": (b'"SessionStart" "SubagentStart"', b""),
    b"codex": (b'"SessionStart" "SubagentStart"', b""),
    b"gemini-cli": (b'"invoke_agent"', b'"BeforeAgent"'),
    b"opencode": (b'"event":"start" "event":"compacted"', b""),
    b"cursor": (b'"sessionStart"', b""),
    b"copilot": (b'"source" "trigger"', b'"prompt"'),
    b"qwen-code": (b'"SessionStart" "PostCompact"', b'"UserPromptSubmit"'),
    b"pi": (b'"start" "reloaded"', b""),
}
_DOWN = (
    b"livectx: the daemon is not running, so rules and their changes are not being delivered, "
    b"and only `deny` and `ask` guards are in force. Run `livectx start`."
)
_READ_ONCE = (
    b"livectx: the daemon is not running, so the rules were read once, and changes to them are not being delivered. "
    b"Only `deny` and `ask` guards are in force. Run `livectx start`."
)
_FAILURES = {
    b"down": _DOWN,
    b"failed": (
        b"livectx: the daemon is not running, and the rules could not be read without it, "
        b"so guards are not in force. Run `livectx start`."
    ),
    b"silent": (
        b"livectx: the daemon is not answering, so rule changes are not being delivered, and guards are not in force. "
        b"Run `livectx status`."
    ),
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


def answer(cause: bytes, home: bytes, client: bytes, payload: bytes, began: float) -> None:
    """`cause` is `down`, `silent` or an HTTP status. `began` is when the hook did, on the monotonic clock."""
    if cause == b"413":
        _tell_user(client, _TOO_LARGE)
    elif cause != b"down" or not (_is_start(home, client, payload) or _may_be_guarded(home, client, payload)):
        _tell_once(cause, home, client, payload)
    elif not _answer_alone(home, client, payload, began):
        _tell_once(b"failed", home, client, payload)


def _tell_once(cause: bytes, home: bytes, client: bytes, payload: bytes) -> None:
    """A session's user is not told again until the daemon has answered one of its hooks."""
    _signal.setitimer(_signal.ITIMER_REAL, CONFIRM_SECONDS)
    # That the daemon has stopped is news also to a user who was told that it is slow.
    name = session_name(client, payload) + (b".down" if cause == b"down" else b".late")
    if _shows_message(client, payload) and mark(home, TOLD, name):
        _tell_user(client, _FAILURES[cause])


def _shows_message(client: bytes, payload: bytes) -> bool:
    if client in _OWN_VISIBLE_EVENTS:
        return _has_any(payload, _OWN_VISIBLE_EVENTS[client])
    # Cursor shows none. It and Copilot CLI also run Claude Code's hooks, and show none of theirs.
    is_copilot = b'"timestamp"' in payload and b"COPILOT_CLI" in posix.environ
    return not (is_copilot or b'"cursor_version"' in payload) and _has_any(payload, _VISIBLE_EVENTS)


def _is_start(home: bytes, client: bytes, payload: bytes) -> bool:
    """Whether the rules are to be read for this event."""
    if client == b"copilot" and b'"toolName"' in payload:
        # Its payloads do not name their event, and a tool's arguments may have any key.
        return False
    starts, prompts = _STARTS_AND_PROMPTS.get(client, (b"", b""))
    is_start, is_prompt, session = _has_any(payload, starts), _has_any(payload, prompts), session_name(client, payload)
    try:
        if is_start and session and posix.access(prompted := home + _PROMPTED + b"/" + session, posix.F_OK):
            posix.unlink(prompted)
        is_first_prompt = is_prompt and bool(session) and mark(home, _PROMPTED, session)
    except OSError:
        is_first_prompt = is_prompt
    # Copilot CLI runs its start with the first prompt, and loses what it is given there.
    return is_first_prompt or (is_start and client != b"copilot")


def _may_be_guarded(home: bytes, client: bytes, payload: bytes) -> bool:
    """Whether a guard may refuse this event. `core/delivery/unguarded.py` writes the note that says none can."""
    if client == b"copilot":
        is_before_tool = b'"toolName"' in payload and b'"toolResult"' not in payload
    else:
        # Cursor also runs Claude Code's hooks.
        is_before_tool = _has_any(payload, _BEFORE_TOOLS) and (b'"cursor_version"' in payload) == (client == b"cursor")
    if not is_before_tool or may_concern_livectx(payload):
        return is_before_tool
    try:
        with open(home + _UNGUARDED + b"/" + session_name(client, payload), "rb") as file:
            length, folder, *noted = file.read().split(b"\0")
        is_there = any(fingerprint(text[: int(length)]) == folder for text in payload.split(b'"') if text[:1] == b"/")
    except (OSError, ValueError):
        return True
    return not is_there or any(changed_at(path) != at for path, at in zip(noted[::2], noted[1::2], strict=True))


def fingerprint(folder: bytes) -> bytes:
    """Stands for a folder that may be excluded, and so must not be named. `hashlib` is too slow to load."""
    return b"%d" % (int.from_bytes(folder) % _LARGE_PRIME)


def may_concern_livectx(payload: bytes) -> bool:
    """The built-in guards hold in every project, and a call that writes a mark may make the first guard."""
    return any(word in payload for word in (b"livectx ", b"livectx:", b".livectx/config"))


def changed_at(path: bytes) -> bytes:
    try:
        return b"%d" % posix.stat(path).st_ctime_ns
    except OSError:
        return b""


def _answer_alone(home: bytes, client: bytes, payload: bytes, began: float) -> bool:
    """Have a process of its own read the rules, print its reply, and return whether that went well."""
    deadline, began_at = began + _STANDALONE_SECONDS, time.time() - (time.monotonic() - began)
    told = session_name(client, payload) + b".down"
    notice = b"" if posix.access(home + TOLD + b"/" + told, posix.F_OK) else _READ_ONCE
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
        write(to_child, payload)
        posix.close(to_child)
        output = b"".join(iter(lambda: posix.read(from_child, 1 << 16), b""))
        if posix.waitpid(child, 0)[1]:
            return False
    except OSError:
        posix.kill(child, _signal.SIGKILL)
        return False
    _signal.setitimer(_signal.ITIMER_REAL, CONFIRM_SECONDS)
    offer, _, reply = output.partition(b"\n")
    write(1, reply)
    if offer not in (b"", _EXCLUDED):
        mark(home, b"/data/printed", offer)
    if b'"systemMessage"' in reply or offer == _EXCLUDED:
        mark(home, TOLD, told)
    return True


def _has_any(payload: bytes, words: bytes) -> bool:
    return any(word in payload for word in words.split())


def _tell_user(client: bytes, message: bytes) -> None:
    form = b'{"type": "progress", "message": "%b"}\n' if client == b"copilot" else b'{"systemMessage": "%b"}'
    write(1, form % message)
