"""What the dashboard's port serves. The routes that only it has are private to its page."""

import asyncio
from dataclasses import asdict
from pathlib import Path
from typing import Annotated

from fastapi import APIRouter, FastAPI, Query, Request, Response
from starlette.types import ASGIApp

from livectx.daemon.api import history, overview, review, rules
from livectx.daemon.api.common import Body, TheDaemon, as_json, serve_for
from livectx.daemon.core import Daemon
from livectx.daemon.dashboard.guard import guarded
from livectx.daemon.reports import health
from livectx.memory import conflicts, dashboard_views
from livectx.project.guard_report import report_guards
from livectx.store.guards import GuardStore

_STATIC = Path(__file__).with_name("static")
# The system's own table may lack `.js`, and a browser runs no module of another type.
_TYPES = {".html": "text/html", ".css": "text/css", ".js": "text/javascript", ".svg": "image/svg+xml"}

Page = Annotated[int, Query(ge=0, le=10**9)]

router = APIRouter(prefix="/page")


class ResolveRequest(Body):
    """This says which side of a conflict in the memory to keep."""

    key: str
    keep: int
    times: list[str]


def build_dashboard(daemon: Daemon, port: int, token: str) -> ASGIApp:
    """Without the routes of the hook, and those that change chats."""
    files = {f"/{path.relative_to(_STATIC)}": path for path in _STATIC.rglob("*") if path.suffix in _TYPES}
    files["/"] = files["/index.html"]

    def file(request: Request) -> Response:
        path = files[request.scope["path"]]
        return Response(path.read_bytes(), media_type=_TYPES[path.suffix])

    app = FastAPI(openapi_url=None)
    for path in files:
        app.add_route(path, file)
    for own in (overview.router, rules.router, history.router, review.router, router):
        app.include_router(own)
    serve_for(app, daemon)
    return guarded(app, port, token, files)


@router.get("/health")
async def show_health(daemon: TheDaemon) -> Response:
    return await as_json(await health.health(daemon))


@router.get("/guards")
async def list_guards(daemon: TheDaemon) -> Response:
    """From each project's snapshot, so that one which is stuck holds up no other."""
    store = GuardStore(daemon.sessions.database)
    snapshots = {root: served.worker.snapshot for root, served in sorted(daemon.registry.served.items())}
    reports = (report_guards(root, one.rule_set, store) for root, one in snapshots.items() if one.exists)
    return await as_json(await asyncio.to_thread(list, reports))


@router.get("/review")
async def list_review(daemon: TheDaemon) -> Response:
    """From each project's snapshot too, and with the rejected changes."""
    entries = [(root, entry) for root in sorted(daemon.registry.served) for entry in daemon.review.entries(root)]
    return await as_json(await asyncio.to_thread(list, ({"project": root} | one.details() for root, one in entries)))


@router.get("/chats")
async def list_chats(daemon: TheDaemon) -> Response:
    return await as_json(await health.chat_figures(daemon))


@router.get("/chat")
async def peek_at_chat(daemon: TheDaemon, role: str, user: str) -> Response:
    await daemon.chats.opened.wait()
    return await as_json(asdict(await daemon.chats.chats.peek(role, user)))


@router.get("/memory")
async def browse_memory(daemon: TheDaemon, page: Page = 0, pinned: Page = 0) -> Response:
    return await as_json(await asyncio.to_thread(dashboard_views.overview, daemon.memory.memory, page, pinned))


@router.get("/thread")
async def read_thread(daemon: TheDaemon, thread: str, page: Page = 0) -> Response:
    return await as_json(await asyncio.to_thread(dashboard_views.thread, daemon.memory.memory, thread, page))


@router.get("/search")
async def search_memory(daemon: TheDaemon, q: str) -> Response:
    return await as_json(await asyncio.to_thread(dashboard_views.found, daemon.memory.memory, q))


@router.post("/resolve", status_code=204)
async def resolve_conflict(daemon: TheDaemon, request: ResolveRequest) -> None:
    await asyncio.to_thread(conflicts.resolve, daemon.memory.memory, request.key, request.keep, request.times)
