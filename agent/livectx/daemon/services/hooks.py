"""Taking in hooks, and seeing to it that each gets a reply in time, whatever becomes of its work."""

import asyncio
import time
from collections.abc import Callable, Sequence
from typing import Any

from loguru import logger

from livectx.core.clients import CLIENTS
from livectx.core.clients.client import Client
from livectx.core.clients.events import Moment, Response
from livectx.core.delivery.hook import HookRequest
from livectx.core.delivery.keeper import LateError, Reply, SessionKeeper
from livectx.core.delivery.location import UnusableFolderError
from livectx.core.delta.receipts import stuck_notice
from livectx.core.services import Service
from livectx.core.sessions.state import SessionKey
from livectx.core.store.database import Database
from livectx.daemon.alerts import Alerts
from livectx.plumbing.errors import Problem
from livectx.plumbing.tasks import cancel
from livectx.plumbing.workers import CHECK_SECONDS
from livectx.text.measure import timestamp

# The answer is given up this long before the hook is told so, which leaves time to store an offer.
GRACE_SECONDS = 0.075
_PRECISION_SECONDS = 60
_MOST_STUCK_HOOKS = 500
_MOST_TOLD = 10_000
_FAILED = Problem("hooks", "one failed, so a session may be behind; the log says why")


class HookFailedError(Exception):
    """A hook could not be followed. The log says why."""


class HookService(Service):
    """Hands each hook to the keeper. If time runs out the work goes on, and the next hook gets the answer."""

    name = "hooks"

    def __init__(
        self, keeper: SessionKeeper, database: Database, alerts: Alerts, on_hook: Sequence[Callable[[], None]]
    ) -> None:
        self.count = 0
        self._keeper, self._database, self._alerts, self._on_hook = keeper, database, alerts, on_hook
        self._last_fired = {name: database.counter(f"hook {name}") for name in CLIENTS}
        self._started_at = time.time()
        self._unfinished: set[asyncio.Task[Any]] = set()
        self._told_of_stuck: set[SessionKey] = set()

    async def reply_in_time(self, request: HookRequest) -> Reply | None:
        """Return None for nothing new. Raises `LateError` or `HookFailedError`."""
        self._note(request.client)
        key, stuck, work = request.key, None, asyncio.create_task(self._take_turn(request))
        while not (work.done() or stuck) and (left := request.deadline + GRACE_SECONDS - time.monotonic()) > 0:
            await asyncio.wait([work], timeout=min(left, CHECK_SECONDS))
            stuck = self._keeper.stuck_folder(key)
        if work.done():
            self._told_of_stuck.discard(key)
            self._alerts.hook_took(time.monotonic() - request.asked)
            if isinstance(outcome := work.result(), Exception):
                raise outcome
            return outcome
        self._unfinished.add(work)
        work.add_done_callback(self._unfinished.discard)
        if stuck is None:
            self._alerts.hook_took(time.monotonic() - request.asked)
            raise LateError
        if len(self._unfinished) > _MOST_STUCK_HOOKS:
            # What the session has done meanwhile is then worked out from its transcript.
            work.cancel()
        self._alerts.review_soon()
        return self._stuck_reply(request, stuck)

    async def stop(self) -> None:
        await cancel(self._unfinished)

    def problems(self) -> list[Problem]:
        return self._alerts.hook_problems()

    def status(self) -> dict[str, Any]:
        return {
            "hooks_heard_since": timestamp(self._started_at),
            "hooks_last_fired": {name: timestamp(at) for name, at in self._last_fired.items() if at},
        }

    def clients_heard(self) -> list[str]:
        """Return those that have ever run a hook."""
        return [name for name, at in self._last_fired.items() if at]

    def _note(self, client: Client) -> None:
        self.count += 1
        for note in self._on_hook:
            note()
        if abs((now := int(time.time())) - self._last_fired[client.name]) >= _PRECISION_SECONDS:
            self._last_fired[client.name] = now
            self._database.set_counter(f"hook {client.name}", now)

    async def _take_turn(self, request: HookRequest) -> Reply | Exception | None:
        """An error is returned and not raised, since nobody may be waiting for it any more."""
        try:
            return await self._keeper.take_turn(request)
        except LateError as error:
            return error
        except UnusableFolderError as error:
            self._alerts.hook_failed(error.args[0])
            return None
        except Exception:
            return self.failure()

    def failure(self) -> HookFailedError:
        logger.exception("A hook could not be followed")
        self._alerts.hook_failed(_FAILED)
        return HookFailedError()

    def _stuck_reply(self, request: HookRequest, folder: str) -> Reply | None:
        """Each session's user is told once, until one of its hooks has been answered again."""
        client, event, key = request.client, request.event, request.key
        if not client.conversation.persists:
            # Such a client would take a reply without text to mean that there are no rules.
            raise LateError
        if key in self._told_of_stuck or not (event.can_be_answered or event.moment is Moment.BEFORE_TOOL):
            return None
        if len(self._told_of_stuck) >= _MOST_TOLD:
            self._told_of_stuck.clear()
        self._told_of_stuck.add(key)
        output = client.conversation.reply(event, Response(receipt=stuck_notice(folder)))
        return Reply("", output) if output else None
