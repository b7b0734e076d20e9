"""Telling from a client's transcripts that it was used, although the daemon heard nothing from its hook.

A prompt counts only if the model answered it, after the hook file last changed and the daemon last started, and over
two minutes after the client's last hook. Excluded projects, and folders that are not on this machine, are left out.
"""

import os
from collections.abc import Iterable
from contextlib import suppress
from datetime import datetime

from livectx.audit.histories import HISTORIES
from livectx.audit.history import PastEvent
from livectx.core.clients.client import Client
from livectx.core.clients.events import Moment
from livectx.core.settings.exclusion import is_excluded
from livectx.core.settings.loading import load_config
from livectx.plumbing.home import Home
from livectx.text.json_text import Json

# A client may note a prompt only after its hook has ended, which without a daemon takes up to 4 s.
_START_MARGIN_SECONDS = 5
# The daemon notes a client's hooks only once a minute.
_FIRED_MARGIN_SECONDS = 120


def unheard_prompt(home: Home, client: Client, status: Json, asked_at: float) -> PastEvent | None:
    """Return a prompt at which the hook should have reached this daemon, and did not. Raises `LivectxError`.

    `asked_at` is when the daemon was asked for `status`, which knows of no later hook.
    """
    # A daemon that is about to be replaced by an upgrade may not say when it began.
    if client.name not in HISTORIES or "hooks_heard_since" not in status:
        return None
    history, since = HISTORIES[client.name], _silent_since(client, status)
    exclude, off = load_config(home).exclude, home.folders_off()
    for session in history.sessions(client.settings_folder(os.environ), since, _ignore):
        # A folder that is not here is another machine's or a container's, which has its own daemon.
        if os.path.isdir(session.folder) and not is_excluded(os.path.realpath(session.folder), exclude, off):
            # A transcript may hold anything, and the audit is the one to report that.
            with suppress(Exception):
                if prompt := _answered_prompt(history.events(session, _ignore), since, asked_at):
                    return prompt
    return None


def _silent_since(client: Client, status: Json) -> float:
    """The time from which the hooks were installed, this daemon ran, and no hook of the client's came."""
    hook_file = client.installer.hook_file(os.environ)
    times = [
        hook_file.stat().st_ctime,
        hook_file.lstat().st_ctime,
        datetime.fromisoformat(status["hooks_heard_since"]).timestamp() + _START_MARGIN_SECONDS,
    ]
    if fired := status["hooks_last_fired"].get(client.name):
        times.append(datetime.fromisoformat(fired).timestamp() + _FIRED_MARGIN_SECONDS)
    return max(times)


def _answered_prompt(events: Iterable[PastEvent], since: float, until: float) -> PastEvent | None:
    """One that the model never got, such as a command of the client's own, may rightly run no hook."""
    prompt = None
    for event in events:
        if event.moment is Moment.PROMPT:
            prompt = event if event.time > since else None
        elif prompt and event.moment in (Moment.STEP, Moment.TURN_END) and event.time < until:
            return prompt
    return None


def _ignore(path: str, reason: str) -> None:
    pass
