"""Which version of a client is installed, and which are tested."""

import json
import os
import re
import shutil
import signal
import subprocess
import tempfile
from contextlib import suppress
from importlib.resources import files
from pathlib import Path

from livectx.core.clients.client import Client

Version = tuple[int, ...]

TESTED: dict[str, dict[str, str]] = json.loads(files(__package__).joinpath("tested_clients.json").read_bytes())
"""Each client's npm packages, with their versions. `.ci/clients-install` installs these for the tests."""

_ANSWER_SECONDS = 2
_MOST_ANSWER_BYTES = 4096
_VERSION = re.compile(r"(\d+)\.(\d+)\.(\d+)")


def installed_version(client: Client) -> Version | None:
    """That of its command on `PATH`, if that can be found out quickly."""
    if not (program := shutil.which(client.installer.program)):
        return None
    return _parsed(_package_version(client, program) or _printed_version(program))


def newest_tested(client: Client, installed: Version | None) -> Version | None:
    """Where several major versions are tested, that of the installed one."""
    tested = [version for text in TESTED.get(client.name, {}).values() if (version := _parsed(text))]
    return max([version for version in tested if installed and version[0] == installed[0]] or tested, default=None)


def _parsed(text: str) -> Version | None:
    found = _VERSION.search(text)
    return tuple(map(int, found.groups())) if found else None


def _package_version(client: Client, program: str) -> str:
    """A client that Node.js runs can take seconds to print its version, which npm has written down."""
    for folder in Path(program).resolve().parents:
        with suppress(OSError, ValueError, LookupError, TypeError):
            package = json.loads((folder / "package.json").read_bytes())
            if package["name"] in TESTED[client.name]:
                return str(package["version"])
    return ""


def _printed_version(program: str) -> str:
    # Unlike a pipe, a file cannot be held open by a process that the program leaves behind.
    with suppress(OSError), tempfile.TemporaryFile() as output:
        nothing = subprocess.DEVNULL
        process = subprocess.Popen(
            [program, "--version"], stdin=nothing, stdout=output, stderr=nothing, start_new_session=True
        )
        try:
            process.wait(_ANSWER_SECONDS)
        except subprocess.TimeoutExpired:
            os.killpg(process.pid, signal.SIGKILL)
            process.wait()
        if process.returncode == 0:
            output.seek(0)
            return output.read(_MOST_ANSWER_BYTES).decode(errors="replace")
    return ""
