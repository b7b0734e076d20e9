"""The HTTP API on the socket."""

import asyncio

from starlette.routing import Router
from starlette.types import ASGIApp, Receive, Scope, Send

from livectx.daemon.api import everyday
from livectx.daemon.api.hooks import HookApi
from livectx.daemon.core import Daemon


def build_app(daemon: Daemon, hooks: HookApi) -> ASGIApp:
    """FastAPI takes 9 MB, so a daemon loads it only for a request that is no hook, `status` or event stream."""
    loading, others = asyncio.Lock(), list[ASGIApp]()

    async def answer_others(scope: Scope, receive: Receive, send: Send) -> None:
        async with loading:
            if not others:
                others.append(await asyncio.to_thread(_build_others, daemon))
        await others[0](scope, receive, send)

    return Router([*hooks.routes(), *everyday.routes(daemon)], redirect_slashes=False, default=answer_others)


def _build_others(daemon: Daemon) -> ASGIApp:
    from livectx.daemon.api.application import build_application

    return build_application(daemon)
