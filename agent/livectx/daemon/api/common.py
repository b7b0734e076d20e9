"""What all routes share: the daemon behind them, finding a project, and how they refuse."""

import asyncio
import json
import os
from typing import Annotated

from fastapi import Depends, FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from pydantic import BaseModel, ConfigDict

from livectx.chat import StoreUnavailableError, TooLargeError, UnknownActionError, UnknownRoleError
from livectx.daemon.core import Daemon
from livectx.errors import ExcludedError, LivectxError
from livectx.project.project import Project
from livectx.sources import git
from livectx.sources.disk import is_unicode, printable
from livectx.text.controls import escaped_line
from livectx.text.measure import clip, one_line

_STATUSES: dict[type, int] = {
    UnknownRoleError: 404,
    UnknownActionError: 404,
    TooLargeError: 413,
    StoreUnavailableError: 503,
}


class Body(BaseModel):
    model_config = ConfigDict(extra="forbid")


async def _daemon(request: Request) -> Daemon:
    daemon: Daemon = request.app.state.daemon
    return daemon


TheDaemon = Annotated[Daemon, Depends(_daemon)]


def serve_for(app: FastAPI, daemon: Daemon) -> None:
    app.state.daemon = daemon

    @app.exception_handler(LivectxError)
    async def refuse(request: Request, error: LivectxError) -> JSONResponse:
        return JSONResponse({"detail": clip(escaped_line(str(error)), 4000)}, _STATUSES.get(type(error), 400))

    @app.exception_handler(RequestValidationError)
    async def explain(request: Request, error: RequestValidationError) -> JSONResponse:
        """FastAPI's own answer repeats the input, which may be huge, secret or not even encodable."""
        first = error.errors()[0]
        return JSONResponse({"detail": one_line(f"{'.'.join(map(str, first['loc']))}: {first['msg']}.", 300)}, 422)


async def as_json(report: object) -> Response:
    """For a report that may be large, which FastAPI would walk on the loop that answers hooks."""
    return Response(await asyncio.to_thread(json.dumps, report), media_type="application/json")


def root_of(daemon: Daemon, folder: str) -> str:
    if not os.path.isabs(folder) or not os.path.isdir(folder):
        raise LivectxError(f"{folder} is not the absolute path of a folder; name a project's folder.")
    if daemon.excludes(root := git.project_root(folder)):
        raise ExcludedError(root)
    if not is_unicode(root):
        raise LivectxError(f"The name of {printable(root)} is not UTF-8; rename that folder.")
    return root


async def read_project(daemon: Daemon, folder: str) -> Project:
    """The project as it is now. It is served from now on, if it was not."""
    await daemon.ready.wait()
    served = await daemon.projects.ready(root_of(daemon, folder))
    await served.manager.catch_up()
    return served.project
