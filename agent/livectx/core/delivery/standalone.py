"""Answering one hook without the daemon. `livectx-hook` runs this as a short-lived process at a session's start.

It uses the daemon's own database, so it knows of a pause or a rollback, and a later daemon knows what it sent.
It prints the offer's id on one line, and then the reply. It exits 1 if it could not read the rules.
"""

import asyncio
import json
import os
import sys
import time

from loguru import logger

from livectx.core.clients import CLIENTS
from livectx.core.clients.events import Response
from livectx.core.delivery.handling import HookSetup
from livectx.core.delivery.hook import HookRequest
from livectx.core.delivery.keeper import Reply, SessionKeeper
from livectx.core.delivery.observers import Observers
from livectx.core.delivery.passing import PassingProvider
from livectx.core.delivery.views import Views, provide_rules
from livectx.core.delta.receipts import refused_notice
from livectx.core.project.settings import ProjectSettings
from livectx.core.project.worker import ProjectWorker
from livectx.core.review.assistant_edits import AssistantEdits
from livectx.core.review.review import ReviewSetup
from livectx.core.settings.config import Config, exclude_in_refused_file, load_config
from livectx.core.settings.exclusion import is_excluded
from livectx.core.sources.registry import Sources
from livectx.core.store.database import Database
from livectx.core.store.sessions import SessionStore
from livectx.plumbing.errors import ConfigError, ExcludedError, LivectxError
from livectx.plumbing.home import Home
from livectx.plumbing.workers import FolderWorkers

# The sources are given what is left of the time, less this much for reading files and answering.
_RESERVED_SECONDS = 1.0


class _Projects:
    """Opens a project for one answer, without watching it or writing its outputs."""

    def __init__(self, home: Home, config: Config, database: Database, deadline: float) -> None:
        self.folders, self.is_excluded = FolderWorkers(), False
        self._home, self._config, self._database, self._deadline = home, config, database, deadline

    async def open(self, root: str, folder: str | None = None) -> ProjectWorker:
        settings = ProjectSettings.find(root, self._config, self._home.folders_off())
        if settings.excludes(folder or root):
            self.is_excluded = True
            raise ExcludedError(root)
        sources = Sources(self._home, self._config)
        # One that is slow to answer gives its last good rules.
        await sources.catch_up(max(0, self._deadline - _RESERVED_SECONDS - time.monotonic()))
        review = ReviewSetup(self._database, AssistantEdits(), _RESERVED_SECONDS / 2)
        return ProjectWorker(root, settings, sources, self._database, review)


async def reply_alone(home: Home, request: HookRequest, notice: str) -> Reply | None:
    """`notice` is for the user, and may be empty."""
    client, event = request.client, request.event
    try:
        home.create()
        database = Database(home.state)
    except (OSError, LivectxError):
        # A home that cannot be written, as in some containers, costs only the record.
        database = Database()
    try:
        config = load_config(home)
    except ConfigError as error:
        # Nothing is delivered, since the defaults may let through what the user's settings would hold.
        if is_excluded(os.path.realpath(event.folder), exclude_in_refused_file(home), home.folders_off()):
            return None
        refusal = f"livectx: {refused_notice(str(error))} Meanwhile rules and their changes are not being delivered."
        output = client.conversation.reply(event, Response(receipt=refusal))
        return Reply("", output) if "systemMessage" in output else None
    views = Views([provide_rules, PassingProvider(home).provide], config.budget.tokens_per_session, is_last_answer=True)
    setup = HookSetup(config, views, Observers((), lambda problem: None))
    projects = _Projects(home, config, database, request.deadline)
    keeper = SessionKeeper(projects, SessionStore(database), setup, home.printed)
    reply = await keeper.take_turn(request) or Reply("", {})
    if projects.is_excluded:
        return Reply("excluded", reply.output)
    if "systemMessage" in client.conversation.reply(event, Response(receipt=notice)):
        message = "\n".join(filter(None, (reply.output.get("systemMessage"), notice)))
        return Reply(reply.offer, reply.output | {"systemMessage": message})
    return reply if reply.output else None


def main() -> None:
    logger.remove()
    name, began_at, deadline = sys.argv[1], float(sys.argv[2]), float(sys.argv[3])
    payload = json.loads(sys.stdin.buffer.read().decode("utf-8-sig", errors="replace"))
    if (client := CLIENTS.get(name)) is None or (event := client.conversation.event(payload, os.environ)) is None:
        os._exit(0)
    request = HookRequest(client, event, os.environ, time.monotonic(), deadline, began_at)
    # Not `asyncio.run`, which would wait at its end for a thread that still asks the rule store.
    reply = asyncio.new_event_loop().run_until_complete(reply_alone(Home.from_environment(), request, sys.argv[4]))
    if reply:
        sys.stdout.buffer.write(f"{reply.offer}\n{json.dumps(reply.output) if reply.output else ''}".encode())
        sys.stdout.flush()
    os._exit(0)


if __name__ == "__main__":
    main()
