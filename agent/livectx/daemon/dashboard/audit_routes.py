"""The audit, for the Guards view. A child process does the work, so the daemon spends no time or memory on it."""

import asyncio
import os
import signal
import sys
from contextlib import suppress

from fastapi import APIRouter, Request, Response

from livectx.daemon.api.common import Body, TheDaemon
from livectx.daemon.core import Daemon
from livectx.plumbing.errors import LivectxError

# The page waits for two minutes.
_MOST_SECONDS = 110

router = APIRouter(prefix="/page/audit")


class AuditRequest(Body):
    project: str


class AddRequest(AuditRequest):
    id: str


@router.post("")
async def run_audit(daemon: TheDaemon, request: Request, body: AuditRequest) -> Response:
    """One at a time, since each may use every core."""
    running: asyncio.Lock = request.app.state.running_audit
    if running.locked():
        raise LivectxError("Another audit is running; try again when it is done.")
    async with running:
        return await _audit_command(daemon, body.project)


@router.post("/add")
async def add_suggestion(daemon: TheDaemon, body: AddRequest) -> Response:
    if not body.id.isalnum():
        raise LivectxError("That is not the id of a suggestion.")
    return await _audit_command(daemon, body.project, "--add", body.id)


async def _audit_command(daemon: Daemon, project: str, *arguments: str) -> Response:
    if project not in daemon.registry.served:
        raise LivectxError("The daemon does not serve that project; run `livectx audit` there.")
    pipe = asyncio.subprocess.PIPE
    try:
        child = await asyncio.create_subprocess_exec(
            *(sys.executable, "-P", "-m", "livectx", "audit", "--json", "--project", project, *arguments),
            stdin=asyncio.subprocess.DEVNULL,
            stdout=pipe,
            stderr=pipe,
            env={**os.environ, "LIVECTX_HOME": str(daemon.home.path)},
            start_new_session=True,
        )
    except OSError as error:
        raise LivectxError(f"The audit cannot be started: {error.strerror}.") from None
    try:
        report, complaint = await asyncio.wait_for(child.communicate(), _MOST_SECONDS)
    except TimeoutError:
        raise LivectxError(f"The audit was stopped after {_MOST_SECONDS} s; run `livectx audit` instead.") from None
    finally:
        if child.returncode is None:
            # Its group has the processes that read transcripts.
            with suppress(ProcessLookupError):
                os.killpg(child.pid, signal.SIGKILL)
            await child.wait()
    if child.returncode:
        last_line = complaint.decode(errors="replace").strip().rpartition("\n")[2]
        raise LivectxError(last_line or "The audit failed; run `livectx audit` to see why.")
    return Response(report, media_type="application/json")
