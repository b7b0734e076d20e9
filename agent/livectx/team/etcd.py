"""The little of etcd that livectx needs, through its JSON gateway.

There, keys and values are base64, 64-bit numbers are strings, and empty or false fields are absent.
"""

import json
from base64 import b64decode, b64encode
from collections.abc import AsyncIterator, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

import httpx

from livectx.core.settings.config import TeamConfig, without_secrets
from livectx.plumbing.errors import LivectxError
from livectx.plumbing.system import local_network_advice
from livectx.text.json_text import Json
from livectx.text.measure import one_line

_TIMEOUT = httpx.Timeout(20, connect=2)
_SHORT_TIMEOUT = httpx.Timeout(3, connect=2)
# A watch says nothing while nothing happens, so one that has died can be told only by starting another.
_WATCH_TIMEOUT = httpx.Timeout(15, connect=2)
_MOST_OPERATIONS = 128
_UNAUTHENTICATED = 401


class EtcdError(LivectxError):
    """The member cannot be used just now."""

    def __init__(self, message: str, cause: str = "") -> None:
        super().__init__(message)
        self.cause = cause or message


class Pair(NamedTuple):
    key: bytes
    value: bytes | None
    """None once the key is deleted."""
    revision: int


class Etcd:
    """This is a client for one member of etcd, which is used until that member fails."""

    def __init__(self, url: str, settings: TeamConfig) -> None:
        self._url, self._settings = url, settings
        with self._explaining_failures():
            context = settings.tls_context() if url.startswith("https") else False
        # A member that is cut off from its leader then refuses, where it would hang.
        headers = {"Grpc-Metadata-Hasleader": "true"}
        self._client = httpx.AsyncClient(base_url=url, verify=context, trust_env=False, headers=headers)

    async def aclose(self) -> None:
        await self._client.aclose()

    async def log_in(self) -> None:
        if self._settings.user and self._settings.password_file:
            with self._explaining_failures():
                password = Path(self._settings.password_file).read_text(encoding="utf-8-sig").strip("\r\n")
            self._client.headers.pop("Authorization", None)
            answer = await self._call("auth/authenticate", {"name": self._settings.user, "password": password})
            self._client.headers["Authorization"] = answer["token"]

    async def put(self, key: bytes, value: bytes, lease: str = "0") -> None:
        await self._call("kv/put", _put(key, value, lease), _SHORT_TIMEOUT if len(value) < 10_000 else _TIMEOUT)

    async def put_if_absent(self, key: bytes, value: bytes, lease: str = "0") -> bool:
        absent = {"key": _encoded(key), "target": "CREATE", "result": "EQUAL", "create_revision": "0"}
        request = {"compare": [absent], "success": [{"request_put": _put(key, value, lease)}]}
        return bool((await self._call("kv/txn", request)).get("succeeded"))

    async def under(self, prefix: bytes, *, keys_only: bool = False) -> tuple[list[Pair], int]:
        """All that has the prefix at one revision, and that revision."""
        answer = await self._call(
            "kv/range", _span(prefix) | {"keys_only": keys_only}, _TIMEOUT if keys_only else _SHORT_TIMEOUT
        )
        return list(map(_pair, answer.get("kvs", ()))), int(answer["header"]["revision"])

    async def get(self, keys: Sequence[bytes]) -> list[Pair]:
        """Those that still exist."""
        answers = await self._each("request_range", keys)
        return [_pair(found) for answer in answers for found in answer["response_range"].get("kvs", ())]

    async def delete(self, keys: Sequence[bytes]) -> None:
        await self._each("request_delete_range", keys)

    async def compact(self, revision: int) -> None:
        await self._call("kv/compaction", {"revision": revision}, _TIMEOUT)

    async def is_compacted(self, key: bytes, revision: int) -> bool:
        """Whether the history before a revision is gone. `key` is any that this user may read."""
        try:
            await self._call("kv/range", {"key": _encoded(key), "revision": revision - 1})
        except EtcdError as error:
            if "has been compacted" not in str(error):
                raise
            return True
        return False

    async def grant(self, seconds: int) -> str:
        return str((await self._call("lease/grant", {"TTL": seconds}))["ID"])

    async def renew(self, lease: str) -> None:
        if "TTL" not in (await self._call("lease/keepalive", {"ID": lease})):
            raise self._failure("this node's lease ran out")

    async def revoke(self, lease: str) -> None:
        await self._call("lease/revoke", {"ID": lease})

    async def watch(self, prefix: bytes, after: int) -> AsyncIterator[list[Pair]]:
        """Every change after a revision, in order. It ends only if etcd has compacted some of them away."""
        while True:
            request = {"create_request": _span(prefix) | {"start_revision": after + 1}}
            with self._explaining_failures():
                try:
                    async with self._client.stream(
                        "POST", "/v3/watch", json=request, timeout=_WATCH_TIMEOUT
                    ) as response:
                        async for line in response.aiter_lines():
                            answer = self._checked(json.loads(line))
                            if "compact_revision" in answer:
                                return
                            if answer.get("canceled"):
                                raise self._failure(answer.get("cancel_reason", "the watch was cancelled"))
                            if events := answer.get("events"):
                                yield [_pair(event["kv"], deleted=event.get("type") == "DELETE") for event in events]
                                after = int(events[-1]["kv"]["mod_revision"])
                    raise self._failure("the watch ended")
                except httpx.ReadTimeout:
                    continue

    async def _each(self, operation: str, keys: Sequence[bytes]) -> list[Json]:
        answers: list[Json] = []
        for at in range(0, len(keys), _MOST_OPERATIONS):
            operations = [{operation: {"key": _encoded(key)}} for key in keys[at : at + _MOST_OPERATIONS]]
            answers += (await self._call("kv/txn", {"success": operations}, _TIMEOUT))["responses"]
        return answers

    async def _call(self, route: str, request: Json, time_limit: httpx.Timeout = _SHORT_TIMEOUT) -> Json:
        with self._explaining_failures():
            response = await self._client.post(f"/v3/{route}", json=request, timeout=time_limit)
            if response.status_code == _UNAUTHENTICATED and "Authorization" in self._client.headers:
                await self.log_in()
                response = await self._client.post(f"/v3/{route}", json=request, timeout=time_limit)
            if "json" not in response.headers.get("content-type", ""):
                raise self._failure(f"{response.status_code} {response.text}")
            return self._checked(response.json())

    def _checked(self, answer: Json) -> Json:
        """A stream wraps each of its answers, and its errors, once more."""
        error = answer.get("error") or answer.get("message")
        if error:
            raise self._failure(error["message"] if isinstance(error, dict) else error)
        return dict(answer.get("result", answer))

    @contextmanager
    def _explaining_failures(self) -> Iterator[None]:
        try:
            yield
        except httpx.TimeoutException:
            raise self._failure("it does not answer") from None
        except (httpx.HTTPError, OSError, ValueError) as error:
            raise self._failure(str(error) or "the connection broke", local_network_advice(error)) from None

    def _failure(self, cause: str, advice: str = "") -> EtcdError:
        cause = one_line(cause, 200)
        return EtcdError(f"etcd at {without_secrets(self._url)} cannot be used ({cause}{advice})", cause)


def _encoded(data: bytes) -> str:
    return b64encode(data).decode()


def _put(key: bytes, value: bytes, lease: str) -> Json:
    return {"key": _encoded(key), "value": _encoded(value), "lease": lease}


def _span(prefix: bytes) -> Json:
    return {"key": _encoded(prefix), "range_end": _encoded(prefix[:-1] + bytes([prefix[-1] + 1]))}


def _pair(found: Json, *, deleted: bool = False) -> Pair:
    return Pair(
        b64decode(found["key"]), None if deleted else b64decode(found.get("value", "")), int(found["mod_revision"])
    )
