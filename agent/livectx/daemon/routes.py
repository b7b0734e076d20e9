"""The HTTP API on the socket."""

import asyncio
import json
import os
from collections.abc import AsyncIterator, Callable
from concurrent.futures import Executor
from importlib.metadata import version
from typing import Any

from fastapi import FastAPI, HTTPException, Request, Response
from fastapi.responses import JSONResponse, StreamingResponse
from pydantic import BaseModel, ConfigDict

from livectx.daemon import reports
from livectx.daemon.core import Daemon
from livectx.daemon.hook_routes import hook_routes
from livectx.errors import ExcludedError, LivectxError
from livectx.project.project import Project
from livectx.project.report import report_rules
from livectx.sources import git

_STORE_WAIT_SECONDS = 20


class RefreshRequest(BaseModel):
    model_config = ConfigDict(extra="forbid")

    force: bool = False
    project: str | None = None


class ProjectRequest(BaseModel):
    model_config = ConfigDict(extra="forbid")

    project: str


class RollbackRequest(ProjectRequest):
    version: str


def build_app(daemon: Daemon, workers: Executor) -> FastAPI:
    app = FastAPI(title="livectx", version=version("livectx"), docs_url=None, redoc_url=None)
    app.router.routes[:0] = hook_routes(daemon, workers)

    @app.exception_handler(LivectxError)
    async def refuse(request: Request, error: LivectxError) -> JSONResponse:
        return JSONResponse({"detail": str(error)}, 400)

    @app.get("/v1/status")
    async def status() -> dict[str, Any]:
        """Projects, sessions, sources, problems and statistics."""
        return await reports.status(daemon)

    @app.post("/v1/refresh")
    async def refresh(request: RefreshRequest | None = None) -> list[dict[str, Any]]:
        """A manual refresh of one project, or of all. Answers with a refresh event for each."""
        request = request or RefreshRequest()
        await daemon.ready.wait()
        roots = [_root(daemon, request.project)] if request.project is not None else list(daemon.projects.served)
        return await daemon.refresh(roots, force=request.force)

    @app.get("/v1/events")
    async def events() -> StreamingResponse:
        """Server-sent events: `refresh`, `delivery` and `problem`."""
        return StreamingResponse(_follow(daemon), media_type="text/event-stream")

    @app.get("/v1/rules")
    async def rules(project: str, client: str | None = None) -> dict[str, Any]:
        """The rules of a project that is being served."""
        await daemon.ready.wait()
        if (served := daemon.projects.served.get(_root(daemon, project))) is None:
            raise HTTPException(404, "That project is not being served.")
        return await asyncio.to_thread(report_rules, served.project, client)

    @app.get("/v1/session-rules")
    async def session_rules(session: str) -> dict[str, Any]:
        """The same for a session, with why it has or lacks each rule."""
        return await asyncio.to_thread(reports.session_rules, daemon, session)

    @app.post("/v1/rules/changed", status_code=204)
    async def rules_changed() -> None:
        """Say that a rule was written to Qdrant. Returns once the daemon has read it."""
        daemon.broker.publish_rules_changed()
        await daemon.store.catch_up(_STORE_WAIT_SECONDS)

    @app.get("/v1/sent")
    async def sent(session: str | None = None) -> list[dict[str, Any]]:
        """The exact text that a session was given. The start of its id is enough."""
        return await asyncio.to_thread(reports.sent, daemon, session)

    @app.post("/v1/reload", status_code=204)
    async def reload() -> None:
        """Read the configuration and the excluded folders again."""
        await daemon.reload()

    @app.get("/metrics")
    async def metrics() -> Response:
        """Figures in the Prometheus text format."""
        content, media_type = await asyncio.to_thread(reports.metrics, daemon, await reports.status(daemon))
        return Response(content, media_type=media_type)

    _add_history_routes(app, daemon)
    return app


def _add_history_routes(app: FastAPI, daemon: Daemon) -> None:
    async def read(folder: str) -> Project:
        await daemon.ready.wait()
        served = await daemon.projects.ready(_root(daemon, folder))
        await served.manager.catch_up()
        return served.project

    async def steer(folder: str, action: Callable[[Project], None]) -> dict[str, str]:
        project = await read(folder)
        await asyncio.to_thread(action, project)
        # Forced, so that outputs have followed by the time the user is told.
        await daemon.refresh([project.root], force=True)
        return {"project": project.root, "state": project.rule_set.state, "version": project.rule_set.version}

    @app.get("/v1/history")
    async def history(project: str) -> list[dict[str, Any]]:
        """A project's versions, newest first."""
        found = await read(project)
        return await asyncio.to_thread(found.history.report, found.rule_set.version)

    @app.get("/v1/diff")
    async def diff(project: str, older: str | None = None, newer: str | None = None) -> dict[str, Any]:
        """How two versions differ; by default the last two."""
        found = await read(project)
        return {"project": found.root} | await asyncio.to_thread(found.history.compare, older, newer)

    @app.post("/v1/rollback")
    async def rollback(request: RollbackRequest) -> dict[str, str]:
        """Put an earlier version in force, without touching any source."""
        return await steer(request.project, lambda project: project.hold(request.version))

    @app.post("/v1/pause")
    async def pause(request: ProjectRequest) -> dict[str, str]:
        """Keep the version in force, whatever is edited."""
        return await steer(request.project, lambda project: project.hold(None))

    @app.post("/v1/resume")
    async def resume(request: ProjectRequest) -> dict[str, str]:
        """End a pause or a rollback."""
        return await steer(request.project, Project.resume)


def _root(daemon: Daemon, folder: str) -> str:
    if not os.path.isabs(folder) or not os.path.isdir(folder):
        raise LivectxError(f"{folder} is not the absolute path of a folder; name a project's folder.")
    if daemon.excludes(root := git.project_root(folder)):
        raise ExcludedError(root)
    return root


async def _follow(daemon: Daemon) -> AsyncIterator[str]:
    with daemon.stream.following() as queue:
        yield ": connected\n\n"
        while event := await queue.get():
            yield f"id: {event['id']}\ndata: {json.dumps(event)}\n\n"
