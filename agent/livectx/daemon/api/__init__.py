"""The HTTP API on the socket."""

from importlib.metadata import version

from fastapi import FastAPI
from starlette.routing import Router
from starlette.types import ASGIApp

from livectx.daemon.api import chats, control, guards, history, overview, review, rules
from livectx.daemon.api.common import serve_for
from livectx.daemon.api.hooks import HookApi
from livectx.daemon.core import Daemon


def build_app(daemon: Daemon, hooks: HookApi) -> ASGIApp:
    app = FastAPI(title="livectx", version=version("livectx"), docs_url=None, redoc_url=None)
    for module in (overview, rules, guards, history, review, chats, control):
        app.include_router(module.router)
    serve_for(app, daemon)
    # In front, so that a hook passes through none of FastAPI's layers.
    return Router(hooks.routes(), redirect_slashes=False, default=app)
