"""Routes for a project's versions, and for holding one in force."""

from collections.abc import Callable
from typing import Any

from fastapi import APIRouter, Response

from livectx.core.project.project import Project
from livectx.daemon.api.common import Body, TheDaemon, in_project
from livectx.daemon.api.everyday import as_json
from livectx.daemon.core import Daemon
from livectx.text.controls import visible_text

router = APIRouter()


class ProjectRequest(Body):
    """This names a project by a folder in it."""

    project: str


class RollbackRequest(ProjectRequest):
    """This names a project, and the start of one of its versions."""

    version: str


@router.get("/v1/history")
async def history(daemon: TheDaemon, project: str) -> Response:
    """A project's versions, newest first."""
    return await as_json(await in_project(daemon, project, lambda found: found.history.report(found.rule_set)))


@router.get("/v1/diff")
async def diff(
    daemon: TheDaemon, project: str, older: str | None = None, newer: str | None = None, visible: bool = False
) -> Response:
    """How two versions differ; by default the last two. With `visible`, hidden characters in `text` are spelt out."""

    def compare(found: Project) -> dict[str, Any]:
        report = {"project": found.root} | found.history.compare(older, newer)
        return report | {"text": visible_text(report["text"])} if visible else report

    return await as_json(await in_project(daemon, project, compare))


@router.post("/v1/rollback")
async def rollback(daemon: TheDaemon, request: RollbackRequest) -> dict[str, Any]:
    """Put an earlier version in force, without touching any source."""
    return await _steer(daemon, request.project, lambda project: project.pause(request.version))


@router.post("/v1/pause")
async def pause(daemon: TheDaemon, request: ProjectRequest) -> dict[str, Any]:
    """Keep the version in force, whatever is edited."""
    return await _steer(daemon, request.project, lambda project: project.pause(None))


@router.post("/v1/resume")
async def resume(daemon: TheDaemon, request: ProjectRequest) -> dict[str, Any]:
    """End a pause or a rollback."""
    return await _steer(daemon, request.project, Project.resume)


async def _steer(daemon: Daemon, folder: str, action: Callable[[Project], None]) -> dict[str, Any]:
    def steer(project: Project) -> dict[str, Any]:
        action(project)
        served = project.rule_set
        return {
            "project": project.root,
            "state": served.state,
            "version": (served.pause or served).version,
            "left": project.history.left_as_they_are(served),
        }

    outcome = await in_project(daemon, folder, steer)
    # Forced, so that outputs have followed by the time the user is told.
    await daemon.refresher.refresh([outcome["project"]], force=True)
    return outcome
