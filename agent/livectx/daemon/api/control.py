"""Routes that steer the daemon itself. Only the socket has them."""

from typing import Annotated

from fastapi import APIRouter
from pydantic import Field

from livectx.daemon.api.common import Body, TheDaemon

router = APIRouter()


class DashboardRequest(Body):
    """This names the port for the dashboard, if any."""

    port: Annotated[int, Field(ge=0, le=65535)] | None = None


@router.post("/v1/reload", status_code=204)
async def reload(daemon: TheDaemon) -> None:
    """Read the configuration and the excluded folders again."""
    await daemon.reload()


@router.post("/v1/dashboard")
async def open_dashboard(daemon: TheDaemon, request: DashboardRequest | None = None) -> dict[str, str]:
    """Listen on loopback. The `url` carries the token."""
    await daemon.ready.wait()
    return {"url": await daemon.dashboard.open(request.port if request else None)}


@router.post("/v1/dashboard/stop", status_code=204)
async def close_dashboard(daemon: TheDaemon) -> None:
    await daemon.dashboard.stop()
