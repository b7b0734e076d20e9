"""The tools. Each tool's docstring is read by a model. After a change, `make docs` writes `catalog.json` anew.

The two tools about rules import what they need themselves, since most hosts only ever serve the memory.
"""

import inspect
from collections.abc import Callable
from contextlib import suppress
from typing import Annotated, Any, Literal, NamedTuple

from pydantic import Field

from livectx.mcp.arguments import Arguments
from livectx.memory import inspection
from livectx.memory import sql as untrusted
from livectx.memory.schema import Class
from livectx.memory.search import Filters, search
from livectx.memory.timeline import Timeline
from livectx.memory.workspace import Workspace
from livectx.plumbing import connection
from livectx.plumbing.errors import LivectxError, NotRunningError
from livectx.text.json_text import Json

Id = Annotated[int, Field(ge=0, lt=2**53)]
Limit = Annotated[int, Field(ge=1, le=1000)]
Status = Literal["active", "paused", "completed", "abandoned"]
ThoughtType = Literal["idea", "decision", "discovery", "blocker", "progress", "tangent_start", "handoff"]
NoteKind = Literal["decision", "discovery", "idea", "blocker", "progress"]
Category = Literal["project", "pr", "machine", "waiting", "fact", "reminder"]


class Caller(NamedTuple):
    workspace: Workspace
    client: str | None

    @property
    def timeline(self) -> Timeline:
        return self.workspace.timeline(self.client)


class Tool(NamedTuple):
    function: Callable[..., Json]
    arguments: Arguments
    reads: bool
    only_adds: bool

    def described(self) -> Json:
        """Its entry in the answer to `tools/list`."""
        hints = {"openWorldHint": False, "readOnlyHint": self.reads}
        return {
            "name": self.function.__name__,
            "description": inspect.getdoc(self.function),
            "inputSchema": self.arguments.schema,
            "outputSchema": {"type": "object", "additionalProperties": True},
            "annotations": hints | ({"destructiveHint": False} if self.only_adds else {}),
        }


TOOLS: dict[str, Tool] = {}


def _tool(*, reads: bool = False, only_adds: bool = False) -> Callable[[Callable[..., Json]], None]:
    def register(function: Callable[..., Json]) -> None:
        TOOLS[function.__name__] = Tool(function, Arguments(function), reads, only_adds)

    return register


reading, writing, adding = _tool(reads=True), _tool(), _tool(only_adds=True)


@adding
def memory_note(caller: Caller, text: str, kind: NoteKind = "decision", replaces: Id | None = None) -> Json:
    """Record a note. The project's other sessions are told of a decision. `replaces` is an outdated note's id."""
    return caller.timeline.note(text, kind, replaces)


@adding
def memory_start_thread(
    caller: Caller,
    name: str,
    description: str | None = None,
    project: str | None = None,
    parent_thought_id: Id | None = None,
) -> Json:
    """Start a thread of work, in this project unless another is named. With a parent thought, it is a tangent."""
    return caller.timeline.start_thread(name, description, project, parent_thought_id)


@adding
def memory_log_thought(
    caller: Caller, thread_id: Id, content: str, thought_type: ThoughtType = "progress", metadata: Json | None = None
) -> Json:
    """Add a thought to a thread. Other sessions in the project are told of a decision. `metadata` may hold `tags`."""
    return caller.timeline.log_thought(thread_id, content, thought_type, metadata)


@adding
def memory_handoff(
    caller: Caller,
    thread_id: Id | None = None,
    done: list[str] | None = None,
    next_steps: list[str] | None = None,
    pending: list[str] | None = None,
    blockers: list[str] | None = None,
    update_status: Status | None = None,
) -> Json:
    """Record where the work stands, for open and new sessions on this branch. It needs no thread."""
    parts = {"done": done, "next_steps": next_steps, "pending": pending, "blockers": blockers}
    return caller.timeline.handoff(thread_id, {name: own or [] for name, own in parts.items()}, update_status)


@reading
def memory_whereami(caller: Caller) -> Json:
    """This branch's handoff, and the project's decisions, open threads, pinned context and conflicts."""
    return caller.timeline.whereami()


@reading
def memory_list_threads(caller: Caller, status: Status | None = None, project_id: Id | None = None) -> Json:
    """List threads. Those of other repositories are listed only by their `project_id`."""
    return caller.timeline.list_threads(status, project_id)


@writing
def memory_set_context(
    caller: Caller,
    key: str,
    value: Json,
    category: Category | None = None,
    label: str | None = None,
    pinned: bool | None = None,
    source: str | None = None,
) -> Json:
    """Store a JSON object under a key. Keys are global, so give a prefix, such as `project:shop:database`.

    Every session in this project is told of a pinned entry.
    """
    return caller.timeline.set_context(key, value, category=category, label=label, pinned=pinned, source=source)


@reading
def memory_get_context(
    caller: Caller,
    key: str | None = None,
    category: Category | None = None,
    pinned_only: bool = False,
    since_days: Annotated[float, Field(ge=0)] = 7,
    limit: Limit = 50,
) -> Json:
    """One entry by its key, or else the pinned and recent ones."""
    return caller.timeline.get_context(key, category, pinned_only, since_days, limit)


@reading
def memory_search(
    caller: Caller,
    query: str,
    thread_id: Id | None = None,
    project: str | None = None,
    tags: list[str] | None = None,
    since: str | None = None,
    until: str | None = None,
    limit: Limit = 20,
) -> Json:
    """Find notes by a plain question. `since` and `until` are ISO dates. `project` may be `*` for all."""
    own = caller.workspace
    return search(
        own.memory, own.embeddings, own.here, query, Filters(thread_id, project, tags or (), since, until), limit
    )


@reading
def memory_network_lookup(caller: Caller, query: str) -> Json:
    """Find devices by a part of their host name, IP address or MAC address."""
    return inspection.network_lookup(caller.workspace.memory, query)


@reading
def memory_query(caller: Caller, sql: str, params: list[Any] | None = None, limit: int = 100) -> Json:
    """Run one SQLite statement that only reads. Put values in `params`, for the `?` in it."""
    return untrusted.query(caller.workspace.memory, sql, params or (), limit, caller.workspace.hidden_projects())


@writing
def memory_write(
    caller: Caller, sql: str, params: list[Any] | None = None, classification: Class | None = None
) -> Json:
    """Run one INSERT, UPDATE, DELETE, CREATE TABLE (with a primary key) or CREATE INDEX.

    `classification` may narrow the rows' class; a `local` row never leaves this machine.
    """
    return untrusted.write(
        caller.workspace.memory, sql, params or (), classification, caller.workspace.hidden_projects()
    )


@reading
def memory_schema(caller: Caller, table: str | None = None, domain: str | None = None) -> Json:
    """The tables, or those of a domain (a name's prefix, such as `network`), or one table's columns."""
    return inspection.describe(caller.workspace.memory, table, domain)


def _replication(own: Workspace) -> Json:
    # This comes first, since the question would have the daemon load FastAPI.
    if not (team := own.config.team).etcd:
        return {"state": "off", "position": None, "outbox": None}
    with suppress(NotRunningError):
        return dict(connection.get(own.home, "/v1/team")["replication"])
    from livectx.team.replica import Replica

    state = Replica(own.memory, team.projects).standing()
    return {"state": "waiting for the daemon", "position": state.position, "outbox": state.outbox}


@reading
def memory_stats(caller: Caller) -> Json:
    """Row counts, size, checksum, and the state of replication and embeddings."""
    own = caller.workspace
    found = inspection.statistics(own.memory)
    pending = found["embeddings"]["pending"] if own.embeddings else 0
    embeddings = {"state": own.embeddings_state, "pending": pending}
    return {"node": own.config.node} | found | {"replication": _replication(own), "embeddings": embeddings}


@reading
def rules_current(caller: Caller) -> Json:
    """This project's rules as they are now, for an assistant that livectx has no hooks in."""
    from livectx.core.delivery.queries import current_rules
    from livectx.core.rules.marks import without_marks

    report = current_rules(caller.workspace.home, caller.workspace.root, None)
    return report | {"rules": [rule | {"text": without_marks(rule["text"])} for rule in report["rules"]]}


@adding
def refresh_now(caller: Caller) -> Json:
    """Write this project's output and mirrors, and publish a refresh event. It changes no rule."""
    result = connection.post(caller.workspace.home, "/v1/refresh", {"project": caller.workspace.root})[0]
    return {"classification": None, "warning": None} | dict(result)


@adding
def propose_rule(caller: Caller, text: str) -> Json:
    """When the user corrects how you work and it should last, propose it as a project rule, for the user to accept.

    A mark makes it hold at tool calls: `Use pnpm, never npm. <!-- livectx: deny run "npm" -->`
    """
    from livectx.core.corrections.proposals import Proposals, SettledError

    home, root = caller.workspace.home, caller.workspace.root
    written = {"classification": None, "warning": None}
    try:
        proposal = Proposals(home).add(root, text, caller.client or "")
    except SettledError as error:
        return written | {"id": None, "message": str(error)}
    # The proposal is stored, so a daemon that does not hear of it now finds it later.
    with suppress(LivectxError, OSError):
        connection.post(home, "/v1/proposed", {"project": root})
    message = f"Proposed. It is not in force until the user runs `livectx accept {proposal.id}`; tell the user so."
    return written | {"id": proposal.id, "message": message}
