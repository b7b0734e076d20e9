"""The commands `run`, `start` and `stop`."""

import os
import signal
import time
from collections.abc import Callable
from contextlib import suppress

import click

from livectx.cli.options import FOLDER
from livectx.cli.overview import livectx
from livectx.plumbing import connection, system
from livectx.plumbing.errors import ConfigError, LivectxError, NewerFormatError, NotRunningError
from livectx.plumbing.home import Home
from livectx.plumbing.locks import daemon_pid, take_daemon_lock

_START_SECONDS = 60
_STOP_SECONDS = 10


@livectx.command()
@click.argument("projects", nargs=-1, type=FOLDER, metavar="[PROJECT]...")
@click.option("--output", metavar="FILE", help="Write each PROJECT's rules to this file, relative to the project.")
@click.option("--mqtt", metavar="URL", help="Publish refreshes to this broker.")
@click.option("--quiet", is_flag=True, help="Log only to the log file.")
def run(projects: tuple[str, ...], output: str | None, mqtt: str | None, quiet: bool) -> None:
    """Run the daemon in the foreground.

    Each PROJECT is watched as well as those in config.yaml.

    Example: livectx run . --output .claude/context.md
    """
    if output and len(projects) > 1 and os.path.isabs(output):
        raise click.UsageError("Several projects cannot share one --output; give a relative path.")
    home = Home.from_environment()
    take_daemon_lock(home)
    # Until the daemon handles these, they must not end it.
    for number in (signal.SIGHUP, signal.SIGUSR1):
        signal.signal(number, signal.SIG_IGN)
    from livectx.daemon.server import serve
    from livectx.daemon.services.config_file import Overrides

    try:
        serve(home, Overrides(projects or ((os.getcwd(),) if output else ()), output, mqtt), quiet=quiet)
    except (ConfigError, NewerFormatError) as error:
        if not system.was_started_by_launchd():
            raise
        # Neither mends itself, and launchd would start the daemon again after any exit status but 0.
        click.echo(str(error), err=True)


@livectx.command()
def start() -> None:
    """Start the daemon in the background, through the login service if there is one.

    Example: livectx start
    """
    home = Home.from_environment()
    running = daemon_pid(home) is not None
    click.echo(f"livectx is {'already ' if running else ''}running (pid {start_daemon(home)}).")


@livectx.command()
def stop() -> None:
    """Stop the daemon.

    Example: livectx stop
    """
    if not stop_daemon(Home.from_environment()):
        raise NotRunningError
    click.echo("livectx has stopped.")


def start_daemon(home: Home) -> int:
    """Return the daemon's process id once it answers."""
    import subprocess

    from livectx.core.settings.loading import load_config
    from livectx.setup.service import daemon_command, login_service

    load_config(home)
    home.create()
    errors, child = home.start_errors, None
    if managed := (service := login_service(home)).is_in_charge() and daemon_pid(home) is None:
        service.start()
    deadline = time.monotonic() + _START_SECONDS
    while time.monotonic() < deadline:
        with suppress(NotRunningError):
            return int(connection.get(home, "/v1/status")["pid"])
        if daemon_pid(home) is None and child is None and not managed:
            with errors.open("wb") as log:
                child = subprocess.Popen(
                    daemon_command(),
                    stdin=subprocess.DEVNULL,
                    stdout=log,
                    stderr=log,
                    cwd="/",
                    env={**os.environ, "LIVECTX_HOME": str(home.path)},
                    start_new_session=True,
                )
        elif child and child.poll() is not None and daemon_pid(home) is None:
            last_line = errors.read_text(errors="replace").strip().rpartition("\n")[2]
            raise LivectxError(last_line or "The daemon ended at once; run `livectx run` to see why.")
        time.sleep(0.05)
    raise LivectxError(f"The daemon did not answer in {_START_SECONDS} s; {home.log} may say why.")


def stop_daemon(home: Home) -> bool:
    """Return whether one was running."""
    from livectx.setup.service import login_service

    pid = daemon_pid(home)
    if (service := login_service(home)).is_in_charge():
        service.stop()
    if pid is None or daemon_pid(home) != pid:
        return pid is not None
    # What it has stored is safe even if it has to be killed.
    for number in (signal.SIGTERM, signal.SIGKILL):
        with suppress(ProcessLookupError):
            os.kill(pid, number)
        if _wait_until(_STOP_SECONDS, lambda: daemon_pid(home) != pid):
            return True
    raise LivectxError(f"The daemon (pid {pid}) does not end; check for a file system that hangs.")


def _wait_until(seconds: float, condition: Callable[[], bool]) -> bool:
    deadline = time.monotonic() + seconds
    while not condition() and time.monotonic() < deadline:
        time.sleep(0.02)
    return condition()
