"""Who may use the dashboard's port, and what its page may do."""

from collections.abc import Container
from hmac import compare_digest

from starlette.datastructures import Headers, MutableHeaders
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

_POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; base-uri 'none'; "
    "form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'"
)
_HEADERS = {
    "content-security-policy": _POLICY,
    "x-content-type-options": "nosniff",
    "referrer-policy": "no-referrer",
    "cross-origin-resource-policy": "same-origin",
    "cache-control": "no-store",
}


def guarded(app: ASGIApp, port: int, token: str, public: Container[str]) -> ASGIApp:
    """Only the `public` paths, which hold no data, can be had without the token."""
    hosts = {f"{name}:{port}".removesuffix(":80") for name in ("127.0.0.1", "localhost")}

    def refusal(scope: Scope) -> JSONResponse | None:
        headers = Headers(scope=scope)
        # A page elsewhere can make its own name lead to this machine.
        if (host := headers.get("host", "").lower()) not in hosts or headers.get("origin") not in (
            None,
            f"http://{host}",
        ):
            return JSONResponse({"detail": "That Host or Origin is not the dashboard's own."}, 403)
        scheme, _, given = headers.get("authorization", "").partition(" ")
        if scope["path"] in public or (scheme.lower() == "bearer" and compare_digest(given.encode(), token.encode())):
            return None
        detail = "The token is missing or out of date; run `livectx dashboard`."
        return JSONResponse({"detail": detail}, 401, {"www-authenticate": "Bearer"})

    async def guard(scope: Scope, receive: Receive, send: Send) -> None:
        async def with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(_HEADERS)
            await send(message)

        await (refusal(scope) or app)(scope, receive, with_headers)

    return guard
