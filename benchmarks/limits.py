"""The limits in docs/limits.md and docs/memory.md, each tried just under and just past. Linux only.

Every trial has a sandbox and a process of its own. That process caps its memory, and the daemon, the commands and the
hooks that it starts inherit the cap. The memory shown is the peak of the process that did the work, and the time
includes making the input.
"""

import asyncio
import json
import multiprocessing
import re
import resource
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import closing
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

from figure import Figure
from livectx.chat import Chats
from support.sandbox import Sandbox
from support.tools import ToolError, Tools
from support.waiting import until

KB, MB = 1024, 1024 * 1024
T = TypeVar("T")

MOST_SECONDS, MOST_SECONDS_TO_REFUSE, MOST_MB = 30, 10, 700
# RLIMIT_DATA counts all writable memory, used or not, such as the whole stack of each thread.
CAP_MB = 900
CHAT = "/v1/chats/customer/"


class Limit(NamedTuple):
    """A limit is tried at two sizes: one that must be taken, and one that must be refused in given words."""

    what: str
    under: int
    past: int
    attempt: Callable[[Any, int], object]
    """Gives True if all of that size was taken, and otherwise what the product said or kept."""
    refusal: str


def refusals(box: Sandbox) -> str:
    """Not the alert about slow hooks, which a first load of this size may raise."""
    return "\n".join(line for line in box.problems().splitlines() if not line.startswith("hooks:"))


def delivered(box: Sandbox, files: dict[str, str], touched: str = "a") -> object:
    for name, text in files.items():
        box.write(name, text)
    session = box.session()
    # A large project may take longer to load than one hook waits.
    told = session.opening + session.touch(touched)
    return until(lambda: refusals(box) or "Marker" in told + session.touch(touched))


def rule(box: Sandbox, size: int) -> object:
    """The rule is the user's own, since the token budget would hold back a project's of this size."""
    text = "---\nauthority: absolute\n---\n" + "Marker word " * size
    return delivered(box, {f"{box.home}/rules/a.md": text[:size]})


def rules(box: Sandbox, count: int) -> object:
    return delivered(box, {f".livectx/rules/{n}.md": f"Marker {n}." for n in range(count)})


def checked(make: Callable[[int], str], box: Sandbox, size: int) -> object:
    """Give one rule to the daemon, and to `livectx check`, which reads it by itself."""
    box.write(".livectx/rules/a.md", make(size))
    session = box.session()
    if "limit" in box.run("check", status=None).stdout:
        return until(lambda: refusals(box))
    return until(lambda: refusals(box) or "Marker" in session.opening + session.touch("a"))


def in_a_rule(make: Callable[[int], str]) -> Callable[[Sandbox, int], object]:
    return partial(checked, make)


def absolute(text: str, fields: str = "") -> str:
    """Return a rule that has seven lines before the text, or more if `fields` has several."""
    return f"---\nauthority: absolute\n{fields}\n---\n\nMarker.\n\n{text}"


def wide_table(rows: int) -> str:
    """Each row is a line and 250 cells, however short it is."""
    return absolute("|a" * 250 + "|\n" + "|-" * 250 + "|\n" + "".join(f"{n}\n" for n in range(rows)))


def list_items(box: Sandbox, count: int) -> object:
    """The rule is the user's own, since the token budget would hold back a project's of this size."""
    return delivered(box, {f"{box.home}/rules/a.md": absolute("".join(f"- {n}\n" for n in range(count)))})


def under_leads(count: int) -> str:
    """Each item repeats ten parents of 400 characters, and their hashes."""
    parents = "".join("  " * depth + "- " + "w" * 500 + "\n" for depth in range(10))
    return absolute(parents + "".join("  " * 10 + f"- {n}\n" for n in range(count)))


def broken_quotes(count: int) -> str:
    """The parser looks for the end of each quote in all the lines that follow, up to an empty one."""
    return absolute(("> # a\nb\n" * count + "\n") * (20_000 // count))


def patterns(count: int, folder: str = "d") -> str:
    """Each begins with a bracket, so that all must be compiled for any path. The last to be tried is `a`."""
    ranges = (f"'[{folder}]{start}/{{{start}..{min(start + 500, count) - 1}}}'" for start in range(1, count, 500))
    return absolute("", f"globs: [a, {', '.join(ranges)}]")


def in_a_project(make: Callable[[int], str], box: Sandbox, count: int) -> object:
    """Add rules up to that count, and an ordinary one that is read after them and must arrive."""
    for n in range(count):
        if not (box.project / f".livectx/rules/{n:04}.md").exists():
            box.write(f".livectx/rules/{n:04}.md", make(n))
    box.write(".livectx/rules/last.md", f"---\nauthority: absolute\npriority: 100\n---\nLast of {count}.")
    session = box.session()
    until(lambda: f"Last of {count}." in session.opening + session.touch("b"), MOST_SECONDS * 2)
    return refusals(box) or True


def excludes(box: Sandbox, count: int) -> object:
    listed = [f"**/[d]{n}/CLAUDE.md" for n in range(count)]
    box.write(".claude/settings.json", json.dumps({"claudeMdExcludes": listed}))
    return delivered(box, {"CLAUDE.md": "Text.", ".livectx/rules/a.md": "Marker."})


def file_names(box: Sandbox, count: int) -> object:
    box.write(".gemini/settings.json", json.dumps({"context": {"fileName": [f"{n}.md" for n in range(count)]}}))
    return delivered(box, {".livectx/rules/a.md": "Marker."})


def import_words(box: Sandbox, count: int) -> object:
    return delivered(box, {"CLAUDE.md": " ".join(f"@{n}" for n in range(count)), ".livectx/rules/a.md": "Marker."})


def imports(box: Sandbox, depth: int) -> object:
    box.write("CLAUDE.md", "@1.md")
    for n in range(1, depth + 1):
        box.write(f"{n}.md", f"@{n + 1}.md" if n < depth else "Old.")
    session = box.session()
    box.write(f"{depth}.md", "Marker.")
    return "Marker" in session.prompt() or box.problems()


def glob(make: Callable[[int], tuple[str, str]], box: Sandbox, size: int) -> object:
    pattern, path = make(size)
    return delivered(box, {".livectx/rules/a.md": f"---\nglobs: '{pattern}'\n---\nMarker."}, path)


def payload(box: Sandbox, size: int) -> object:
    session = box.session()
    box.write(".livectx/rules/a.md", "Marker.")
    call = {"tool_name": "Bash", "tool_input": {}, "tool_response": "a" * size}
    return "Marker" in session.send("PostToolBatch", tool_calls=[call]) or session.receipt


def folders(box: Sandbox, count: int) -> object:
    """Folders are counted when a project is loaded."""
    box.project = box.root / str(count)
    for n in range(count - 2):
        (box.project / "all" / str(n)).mkdir(parents=True, exist_ok=True)
    box.write(f"all/{count - 3}/CLAUDE.md", "Old.")
    session = box.session()
    session.touch(f"all/{count - 3}/a")
    box.write(f"all/{count - 3}/CLAUDE.md", "Marker.")
    return until(lambda: "Marker" in session.tool()) and (refusals(box) or True)


def numbers(count: int) -> str:
    return f"WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < {count}) "


def read(tools: Tools, sql: str, expected: int) -> bool:
    return tools.rows(sql) == [{"n": expected}]


def write(tools: Tools, rows: int, size: int) -> bool:
    tools.write(sql="CREATE TABLE IF NOT EXISTS t (id INTEGER PRIMARY KEY, v TEXT)")
    return tools.write(sql=f"{numbers(rows)} INSERT INTO t (v) SELECT printf('%{size}d', i) FROM n")["changes"] == rows


def result(tools: Tools, rows: int, size: int) -> bool:
    return tools.query(sql=f"{numbers(rows)} SELECT printf('%{size}d', i) FROM n", limit=rows)["count"] == rows


def heap(tools: Tools, megabytes: int) -> bool:
    """A function's arguments are all held at once."""
    longest = "''"
    for _ in range(megabytes // 50):
        longest = "max(" + "printf('%1048000d', i), " * 50 + f"{longest})"
    return read(tools, f"{numbers(1)} SELECT length({longest}) AS n FROM n", 1_048_000)


def send(box: Sandbox, path: str, body: object, method: str = "POST") -> object:
    with box.http() as client:
        answer = client.request(method, CHAT + path, json=body)
    return answer.is_success or f"{answer.status_code} {answer.text}"


def say(box: Sandbox, content: str) -> object:
    return send(box, "u/messages", {"role": "user", "content": content})


def kept(part: str, form: str, box: Sandbox, count: int) -> object:
    say(box, "".join(form.format(n) for n in range(count)))
    with box.http() as client:
        found = len(client.get(f"{CHAT}u").json()[part])
    return found == count or f"kept {found}"


def code(box: Sandbox, size: int) -> object:
    for letter, length in (("a", size // 2), ("b", size - size // 2)):
        say(box, f"```\n{letter * length}\n```")
    with box.http() as client:
        found = len(client.get(f"{CHAT}u").json()["code_blocks"])
    return found == 2 or f"kept {found}"


def markers(box: Sandbox, count: int) -> object:
    send(box, "u", None, "DELETE")
    return kept("code_blocks", "- a\n" * (count - 2) + "> ```\n> a", box, 1)


def actions(box: Sandbox, count: int) -> object:
    return [send(box, f"{count}/actions", {"name": "a", "arguments": {}}) for _ in range(count)][-1]


def nested(depth: int) -> object:
    return {"a": nested(depth - 1)} if depth else 1


async def summary(box: Sandbox, size: int) -> object:
    async with Chats(path=box.root / f"{size}.db", summarise=lambda earlier, messages: "a" * size) as chats:
        for _ in range(51):
            chat = await chats.add_message("customer", "u", "Hello.")
    return chat.summary == "a" * size or f"kept {len((chat.summary or '').encode())}"


async def audit(box: Sandbox, count: int) -> object:
    async with Chats(path=box.root / "audit.db") as chats:
        for _ in range(count - len(await chats.audit_log(count))):
            await chats.peek("customer", "u")
        found = len(await chats.audit_log(count))
    return found == count or f"kept {found}"


def at(what: str, limit: int, attempt: Callable[[Any, int], object], refusal: str) -> Limit:
    return Limit(what, limit, limit + 1, attempt, refusal)


DAEMON = (
    at("a rule's bytes", MB, rule, "limit of 1 MB"),
    at("rules in a project", 10_000, rules, "limit of 10,000 rules"),
    at("depth of imports", 5, imports, "limit of 5 deep"),
    Limit("a hook's payload, as a tool's output", 32 * MB - KB, 32 * MB, payload, "limit of 32 MB"),
    at("a glob's length", 1000, partial(glob, lambda n: ("{a," + "b" * (n - 4) + "}", "a")), "1,000 characters"),
    at("a glob's expansions", 1000, partial(glob, lambda n: (f"{{1..{n}}}", str(n))), "1,000 patterns"),
    at("`*` in a name", 4, partial(glob, lambda n: ("a*" * n, "a" * n)), "limit of 4"),
    at("`**` in a path", 4, partial(glob, lambda n: ("**/a/" * n, "a/" * n + "b")), "limit of 4"),
    Limit("rows of a table 250 wide", 396, 150_000, in_a_rule(wide_table), "limit of 100,000 lines"),
    at("list items", 49_996, list_items, "limit of 100,000 lines"),
    Limit("items under ten long leads", 1900, 2000, in_a_rule(under_leads), "limit of 8,000,000 characters"),
    Limit("quotes that go on without `>`", 10, 20_000, in_a_rule(broken_quotes), "limit of 10 passes"),
    Limit("front matter", 15_900, 16_000, in_a_rule(lambda n: absolute("", "name:" + "\n- a" * n)), "limit of 64,000"),
    at("brackets in front matter", 32, in_a_rule(lambda n: absolute("", "name: " + "[" * n)), "limit of 32 deep"),
    at("a rule's glob patterns", 2000, in_a_rule(patterns), "limit of 2,000 glob patterns"),
    at("patterns in `claudeMdExcludes`", 2000, excludes, "limit of 2,000 glob patterns"),
    at("file names in a client's settings", 100, file_names, "limit of 100 names"),
    at("words that may be imports", 2000, import_words, "limit of 2,000 words"),
    Limit(
        "a project's rules of 1 MB",
        16,
        200,
        partial(in_a_project, lambda n: f"{n} word " * (MB // len(f"{n} word "))),
        "limit of 16,777,216 bytes",
    ),
    Limit(
        "a project's rules of 120 KB",
        273,
        400,
        partial(in_a_project, lambda n: f"{n:04} word " * (12 * KB)),
        "limit of 33,554,432 bytes",
    ),
    Limit(
        "a project's rules of 40,000 list items",
        3,
        50,
        partial(in_a_project, lambda n: "".join(f"- {n} {item}\n" for item in range(40_000))),
        "limit of 250,000 lines",
    ),
    Limit(
        "a project's rules of 2,400 list items",
        104,
        200,
        partial(in_a_project, lambda n: "".join(f"- {n} {item}\n" for item in range(2400))),
        "limit of 500,000 lines",
    ),
    Limit(
        "a project's rules with long leads",
        4,
        8,
        partial(in_a_project, lambda n: f"{under_leads(1900)}\nRule {n}."),
        "limit of 32,000,000 characters",
    ),
    Limit(
        "a project's rules of 2,000 patterns",
        5,
        50,
        partial(in_a_project, lambda n: patterns(2000, f"d{n}")),
        "limit of 10,000 glob patterns",
    ),
    Limit(
        "a project's rules with long front matter",
        15,
        100,
        partial(in_a_project, lambda n: f"---\nname: r{n}\ndescription: [" + "a," * 31_900 + "]\n---\nText."),
        "limit of 1,000,000 characters",
    ),
    at("watched folders", 20_000, folders, "20,000"),
    at("a chat's message", MB, lambda box, n: say(box, "a" * n), "413.*1 MB"),
    at("a hostile message", MB, lambda box, n: say(box, ("~~~\n~~~\n" + "- - - - - a\n" * n)[:n]), "413.*1 MB"),
    at("a system prompt", MB, lambda box, n: send(box, "u/context", {"system_prompt": "a" * n}), "413.*1 MB"),
    at("a state", 5 * KB, lambda box, n: send(box, "u", {"state": {"a": "a" * (n - 8)}}, "PATCH"), "413.*5 KB"),
    at("nesting", 32, lambda box, n: send(box, "u", {"state": nested(n)}, "PATCH"), "413.*32 deep"),
    at(
        "an action's arguments",
        64 * KB,
        lambda box, n: send(box, "u/actions", {"name": "a", "arguments": {"a": "a" * (n - 8)}}),
        "413.*64 KB",
    ),
    at("pending actions", 100, actions, "413.*100 pending"),
    at("a user's name", KB, lambda box, n: send(box, "a" * n, None, "GET"), "413.*1 KB"),
    at("code blocks", 200, partial(kept, "code_blocks", "```\n{}\n```\n"), "kept 200$"),
    at("a chat's bytes of code", MB, code, "kept 1$"),
    at("list and quote markers", 50_000, markers, "kept 0$"),
    at("a chat's files", 10_000, partial(kept, "referenced_files", "f{}.py "), "kept 10000$"),
    at("a chat's symbols", 10_000, partial(kept, "symbols", "f{}() "), "kept 10000$"),
)
MCP = (
    Limit("a statement's time", 10**6, 10**12, lambda t, n: read(t, f"{numbers(n)} SELECT max(i) n FROM n", n), "5 s"),
    Limit("a statement's memory", 450, 550, heap, "512 MB"),
    at("rows written", 20_000, lambda tools, n: write(tools, n, 1), "20,000 rows"),
    Limit("megabytes written", 60, 66, lambda tools, n: write(tools, n * 8, 128 * KB), "64 MB"),
    at("a value", MB, lambda tools, n: read(tools, f"SELECT length(randomblob({n})) n", n), "1 MB"),
    Limit("a row", 256 * KB - 50, 256 * KB, lambda tools, n: write(tools, 1, n), "256 KB"),
    at("a result's rows", 10_000, lambda tools, n: result(tools, n, 1), "10,000"),
    Limit("a result's kilobytes", 4070, 4097, lambda tools, n: result(tools, n, KB), "4 MB"),
)
LIBRARY = (
    at("a summary", 16 * KB, lambda box, n: asyncio.run(summary(box, n)), "kept 16384$"),
    at("the audit log", 10_000, lambda box, n: asyncio.run(audit(box, n)), "kept 10000$"),
)


LIMITS = (*DAEMON, *MCP, *LIBRARY)


def tried(limit: Limit, through: object, size: int) -> tuple[object, float]:
    started = time.perf_counter()
    try:
        outcome = limit.attempt(through, size)
    except (ToolError, AssertionError) as error:
        outcome = str(error)
    return outcome, time.perf_counter() - started


def figure(number: int) -> tuple[Figure, float, float]:
    """It comes with the seconds and the peak in MB. A limit is given by its number, which can be sent to a process."""
    limit = LIMITS[number]
    with tempfile.TemporaryDirectory(prefix="lc") as root, closing(Sandbox(root)) as box:
        box.configure()
        through = Tools(box) if limit in MCP else box.start() if limit in DAEMON else box
        process = through.process if limit in MCP else box.daemon
        (under, first), (past, second) = (tried(limit, through, size) for size in (limit.under, limit.past))
        status = Path(f"/proc/{process.pid if process else 'self'}/status").read_text()
        cap = resource.prlimit(process.pid if process else 0, resource.RLIMIT_DATA)[1]
    peak = int(status.partition("VmHWM:")[2].split()[0]) / KB
    faults = []
    if cap != CAP_MB * MB:
        faults.append("ran without the cap")
    if under is not True:
        faults.append(f"not taken: {str(under)[:200]}")
    if not re.search(limit.refusal, str(past)):
        faults.append(f"not refused by name: {str(past)[:200]}")
    found = Figure(
        f"limit: {limit.what}",
        "; ".join([f"{limit.past:,}: {second:.1f} s, peak {peak:.0f} MB", *faults]),
        f"{limit.under:,}: {first:.1f} s",
        f"{MOST_SECONDS_TO_REFUSE} s past, {MOST_SECONDS} s under, {MOST_MB} MB",
        not faults and first <= MOST_SECONDS and second <= MOST_SECONDS_TO_REFUSE and peak <= MOST_MB,
        is_detail=True,
    )
    return found, max(first, second), peak


def cap_figure() -> Figure:
    """Some kernels accept the cap and do not enforce it, and then the other figures would prove less."""
    done = subprocess.run([sys.executable, "-c", f"bytearray({CAP_MB * MB})"], capture_output=True, text=True)
    refused = "MemoryError" in done.stderr
    what = f"asking for {CAP_MB} MB under the cap"
    return Figure(what, "refused" if refused else "given", "", "refused", refused, is_detail=True)


def capped(trial: Callable[[], T]) -> T:
    """Run a trial in a new process, in which neither it nor any process that it starts can pass the cap."""
    cap = (resource.RLIMIT_DATA, (CAP_MB * MB, CAP_MB * MB))
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn"), resource.setrlimit, cap) as pool:
        return pool.submit(trial).result()


def figures() -> Iterator[Figure]:
    yield capped(cap_figure)
    found, times, peaks = zip(*(capped(partial(figure, number)) for number in range(len(LIMITS))), strict=True)
    yield from found
    held = sum(one.met for one in found)
    measured = f"{held} of {len(found)}; the slowest takes {max(times):.0f} s, and the largest {max(peaks):.0f} MB"
    yield Figure("limits that hold", measured, "", found[0].target, held == len(found))
