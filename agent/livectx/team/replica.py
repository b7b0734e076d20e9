"""This node's side of replication: its outbox, its position in the log, and its repair. All of it blocks."""

import sqlite3
from collections.abc import Sequence
from itertools import islice
from typing import NamedTuple

from livectx.memory.database import Memory
from livectx.memory.projects import derived_id
from livectx.memory.rows import Writer, count_rows, each_version, read_meta, stored_versions
from livectx.memory.schema import DEFINITIONS, in_sql
from livectx.memory.version_checks import defined_by
from livectx.memory.versions import Row, Version, checksum_of
from livectx.team.entries import unpack
from livectx.team.etcd import Pair
from livectx.team.log import Merger

_BATCH = 500


class ReplicaState(NamedTuple):
    replica: str
    position: int
    outbox: int
    checksum: str | None
    """Of the versions that are in the log, or on their way there. None if one that stays here has displaced some."""


class Replica:
    def __init__(self, memory: Memory, projects: Sequence[str] | None) -> None:
        self._memory = memory
        ids = [number for name in projects or () for number in _project_ids(name)]
        self._listed = "1" if projects is None else f"project IN ({in_sql(ids)})"
        # What the team has must be withdrawn from it, whatever its project.
        self._shared = f"({self._listed} OR project IS NULL OR (known AND content IS NULL))"
        self._held: tuple[object, int] = (None, 0)
        self._joined_generation = memory.generation

    def join(self, log: str, revision: int) -> bool:
        """Return whether the log is new to this memory. Then it is read from its start, and is sent everything."""
        with self._memory.writing() as writer:
            self._joined_generation = self._memory.generation
            if new := writer.meta.get("log") != log or writer.meta.get("position", 0) > revision:
                writer.connection.execute("UPDATE _lx_versions SET queued = 1 WHERE NOT queued")
                writer.meta |= {"log": log, "position": 0}
            return new

    def refuse_if_replaced(self) -> None:
        """Another file has another position in the log, so it must join anew."""
        self._memory.refuse_if_replaced(self._joined_generation)

    def standing(self) -> ReplicaState:
        with self._memory.reading() as connection:
            meta = read_meta(connection)
            outbox = count_rows(connection, f"_lx_versions WHERE queued AND {self._shared}")
            held = self._held_back(connection)
        checksum = None if held is None else f"{meta.get('checksum', 0) ^ held:016x}"
        return ReplicaState(meta.get("replica", ""), meta.get("position", 0), outbox, checksum)

    def projects(self) -> list[Row]:
        statement = f"SELECT id, name, {self._listed} AS shared FROM (SELECT id AS project, * FROM timeline_projects)"
        return [
            row | {"name": str(row["name"]), "shared": bool(row["shared"])} for row in self._memory.query(statement)
        ]

    def outbox(self) -> list[Version]:
        """A part of it. The order does not matter."""
        self._memory.catch_up()
        with self._memory.reading() as connection:
            return stored_versions(connection, f"queued AND {self._shared} LIMIT {_BATCH}")

    def acknowledge(self, versions: Sequence[Version]) -> None:
        with self._memory.writing() as writer:
            for version in versions:
                writer.mark_logged(version)

    def receive(self, pairs: Sequence[Pair]) -> int:
        """Merge entries and move the position, in one transaction. Returns how many things were refused."""
        entries = [unpack(pair.value or b"") for pair in pairs]
        with self._memory.writing() as writer:
            self.refuse_if_replaced()
            for version in (version for entry in entries for version in entry.versions):
                writer.merge(version, logged=True)
            writer.meta["position"] = pairs[-1].revision
        return sum(entry.refused for entry in entries)

    def clashing_tables(self) -> list[str]:
        """Those that nodes have defined differently."""
        with self._memory.reading() as connection:
            shapes: dict[str, set[object]] = {}
            for version in stored_versions(connection, "tbl = ? AND content NOT NULL", DEFINITIONS):
                table = defined_by(version.row or {})
                shapes.setdefault(table.name, set()).add(
                    (frozenset((c.name, c.affinity, c.required) for c in table.columns), table.key)
                )
        return sorted(name for name, own in shapes.items() if len(own) > 1)

    def is_intact(self) -> bool:
        with self._memory.reading() as connection:
            return bool(read_meta(connection).get("checksum", 0) == checksum_of(each_version(connection, "1")))

    def repair(self, log: Merger) -> None:
        """Make this node and the log agree. Whichever lacks a version gets it, and nothing is discarded."""
        with self._memory.writing() as writer:
            writer.checksum = checksum_of(each_version(writer.connection, "1"))
            for own in stored_versions(writer.connection, "NOT queued"):
                _reconcile(writer, own, log.of(own.table, own.key))
        versions = log.versions()
        # In parts, so that other writers get their turns.
        while part := list(islice(versions, _BATCH)):
            with self._memory.writing() as writer:
                for version in part:
                    if not writer.merge(version, logged=True):
                        writer.show(version.table, version.key)

    def _held_back(self, connection: sqlite3.Connection) -> int | None:
        where = f"queued AND NOT {self._shared}"
        seen = tuple(
            connection.execute(f"SELECT max(known), count(*), max(time) FROM _lx_versions WHERE {where}").fetchone()
        )
        if seen[0]:
            return None
        if seen != self._held[0]:
            self._held = seen, checksum_of(each_version(connection, where))
        return self._held[1]


def _reconcile(writer: Writer, own: Version, logged: Sequence[Version]) -> None:
    twin = next((version for version in logged if version.covers(own)), None)
    if twin is None:
        writer.mark_logged(own, logged=False)
    elif twin != own and twin.vector == own.vector:
        # One write cannot have had two contents, so this copy is damaged.
        writer.drop(own)


def _project_ids(name: str) -> list[int]:
    """A project is listed by its id in the memory, or by that of its repository."""
    return [derived_id("repository", name), *([int(name)] if name.isdecimal() and len(name) < 19 else [])]
