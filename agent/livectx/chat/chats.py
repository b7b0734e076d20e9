"""The library's one entry point."""

import asyncio
import inspect
import json
import os
import time
from collections.abc import Awaitable, Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from typing import Any, Literal, Self, TypeVar

from loguru import logger

from livectx.chat import codec, validation
from livectx.chat.context import Request, build_context
from livectx.chat.document import Analysed, Document, Fold, read_head
from livectx.chat.errors import ChatError, StoreUnavailableError, UnknownActionError, UnknownRoleError
from livectx.chat.records import Action, AuditEntry, Chat, Context, Message, TokenCounter
from livectx.chat.stores import AUDIT_ENTRIES, ChatUpdate, Read, Store
from livectx.chat.stores.sqlite import SqliteStore
from livectx.chat.summary import MOST_SUMMARY_BYTES, extractive_summary, references_in
from livectx.chat.validation import MOST_MESSAGE_BYTES, checked_text, clean_object, compact
from livectx.core.settings.loading import load_config, parse_config
from livectx.plumbing.errors import ConfigError, LivectxError
from livectx.plumbing.home import Home
from livectx.plumbing.tasks import BackgroundTasks
from livectx.text.measure import clip, estimate_tokens
from livectx.text.redaction import redact

T = TypeVar("T")
Summariser = Callable[[str, Sequence[Message]], str | Awaitable[str]]

_WORKERS = 16
_SWEEP_SECONDS = 30


class Chats:
    """This gives access to all the chats of one store, each under a role and a user.

    The caller authenticates its users.
    """

    def __init__(
        self,
        *,
        redis_url: str | None = None,
        required: bool = False,
        ttl_seconds: Mapping[str, float] | None = None,
        path: str | os.PathLike[str] | None = None,
        count_tokens: TokenCounter = estimate_tokens,
        summarise: Summariser = extractive_summary,
        clock: Callable[[], float] = time.time,
    ) -> None:
        given = {"redis_url": redis_url, "required": required, "ttl_seconds": ttl_seconds}
        self._settings = parse_config({"chat": given}, Path(), "Chats").chat
        self._count, self._summarise, self._clock = count_tokens, summarise, clock
        file = Path(path).absolute() if path else Home.from_environment().chats
        self._store = _redis_store(redis_url) if redis_url else SqliteStore(file, clock)
        self._workers = ThreadPoolExecutor(_WORKERS, "chat")
        self._tasks, self._is_sweeping = BackgroundTasks(), False
        self._running: set[asyncio.Future[Any]] = set()
        self._store_problem: str | None = None

    @property
    def problem(self) -> str | None:
        """Why the store could not be used, until it can be again, or else that a background task is failing."""
        return self._store_problem or next(map(str, self._tasks.problems), None)

    @classmethod
    def from_config(cls, **options: Any) -> Self:
        """With the `chat` settings of the livectx home, so that it shares its chats with the daemon."""
        return cls(**load_config(Home.from_environment()).chat.model_dump(exclude={"working_set"}) | options)

    async def __aenter__(self) -> Self:
        try:
            await self.open()
        except BaseException:
            await self.close()
            raise
        return self

    async def __aexit__(self, *exception: object) -> None:
        await self.close()

    async def open(self) -> None:
        """Try the store, and from now on delete expired chats also while no call comes."""
        if not self._is_sweeping:
            self._is_sweeping = True
            self._tasks.start("chat expiry", self._keep_sweeping)
        await self.sweep()

    async def close(self) -> None:
        """Calls that have begun end first."""
        await self._tasks.stop()
        while self._running:
            await asyncio.wait(self._running)
        await asyncio.to_thread(self._workers.shutdown)
        self._store.close()

    async def get(self, role: str, user: str) -> Chat:
        return await self._change_chat(role, user, "read", lambda document: document.chat)

    async def update_state(self, role: str, user: str, state: Mapping[str, Any]) -> Chat:
        """Merge by key. None removes a key."""
        changes = validation.clean_state(state)
        return await self._change_chat(role, user, "update state", lambda document: document.update_state(changes))

    async def add_message(self, role: str, user: str, content: str, *, speaker: str = "user") -> Chat:
        """`speaker` is the message's own role: `user`, `assistant`, `system` or `tool`."""
        self._lifetime(role)
        new = await self._run(lambda: Analysed.of(validation.clean_message(speaker, content), self._count))
        chat, fold = await self._change_chat(role, user, "add message", lambda d: (d.add_message(new), d.due_fold()))
        # The message is stored, so a store that fails now must not make the caller send it again.
        with suppress(StoreUnavailableError):
            if fold and not (folded := await self._fold(role, user, fold)).degraded:
                return folded
        return chat

    async def propose_action(self, role: str, user: str, name: str, arguments: Mapping[str, Any] = {}) -> Action:
        """Keep an action until it is confirmed or cancelled."""
        cleaned = clean_object(arguments, "The action's `arguments`", validation.MOST_ARGUMENT_BYTES)
        action = Action(os.urandom(12).hex(), redact(validation.checked_name(name, "action")), cleaned)
        return await self._change_chat(role, user, "propose action", lambda document: document.add_action(action))

    async def confirm_action(self, role: str, user: str, action_id: str) -> Action:
        """Of all who race for an action, one gets it with the status `confirmed`, and should carry it out."""
        return await self._change_chat(role, user, "confirm action", lambda d: d.take_action(action_id, "confirmed"))

    async def cancel_action(self, role: str, user: str, action_id: str) -> Action:
        return await self._change_chat(role, user, "cancel action", lambda d: d.take_action(action_id, "cancelled"))

    async def reset(self, role: str, user: str) -> Chat:
        """Delete the chat, and return an empty one."""
        return await self._change_chat(role, user, "reset", lambda d: d.chat if d.degraded else Chat(), lifetime=0)

    async def build_enriched_context(
        self,
        role: str,
        user: str,
        *,
        token_limit: int = 8192,
        system_prompt: str = "",
        current_file: str | None = None,
        rules: Sequence[str] = (),
    ) -> Context:
        """Messages for a chat API. `rules` come most important first, and each goes whole or not at all."""
        prompt = checked_text(system_prompt, "The system prompt", MOST_MESSAGE_BYTES)
        request = Request(token_limit, prompt, [rules] if isinstance(rules, str) else rules, current_file)
        chat, recent = await self._change_chat(role, user, "build context", lambda d: (d.chat, d.recent_messages()))
        return await self._run(lambda: build_context(chat, recent, request, self._count))

    async def peek(self, role: str, user: str) -> Chat:
        """Look at a chat without starting or renewing it."""
        return await self._change_chat(role, user, "peek", lambda document: document.chat, lifetime=None)

    async def active(self) -> list[dict[str, Any]]:
        """The `role`, `user`, `message_count` and `size_bytes` of each live chat."""

        def describe(key: str, text: str) -> dict[str, Any]:
            (role, user), head = validation.names_in(key), read_head(text)
            size = len(text.encode()) + sum(head["sizes"].values())
            return {"role": role, "user": user, "message_count": head["count"], "size_bytes": size}

        return await self._call_store(lambda: [describe(*one) for one in sorted(self._store.heads().items())]) or []

    async def audit_log(self, limit: int = 100) -> list[AuditEntry]:
        """Newest first."""
        entries = await self._call_store(lambda: self._store.audit(max(0, min(limit, AUDIT_ENTRIES))))
        return [codec.decode_audit_entry(json.loads(entry)) for entry in entries or ()]

    async def sweep(self) -> None:
        """Delete the chats that have expired. Every call does that too."""
        await self._call_store(self._store.sweep)

    async def _keep_sweeping(self) -> None:
        while True:
            await asyncio.sleep(_SWEEP_SECONDS)
            with suppress(LivectxError):
                await self.sweep()

    async def _fold(self, role: str, user: str, fold: Fold) -> Chat:
        """The summariser may be slow, so it runs between two changes and locks nothing."""
        try:
            made = await self._run(lambda: self._summarise(fold.earlier, fold.messages))
            text = redact(clip(await made if inspect.isawaitable(made) else made, MOST_SUMMARY_BYTES))
        except Exception:
            logger.exception("The summariser failed, so the extractive one was used")
            text = extractive_summary(fold.earlier, fold.messages)
        files, symbols = await self._run(lambda: references_in(fold.messages))
        return await self._change_chat(role, user, "summarise", lambda d: d.fold(fold, text, files, symbols))

    async def _change_chat(
        self,
        role: str,
        user: str,
        operation: str,
        work: Callable[[Document], T],
        lifetime: float | Literal["renewed"] | None = "renewed",
    ) -> T:
        own, key = self._lifetime(role), validation.chat_key(role, user)
        seconds = own if lifetime == "renewed" else lifetime
        outcomes: list[T | ChatError] = []

        def decide(read: Read, marked: bool) -> ChatUpdate:
            document = Document(read, marked=marked)

            def entry(what: str) -> str:
                made = AuditEntry(time=self._clock(), role=role, user=user, operation=what, found=document.found)
                return compact(codec.encode_audit_entry(made))

            try:
                outcomes.append(work(document))
            except ChatError as error:
                outcomes.append(error)
                renewed = seconds if document.found and isinstance(error, UnknownActionError) else None
                return ChatUpdate(entry(f"{operation} (refused)"), lifetime=renewed)
            return ChatUpdate(entry(operation), document.written if seconds else {}, seconds)

        def change() -> bool:
            self._store.change(key, decide)
            return True

        if not await self._call_store(change):
            return work(Document(lambda names: {}, degraded=True))
        if isinstance(outcome := outcomes[-1], ChatError):
            raise outcome
        return outcome

    async def _call_store(self, work: Callable[[], T]) -> T | None:
        """None if Redis is away and not required."""
        try:
            result = await self._run(work)
        except StoreUnavailableError as error:
            self._store_problem = str(error)
            if self._settings.required or not self._settings.redis_url:
                raise
            return None
        self._store_problem = None
        return result

    async def _run(self, work: Callable[[], T]) -> T:
        step = asyncio.get_running_loop().run_in_executor(self._workers, work)
        self._running.add(step)
        try:
            return await step
        finally:
            self._running.discard(step)

    def _lifetime(self, role: str) -> float:
        if role not in (roles := self._settings.ttl_seconds):
            raise UnknownRoleError(f"That role is not in `chat.ttl_seconds`, which has {', '.join(roles)}.")
        return roles[role]


def _redis_store(url: str) -> Store:
    try:
        from livectx.chat.stores.redis import RedisStore
    except ImportError:
        raise ConfigError("`chat.redis_url` needs the Redis library; install `livectx[redis]`.") from None
    return RedisStore(url)
