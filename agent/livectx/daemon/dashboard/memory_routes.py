"""The routes of the page's Memory view."""

import asyncio
import time
from typing import Annotated, Literal

from fastapi import APIRouter, Depends, Query, Request, Response

from livectx.daemon.api.common import Body, TheDaemon
from livectx.daemon.api.everyday import as_json
from livectx.memory import dashboard_views as views
from livectx.memory.conflicts import Resolutions
from livectx.memory.excluded import Exclusions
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


async def _project(daemon: TheDaemon, project: Annotated[int, _SQLITE_INTEGER]) -> ProjectRef:
    found = next((one for one in daemon.memory.projects_in_use() if one.id == project), ProjectRef(project, ""))
    return found._replace(exclusions=daemon.memory.exclusions())


async def _chosen_project(
    daemon: TheDaemon, project: Annotated[int | None, _SQLITE_INTEGER] = None
) -> ProjectRef | None:
    return None if project is None else await _project(daemon, project)


def _limits(daemon: TheDaemon) -> tuple[bool, Exclusions]:
    """`team.push_notes`, and the excluded projects."""
    return daemon.config_file.config.team.push_notes, daemon.memory.exclusions()


async def _resolutions(request: Request) -> Resolutions:
    resolutions: Resolutions = request.app.state.resolutions
    return resolutions


Page = Annotated[int, Query(ge=0, le=10**9)]
ChosenProject = Annotated[ProjectRef | None, Depends(_chosen_project)]
TheResolutions = Annotated[Resolutions, Depends(_resolutions)]


@router.get("/memory")
async def browse_memory(
    daemon: TheDaemon, project: ChosenProject, resolutions: TheResolutions, page: Page = 0, pinned: Page = 0
) -> Response:
    memory, in_use = daemon.memory.memory, daemon.memory.projects_in_use()
    node, teammates = daemon.config_file.config.node, daemon.team.nodes_by_replica
    push_notes, exclusions = _limits(daemon)

    def read() -> Row:
        report = views.overview(memory, project, page, pinned, push_notes, exclusions)
        resolved = resolutions.changeable(time.monotonic())
        report["counts"]["conflicts"], report["conflicts"] = views.conflicts(
            memory, project, resolved, node, teammates, exclusions
        )
        return report | {"projects": views.projects(memory, in_use, exclusions)}

    return await as_json(await asyncio.to_thread(read))


@router.get("/new-session")
async def preview_new_session(
    daemon: TheDaemon, project: Annotated[ProjectRef, Depends(_project)], page: Page = 0
) -> Response:
    memory = daemon.memory.memory
    return await as_json(await asyncio.to_thread(views.for_new_session, memory, project, page, *_limits(daemon)))


@router.get("/thread")
async def read_thread(daemon: TheDaemon, thread: str, page: Page = 0) -> Response:
    return await as_json(await asyncio.to_thread(views.thread, daemon.memory.memory, thread, page, *_limits(daemon)))


@router.get("/thought-page")
async def find_page_of_thought(daemon: TheDaemon, thread: str, thought: str) -> int:
    return await asyncio.to_thread(views.page_of_thought, daemon.memory.memory, thread, thought)


@router.get("/search")
async def search_memory(daemon: TheDaemon, project: ChosenProject, q: str) -> Response:
    return await as_json(await asyncio.to_thread(views.found, daemon.memory.memory, project, q, *_limits(daemon)))


@router.post("/forget")
async def forget_note(daemon: TheDaemon, request: ForgetRequest) -> str:
    """Returns what to tell the user."""
    from livectx.team.forgetting import forget

    table = THOUGHTS if request.kind == "thought" else CONTEXT
    steps = forget(daemon.home, daemon.config_file.config.backup, daemon.memory.memory, request.name, table)
    return await asyncio.to_thread(" ".join, steps)


@router.post("/resolve", status_code=204)
async def resolve_conflict(resolutions: TheResolutions, request: ResolveRequest) -> None:
    await asyncio.to_thread(resolutions.resolve, request.key, request.keep, request.times, time.monotonic())
