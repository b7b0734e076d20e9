"""The routes of the page's Memory view."""

import asyncio
from typing import Annotated, Literal

from fastapi import APIRouter, Depends, Query, Request, Response

from livectx.daemon.api.common import Body, TheDaemon
from livectx.daemon.api.everyday import as_json
from livectx.memory.conflicts import Resolutions
from livectx.memory.dashboard_views import MemoryViews, page_of_thought
from livectx.memory.projects import ProjectRef
from livectx.memory.schema import CONTEXT, THOUGHTS
from livectx.memory.versions import Row

_SQLITE_INTEGER = Query(ge=-(2**63), lt=2**63)

router = APIRouter(prefix="/page")


class ResolveRequest(Body):
    """This says which side of a conflict in the memory to keep."""

    key: str
    keep: int
    times: list[str]


class ForgetRequest(Body):
    """This names a thought by its id, or a context entry by its key."""

    kind: Literal["thought", "entry"]
    name: str


async def _views(daemon: TheDaemon, project: Annotated[int | None, _SQLITE_INTEGER] = None) -> MemoryViews:
    service, push_notes = daemon.memory, daemon.config_file.config.team.push_notes
    in_use = {one.id: one for one in service.projects_in_use()}
    chosen = None if project is None else in_use.get(project, ProjectRef(project, ""))
    return await asyncio.to_thread(MemoryViews, service.memory, chosen, service.exclusions(), push_notes)


async def _resolutions(request: Request) -> Resolutions:
    resolutions: Resolutions = request.app.state.resolutions
    return resolutions


Page = Annotated[int, Query(ge=0, le=10**9)]
Views = Annotated[MemoryViews, Depends(_views)]
TheResolutions = Annotated[Resolutions, Depends(_resolutions)]


@router.get("/memory")
async def browse_memory(
    daemon: TheDaemon, views: Views, resolutions: TheResolutions, page: Page = 0, pinned: Page = 0
) -> Response:
    in_use = daemon.memory.projects_in_use()
    node, teammates = daemon.config_file.config.node, daemon.team.nodes_by_replica

    def read() -> Row:
        report, resolved = views.overview(page, pinned), resolutions.changeable()
        report["counts"]["conflicts"], report["conflicts"] = views.conflicts(resolved, node, teammates)
        return report | {"projects": views.projects(in_use)}

    return await as_json(await asyncio.to_thread(read))


@router.get("/new-session")
async def preview_new_session(views: Views, project: int, page: Page = 0) -> Response:
    """Here the `project` is required."""
    return await as_json(await asyncio.to_thread(views.for_new_session, page))


@router.get("/thread")
async def read_thread(views: Views, thread: str, page: Page = 0) -> Response:
    return await as_json(await asyncio.to_thread(views.thread, thread, page))


@router.get("/thought-page")
async def find_page_of_thought(daemon: TheDaemon, thread: str, thought: str) -> int:
    return await asyncio.to_thread(page_of_thought, daemon.memory.memory, thread, thought)


@router.get("/search")
async def search_memory(views: Views, q: str) -> Response:
    return await as_json(await asyncio.to_thread(views.found, q))


@router.post("/forget")
async def forget_note(daemon: TheDaemon, request: ForgetRequest) -> str:
    """Returns what to tell the user."""
    from livectx.team.forgetting import forget

    table = THOUGHTS if request.kind == "thought" else CONTEXT
    steps = forget(daemon.home, daemon.config_file.config.backup, daemon.memory.memory, request.name, table)
    return await asyncio.to_thread(" ".join, steps)


@router.post("/resolve", status_code=204)
async def resolve_conflict(resolutions: TheResolutions, request: ResolveRequest) -> None:
    await asyncio.to_thread(resolutions.resolve, request.key, request.keep, request.times)
