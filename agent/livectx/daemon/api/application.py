"""Every route but those of the hook, with their description at `/openapi.json`."""

from importlib.metadata import version

from fastapi import FastAPI

from livectx.daemon.api import chats, control, guards, history, overview, review, rules
from livectx.daemon.api.common import serve_for
from livectx.daemon.core import Daemon


def build_application(daemon: Daemon) -> FastAPI:
    app = FastAPI(title="livectx", version=version("livectx"), docs_url=None, redoc_url=None)
    for module in (overview, rules, guards, history, review, chats, control):
        app.include_router(module.router)
    serve_for(app, daemon)
    return app
