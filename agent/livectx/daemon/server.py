"""The daemon's process: its log, its socket and its signals."""

import asyncio
import gc
import logging
import os
import shutil
import signal
import socket
import sys
import traceback
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from functools import partial
from logging.handlers import RotatingFileHandler
from typing import TYPE_CHECKING

from loguru import logger
from starlette.types import ASGIApp

from livectx.core.store.database import Database
from livectx.daemon.api import build_app
from livectx.daemon.api.hook_protocol import HookProtocol
from livectx.daemon.api.hooks import HookApi
from livectx.daemon.core import Daemon
from livectx.daemon.http_server import HttpServer
from livectx.daemon.services.config_file import Overrides
from livectx.daemon.upgrade import InstalledPackage
from livectx.plumbing.home import Home
from livectx.plumbing.tasks import BackgroundTasks
from livectx.text.controls import escaped_line, escaped_text

if TYPE_CHECKING:
    from loguru import Record

# One release passes this to the next, so its name must not change.
_INHERITED_SOCKET = "_LIVECTX_SOCKET"


def serve(home: Home, overrides: Overrides, *, quiet: bool) -> None:
    """Run until told to stop. The caller holds the home's lock."""
    logger.configure(handlers=[], patcher=_escape_controls)
    # `diagnose` would write the values of variables, secrets among them, into tracebacks.
    if not quiet:
        logger.add(sys.stderr, level="INFO", diagnose=False, format="<dim>{time:HH:mm:ss}</dim> <level>{message}</>")
    line = "{time:YYYY-MM-DD HH:mm:ss} {level} {message}"
    home.log.parent.mkdir(exist_ok=True)
    # On a full disk this handler can keep quiet, where loguru's own prints a traceback for each line.
    logging.raiseExceptions = False
    file = RotatingFileHandler(home.log, maxBytes=2_000_000, backupCount=3, encoding="utf-8", errors="replace")
    logger.add(file, level="INFO", diagnose=False, format=line)
    logger.enable("livectx")
    # On a full disk the daemon still serves, and the next start keeps the name.
    with suppress(OSError):
        home.keep_node_name()
    with _listening(home) as listener:
        with closing(Database(home.state)) as database:
            upgraded = asyncio.run(_serve(home, overrides, database, listener.dup()))
        if upgraded:
            logger.info("livectx has been upgraded, and starts again")
            # The socket stays open, so a hook that comes meanwhile waits for the new version.
            listener.set_inheritable(True)
            environment = {**os.environ, _INHERITED_SOCKET: str(listener.fileno())}
            os.execve(sys.executable, [sys.executable, "-P", "-m", "livectx", *sys.argv[1:]], environment)
    logger.info("livectx has stopped")


def _escape_controls(record: "Record") -> None:
    """A message may hold a file's name, and so may the text of an exception."""
    record["message"] = escaped_line(record["message"])
    if exception := record["exception"]:
        record["message"] += "\n" + escaped_text("".join(traceback.format_exception(*exception))).rstrip()
        record["exception"] = None


async def _serve(home: Home, overrides: Overrides, database: Database, listener: socket.socket) -> bool:
    """Returns whether it ended for an upgrade."""
    daemon = Daemon(home, overrides, database, _build_dashboard)
    hooks = HookApi(daemon.hooks, daemon.keeper)
    server = HttpServer(build_app(daemon, hooks), http=partial(HookProtocol, hooks))

    def stop() -> None:
        server.stopping.set()
        daemon.stream.close()

    handlers = {
        signal.SIGTERM: stop,
        signal.SIGINT: stop,
        signal.SIGUSR1: lambda: daemon.refresher.ask(force=True),
        signal.SIGHUP: daemon.reload_soon,
    }
    for number, handler in handlers.items():
        asyncio.get_running_loop().add_signal_handler(number, handler)
    # What is loaded by now lives for good, and a collection that walks it would hold up a hook.
    gc.freeze()
    await daemon.start()
    for folder in (home.told, home.prompted, home.unguarded):
        shutil.rmtree(folder, ignore_errors=True)
    logger.info("livectx is running on {}", home.path)
    upgrade = BackgroundTasks().start("upgrade", InstalledPackage().replaced)
    upgrade.add_done_callback(lambda _: stop())
    try:
        await server.serve([listener])
        return upgrade.done()
    finally:
        await daemon.stop()


def _build_dashboard(daemon: Daemon, port: int, token: str) -> ASGIApp:
    """Most daemons never open the dashboard, and need not load it."""
    from livectx.daemon.dashboard.routes import build_dashboard

    return build_dashboard(daemon, port, token)


@contextmanager
def _listening(home: Home) -> Iterator[socket.socket]:
    inherited = os.environ.pop(_INHERITED_SOCKET, None)
    with socket.socket(fileno=int(inherited)) if inherited else home.listen(home.socket) as listener:
        listener.set_inheritable(False)
        try:
            yield listener
        finally:
            home.socket.unlink(missing_ok=True)
