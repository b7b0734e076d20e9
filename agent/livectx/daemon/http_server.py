"""uvicorn, as the daemon runs it: on a socket that is already open, and asleep while nothing comes."""

import asyncio
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import uvicorn
from starlette.types import ASGIApp


class HttpServer(uvicorn.Server):
    """Serves an app until `stopping` is set."""

    def __init__(self, app: ASGIApp, **options: Any) -> None:
        quiet: dict[str, Any] = {"log_config": None, "access_log": False, "proxy_headers": False}
        super().__init__(
            uvicorn.Config(app, lifespan="off", ws="none", timeout_graceful_shutdown=2, **quiet, **options)
        )
        self.stopping = asyncio.Event()

    async def main_loop(self) -> None:
        """uvicorn's own wakes ten times a second, which would be most of an idle daemon's work."""
        await self.stopping.wait()

    @contextmanager
    def capture_signals(self) -> Iterator[None]:
        """The daemon handles them itself."""
        yield
