"""Chats in Redis, which any number of processes and machines may share. Redis's own clock expires them."""

import math
import random
import threading
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from typing import Any

import redis
from redis.backoff import NoBackoff
from redis.retry import Retry

from livectx.chat.errors import StoreUnavailableError
from livectx.chat.stores import AUDIT_ENTRIES, HEAD, MARKER_SECONDS, Decide
from livectx.core.settings.config import without_secrets
from livectx.plumbing.errors import ConfigError
from livectx.plumbing.retries import Backoff
from livectx.plumbing.system import local_network_advice

_CHAT, _MARKER, _AUDIT = "livectx:chat:", "livectx:chat-marker:", "livectx:chat-audit"
_TIMEOUT_SECONDS = 0.5
_PROBE_SECONDS = 0.1


class RedisStore:
    def __init__(self, url: str) -> None:
        self._shown = without_secrets(url)
        try:
            # A write whose answer was lost may have happened, so nothing is sent twice.
            self._client: Any = redis.Redis.from_url(
                url,
                decode_responses=True,
                socket_timeout=_TIMEOUT_SECONDS,
                socket_connect_timeout=_TIMEOUT_SECONDS,
                retry=Retry(NoBackoff(), 0),
            )
            # An option that redis-py does not know would otherwise show only at the first call.
            pool = self._client.connection_pool
            pool.connection_class(**pool.connection_kwargs)
        except (ValueError, TypeError) as error:
            raise ConfigError(f"`chat.redis_url` is wrong: {error}.") from None
        self._unreachable = threading.Lock()
        """Held while the server does not answer, so that no call waits to learn that again."""
        self._chat_locks = [threading.Lock() for _ in range(256)]
        """Callers in one process queue for a chat, where they would only spoil each other's attempts."""
        self._closed = threading.Event()

    def change(self, key: str, decide: Decide) -> None:
        with (
            self._chat_locks[hash(key) % len(self._chat_locks)],
            self._explaining_failures(),
            self._client.pipeline() as pipe,
        ):
            backoff = Backoff(0.001, 0.05)
            while True:
                try:
                    _attempt(pipe, key, decide)
                    return
                except redis.WatchError as error:
                    # redis-py also raises this for a connection that was lost, when the outcome is unknown.
                    if isinstance(error.__context__, redis.RedisError):
                        raise error.__context__ from None
                time.sleep(random.uniform(0, backoff.next_pause()))

    def heads(self) -> Mapping[str, str]:
        with self._explaining_failures(), self._client.pipeline(transaction=False) as pipe:
            names = list(self._client.scan_iter(f"{_CHAT}*", count=1000))
            for name in names:
                pipe.hget(name, HEAD)
            return {name.removeprefix(_CHAT): head for name, head in zip(names, pipe.execute(), strict=True) if head}

    def audit(self, limit: int) -> list[str]:
        with self._explaining_failures():
            return list(self._client.lrange(_AUDIT, 0, limit - 1)) if limit else []

    def sweep(self) -> None:
        with self._explaining_failures():
            self._client.ping()

    def close(self) -> None:
        self._closed.set()
        self._client.close()

    @contextmanager
    def _explaining_failures(self) -> Iterator[None]:
        if self._unreachable.locked():
            raise self._failure("it does not answer")
        try:
            yield
        except redis.TimeoutError:
            if self._unreachable.acquire(blocking=False):
                threading.Thread(target=self._await_answer, name="redis probe", daemon=True).start()
            raise self._failure("it does not answer") from None
        except redis.ConnectionError as error:
            raise self._failure(str(error).rstrip(".") + local_network_advice(error)) from None
        except redis.RedisError as error:
            # The text of a failed transaction quotes its command, and so the chat.
            raise self._failure(str(error).rpartition("caused error: ")[2].rstrip(".")) from None

    def _await_answer(self) -> None:
        while not self._closed.wait(_PROBE_SECONDS):
            with suppress(redis.RedisError):
                self._client.ping()
                break
        self._unreachable.release()

    def _failure(self, cause: str) -> StoreUnavailableError:
        return StoreUnavailableError(f"Redis at {self._shown} cannot be used ({cause}); check it, or `chat.redis_url`.")


def _attempt(pipe: Any, key: str, decide: Decide) -> None:
    chat, marker = _CHAT + key, _MARKER + key

    def read(names: Sequence[str]) -> Mapping[str, str]:
        values = pipe.hmget(chat, names) if names else []
        return {name: value for name, value in zip(names, values, strict=True) if value is not None}

    pipe.watch(chat, marker)
    change = decide(read, bool(pipe.exists(marker)))
    if change.lifetime == 0:
        # On its own, since a server that is out of memory refuses the audit entry and all that comes with it.
        pipe.delete(chat, marker)
        pipe.unwatch()
    pipe.multi()
    if written := {name: value for name, value in change.fields.items() if value is not None}:
        pipe.hset(chat, mapping=written)
    if removed := change.fields.keys() - written.keys():
        pipe.hdel(chat, *removed)
    if change.lifetime:
        pipe.pexpire(chat, math.ceil(change.lifetime * 1000))
        pipe.set(marker, "", ex=math.ceil(change.lifetime + MARKER_SECONDS))
    pipe.lpush(_AUDIT, change.audit)
    pipe.ltrim(_AUDIT, 0, AUDIT_ENTRIES - 1)
    pipe.execute()
