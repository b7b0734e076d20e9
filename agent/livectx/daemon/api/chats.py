"""The chat library over HTTP."""

from collections.abc import AsyncIterator
from functools import partial
from typing import Annotated, Any
from urllib.parse import unquote

from fastapi import APIRouter, Depends, HTTPException, Response
from fastapi.responses import JSONResponse
from fastapi.routing import APIRoute
from pydantic import Field
from starlette.routing import Match
from starlette.types import Receive, Scope, Send

from livectx.chat import Action, AuditEntry, Chat, ChatError, Chats, Context
from livectx.core.clients.mentions import PathFinder
from livectx.core.project.project import Project
from livectx.daemon.api.common import Body, TheDaemon, in_project

# A message of 1 MB may take six times that as JSON.
_MOST_BODY_BYTES = 7 * 1024 * 1024


class _RawRoute(APIRoute):
    """Matched before decoding, or a user named `bob/actions/ID` would reach Bob."""

    def matches(self, scope: Scope) -> tuple[Match, Scope]:
        return super().matches({**scope, "path": scope["raw_path"].decode("latin-1")})

    async def handle(self, scope: Scope, receive: Receive, send: Send) -> None:
        received = 0

        async def bounded() -> Any:
            nonlocal received
            message = await receive()
            received += len(message.get("body", b""))
            if received > _MOST_BODY_BYTES:
                raise HTTPException(413, "The request is too large; the limit of a message is 1 MB.")
            return message

        await super().handle(scope, bounded, send)


class StateRequest(Body):
    """These keys are merged into a chat's state."""

    state: dict[str, Any]


class MessageRequest(Body):
    """This message is added to a chat."""

    role: str = "user"
    content: str


class ActionRequest(Body):
    """This action is proposed, and waits to be confirmed."""

    name: str
    arguments: dict[str, Any] = Field(default_factory=dict)


class ContextRequest(Body):
    """This says how large a chat's context may be, and what goes into it."""

    token_limit: int = 8192
    system_prompt: str | None = None
    current_file: str | None = None
    project: str | None = None


async def _names(role: str, user: str) -> tuple[str, str]:
    try:
        return unquote(role, errors="strict"), unquote(user, errors="strict")
    except UnicodeDecodeError:
        raise ChatError("The role and the user must be percent-encoded UTF-8.") from None


async def _chats(daemon: TheDaemon) -> AsyncIterator[Chats]:
    await daemon.chats.opened.wait()
    before = daemon.chats.problems()
    try:
        yield daemon.chats.chats
    finally:
        if daemon.chats.problems() != before:
            daemon.alerts.review()


Who = Annotated[tuple[str, str], Depends(_names)]
TheChats = Annotated[Chats, Depends(_chats)]
_CHAT = "/v1/chats/{role}/{user}"

router = APIRouter(route_class=_RawRoute)


@router.get(_CHAT)
async def read_chat(chats: TheChats, who: Who) -> Chat:
    return await chats.get(*who)


@router.patch(_CHAT)
async def update_state(chats: TheChats, who: Who, request: StateRequest) -> Chat:
    """Merged by key; null removes a key."""
    return await chats.update_state(*who, request.state)


@router.delete(_CHAT, status_code=204)
async def reset_chat(chats: TheChats, who: Who) -> Response:
    """With Redis away nothing is deleted, and the answer is 200 with `degraded`."""
    chat = await chats.reset(*who)
    return JSONResponse(vars(chat)) if chat.degraded else Response(status_code=204)


@router.post(_CHAT + "/messages")
async def add_message(chats: TheChats, who: Who, request: MessageRequest) -> Chat:
    return await chats.add_message(*who, request.content, speaker=request.role)


@router.post(_CHAT + "/actions")
async def propose_action(chats: TheChats, who: Who, request: ActionRequest) -> Action:
    return await chats.propose_action(*who, request.name, request.arguments)


@router.post(_CHAT + "/actions/{action}/confirm")
async def confirm_action(chats: TheChats, who: Who, action: str) -> Action:
    return await chats.confirm_action(*who, action)


@router.delete(_CHAT + "/actions/{action}")
async def cancel_action(chats: TheChats, who: Who, action: str) -> Action:
    return await chats.cancel_action(*who, action)


@router.post(_CHAT + "/context")
async def build_context(daemon: TheDaemon, chats: TheChats, who: Who, request: ContextRequest | None = None) -> Context:
    """`project` is a folder, whose rules then follow the system prompt."""
    request = request or ContextRequest()
    texts = partial(_rule_texts, current_file=request.current_file)
    rules = await in_project(daemon, request.project, texts) if request.project else []
    return await chats.build_enriched_context(
        *who,
        token_limit=request.token_limit,
        system_prompt=request.system_prompt or "",
        current_file=request.current_file,
        rules=rules,
    )


@router.get("/v1/chat-audit")
async def audit_log(chats: TheChats, limit: int = 100) -> list[AuditEntry]:
    """Who read or changed a chat, and when. Newest first."""
    return await chats.audit_log(limit)


def _rule_texts(project: Project, current_file: str | None) -> list[str]:
    """A rule with a scope counts only if the current file is in it."""
    path = PathFinder(project.root, project.root).absolute((current_file or "").replace("\0", ""))
    rules = (rule for rule in project.rule_set.rules if rule.scope is None or (path and rule.scope.matches(path)))
    return [
        "\n".join(block.text for block in rule.blocks) if rule.on_request else rule.sent_text.strip() for rule in rules
    ]
