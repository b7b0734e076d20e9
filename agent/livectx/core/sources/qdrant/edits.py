"""Adding, removing and listing stored rules, in the calling process, which should be a short-lived one."""

import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING

from livectx.core.settings.config import QdrantConfig
from livectx.core.sources.qdrant import access
from livectx.core.sources.qdrant.access import PointId, Reading
from livectx.core.sources.qdrant.layouts import MalformedPointError, StoredRule, read_payload, write_payload
from livectx.core.sources.qdrant.snapshot import Snapshot
from livectx.plumbing.errors import LivectxError
from livectx.text.measure import timestamp

if TYPE_CHECKING:
    from qdrant_client import QdrantClient


def list_rules(settings: QdrantConfig, snapshot_file: Path) -> Snapshot:
    snapshot = Snapshot.load(snapshot_file, access.location(settings))
    signature = access.signature(settings)
    if signature and signature == snapshot.signature:
        return snapshot
    if not settings.url and not signature:
        return snapshot.updated(Reading({}), settings.collections)
    with access.opened(settings) as client:
        return snapshot.updated(access.read(client, settings), settings.collections)


def put_rule(settings: QdrantConfig, snapshot_file: Path, rule: StoredRule) -> bool:
    """Write a rule into the first collection, and return whether it replaced one."""
    point, payload = write_payload(rule, timestamp(time.time()))
    first = settings.collections[0]
    with _editing(settings, snapshot_file) as (client, reading):
        earlier = [(name, found) for name, found, other in _named(reading, rule.name) if other.project == rule.project]
        access.write(client, first, point, payload, create=first not in reading.collections)
        for collection, found in earlier:
            if (collection, found) != (first, point):
                access.delete(client, collection, found)
    return bool(earlier)


def remove_rule(settings: QdrantConfig, snapshot_file: Path, name: str, owners: tuple[str, ...] | None) -> None:
    """Remove the rule of the project with those ids. Without any: the global one, or else the only one."""
    missing = LivectxError(f"There is no rule named {name!r} to remove; `livectx rules list` shows the names.")
    if not settings.url and not access.signature(settings):
        raise missing
    with _editing(settings, snapshot_file) as (client, reading):
        found = list(_named(reading, name))
        chosen = [entry for entry in found if entry[2].project in (owners or (None,))]
        if not chosen and owners is None:
            if len({rule.project for _, _, rule in found}) > 1:
                raise LivectxError(f"Several projects have a rule named {name!r}; choose one with --project.")
            chosen = found
        if not chosen:
            raise missing
        for collection, point, _ in chosen:
            access.delete(client, collection, point)


@contextmanager
def _editing(settings: QdrantConfig, snapshot_file: Path) -> Iterator[tuple["QdrantClient", Reading]]:
    """Leaves a snapshot behind, so that the daemon has the result without opening the store itself."""
    with access.opened(settings) as client:
        yield client, access.read(client, settings)
        before = Snapshot.load(snapshot_file, access.location(settings))
        before.updated(access.read(client, settings), settings.collections).save(snapshot_file)


def _named(reading: Reading, name: str) -> Iterator[tuple[str, PointId, StoredRule]]:
    for collection, points in reading.collections.items():
        for point, payload in points:
            with suppress(MalformedPointError):
                if (rule := read_payload(str(point), payload)) and rule.name == name:
                    yield collection, point, rule
