"""Routes that list a project's guards, and try a call on them. They start serving no project."""

from functools import partial

from fastapi import APIRouter, Response

from livectx.core.delivery.trial import Trial, report_trial
from livectx.core.project.guard_report import read_whole, report_guards
from livectx.core.store.guards import GuardStore
from livectx.daemon.api.common import Body, TheDaemon, worker_for_looking
from livectx.daemon.api.everyday import as_json

router = APIRouter()


class TrialRequest(Body):
    """This describes a shell `command`, or an edit that adds `text` to `path`, in a session that works in `folder`."""

    folder: str
    command: str = ""
    path: str = ""
    text: str = ""
    client: str | None = None


@router.get("/v1/guards")
async def guards(daemon: TheDaemon, project: str) -> Response:
    """The guards in force with their counts, and the marks that guard nothing."""
    worker, store = await worker_for_looking(daemon, project), GuardStore(daemon.sessions.database)
    return await as_json(await worker.run_unless_stuck(lambda one: report_guards(one.root, read_whole(one), store)))


@router.post("/v1/guards/try")
async def try_call(daemon: TheDaemon, request: TrialRequest) -> Response:
    """What a new session would be told about a tool call. Nothing is run or counted."""
    worker, trial = await worker_for_looking(daemon, request.folder), Trial(**request.model_dump())
    return await as_json(await worker.run_unless_stuck(partial(report_trial, trial=trial)))
