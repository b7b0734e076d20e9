"""Routes that show and refresh rules."""

import asyncio
from typing import Any

from fastapi import APIRouter, HTTPException, Response

from livectx.daemon.api.common import Body, TheDaemon, as_json, root_of
from livectx.daemon.reporting import reports
from livectx.project.report import report_rules

_STORE_WAIT_SECONDS = 20

router = APIRouter()


class RefreshRequest(Body):
    force: bool = False
    project: str | None = None


@router.post("/v1/refresh")
async def refresh(daemon: TheDaemon, request: RefreshRequest | None = None) -> list[dict[str, Any]]:
    """A manual refresh of one project, or of all. Answers with a refresh event for each."""
    request = request or RefreshRequest()
    await daemon.ready.wait()
    roots = [root_of(daemon, request.project)] if request.project is not None else list(daemon.projects.served)
    if request.force:
        await daemon.fetcher.fetch_all()
    events = await daemon.refresh(roots, force=request.force)
    if stale := list(map(str, daemon.fetcher.problems)):
        return [event | {"metadata": event["metadata"] | {"not_fetched": stale}} for event in events]
    return events


@router.get("/v1/rules")
async def rules(daemon: TheDaemon, project: str, client: str | None = None) -> Response:
    """The rules of a project that is being served."""
    await daemon.ready.wait()
    if (served := daemon.projects.served.get(root_of(daemon, project))) is None:
        raise HTTPException(404, "That project is not being served.")
    return await as_json(await asyncio.to_thread(report_rules, served.project, client))


@router.get("/v1/session-rules")
async def session_rules(daemon: TheDaemon, session: str) -> Response:
    """The same for a session, with why it has or lacks each rule."""
    return await as_json(await asyncio.to_thread(reports.session_rules, daemon, session))


@router.post("/v1/rules/changed", status_code=204)
async def rules_changed(daemon: TheDaemon) -> None:
    """Say that a rule was written to Qdrant. Returns once the daemon has read it."""
    daemon.broker.publish_rules_changed()
    await daemon.store.catch_up(_STORE_WAIT_SECONDS)
