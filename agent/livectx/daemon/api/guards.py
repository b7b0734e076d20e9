"""Routes that list a project's guards and refusals, try a call, and allow one. They start serving no project."""

from functools import partial

from fastapi import APIRouter, Response
from pydantic import Field

from livectx.core.corrections.passing import MOST_DAYS
from livectx.core.delivery.trial import Trial, report_trial
from livectx.core.project.guard_report import read_whole, report_guards
from livectx.core.project.refusals import allow_last_refusal, end_allowances, refusal_log
from livectx.core.store.guards import GuardStore
from livectx.daemon.api.common import TheDaemon, report_on_project
from livectx.daemon.api.history import ProjectRequest

router = APIRouter()


class AllowRequest(ProjectRequest):
    """Without `seconds`, the call is let through once."""

    seconds: int | None = Field(None, gt=0, le=MOST_DAYS * 24 * 3600)


@router.get("/v1/guards")
async def guards(daemon: TheDaemon, project: str) -> Response:
    """The guards in force with their counts, and the marks that guard nothing."""
    store = GuardStore(daemon.sessions.database)
    return await report_on_project(daemon, project, lambda one: report_guards(one.root, read_whole(one), store))


@router.post("/v1/guards/try")
async def try_call(daemon: TheDaemon, trial: Trial) -> Response:
    """What a new session would be told about a tool call. Nothing is run or counted."""
    store = GuardStore(daemon.sessions.database)
    return await report_on_project(daemon, trial.folder, partial(report_trial, trial=trial, store=store))


@router.get("/v1/guards/log")
async def log(daemon: TheDaemon, project: str) -> Response:
    """The last refusals, newest first."""
    return await report_on_project(daemon, project, lambda one: refusal_log(one.root, daemon.sessions.database))


@router.post("/v1/guards/allow")
async def allow(daemon: TheDaemon, request: AllowRequest) -> Response:
    """Let the last refused call through once, or set its guard aside for a time."""
    database, seconds = daemon.sessions.database, request.seconds
    return await report_on_project(daemon, request.project, lambda one: allow_last_refusal(one.root, database, seconds))


@router.post("/v1/guards/allow/end")
async def end_allowing(daemon: TheDaemon, request: ProjectRequest) -> Response:
    """End all that was allowed in the repository."""
    database = daemon.sessions.database
    return await report_on_project(daemon, request.project, lambda one: end_allowances(one.root, database))
