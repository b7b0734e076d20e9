"""What all routes share: the daemon behind them, finding a project, and how they refuse."""

from collections.abc import Callable
from typing import Annotated, TypeVar

from fastapi import Depends, FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from pydantic import BaseModel, ConfigDict

from livectx.chat import StoreUnavailableError, TooLargeError, UnknownActionError, UnknownRoleError
from livectx.core.project.project import Project
from livectx.daemon.api.everyday import as_json
from livectx.daemon.core import Daemon
from livectx.plumbing.errors import LivectxError
from livectx.plumbing.workers import StuckError
from livectx.text.controls import visible_line
from livectx.text.measure import clip, one_line

T = TypeVar("T")

_STATUSES: dict[type, int] = {
    UnknownRoleError: 404,
    UnknownActionError: 404,
    TooLargeError: 413,
    StoreUnavailableError: 503,
}


class Body(BaseModel):
    """This is the base of every request body, and refuses unknown keys."""

    model_config = ConfigDict(extra="forbid")


async def _daemon(request: Request) -> Daemon:
    daemon: Daemon = request.app.state.daemon
    return daemon


TheDaemon = Annotated[Daemon, Depends(_daemon)]


def serve_for(app: FastAPI, daemon: Daemon) -> None:
    app.state.daemon = daemon

    @app.exception_handler(LivectxError)
    async def refuse(request: Request, error: LivectxError) -> JSONResponse:
        return JSONResponse({"detail": clip(visible_line(str(error)), 4000)}, _STATUSES.get(type(error), 400))

    @app.exception_handler(StuckError)
    async def give_up(request: Request, error: StuckError) -> JSONResponse:
        detail = "That project's folder is not answering; check its file system, and try again."
        return JSONResponse({"detail": detail}, 503)

    @app.exception_handler(RequestValidationError)
    async def explain(request: Request, error: RequestValidationError) -> JSONResponse:
        """FastAPI's own answer repeats the input, which may be huge, secret or not even encodable."""
        first = error.errors()[0]
        return JSONResponse({"detail": one_line(f"{'.'.join(map(str, first['loc']))}: {first['msg']}.", 300)}, 422)


async def in_project(daemon: Daemon, folder: str, job: Callable[[Project], T]) -> T:
    """Run a job on the project around a folder, as its files are now. The project is served from now on."""

    def read_first(project: Project) -> T:
        project.read()
        return job(project)

    await daemon.ready.wait()
    served = await daemon.registry.open_and_start(await daemon.registry.root_of(folder))
    return await served.worker.run_unless_stuck(read_first)


async def report_on_project(daemon: Daemon, folder: str, report: Callable[[Project], object]) -> Response:
    """Answer with a report on the project around a folder. This starts serving no project."""
    await daemon.ready.wait()
    root = await daemon.registry.root_of(folder)
    return await as_json(await daemon.registry.for_looking(root, root).run_unless_stuck(report))
