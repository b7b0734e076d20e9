"""The chats that the daemon serves, which follow its configuration."""

import asyncio
from contextlib import suppress

from livectx.chat import Chats, StoreUnavailableError
from livectx.core.services import Health, Service, health_of
from livectx.core.settings.config import Config, without_secrets
from livectx.plumbing.errors import LivectxError, Problem
from livectx.plumbing.home import Home


class ChatService(Service):
    """Opens the store of chats that the configuration names. Whatever fails there becomes its problem."""

    name = "chat"

    def __init__(self, home: Home) -> None:
        self._home = home
        self.opened = asyncio.Event()
        self._settings: object = None
        self._chats: Chats | None = None
        self._refusal, self._location = "", str(home.chats)

    @property
    def chats(self) -> Chats:
        if self._chats is None:
            raise StoreUnavailableError(self._refusal)
        return self._chats

    def problems(self) -> list[Problem]:
        message = self._chats.problem if self._chats else self._refusal
        return [Problem("chat", message)] if message else []

    def health(self) -> list[Health]:
        return [health_of("chat", self.problems(), self._location)]

    async def require(self, config: Config) -> None:
        """With `chat.required`, the daemon does not start unless the store can be opened."""
        if config.chat.required:
            await self.configure(config)
            for problem in self.problems():
                await self.stop()
                raise LivectxError(f"`chat.required` is set, and {problem.message}")

    async def configure(self, config: Config) -> None:
        settings = config.chat
        self._location = without_secrets(settings.redis_url) if settings.redis_url else str(self._home.chats)
        if (given := settings.model_dump(exclude={"working_set"})) == self._settings:
            return
        earlier, self._settings = self._chats, given
        try:
            self._chats = Chats(**given, path=self._home.chats)
        except LivectxError as error:
            self._chats, self._refusal = None, str(error)
        else:
            with suppress(LivectxError):
                await self._chats.open()
        self.opened.set()
        if earlier:
            await earlier.close()

    async def stop(self) -> None:
        if self._chats:
            await self._chats.close()
