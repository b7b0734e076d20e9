"""The login service: a systemd user unit, or a launchd agent."""

import os
import plistlib
import subprocess
import sys
import time
from abc import ABC, abstractmethod
from importlib.resources import files
from pathlib import Path

from livectx.plumbing import system
from livectx.plumbing.errors import LivectxError
from livectx.plumbing.home import Home
from livectx.setup.edits import SettingsEdit, read_if_present


def daemon_command() -> list[str]:
    # `-P` keeps a `livectx` folder in the working directory from being taken for the package.
    return [sys.executable, "-P", "-m", "livectx", "run", "--quiet"]


class Service(ABC):
    """A login service starts the daemon.

    There is one for each user, and it serves the home that it was installed with.
    """

    def __init__(self, path: Path, text: str, home_line: str) -> None:
        """`home_line` is the part of its file's text that names the home."""
        self.path, self.text, self._home_line = path, text, home_line

    @abstractmethod
    def has_manager(self) -> bool: ...

    @abstractmethod
    def enable(self) -> None:
        """Make it start at each login."""

    @abstractmethod
    def start(self) -> None: ...

    @abstractmethod
    def stop(self) -> None: ...

    @abstractmethod
    def disable(self) -> None: ...

    def is_installed(self) -> bool:
        """Whether its file is there, for this home."""
        return self._home_line in (read_if_present(self.path) or "")

    def is_in_charge(self) -> bool:
        return self.is_installed() and self.has_manager()

    def edit(self, *, present: bool) -> SettingsEdit:
        return SettingsEdit(self.path, read_if_present(self.path), self.text if present else None)


class SystemdUnit(Service):
    """This is the login service on Linux: a user unit of systemd."""

    _NAME = "livectx.service"

    def __init__(self, home: Home) -> None:
        path = Path(os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config", "systemd/user", self._NAME)
        program, *arguments = map(_quoted, daemon_command())
        command = " ".join((program, *(word.replace("$", "$$") for word in arguments)))
        environment = _quoted(f"LIVECTX_HOME={home.path}")
        text = _template(self._NAME).replace("@COMMAND@", command).replace("@ENVIRONMENT@", environment)
        super().__init__(path, text, f"Environment={environment}\n")

    def has_manager(self) -> bool:
        return _run("systemctl", "--user", "show-environment", check=False)

    def enable(self) -> None:
        _run("systemctl", "--user", "daemon-reload")
        _run("systemctl", "--user", "enable", self._NAME)

    def start(self) -> None:
        _run("systemctl", "--user", "start", self._NAME)

    def stop(self) -> None:
        _run("systemctl", "--user", "stop", self._NAME)

    def disable(self) -> None:
        _run("systemctl", "--user", "disable", "--now", self._NAME)


class LaunchdAgent(Service):
    """This is the login service on macOS: an agent of launchd."""

    _LABEL = "livectx"
    _UNLOAD_SECONDS = 30

    def __init__(self, home: Home) -> None:
        filled = {
            "ProgramArguments": daemon_command(),
            "EnvironmentVariables": {"LIVECTX_HOME": str(home.path)},
            "StandardErrorPath": str(home.start_errors),
        }
        text = plistlib.dumps(plistlib.loads(_template("livectx.plist").encode()) | filled).decode()
        home_line = plistlib.dumps(str(home.path)).decode().splitlines()[-2]
        super().__init__(Path.home() / "Library/LaunchAgents" / f"{self._LABEL}.plist", text, home_line)
        self._domain = f"gui/{os.getuid()}"
        self._target = f"{self._domain}/{self._LABEL}"

    def has_manager(self) -> bool:
        return _run("launchctl", "print", self._domain, check=False)

    def enable(self) -> None:
        _run("launchctl", "enable", self._target)

    def start(self) -> None:
        # Loading fails if it is loaded already, and then it only needs starting.
        if not _run("launchctl", "bootstrap", self._domain, str(self.path), check=False):
            _run("launchctl", "kickstart", self._target)

    def stop(self) -> None:
        _run("launchctl", "bootout", self._target, check=False)
        # That returns while the job is still leaving, and until it has left it cannot be loaded again.
        deadline = time.monotonic() + self._UNLOAD_SECONDS
        while _run("launchctl", "print", self._target, check=False) and time.monotonic() < deadline:
            time.sleep(0.1)

    def disable(self) -> None:
        self.stop()


def login_service(home: Home) -> Service:
    return LaunchdAgent(home) if system.uses_launchd() else SystemdUnit(home)


def _template(name: str) -> str:
    return files(__package__).joinpath(name).read_text(encoding="utf-8")


def _quoted(word: str) -> str:
    """As systemd reads a word."""
    if word.replace("/", "").replace("-", "").replace(".", "").isalnum():
        return word
    escaped = word.replace("\\", "\\\\").replace('"', '\\"').replace("\n", "\\n").replace("%", "%%")
    return f'"{escaped}"'


def _run(*command: str, check: bool = True) -> bool:
    try:
        done = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, text=True, timeout=30)
        fault = (done.stderr.strip() or f"status {done.returncode}") if done.returncode else None
    except (OSError, subprocess.TimeoutExpired) as error:
        fault = str(error)
    if fault and check:
        raise LivectxError(f"`{' '.join(command)}` failed ({' '.join(fault.split())}); try `install --no-service`.")
    return fault is None
