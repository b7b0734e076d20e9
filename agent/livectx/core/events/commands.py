"""The commands under `callbacks` in the configuration."""

import asyncio
import json
import os
import signal
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from livectx.core.events.stream import Event
from livectx.core.services import Service
from livectx.core.settings.config import CallbackConfig, Config
from livectx.plumbing.errors import Problem
from livectx.plumbing.tasks import BackgroundTasks, cancel, put_newest

_BACKLOG = 100


class Commands(Service):
    """Each command gets the events one at a time, so a slow one delays only itself."""

    name = "callbacks"

    def __init__(self, folder: Path, on_problems: Callable[[], None]) -> None:
        self._folder, self._on_problems = folder, on_problems
        self._workers: dict[CallbackConfig, tuple[asyncio.Queue[Event], asyncio.Task[None]]] = {}
        self._problems: dict[CallbackConfig, Problem] = {}
        self._tasks = BackgroundTasks(on_problems)

    def problems(self) -> list[Problem]:
        faults = (problem for callback, problem in self._problems.items() if callback in self._workers)
        return [*faults, *self._tasks.problems]

    async def stop(self) -> None:
        await self._tasks.stop()

    async def configure(self, config: Config) -> None:
        callbacks = config.callbacks
        for callback in set(callbacks) - self._workers.keys():
            self._start(callback)
        await cancel([self._workers.pop(callback)[1] for callback in self._workers.keys() - set(callbacks)])

    def send(self, event: Event) -> None:
        for queue, _ in self._workers.values():
            put_newest(queue, event)

    def _start(self, callback: CallbackConfig) -> None:
        queue: asyncio.Queue[Event] = asyncio.Queue(_BACKLOG)

        async def work() -> None:
            while True:
                fault = await self._run(callback, await queue.get())
                self._problems.pop(callback, None)
                if fault:
                    # Its arguments may hold a token.
                    self._problems[callback] = Problem(f"callback {callback.command[0]}", fault)
                self._on_problems()

        self._workers[callback] = queue, self._tasks.start("callback", work)

    async def _run(self, callback: CallbackConfig, event: Event) -> str | None:
        nowhere = asyncio.subprocess.DEVNULL
        try:
            process = await asyncio.create_subprocess_exec(
                os.path.expanduser(callback.command[0]),
                *callback.command[1:],
                stdin=asyncio.subprocess.PIPE,
                stdout=nowhere,
                stderr=nowhere,
                cwd=self._folder,
                start_new_session=True,
            )
        except (OSError, ValueError) as error:
            return f"cannot be started ({getattr(error, 'strerror', error)})"
        try:
            await asyncio.wait_for(process.communicate(json.dumps(event).encode() + b"\n"), callback.timeout_seconds)
        except TimeoutError:
            return f"was stopped at its time limit of {callback.timeout_seconds:g} s"
        finally:
            if process.returncode is None:
                with suppress(ProcessLookupError):
                    os.killpg(process.pid, signal.SIGKILL)
                await process.wait()
        return f"exited with status {process.returncode}" if process.returncode else None
