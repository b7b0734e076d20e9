"""One project's refreshes. The daemon has a publisher for each project, and so has the Python API's manager."""

import asyncio
import math
import time
from collections.abc import Awaitable, Callable, Mapping
from datetime import UTC, datetime, timedelta

from livectx.core.project.worker import ProjectWorker
from livectx.core.refresh.outputs import Outputs
from livectx.core.refresh.records import RefreshMode, RefreshResult, RefreshState
from livectx.core.refresh.throttle import RefreshThrottleConfig, Throttle
from livectx.core.refresh.tracker import Tracker
from livectx.core.rules.model import changed_origins
from livectx.core.store.projects import PUBLISHED
from livectx.core.watching.watcher import Watcher
from livectx.plumbing.errors import Problem
from livectx.plumbing.tasks import BackgroundTasks, wait_for_alarm
from livectx.text.measure import digest

_SOURCE_WAIT_SECONDS = 8
_LONGEST_SLEEP_SECONDS = 3600


class Publisher:
    """Follows a project's rule set, and publishes each change once, when the throttle allows.

    It lives on the event loop. `on_result` gets each refresh that is published or fails, and `on_problems`
    is called whenever the project's problems may have changed.
    """

    def __init__(
        self,
        worker: ProjectWorker,
        watcher: Watcher | None,
        throttle: Throttle,
        state: RefreshState,
        on_result: Callable[[RefreshResult], Awaitable[None]],
        on_problems: Callable[[], None] = lambda: None,
    ) -> None:
        self.state = state
        self._worker, self._throttle, self._on_result, self._on_problems = worker, throttle, on_result, on_problems
        self._tracker, self._outputs = Tracker(worker, watcher), Outputs(worker)
        self.threads = (worker.thread, self._outputs.writer)
        """The workers that its work waits for."""
        self._tasks = BackgroundTasks(on_problems)
        self._alarm, self._lock = asyncio.Event(), asyncio.Lock()
        self._published: Mapping[str, str] | None = None
        self._seen_version = ""
        self._period, self._period_began = math.inf, 0.0
        worker.listeners.append(self._notice_changes)

    @property
    def problems(self) -> list[Problem]:
        return [*self._tasks.problems, *self._outputs.problems, *self._tracker.problems]

    def configure(self, throttle: RefreshThrottleConfig, period: float | None) -> None:
        self._throttle.config, self._period = throttle, period or math.inf
        self._alarm.set()

    async def start(self) -> None:
        """Read the project and write its outputs. Changes since the last refresh of an earlier run become pending."""
        async with self._lock:
            first = await self._tracker.read()
            rule_set = await self._tracker.read(survey=True)
            remembered = await self._worker.run(lambda project: project.record.get(PUBLISHED))
            await self._outputs.write(rule_set)
            await self._publish({**rule_set.hashes, **first.hashes} if remembered is None else remembered)
            self._period_began = time.monotonic()
            self._tasks.start("watching", self._tracker.run)
            self._tasks.start("refreshing", self._schedule)

    async def stop(self) -> None:
        """It also closes the worker, so a refresh that is under way raises `ClosedError`."""
        self._worker.close()
        self._worker.listeners.remove(self._notice_changes)
        self._tracker.close()
        await self._tasks.stop()

    async def refresh_now(self, *, force: bool, mode: RefreshMode = RefreshMode.MANUAL) -> RefreshResult:
        await self._worker.sources.catch_up(_SOURCE_WAIT_SECONDS)
        return await self._refresh(mode, force=force)

    async def rewrite(self) -> None:
        """Read the project and write its outputs without a refresh, as after a change of its settings."""
        async with self._lock:
            await self._outputs.write(await self._tracker.read(survey=True))
        self._notice_changes()

    def watch_every_folder(self) -> None:
        """A session needs nested files to be noticed, which a worktree that has only mirrors does not."""
        self._tracker.watch_every_folder()

    async def check_problems(self) -> None:
        await self._outputs.check_hand_edits()

    def _notice_changes(self) -> None:
        rule_set = self._worker.snapshot.rule_set
        if self._published is not None and rule_set.version != self._seen_version:
            self._seen_version = rule_set.version
            self.state.pending_changes = set(changed_origins(self._published, rule_set.hashes))
            if self.state.pending_changes:
                self._throttle.edited(time.monotonic())
            else:
                self._throttle.settled()
        self._alarm.set()
        self._on_problems()

    async def _schedule(self) -> None:
        outputs, throttle = self._outputs, self._throttle
        while True:
            now = time.monotonic()
            automatic = max(outputs.retry_at, throttle.allowed_at()) if outputs.failure else throttle.due_at()
            periodic = max(self._period_began + self._period, throttle.allowed_at())
            if periodic <= now:
                self._period_began = now
                await self.refresh_now(force=False, mode=RefreshMode.PERIODIC)
            elif automatic <= now:
                await self._refresh(RefreshMode.AUTOMATIC, force=False)
            elif self._must_check_mirrors():
                await self._check_mirrors()
            else:
                # A retry that is overdue is waiting for a pending refresh.
                mirrors = outputs.mirror_retry_at if outputs.mirror_retry_at > now else math.inf
                await wait_for_alarm(self._alarm, min(automatic, periodic, mirrors, now + _LONGEST_SLEEP_SECONDS) - now)

    async def _refresh(self, mode: RefreshMode, *, force: bool) -> RefreshResult:
        async with self._lock:
            self.state.is_refreshing = True
            try:
                result = await self._attempt(mode, force=force)
            finally:
                self.state.is_refreshing = False
                self._alarm.set()
        if force or not result.metadata.keys() & {"skipped", "throttled"}:
            await self._on_result(result)
        return result

    async def _attempt(self, mode: RefreshMode, *, force: bool) -> RefreshResult:
        started, outputs, is_remote = time.monotonic(), self._outputs, self._worker.sources.is_remote
        # An automatic refresh follows a read, and any later edit brings another.
        is_automatic = mode is RefreshMode.AUTOMATIC
        rule_set = self._worker.snapshot.rule_set if is_automatic else await self._tracker.read(survey=True)
        changes = changed_origins(self._published or {}, rule_set.hashes)

        def result(error: str | None, **metadata: object) -> RefreshResult:
            return RefreshResult(
                success=error is None,
                mode=mode,
                execution_time_ms=round((time.monotonic() - started) * 1000, 1),
                changes_detected=changes,
                rules_updated=0 if error else len(changes),
                tokens_used=rule_set.tokens,
                error=error,
                metadata=metadata,
                triggers=sorted({"on_rule_update" if is_remote(origin) else "on_file_change" for origin in changes}),
                version=rule_set.version,
            )

        if not force and (wait := self._throttle.allowed_at() - time.monotonic()) > 0:
            return result(f"throttled for another {math.ceil(wait)} s", throttled=True, retry_after_seconds=wait)
        await outputs.write(rule_set)
        if outputs.failure:
            return result(str(outputs.failure))
        metadata, outputs.news = outputs.news, {}
        await self._publish(rule_set.hashes)
        if changes or force:
            self._count_refresh()
        return result(None, **metadata, **({} if changes else {"skipped": True}))

    async def _publish(self, hashes: Mapping[str, str]) -> None:
        await self._worker.run(lambda project: project.record.set(PUBLISHED, hashes))
        self._published, self._seen_version = hashes, ""
        self._throttle.settled()
        remote = set(filter(self._worker.sources.is_remote, hashes))
        self.state.last_rules_hash = digest(*(hashes[origin] for origin in sorted(remote)))
        self.state.last_file_hash = digest(*(hashes[origin] for origin in sorted(hashes.keys() - remote)))
        self._notice_changes()

    def _count_refresh(self) -> None:
        now = datetime.now(UTC)
        self._throttle.refreshed(time.monotonic())
        self.state.refresh_count += 1
        self.state.last_refresh_at = now
        self.state.refresh_history = [*(t for t in self.state.refresh_history if t > now - timedelta(hours=1)), now]

    def _must_check_mirrors(self) -> bool:
        """While a change is pending, its refresh will see to them."""
        return self._outputs.mirrors_unchecked and self._worker.snapshot.rule_set.hashes == self._published

    async def _check_mirrors(self) -> None:
        if self._worker.settings.is_worktree:
            # Git removes a worktree file by file, and would fail if a mirror came back meanwhile.
            await asyncio.sleep(self._throttle.config.debounce_seconds)
        async with self._lock:
            if self._must_check_mirrors():
                await self._outputs.mirror(self._worker.snapshot.rule_set)
                self._on_problems()
