"""What all client sessions share: a bare environment, a mock model and turns."""

from __future__ import annotations

import os
import shutil
from abc import ABC, abstractmethod
from collections.abc import Mapping
from pathlib import Path
from typing import ClassVar, Self

from mock_model import MockModel, Step
from model_wire import Json, ToolCall
from netns import IsolatedProcess

DUMMY_KEY = "dummy-key"


def node_22() -> str | None:
    """Debian's Node.js is too old for some clients, and the editors' prefix has a newer one."""
    prefix = os.environ.get("LIVECTX_TEST_EDITORS")
    return shutil.which("node", path=os.path.join(prefix, "bin")) if prefix else None


class Session(ABC):
    """One client process holding one conversation, for use in a `with` block."""

    process: IsolatedProcess
    _process_type: ClassVar[type[IsolatedProcess]]
    needs_node_22: ClassVar[bool] = False

    def __init__(self, binary: Path, project: Path, home: Path, env: Mapping[str, str] | None = None) -> None:
        self.binary = Path(binary).absolute()
        self.project = Path(project).resolve()
        self.home = Path(home).resolve()
        self.scratch = self.home / ".harness"
        self.model = MockModel()
        self.session_id = ""
        self._extra_env = dict(env or {})

    def __enter__(self) -> Self:
        self._prepare_home()
        self.process = self._process_type(
            [str(self.binary), *self._arguments()],
            self.project,
            self._base_env() | self._client_env() | self._extra_env,
            self.scratch / f"{type(self).__name__}.log",
        )
        self.model.start(self.process.model_socket)
        try:
            self._open()
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *exc_info: object) -> None:
        self.process.close()
        self.model.stop()

    def send(self, prompt: str, *steps: Step) -> list[Json]:
        """Run one turn and return its model requests, those of subagents included."""
        first = len(self.model.requests)
        self.model.script(steps)
        self._turn(prompt)
        self.model.check()
        return self.model.requests[first:]

    def resume(self) -> None:
        """Quit the client and reopen the same conversation in a new process."""
        self.__exit__()
        self.__enter__()

    @abstractmethod
    def compact(self) -> None:
        """Have the client replace the conversation with a summary."""

    @abstractmethod
    def shell(self, command: str = "true") -> ToolCall:
        """A step that runs command with this client's shell tool."""

    @abstractmethod
    def write(self, name: str, text: str) -> ToolCall:
        """A step that creates a file of the project with this client's file tool."""

    @abstractmethod
    def delegate(self, prompt: str) -> ToolCall:
        """A step that starts a subagent."""

    @abstractmethod
    def _arguments(self) -> list[str]: ...

    @abstractmethod
    def _client_env(self) -> dict[str, str]: ...

    @abstractmethod
    def _open(self) -> None:
        """Start a conversation, or reopen the one that `session_id` names."""

    @abstractmethod
    def _turn(self, prompt: str) -> None: ...

    def _prepare_home(self) -> None:
        self.scratch.mkdir(mode=0o700, parents=True, exist_ok=True)

    def _base_env(self) -> dict[str, str]:
        node = node_22() if self.needs_node_22 else shutil.which("node")
        folders = [os.path.dirname(node)] if node else []
        return {
            "HOME": str(self.home),
            "TMPDIR": str(self.scratch),
            "PATH": os.pathsep.join(dict.fromkeys([*folders, "/usr/bin", "/bin"])),
            "SHELL": "/bin/bash",
            "LANG": "C.UTF-8",
        }
