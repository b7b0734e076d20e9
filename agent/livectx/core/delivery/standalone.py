"""Answering one hook without the daemon. `livectx-hook` runs this at a session's start, and before a tool call.

It uses the daemon's own database, so it knows of a pause or a rollback, and a later daemon knows what it sent.
It prints the offer's id on one line, and then the reply. It exits 1 if it could not read the rules.
"""

import asyncio
import json
import os
import sys
import time
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from loguru import logger

from livectx.core.clients import CLIENTS
from livectx.core.clients.events import Response
from livectx.core.corrections.proposals import Proposals
from livectx.core.delivery.guarding import GuardsWithoutDaemon
from livectx.core.delivery.handling import HookSetup
from livectx.core.delivery.hook import HookRequest
from livectx.core.delivery.keeper import Reply, SessionKeeper
from livectx.core.delivery.observers import Observers
from livectx.core.delivery.passing import PassingProvider
from livectx.core.delivery.unguarded import note_unguarded, paths_if_unguarded
from livectx.core.delivery.views import Views, provide_rules
from livectx.core.delta.receipts import refused_notice
from livectx.core.project import recorded_ids
from livectx.core.project.settings import ProjectSettings
from livectx.core.project.worker import ProjectWorker
from livectx.core.review.assistant_edits import AssistantEdits
from livectx.core.review.review import ReviewSetup
from livectx.core.settings.config import Config
from livectx.core.settings.loading import load_config, parse_config, with_refused_limits
from livectx.core.sources.registry import Sources
from livectx.core.store.database import Database
from livectx.core.store.sessions import SessionStore
from livectx.hook import TOLD, mark, session_name
from livectx.hook_fallback import may_concern_livectx
from livectx.plumbing.errors import ConfigError, ExcludedError, LivectxError, Problem
from livectx.plumbing.home import Home
from livectx.plumbing.workers import FolderWorkers
from livectx.text.paths import is_within

# The sources are given what is left of the time, less this much for reading files and answering.
_RESERVED_SECONDS = 1.0
_WHILE_REFUSED = (
    "The daemon is not running, so rules and their changes are not being delivered, "
    "and only the `deny` and `ask` guards that the default settings find are in force."
)


class _Projects:
    """Opens a project for one answer, without watching it or writing its outputs."""

    def __init__(self, home: Home, config: Config, database: Database, deadline: float | None) -> None:
        """Without a `deadline`, no source is asked for news."""
        self.folders, self.is_excluded = FolderWorkers(), False
        self._opened: ProjectWorker | None = None
        self._home, self._config, self._database, self._deadline = home, config, database, deadline

    async def open(self, root: str, folder: str | None = None) -> ProjectWorker:
        settings = ProjectSettings.find(root, self._config, self._home.folders_off())
        if settings.excludes(folder or root):
            self.is_excluded = True
            recorded_ids.note_place(self._home.data, root, settings.excludes)
            raise ExcludedError(root)
        sources = Sources(self._home, self._config)
        if self._deadline is not None:
            # One that is slow to answer gives its last good rules.
            await sources.catch_up(max(0, self._deadline - _RESERVED_SECONDS - time.monotonic()))
        review = ReviewSetup(self._database, AssistantEdits(), _RESERVED_SECONDS / 2, Proposals(self._home).move)
        self._opened = ProjectWorker(root, settings, sources, self._database, review)
        return self._opened

    async def paths_if_unguarded(self) -> list[str] | None:
        if self._opened:
            return await self._opened.run(paths_if_unguarded)
        return [] if self.is_excluded else None


async def reply_alone(home: Home, request: HookRequest, notice: str, name: str, note: Path | None) -> Reply | None:
    """`notice` is for the user, and may be empty.

    `name` is the session's in the names of files, and `note` is where to note that it has no guard.
    """
    client, event = request.client, request.event
    try:
        home.create()
        database = Database(home.state)
    except (OSError, LivectxError):
        # A home that cannot be written, as in some containers, costs only the record.
        database = Database()
    guards_database, refusal = database, ""
    try:
        config = load_config(home)
    except ConfigError as error:
        # The defaults may let through what the user's settings would hold. So guards judge the call, but nothing
        # is delivered, and nothing that is read is recorded.
        config, database = with_refused_limits(parse_config({}, home.path, ""), home), Database.copy_of(home.state)
        request = request._replace(event=replace(event, takes_text=False))
        refusal = f"livectx: {refused_notice(str(error))} {_WHILE_REFUSED}"
    views = Views([provide_rules, PassingProvider(home).provide], config.budget.tokens_per_session, is_last_answer=True)
    failures = list[Problem]()
    setup = HookSetup(
        config, views, Observers([GuardsWithoutDaemon(config, guards_database, lambda *_: None)], failures.append)
    )
    # A tool call does not wait for a rule store.
    deadline = None if refusal else 0 if event.can_be_refused else request.deadline
    projects = _Projects(home, config, database, deadline)
    keeper = SessionKeeper(projects, SessionStore(database), setup, home.printed)
    reply = await keeper.take_turn(request) or Reply("", {})
    if failures and event.can_be_refused:
        raise LivectxError(str(failures[0]))
    if note and (paths := await projects.paths_if_unguarded()) is not None:
        folder = event.folder if is_within(event.cwd, event.folder) else event.cwd
        note_unguarded(home, note, folder, paths, request.began_at)
    guards_database.close()
    if projects.is_excluded:
        return Reply("excluded", reply.output)
    if "systemMessage" in client.conversation.reply(event, Response(receipt=refusal or notice)):
        # This is news also to a user who was told that the daemon is not running.
        if refusal:
            notice = refusal if _is_untold(home, f"{name}.refused") else ""
        message = "\n".join(filter(None, (reply.output.get("systemMessage"), notice)))
        if message:
            return Reply(reply.offer, reply.output | {"systemMessage": message})
    return reply if reply.output else None


def _is_untold(home: Home, name: str) -> bool:
    with suppress(OSError):
        return mark(os.fsencode(home.path), TOLD, name.encode())
    return True


def main() -> None:
    logger.remove()
    name, began_at, deadline = sys.argv[1], float(sys.argv[2]), float(sys.argv[3])
    home, data = Home.from_environment(), sys.stdin.buffer.read()
    payload = json.loads(data.decode("utf-8-sig", errors="replace"))
    if (client := CLIENTS.get(name)) is None or (event := client.conversation.event(payload, os.environ)) is None:
        os._exit(0)
    request = HookRequest(client, event, os.environ, time.monotonic(), deadline, began_at)
    note = home.unguarded / session_name(name.encode(), data).decode()
    with suppress(OSError):
        note.unlink()
    # Not `asyncio.run`, which would wait at its end for a thread that still asks the rule store.
    reply = asyncio.new_event_loop().run_until_complete(
        reply_alone(home, request, sys.argv[4], note.name, None if may_concern_livectx(data) else note)
    )
    if reply:
        printed = client.conversation.printed(reply.output) if reply.output else ""
        sys.stdout.buffer.write(f"{reply.offer}\n{printed}".encode(errors="replace"))
        sys.stdout.flush()
    os._exit(0)


if __name__ == "__main__":
    main()
