"""The HTTP API on the socket."""

from concurrent.futures import Executor
from importlib.metadata import version

from fastapi import FastAPI

from livectx.daemon.api import chats, control, history, overview, rules
from livectx.daemon.api.common import serve_for
from livectx.daemon.api.hooks import hook_routes
from livectx.daemon.core import Daemon


def build_app(daemon: Daemon, workers: Executor) -> FastAPI:
    app = FastAPI(title="livectx", version=version("livectx"), docs_url=None, redoc_url=None)
    app.router.routes[:0] = hook_routes(daemon, workers)
    for module in (overview, rules, history, chats, control):
        app.include_router(module.router)
    serve_for(app, daemon)
    return app
