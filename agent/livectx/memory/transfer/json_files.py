"""`sessions.json`, `decisions.json` and `context.json`. Their JSON Schemas are in `schemas/`."""

import json
from collections.abc import Callable, Iterator, Mapping
from functools import partial
from importlib.resources import files
from pathlib import Path
from typing import Any, NamedTuple

from livectx.memory.database import Memory
from livectx.memory.projects import ProjectRef, ensure, project_named
from livectx.memory.rows import Writer
from livectx.memory.schema import BUILT_IN, CONTEXT, THOUGHTS, THREADS
from livectx.memory.transfer.rows import CLASS_FIELD, Source, Tally, merge_rows
from livectx.memory.versions import Row, encode, parsed
from livectx.plumbing.errors import LivectxError, NewerFormatError

NAMES = ("sessions", "decisions", "context")
_FORMAT = 1
_PROJECTS, _POSITION = "timeline_projects", "timeline_thread_position"


class _ThoughtId(NamedTuple):
    """A session without an id has its whole text for one, which each of its thoughts must share and not copy."""

    session: object
    number: int

    def __str__(self) -> str:
        return f"{self.session}/{self.number}"


def make_files(memory: Memory) -> dict[str, Row]:
    memory.catch_up()
    with memory.reading() as connection:

        def rows(table: str) -> list[Row]:
            key = BUILT_IN[table].key[0]
            statement = f"""SELECT *, coalesce((SELECT class FROM _lx_versions WHERE tbl = ?1 AND content NOT NULL
                AND key = json_array(t.{key})), 'local') AS classification FROM {table} t ORDER BY created_at, rowid"""
            found = (dict(row) for row in connection.execute(statement, (table,)))
            return [
                {n: _opened(v) if n in ("metadata", "value") else v for n, v in r.items() if v is not None}
                for r in found
            ]

        thoughts, projects = rows(THOUGHTS), rows(_PROJECTS)
        positions = {row.pop("thread_id"): {"position": row} for row in rows(_POSITION)}
        sessions: dict[int, Row] = {r["id"]: r | positions.get(r["id"], {}) | {"thoughts": []} for r in rows(THREADS)}
        entries = [{"value": None} | row | {"pinned": bool(row.get("pinned"))} for row in rows(CONTEXT)]
    decisions: list[Row] = []
    for thought in thoughts:
        inside = thought.get("thought_type") != "decision" and thought.get("thread_id") in sessions
        (sessions[thought["thread_id"]]["thoughts"] if inside else decisions).append(thought)
    return {
        "sessions": {"format": _FORMAT, "exact": True, "projects": projects, "sessions": list(sessions.values())},
        "decisions": {"format": _FORMAT, "exact": True, "decisions": decisions},
        "context": {"format": _FORMAT, "exact": True, "context": entries},
    }


def _opened(text: object) -> object:
    """JSON text as JSON, where that gives the very same text back."""
    value = parsed(text)
    return value if isinstance(value, dict | list) and encode(value) == text else text


def _without_nulls(given: Any) -> Any:
    """A field that is null counts as left out. What is inside a value or metadata is the user's, and stays."""
    if isinstance(given, list):
        return list(map(_without_nulls, given))
    if not isinstance(given, dict):
        return given
    kept = {name: value for name, value in given.items() if value is not None or name == "value"}
    return {name: value if name in ("value", "metadata") else _without_nulls(value) for name, value in kept.items()}


def validated(name: str, content: Any, path: Path) -> Row:
    from jsonschema import Draft202012Validator
    from jsonschema.exceptions import best_match

    content = _without_nulls({name: content} if isinstance(content, list) else content)
    if isinstance(content, dict) and isinstance(found := content.get("format"), int) and found > _FORMAT:
        raise NewerFormatError(path, found, _FORMAT)
    rules = json.loads(files(__package__).joinpath(f"schemas/{name}.schema.json").read_bytes())
    if error := best_match(Draft202012Validator(rules).iter_errors(content)):
        # The library's own message quotes the value, which may be long or secret.
        reason = (
            error.message
            if error.validator == "required"
            else f"it must have {error.validator} {error.validator_value}"
        )
        raise LivectxError(f"{path} is wrong at {error.json_path}: {reason}; mend it, and nothing was imported.")
    return dict(content)


def merge_files(writer: Writer, given: Mapping[str, Row], here: ProjectRef, advance: Callable[[int], None]) -> Tally:
    """What names no project goes to the one `here`, unless the files are livectx's own."""
    exact = all(content.get("exact") for content in given.values())

    def prepared(entry: Row, *, owned: bool = False) -> Row:
        row = {CLASS_FIELD if name == "classification" else name: value for name, value in entry.items()}
        if owned and not exact and "project_id" not in row:
            row["project_id"] = ensure(writer, project_named(writer.connection, row.pop("project", None), here))
            writer.settle()
        return row

    def thoughts_of(session: Row) -> Iterator[Row]:
        parent = None
        for number, thought in enumerate(session.pop("thoughts", ())):
            own = {"id": _ThoughtId(session["id"], number), "thread_id": session["id"]}
            row = own | ({} if "id" in thought else {"parent_thought_id": parent}) | prepared(thought)
            parent = row["id"]
            yield row

    listed = {name: given.get(name, {}).get(name, []) for name in NAMES}
    threads: list[Row] = [{"id": encode(session)} | prepared(session, owned=True) for session in listed["sessions"]]
    thoughts = [thought for thread in threads for thought in thoughts_of(thread)]
    last = {thought["thread_id"]: thought["id"] for thought in thoughts}
    positions = [
        {"thread_id": thread["id"], "current_thought_id": last.get(thread["id"])} | prepared(thread.pop("position", {}))
        for thread in threads
        if "position" in thread or thread["id"] in last
    ]
    decisions = [{"thought_type": "decision"} | prepared(decision) for decision in listed["decisions"]]
    made = {}
    for decision in (decision for decision in decisions if "thread_id" not in decision and not exact):
        owner = prepared({"project": decision.pop("project", None)}, owned=True)["project_id"]
        thread = {"id": f"decisions/{owner}", "name": "Imported decisions", "project_id": owner, "status": "completed"}
        made[owner] = thread
        decision["thread_id"] = thread["id"]
    threads += made.values()
    entries = [prepared(e, owned=True) | ({} if exact else {"value": encode(e["value"])}) for e in listed["context"]]
    projects = [prepared(project) for project in given.get("sessions", {}).get("projects", [])]
    tables = {
        _PROJECTS: projects,
        THREADS: threads,
        THOUGHTS: thoughts + decisions,
        _POSITION: positions,
        CONTEXT: entries,
    }
    sources = [Source(name, len(rows), partial(map, dict, rows)) for name, rows in tables.items() if rows]
    return merge_rows(writer, sources, advance, exact=exact)
