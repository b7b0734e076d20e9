"""The tools and prompts. Each docstring here is read by a model."""

import functools
import inspect
import json
import os
from collections.abc import Callable
from contextlib import suppress
from importlib.metadata import version
from typing import Annotated, Any, Literal, ParamSpec

from mcp.server import MCPServer
from mcp.server.mcpserver import Context
from mcp.server.mcpserver.exceptions import ToolError
from mcp.types import ToolAnnotations
from pydantic import Field

from livectx.core.corrections.proposals import Proposals, SettledError
from livectx.core.delivery.queries import current_rules
from livectx.core.rules.marks import without_marks
from livectx.mcp.guard_prompt import GUARD_PROMPT
from livectx.mcp.project_folder import project_folder
from livectx.mcp.tool_server import ToolServer
from livectx.memory import inspection
from livectx.memory import sql as untrusted
from livectx.memory.schema import Class
from livectx.memory.search import Filters, search
from livectx.memory.timeline import Timeline
from livectx.memory.workspace import Workspace
from livectx.plumbing import connection
from livectx.plumbing.errors import LivectxError, NotRunningError
from livectx.plumbing.home import Home
from livectx.text.json_text import Json

Id = Annotated[int, Field(ge=0, lt=2**53)]
Limit = Annotated[int, Field(ge=1, le=1000)]
Status = Literal["active", "paused", "completed", "abandoned"]
ThoughtType = Literal["idea", "decision", "discovery", "blocker", "progress", "tangent_start", "handoff"]
NoteKind = Literal["decision", "discovery", "idea", "blocker", "progress"]
Category = Literal["project", "pr", "machine", "waiting", "fact", "reminder"]
P = ParamSpec("P")

# The instructions and the core tools' descriptions go into every request of some clients, so they are short.
_INSTRUCTIONS = (
    "Memory shared by the user's assistants. Search it first, note decisions, hand off at the end. No secrets."
)


def _tool(server: MCPServer, *, reads: bool, destroys: bool | None = None) -> Callable[[Callable[P, Json]], None]:
    def register(function: Callable[P, Json]) -> None:
        @functools.wraps(function)
        def explained(*arguments: P.args, **named: P.kwargs) -> Json:
            # A model is shown the message of a ToolError, and of nothing else.
            try:
                _workspace().read_config_again()
                _workspace().refuse_if_excluded()
                result = function(*arguments, **named)
            except LivectxError as error:
                raise ToolError(str(error)) from None
            except OSError as error:
                raise ToolError(f"A file could not be used ({error}); tell the user.") from None
            if not reads and (embeddings := _workspace().embeddings):
                embeddings.wake()
            # SQL can put bytes and infinities anywhere, and JSON has neither.
            return dict(json.loads(json.dumps(result, default=repr), parse_constant=str))

        hints = ToolAnnotations(read_only_hint=reads, destructive_hint=destroys, open_world_hint=False)
        server.tool(description=inspect.getdoc(function), annotations=hints)(explained)

    return register


_given_project: str | None = None


def serve(project: str | None, *, core_only: bool) -> None:
    """Serve until standard input ends. `project` is the value of `--project`."""
    global _given_project
    _given_project, server.is_core_only = project, core_only
    server.run()


@functools.cache
def _workspace() -> Workspace:
    """Made at the first call, so that a wrong configuration is told to the model and the server still starts."""
    workspace = Workspace(Home.from_environment(), project_folder(_given_project, os.getcwd()))
    if workspace.embeddings:
        workspace.embeddings.start()
    return workspace


def _client(context: Context | None) -> str | None:
    parameters = context and context.session.client_params
    return parameters.client_info.name.removesuffix("-mcp-client") if parameters else None


def _timeline(context: Context | None = None) -> Timeline:
    return _workspace().timeline(_client(context))


server = ToolServer("livectx", instructions=_INSTRUCTIONS, version=version("livectx"), log_level="ERROR")
reading, writing = _tool(server, reads=True), _tool(server, reads=False)
adding = _tool(server, reads=False, destroys=False)


@adding
def memory_note(context: Context, text: str, kind: NoteKind = "decision", replaces: Id | None = None) -> Json:
    """Record a note. The project's other sessions are told of a decision. `replaces` is an outdated note's id."""
    return _timeline(context).note(text, kind, replaces)


@adding
def memory_start_thread(
    name: str, description: str | None = None, project: str | None = None, parent_thought_id: Id | None = None
) -> Json:
    """Start a thread of work, in this project unless another is named. With a parent thought, it is a tangent."""
    return _timeline().start_thread(name, description, project, parent_thought_id)


@adding
def memory_log_thought(
    context: Context, thread_id: Id, content: str, thought_type: ThoughtType = "progress", metadata: Json | None = None
) -> Json:
    """Add a thought to a thread. Other sessions in the project are told of a decision. `metadata` may hold `tags`."""
    return _timeline(context).log_thought(thread_id, content, thought_type, metadata)


@adding
def memory_handoff(
    context: Context,
    thread_id: Id | None = None,
    done: list[str] | None = None,
    next_steps: list[str] | None = None,
    pending: list[str] | None = None,
    blockers: list[str] | None = None,
    update_status: Status | None = None,
) -> Json:
    """Record where the work stands, for open and new sessions on this branch. It needs no thread."""
    parts = {"done": done, "next_steps": next_steps, "pending": pending, "blockers": blockers}
    return _timeline(context).handoff(thread_id, {name: own or [] for name, own in parts.items()}, update_status)


@reading
def memory_whereami() -> Json:
    """This branch's handoff, and the project's decisions, open threads, pinned context and conflicts."""
    return _timeline().whereami()


@reading
def memory_list_threads(status: Status | None = None, project_id: Id | None = None) -> Json:
    """List threads. Those of other repositories are listed only by their `project_id`."""
    return _timeline().list_threads(status, project_id)


@writing
def memory_set_context(
    context: Context,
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
    return _timeline(context).set_context(key, value, category=category, label=label, pinned=pinned, source=source)


@reading
def memory_get_context(
    key: str | None = None,
    category: Category | None = None,
    pinned_only: bool = False,
    since_days: Annotated[float, Field(ge=0)] = 7,
    limit: Limit = 50,
) -> Json:
    """One entry by its key, or else the pinned and recent ones."""
    return _timeline().get_context(key, category, pinned_only, since_days, limit)


@reading
def memory_search(
    query: str,
    thread_id: Id | None = None,
    project: str | None = None,
    tags: list[str] | None = None,
    since: str | None = None,
    until: str | None = None,
    limit: Limit = 20,
) -> Json:
    """Find notes by a plain question. `since` and `until` are ISO dates. `project` may be `*` for all."""
    own = _workspace()
    return search(
        own.memory, own.embeddings, own.here, query, Filters(thread_id, project, tags or (), since, until), limit
    )


@reading
def memory_network_lookup(query: str) -> Json:
    """Find devices by a part of their host name, IP address or MAC address."""
    return inspection.network_lookup(_workspace().memory, query)


@reading
def memory_query(sql: str, params: list[Any] | None = None, limit: int = 100) -> Json:
    """Run one SQLite statement that only reads. Put values in `params`, for the `?` in it."""
    return untrusted.query(_workspace().memory, sql, params or (), limit, _workspace().hidden_projects())


@writing
def memory_write(sql: str, params: list[Any] | None = None, classification: Class | None = None) -> Json:
    """Run one INSERT, UPDATE, DELETE, CREATE TABLE (with a primary key) or CREATE INDEX.

    `classification` may narrow the rows' class; a `local` row never leaves this machine.
    """
    return untrusted.write(_workspace().memory, sql, params or (), classification, _workspace().hidden_projects())


@reading
def memory_schema(table: str | None = None, domain: str | None = None) -> Json:
    """The tables, or those of a domain (a name's prefix, such as `network`), or one table's columns."""
    return inspection.describe(_workspace().memory, table, domain)


def _replication(own: Workspace) -> Json:
    with suppress(NotRunningError):
        return dict(connection.get(own.home, "/v1/team")["replication"])
    if not (team := own.config.team).etcd:
        return {"state": "off", "position": None, "outbox": None}
    from livectx.team.replica import Replica

    state = Replica(own.memory, team.projects).standing()
    return {"state": "waiting for the daemon", "position": state.position, "outbox": state.outbox}


@reading
def memory_stats() -> Json:
    """Row counts, size, checksum, and the state of replication and embeddings."""
    own = _workspace()
    found = inspection.statistics(own.memory)
    pending = found["embeddings"]["pending"] if own.embeddings else 0
    embeddings = {"state": own.embeddings_state, "pending": pending}
    return {"node": own.config.node} | found | {"replication": _replication(own), "embeddings": embeddings}


@reading
def rules_current() -> Json:
    """This project's rules as they are now, for an assistant that livectx has no hooks in."""
    report = current_rules(_workspace().home, _workspace().root, None)
    return report | {"rules": [rule | {"text": without_marks(rule["text"])} for rule in report["rules"]]}


@adding
def refresh_now() -> Json:
    """Write this project's output and mirrors, and publish a refresh event. It changes no rule."""
    result = connection.post(_workspace().home, "/v1/refresh", {"project": _workspace().root})[0]
    return {"classification": None, "warning": None} | dict(result)


@adding
def propose_rule(context: Context, text: str) -> Json:
    """When the user corrects how you work and it should last, propose it as a project rule, for the user to accept.

    A mark makes it hold at tool calls: `Use pnpm, never npm. <!-- livectx: deny run "npm" -->`
    """
    home, root = _workspace().home, _workspace().root
    written = {"classification": None, "warning": None}
    try:
        proposal = Proposals(home).add(root, text, _client(context) or "")
    except SettledError as error:
        return written | {"id": None, "message": str(error)}
    # The proposal is stored, so a daemon that does not hear of it now finds it later.
    with suppress(LivectxError, OSError):
        connection.post(home, "/v1/proposed", {"project": root})
    message = f"Proposed. It is not in force until the user runs `livectx accept {proposal.id}`; tell the user so."
    return written | {"id": proposal.id, "message": message}


@server.prompt()
def recall(question: str = "") -> str:
    """Search the shared memory."""
    about = f"this question: {question}" if question else "what we are working on"
    return f"Use memory_search to find what is remembered about {about}\nSay what you found, and when it was recorded."


@server.prompt()
def handoff() -> str:
    """Record where the work stands, for the next session."""
    return (
        "Record each decision that is not in the memory yet with memory_note. "
        "Then call memory_handoff with what is done, next, pending and blocked."
    )


@server.prompt()
def guard() -> str:
    """Propose marks that make this project's rules hold at tool calls, and try them."""
    return GUARD_PROMPT


@server.prompt(name="check-memory")
def check_memory() -> str:
    """See what the shared memory holds for this project."""
    tools = "memory_whereami" if server.is_core_only else "memory_whereami and memory_stats"
    return f"Call {tools}. Sum up the handoff, the decisions, the open threads, the pinned context and any conflicts."
