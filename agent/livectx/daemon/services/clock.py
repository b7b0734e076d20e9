"""Noticing that the machine has slept, or that its clock has jumped."""

import asyncio
import time
from collections.abc import Callable
from datetime import timedelta
from typing import Any

from loguru import logger

from livectx.core.services import Service
from livectx.text.measure import timestamp

_TICK_SECONDS = 5
_JUMP_SECONDS = 30


class ClockWatch(Service):
    """Timers stand still during a sleep, so without this a source would not be asked until its interval had passed."""

    name = "clock"

    def __init__(self, on_jump: Callable[[], None]) -> None:
        self._on_jump = on_jump
        self._last_jump: dict[str, str] | None = None

    async def run(self) -> None:
        while True:
            before = time.time()
            await asyncio.sleep(_TICK_SECONDS)
            if abs(jump := time.time() - before - _TICK_SECONDS) < _JUMP_SECONDS:
                continue
            what = "the machine slept, or its clock jumped ahead, for" if jump > 0 else "the clock went back by"
            message = f"{what} {timedelta(seconds=round(abs(jump)))}"
            logger.info("Reading every source again, since {}", message)
            self._last_jump = {"time": timestamp(time.time()), "message": message}
            self._on_jump()

    def status(self) -> dict[str, Any]:
        return {"last_clock_jump": self._last_jump}
