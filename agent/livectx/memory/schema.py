"""The tables. Those whose names begin with `_lx_` are bookkeeping, which a model's SQL never sees.

Triggers note the key of each changed row, and the same transaction gives the row a version and indexes it.
"""

import json
import re
import sqlite3
from collections.abc import Iterable
from datetime import UTC, datetime
from itertools import accumulate
from typing import Literal, NamedTuple

from livectx.plumbing.errors import LivectxError

PRIVATE = "_lx_"
DEFINITIONS = "_lx_tables"
THOUGHTS, CONTEXT, THREADS = "timeline_thoughts", "timeline_context", "timeline_threads"

Class = Literal["public", "internal", "local"]
CLASSES: tuple[Class, ...] = ("public", "internal", "local")
"""From the widest to the narrowest."""

AS_STAMP = "strftime('%Y-%m-%dT%H:%M:%fZ', {})"
NOW = AS_STAMP.format("'now'")
UNEXPIRED = f"(expires_at IS NULL OR {AS_STAMP.format('expires_at')} > {NOW})"
# `INTEGER PRIMARY KEY` would count up from 1 on every machine. 53 bits is what JSON can carry.
RANDOM_ID = "random() & 9007199254740991"
_NAME = re.compile(r"(?!sqlite_|pragma_|jsonb?_|fts\d|rtree|dbstat$|generate_series$)[a-z][a-z0-9_]{0,62}")
_TYPE = re.compile(r"[A-Za-z0-9_ ]*(\([\d, ]+\))?")
_DEFAULT = re.compile(r"(?:''|[\w\s.,+&|*%/()-])+")


class Column(NamedTuple):
    name: str
    type: str = "TEXT"
    default: str | None = None
    required: bool = False

    @property
    def affinity(self) -> str:
        """What SQLite converts its values to."""
        kinds = (("INT", "number"), ("CHAR|CLOB|TEXT", "text"), ("BLOB|^$", "any"))
        return next((kind for words, kind in kinds if re.search(words, self.type.upper())), "number")


class Table(NamedTuple):
    name: str
    columns: tuple[Column, ...]
    key: tuple[str, ...]
    klass: Class

    @property
    def names(self) -> list[str]:
        return [column.name for column in self.columns]

    @property
    def where_key(self) -> str:
        return " AND ".join(f"{quoted(name)} = ?" for name in self.key)


def now() -> str:
    return stamp(datetime.now(UTC))


def stamp(moment: datetime | float) -> str:
    """A time as the memory stores it. A number is in seconds since 1970, and a time without a zone is in UTC."""
    if not isinstance(moment, datetime):
        moment = datetime.fromtimestamp(moment, UTC)
    in_utc = moment.astimezone(UTC) if moment.tzinfo else moment.replace(tzinfo=UTC)
    return in_utc.isoformat(timespec="milliseconds").replace("+00:00", "Z")


def quoted(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def in_sql(numbers: Iterable[int]) -> str:
    return ", ".join(f"{number:d}" for number in numbers)


def narrowest(*classes: Class | None) -> Class:
    return max(filter(None, classes), key=CLASSES.index)


def _table(name: str, columns: str, key: str = "id", klass: Class = "public", **defaults: str) -> Table:
    """In `columns`, `#` marks an integer and `!` one that is required."""
    defaults |= {"id": RANDOM_ID, "created_at": NOW, "updated_at": NOW}
    words = ((word.strip("#!"), word) for word in f"{columns} created_at updated_at".split())
    made = (Column(bare, "INT" if "#" in word else "TEXT", defaults.get(bare), "!" in word) for bare, word in words)
    return Table(name, tuple(made), (key,), klass)


BUILT_IN = {
    table.name: table
    for table in (
        _table("timeline_projects", "id# name! repo_id description language location status tags", status="'active'"),
        _table(THREADS, "id# name! description parent_thought_id# project_id# status", status="'active'"),
        _table(
            THOUGHTS,
            "id# thread_id# parent_thought_id# content! thought_type status metadata author",
            thought_type="'progress'",
            status="'active'",
        ),
        _table("timeline_thread_position", "thread_id# current_thought_id#", key="thread_id"),
        _table(
            CONTEXT,
            "key value project_id# thread_id# category label source pinned# expires_at author",
            key="key",
            klass="internal",
            category="'fact'",
            pinned="0",
        ),
        _table(
            "network_clients",
            "id# hostname ip_address mac_address device_type connection_type network vlan_id# status last_seen",
        ),
        _table("network_networks", "id# network_id name subnet vlan_id# dhcp_enabled# purpose"),
        _table("infra_builds", "id# project version commit_hash status started_at completed_at metadata"),
        _table("infra_configs", "id# name hostname config_data version"),
        _table("infra_events", "id# event_type source data"),
        _table("infra_sessions", "id# session_id hostname project started_at ended_at metadata"),
        _table("task_agent_tasks", "id# task_id title description status priority# assigned_node metadata"),
    )
}
# A user's table is itself a row, so that it has versions and travels like any other.
_DEFINITIONS = Table(DEFINITIONS, (Column("name"), Column("definition")), ("name",), "public")

REFERENCES = {
    THREADS: {"project_id": "timeline_projects", "parent_thought_id": THOUGHTS},
    THOUGHTS: {"thread_id": THREADS, "parent_thought_id": THOUGHTS},
    "timeline_thread_position": {"thread_id": THREADS, "current_thought_id": THOUGHTS},
    CONTEXT: {"project_id": "timeline_projects", "thread_id": THREADS},
}

BOOKKEEPING = {
    "_lx_meta": "TABLE _lx_meta (name TEXT PRIMARY KEY, value)",
    "_lx_dirty": "TABLE _lx_dirty (tbl TEXT NOT NULL, key TEXT NOT NULL)",
    "_lx_local": "TABLE _lx_local (tbl TEXT, key TEXT, credential INT, PRIMARY KEY (tbl, key)) WITHOUT ROWID",
    "_lx_versions": """TABLE _lx_versions (
        tbl TEXT NOT NULL, key TEXT NOT NULL, content TEXT, class TEXT NOT NULL, vector TEXT NOT NULL,
        time TEXT NOT NULL, replica TEXT NOT NULL, queued INT NOT NULL, rival INT NOT NULL)""",
    "_lx_versions_by_row": "INDEX _lx_versions_by_row ON _lx_versions (tbl, key)",
    "_lx_outbox": "INDEX _lx_outbox ON _lx_versions (queued) WHERE queued",
    "_lx_rivals": "INDEX _lx_rivals ON _lx_versions (tbl, key) WHERE rival",
    "_lx_notes": """TABLE _lx_notes (
        seq INTEGER PRIMARY KEY AUTOINCREMENT, tbl TEXT NOT NULL, key NOT NULL, kind TEXT,
        thread_id INT, project_id INT, time TEXT, embedded INT NOT NULL DEFAULT 0)""",
    "_lx_notes_by_row": "INDEX _lx_notes_by_row ON _lx_notes (tbl, key)",
    "_lx_notes_by_project": "INDEX _lx_notes_by_project ON _lx_notes (project_id, kind, time)",
    "_lx_notes_by_thread": "INDEX _lx_notes_by_thread ON _lx_notes (thread_id)",
    "_lx_notes_by_time": "INDEX _lx_notes_by_time ON _lx_notes (time)",
    "_lx_notes_to_embed": "INDEX _lx_notes_to_embed ON _lx_notes (seq) WHERE NOT embedded",
    "_lx_text": "VIRTUAL TABLE _lx_text USING fts5(words, tokenize = 'porter unicode61 remove_diacritics 2')",
    "_lx_tags": "TABLE _lx_tags (tag TEXT, seq INT, PRIMARY KEY (tag, seq)) WITHOUT ROWID",
    "_lx_tags_by_note": "INDEX _lx_tags_by_note ON _lx_tags (seq)",
    "_lx_vectors": "TABLE _lx_vectors (number INTEGER PRIMARY KEY AUTOINCREMENT, seq INT NOT NULL, vector BLOB)",
    "_lx_vectors_by_note": "INDEX _lx_vectors_by_note ON _lx_vectors (seq)",
    "_lx_threads_by_project": f"INDEX _lx_threads_by_project ON {THREADS} (project_id, status)",
    "_lx_tangents": f"INDEX _lx_tangents ON {THREADS} (parent_thought_id)",
    "_lx_thoughts_by_thread": f"INDEX _lx_thoughts_by_thread ON {THOUGHTS} (thread_id)",
    "_lx_context_by_project": f"INDEX _lx_context_by_project ON {CONTEXT} (project_id, updated_at)",
}


def _first_format(connection: sqlite3.Connection) -> None:
    for table in (*BUILT_IN.values(), _DEFINITIONS):
        create_table(connection, table)
    for statement in BOOKKEEPING.values():
        connection.execute(f"CREATE {statement}")


def _for_teams(connection: sqlite3.Connection) -> None:
    """Of each version: its project, whether it is `remote`, its row `known` to the team, and `copied` to the backup."""
    for column in ("project INT", *(f"{flag} INT NOT NULL DEFAULT 0" for flag in ("remote", "known", "copied"))):
        connection.execute(f"ALTER TABLE _lx_versions ADD COLUMN {column}")
    connection.execute("DROP INDEX _lx_outbox")
    connection.execute("CREATE INDEX _lx_outbox ON _lx_versions (project) WHERE queued")
    connection.execute("CREATE INDEX _lx_to_copy ON _lx_versions (copied) WHERE NOT copied")
    for table in _PROJECTS:
        connection.execute(f"UPDATE _lx_versions SET project = {project_of(table, 'content')} WHERE tbl = ?", (table,))


def _for_forgetting(connection: sqlite3.Connection) -> None:
    """Each note that was removed, by the name that sessions know, and whether its text is `erased` yet."""
    connection.execute(
        """CREATE TABLE _lx_forgotten (
        name TEXT PRIMARY KEY, project_id INT, time TEXT NOT NULL, erased INT NOT NULL DEFAULT 0)"""
    )
    connection.execute("CREATE INDEX _lx_forgotten_by_project ON _lx_forgotten (project_id, time)")
    connection.execute("CREATE INDEX _lx_to_erase ON _lx_forgotten (erased) WHERE NOT erased")


# Step N brings a file from format N to N + 1. A released step is never edited.
MIGRATIONS = (_first_format, _for_teams, _for_forgetting)

_THREADS_PROJECT = f"coalesce((SELECT project_id FROM {THREADS} WHERE id = json_extract(ROW, '$.thread_id')), 0)"
_METADATA = "json_extract(ROW, '$.metadata')"
# A row whose project cannot be told gets 0, so that no list of projects lets it out.
_PROJECTS = {
    "timeline_projects": "coalesce(json_extract(ROW, '$.id'), 0)",
    THREADS: "coalesce(json_extract(ROW, '$.project_id'), 0)",
    CONTEXT: "coalesce(json_extract(ROW, '$.project_id'), 0)",
    THOUGHTS: _THREADS_PROJECT,
    "timeline_thread_position": _THREADS_PROJECT,
    "infra_sessions": f"coalesce(iif(json_valid({_METADATA}), json_extract({_METADATA}, '$.project_id'), 0), 0)",
}


def project_of(table: str, content: str) -> str:
    """SQL for the project of a row, given SQL for the row as JSON. It is NULL in a table that has no projects."""
    return _PROJECTS.get(table, "NULL").replace("ROW", f"iif(json_valid({content}), {content}, NULL)")


def create_table(connection: sqlite3.Connection, table: Table) -> None:
    """With triggers that note each changed key, whatever SQL, or whatever program, changes it."""
    columns = [
        # An `INTEGER` key would be the rowid, which refuses another node's text.
        f"{quoted(column.name)} {'INT' if column.type.strip().upper() == 'INTEGER' else column.type}"
        + (" NOT NULL" if column.required or column.name in table.key else "")
        # So that a NULL id gets a new one, as it would in an `INTEGER PRIMARY KEY`.
        + (" ON CONFLICT REPLACE" if column.default == RANDOM_ID and column.name in table.key else "")
        + (f" DEFAULT ({column.default})" if column.default else "")
        for column in table.columns
    ]
    key = ", ".join(map(quoted, table.key))
    connection.execute(f"CREATE TABLE {quoted(table.name)} ({', '.join(columns)}, PRIMARY KEY ({key}))")
    for event, sides in (("insert", ["NEW"]), ("update", ["OLD", "NEW"]), ("delete", ["OLD"])):
        keys = (", ".join(f"{side}.{quoted(name)}" for name in table.key) for side in sides)
        body = "".join(f"INSERT INTO _lx_dirty VALUES ('{table.name}', json_array({key})); " for key in keys)
        name = quoted(f"_lx_{event}_{table.name}")
        connection.execute(f"CREATE TRIGGER {name} AFTER {event} ON {quoted(table.name)} BEGIN {body}END")


def all_tables(connection: sqlite3.Connection) -> dict[str, Table]:
    rows = connection.execute(f"SELECT name, definition FROM {DEFINITIONS} ORDER BY name")
    return {DEFINITIONS: _DEFINITIONS} | BUILT_IN | {name: table_from(name, text) for name, text in rows}


def definition_of(table: Table) -> str:
    columns = [[column.name, column.type, column.default, column.required] for column in table.columns]
    return json.dumps({"columns": columns, "key": table.key, "class": table.klass})


def table_from(name: str, definition: str) -> Table:
    given = json.loads(definition)
    columns = tuple(
        Column(name=column, type=kind, default=default, required=required)
        for column, kind, default, required in given["columns"]
    )
    return Table(name=name, columns=columns, key=tuple(given["key"]), klass=given["class"])


def checked(table: Table) -> Table:
    """A definition is put into SQL text, so one from a model or a file must be just a definition."""
    if not _NAME.fullmatch(table.name):
        raise LivectxError(
            "A table's name must be letters, digits and `_`, begin with a letter, and not be SQLite's own."
        )
    if not table.key:
        raise LivectxError(f"{table.name} needs a primary key, such as `id INTEGER PRIMARY KEY`.")
    for column in table.columns:
        if column.name in table.key and re.search("(?i)real|floa|doub|blob", column.type):
            raise LivectxError(f"The key of {table.name} must be whole numbers or text; change {column.name}'s type.")
        default = re.sub(r"'[^']*'", "''", column.default or "0")
        depths = accumulate({"(": 1, ")": -1}.get(character, 0) for character in default)
        plain = _DEFAULT.fullmatch(default) and min(depths) >= 0 and "--" not in default and "/*" not in default
        if not (plain and _TYPE.fullmatch(column.type)) or re.search(
            r"(?i)\b(unique|primary|check|as|not|null|default|collate|references)\b", column.type
        ):
            raise LivectxError(f"The type or default of {table.name}.{column.name} is too unusual; simplify it.")
    return table
