"""The only code that talks to Qdrant. It imports the client when it first needs it, which takes seconds.

Run as a program, it prints the embedded store's points, so that the daemon never loads the client for that.
"""

import json
import os
import sys
import time
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple
from urllib.parse import urlsplit

from livectx.core.settings.config import QdrantConfig, without_secrets
from livectx.core.sources.qdrant.layouts import Payload
from livectx.plumbing.errors import LivectxError
from livectx.plumbing.system import local_network_advice
from livectx.text.measure import digest, one_line

if TYPE_CHECKING:
    from qdrant_client import QdrantClient

PointId = int | str

_PAGE = 256
_LOCK_WAIT_SECONDS = 10
_DEFAULT_PORT = 6333


class StoreError(LivectxError):
    """Qdrant could not be read or written. The message holds no secret."""


class Reading(NamedTuple):
    """A reading holds the points of each collection as Qdrant returned them."""

    collections: dict[str, list[tuple[PointId, Payload]]]
    """The points of each configured collection that exists."""
    signature: str = ""
    refused: Sequence[str] = ()
    """The collections that the API key may not read."""


def location(settings: QdrantConfig) -> str:
    return without_secrets(settings.url) if settings.url else settings.path


def describe(settings: QdrantConfig) -> str:
    return f"the {'Qdrant server' if settings.url else 'embedded Qdrant store'} at {location(settings)}"


def signature(settings: QdrantConfig) -> str:
    """Changes whenever the embedded store is written. Empty for a server, and if there is no store."""
    folder = Path(settings.path)
    if settings.url or not (folder / "meta.json").exists():
        return ""
    files = [folder / "meta.json", *sorted(folder.glob("collection/*/storage.sqlite"))]
    stamps = [(found.st_ino, found.st_size, found.st_mtime_ns) for found in map(os.stat, files)]
    return digest(repr((stamps, settings.collections)))


@contextmanager
def opened(settings: QdrantConfig) -> Iterator["QdrantClient"]:
    """A client for one operation. Any failure inside becomes a StoreError."""
    try:
        with warnings.catch_warnings(action="ignore"):
            client = _connect(settings, settings.url) if settings.url else _open_when_free(settings)
        try:
            yield client
        finally:
            client.close()
    except LivectxError:
        raise
    except Exception as error:  # The client's errors share no base class.
        raise StoreError(f"{describe(settings)} failed: {_cause(error)}{local_network_advice(error)}") from None


def read(client: "QdrantClient", settings: QdrantConfig) -> Reading:
    """A key may be for some collections only. If it may read none, the key itself is at fault."""
    collections, refused = {}, list[str]()
    for name in settings.collections:
        try:
            if (points := _scroll(client, name)) is not None:
                collections[name] = points
        except Exception as error:
            refused.append(name)
            if getattr(error, "status_code", None) != 403 or set(refused) == set(settings.collections):
                raise
    return Reading(collections, signature(settings), refused)


def write(client: "QdrantClient", collection: str, point: PointId, payload: Payload, *, create: bool) -> None:
    from qdrant_client.models import PointStruct

    if create:
        client.create_collection(collection, vectors_config={})
    client.upsert(collection, [PointStruct(id=point, vector={}, payload=payload)], wait=True)


def delete(client: "QdrantClient", collection: str, point: PointId) -> None:
    from qdrant_client.models import PointIdsList

    client.delete(collection, PointIdsList(points=[point]), wait=True)


def _connect(settings: QdrantConfig, url: str) -> "QdrantClient":
    from qdrant_client import QdrantClient

    key = os.environ.get("QDRANT_API_KEY")
    if settings.api_key_file:
        try:
            key = Path(settings.api_key_file).read_text(encoding="utf-8-sig").strip()
        except OSError as error:
            raise StoreError(f"`qdrant.api_key_file` cannot be read ({error.strerror})") from None
    parts = urlsplit(url)
    local = parts.hostname in ("localhost", "127.0.0.1", "::1")
    # An https address without a port means 443, where the client would take 6333.
    port = None if parts.scheme == "https" else _DEFAULT_PORT
    return QdrantClient(url, port=port, api_key=key or None, check_compatibility=False, trust_env=not local)


def _open_when_free(settings: QdrantConfig) -> "QdrantClient":
    """The embedded store admits one process at a time."""
    from qdrant_client import QdrantClient

    deadline = time.monotonic() + _LOCK_WAIT_SECONDS
    while time.monotonic() < deadline:
        try:
            before = signature(settings)
            client = QdrantClient(path=settings.path)
            # It loads the store before it takes the lock, so another process may have written in between.
            if signature(settings) == before:
                return client
            client.close()
        except RuntimeError:
            pass
        time.sleep(0.1)
    raise StoreError(f"another program is holding {describe(settings)}")


def _scroll(client: "QdrantClient", name: str) -> list[tuple[PointId, Payload]] | None:
    if not client.collection_exists(name):
        return None
    points: dict[PointId, Payload] = {}
    offset, limit, offsets = None, _PAGE, set()
    while True:
        try:
            page, offset = client.scroll(name, limit=limit, offset=offset, with_payload=True, with_vectors=False)
        except Exception as error:
            if _may_be_page_cap(error) and limit > 1:
                limit //= 4
                continue
            raise
        points |= {point.id if isinstance(point.id, int) else str(point.id): point.payload or {} for point in page}
        if offset is None:
            return list(points.items())
        if offset in offsets:
            raise ValueError("its pages go round in a circle")
        offsets.add(offset)


def _may_be_page_cap(error: Exception) -> bool:
    """Strict mode may cap the page size. It says so with a 400, or in Qdrant 1.13 with a 403."""
    status = getattr(error, "status_code", None)
    return status == 400 or (status == 403 and b"Limit exceeded" in getattr(error, "content", b""))


def _cause(error: Exception) -> str:
    # For a 429 with `Retry-After`, the client raises an error that has no status.
    status = 429 if hasattr(error, "retry_after_s") else getattr(error, "status_code", None)
    if status in (401, 403):
        return f"it refused the API key (HTTP {status})"
    if status:
        return f"it answered HTTP {status}"
    inner = getattr(error, "source", error)
    # Other messages may quote a header or a reply, and so a key.
    plain = isinstance(inner, OSError) or type(inner) is ValueError or type(inner).__name__ == "ConnectError"
    return one_line(str(inner), 200) if plain else type(inner).__name__


def _main() -> None:
    settings = QdrantConfig.model_validate_json(sys.argv[1])
    try:
        with opened(settings) as client:
            reading = read(client, settings)
    except StoreError as error:
        sys.exit(str(error))
    json.dump(reading, sys.stdout, default=str)


if __name__ == "__main__":
    _main()
