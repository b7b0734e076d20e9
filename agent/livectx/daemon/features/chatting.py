"""The chats that the daemon serves, which follow its configuration."""

import asyncio
from contextlib import AsyncExitStack, suppress

from livectx.chat import Chats, StoreUnavailableError
from livectx.config import ChatConfig
from livectx.errors import LivectxError
from livectx.home import Home
from livectx.problems import Problem


class Chatting:
    def __init__(self, home: Home) -> None:
        self._home = home
        self.opened = asyncio.Event()
        self._settings: object = None
        self._chats: Chats | None = None
        self._refusal = ""
        self._stack = AsyncExitStack()

    @property
    def chats(self) -> Chats:
        if self._chats is None:
            raise StoreUnavailableError(self._refusal)
        return self._chats

    @property
    def problem(self) -> Problem | None:
        message = self._chats.problem if self._chats else self._refusal
        return Problem("chat", message) if message else None

    async def configure(self, settings: ChatConfig) -> None:
        """Whatever fails here becomes the problem."""
        if (given := settings.model_dump(exclude={"working_set"})) == self._settings:
            return
        earlier, self._stack, self._settings = self._stack, AsyncExitStack(), given
        try:
            self._chats = Chats(**given, path=self._home.chats)
        except LivectxError as error:
            self._chats, self._refusal = None, str(error)
        else:
            self._stack.push_async_callback(self._chats.close)
            with suppress(LivectxError):
                await self._chats.open()
        self.opened.set()
        await earlier.aclose()

    async def close(self) -> None:
        await self._stack.aclose()
