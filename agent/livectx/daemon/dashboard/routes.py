"""What the dashboard's port serves. The routes that only it has are private to its page."""

import asyncio
from dataclasses import asdict
from pathlib import Path

from fastapi import APIRouter, FastAPI, Request, Response
from starlette.types import ASGIApp

from livectx.core.project.guard_report import report_guards
from livectx.core.store.guards import GuardStore
from livectx.daemon.api import history, overview, review, rules
from livectx.daemon.api.common import TheDaemon, serve_for
from livectx.daemon.api.everyday import as_json
from livectx.daemon.core import Daemon
from livectx.daemon.dashboard import audit_routes, memory_routes
from livectx.daemon.dashboard.guard import guarded
from livectx.daemon.reports import health
from livectx.memory.conflicts import Resolutions

_STATIC = Path(__file__).with_name("static")
# The system's own table may lack `.js`, and a browser runs no module of another type.
_TYPES = {".html": "text/html", ".css": "text/css", ".js": "text/javascript", ".svg": "image/svg+xml"}

router = APIRouter(prefix="/page")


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
    for module in (overview, rules, history, review, memory_routes, audit_routes):
        app.include_router(module.router)
    app.include_router(router)
    serve_for(app, daemon)
    app.state.resolutions = Resolutions(daemon.memory.memory)
    app.state.running_audit = asyncio.Lock()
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
