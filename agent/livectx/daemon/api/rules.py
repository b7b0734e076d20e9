"""Routes that show and refresh rules."""

from functools import partial
from typing import Any

from fastapi import APIRouter, Response

from livectx.core.project.report import report_rules
from livectx.daemon.api.common import Body, TheDaemon, report_on_project
from livectx.daemon.api.everyday import as_json
from livectx.daemon.reports import sessions

_STORE_WAIT_SECONDS = 20

router = APIRouter()


class RefreshRequest(Body):
    """This asks for a refresh of one project, or of all."""

    force: bool = False
    project: str | None = None


@router.post("/v1/refresh")
async def refresh(daemon: TheDaemon, request: RefreshRequest | None = None) -> list[dict[str, Any]]:
    """A manual refresh of one project, or of all. Answers with a refresh event for each."""
    request = request or RefreshRequest()
    await daemon.ready.wait()
    roots = list(daemon.registry.served)
    if request.project is not None:
        roots = [await daemon.registry.root_of(request.project)]
        await daemon.registry.open(roots[0])
    if request.force:
        await daemon.sources.fetch_now()
    events = await daemon.refresher.refresh(roots, force=request.force)
    if stale := list(map(str, daemon.sources["git"].problems())):
        return [event | {"metadata": event["metadata"] | {"not_fetched": stale}} for event in events]
    return events


@router.get("/v1/rules")
async def rules(daemon: TheDaemon, project: str, client: str | None = None) -> Response:
    """The rules of a project, also of one that is not being served."""
    await daemon.ready.wait()
    report = partial(report_rules, client=client, source_problems=daemon.sources.problems())
    return await report_on_project(daemon, project, report)


@router.get("/v1/session-rules")
async def session_rules(daemon: TheDaemon, session: str) -> Response:
    """The same for a session, with why it has or lacks each rule."""
    return await as_json(await sessions.session_rules(daemon, session))


@router.post("/v1/rules/changed", status_code=204)
async def rules_changed(daemon: TheDaemon) -> None:
    """Say that a rule was written to Qdrant. Returns once the daemon has read it."""
    daemon.broker.publish_rules_changed()
    await daemon.sources.catch_up(_STORE_WAIT_SECONDS)
