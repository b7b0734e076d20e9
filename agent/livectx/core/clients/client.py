"""What livectx needs to know about a client. A new client is a module with one of these, and a line in the registry."""

from dataclasses import dataclass

from livectx.core.clients.conversation import Conversation
from livectx.core.clients.installer import Installer
from livectx.core.clients.native_files import Loader
from livectx.core.clients.values import Environment


@dataclass(frozen=True)
class Client:
    """An assistant program, with one part for each job that livectx has with it."""

    name: str
    title: str
    """Its name in a sentence, such as "Claude Code"."""
    conversation: Conversation
    loader: Loader
    installer: Installer

    def settings_folder(self, environment: Environment) -> str:
        """Its own folder, such as `~/.claude`."""
        return self.installer.settings_folder(environment)
