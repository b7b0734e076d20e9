"""What the dashboard's port serves. The routes that only it has are private to its page."""

import asyncio
import os
from dataclasses import asdict
from pathlib import Path

from fastapi import APIRouter, FastAPI, Request, Response
from starlette.types import ASGIApp

from livectx.daemon.api import history, overview, review, rules
from livectx.daemon.api.common import TheDaemon, serve_for
from livectx.daemon.api.everyday import as_json
from livectx.daemon.core import Daemon
from livectx.daemon.dashboard import audit_routes, guard_routes, memory_routes
from livectx.daemon.dashboard.guard import guarded
from livectx.daemon.reports import health
from livectx.daemon.reports.status import status
from livectx.daemon.review_entries import entry_of_proposal
from livectx.memory.conflicts import Resolutions
from livectx.plumbing.workers import FolderWorkers
from livectx.setup.installation import client_problems

_CHECK_SECONDS = 2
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
    for module in (overview, rules, history, review, memory_routes, audit_routes, guard_routes):
        app.include_router(module.router)
    app.include_router(router)
    serve_for(app, daemon)
    app.state.resolutions = Resolutions(daemon.memory.memory)
    app.state.running_audit = asyncio.Lock()
    app.state.readers = FolderWorkers()
    return guarded(app, port, token, files)


@router.get("/status")
async def show_status(daemon: TheDaemon) -> Response:
    """With the problems of the clients' settings, which are found by the daemon's own environment."""
    report = await status(daemon)
    of_clients = [str(one) for one in await asyncio.to_thread(client_problems, daemon.home, os.environ)]
    own = {"client_problems": of_clients, "has_chats": await health.has_chats(daemon)}
    return await as_json(report | own | {"problems": [*report["problems"], *of_clients]})


@router.get("/health")
async def show_health(daemon: TheDaemon, check: bool = False) -> Response:
    """With `check`, Qdrant is asked first, since an idle daemon does that only every few minutes."""
    if check:
        await daemon.sources["qdrant"].catch_up(_CHECK_SECONDS)
    return await as_json(await health.health(daemon))


@router.get("/review")
async def list_review(daemon: TheDaemon) -> Response:
    """From each project's snapshot, so that one which is stuck holds up no other, and with what was rejected."""
    entries = [(root, entry) for root in sorted(daemon.registry.served) for entry in daemon.review.entries(root)]
    for proposal in daemon.review.proposals.rejected_lately():
        entries.append((proposal.root, entry_of_proposal(proposal)._replace(is_rejected=True)))
    return await as_json(await asyncio.to_thread(list, ({"project": root} | one.details() for root, one in entries)))


@router.post("/restore", status_code=204)
async def restore_proposals(daemon: TheDaemon, request: review.RejectRequest) -> None:
    """Have rejected proposals wait again."""
    for id in request.ids:
        await asyncio.to_thread(daemon.review.proposals.restore, request.project, id)
    await daemon.review.read_proposals()


@router.get("/chats")
async def list_chats(daemon: TheDaemon) -> Response:
    return await as_json(await health.chat_figures(daemon))


@router.get("/chat")
async def peek_at_chat(daemon: TheDaemon, role: str, user: str) -> Response:
    await daemon.chats.opened.wait()
    return await as_json(asdict(await daemon.chats.chats.peek(role, user)))
