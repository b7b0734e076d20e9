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

from livectx.clients import CLIENTS
from livectx.clients.events import Response
from livectx.clients.mentions import PathFinder
from livectx.clients.values import Json
from livectx.config import load_config
from livectx.delivery.courier import Courier, Reply, Window
from livectx.delivery.providers import provide_rules
from livectx.errors import LivectxError
from livectx.home import Home
from livectx.project.project import Project
from livectx.project.settings import ProjectSettings
from livectx.sources.git import project_root
from livectx.sources.qdrant.store import RuleStore
from livectx.store.database import Database
from livectx.store.session import Offer, Session
from livectx.store.sessions import SessionStore

# The rule store is given what is left of the time, less this much for reading files and answering.
_RESERVED_SECONDS = 1.0


class _Host:
    def __init__(self, home: Home, database: Database, deadline: float) -> None:
        self.config = load_config(home)
        self._home, self._database, self._deadline, self._off = home, database, deadline, home.folders_off()
        self._projects: dict[str, Project] = {}

    def excludes(self, folder: str) -> bool:
        return self._settings(project_root(folder)).excludes(folder)

    def project(self, root: str) -> Project:
        if root not in self._projects:
            self._projects[root] = Project(root, self._settings(root), self._rule_store(), self._database)
        return self._projects[root]

    def delivered(self, session: Session, offer: Offer) -> None:
        """Nobody is listening for events."""

    def _settings(self, root: str) -> ProjectSettings:
        return ProjectSettings.of(root, self._home, self.config, self._off)

    def _rule_store(self) -> RuleStore:
        """One that is slow to answer gives its last good rules."""
        store = RuleStore.from_settings(self.config.qdrant, self._home.snapshot)
        patience = self._deadline - _RESERVED_SECONDS - time.monotonic()
        asyncio.new_event_loop().run_until_complete(store.catch_up(max(0, patience)))
        return store


def answer(home: Home, name: str, payload: Json, window: Window, notice: str) -> Reply | None:
    """`notice` is for the user, and may be empty."""
    if name not in CLIENTS or (event := CLIENTS[name].conversation.event(payload, os.environ)) is None:
        return None
    event = CLIENTS[name].conversation.with_paths(event, PathFinder(event.cwd, "/"))
    try:
        home.create()
        database = Database(home.state)
    except (OSError, LivectxError):
        # A home that cannot be written, as in some containers, costs only the record.
        database = Database()
    host = _Host(home, database, window.deadline)
    courier = Courier(host, SessionStore(database), [provide_rules], home.printed, is_last_answer=True)
    reply = courier.answer(CLIENTS[name], event.without_paths(host.excludes), os.environ, window) or Reply("", {})
    if "systemMessage" in CLIENTS[name].conversation.reply(event, Response(receipt=notice)):
        message = "\n".join(filter(None, (reply.output.get("systemMessage"), notice)))
        return Reply(reply.offer, reply.output | {"systemMessage": message})
    return reply if reply.output else None


def main() -> None:
    logger.remove()
    name, began_at, deadline = sys.argv[1], float(sys.argv[2]), float(sys.argv[3])
    payload = json.loads(sys.stdin.buffer.read().decode("utf-8-sig", errors="replace"))
    reply = answer(Home.from_environment(), name, payload, Window(time.monotonic(), deadline, began_at), sys.argv[4])
    if reply:
        sys.stdout.buffer.write(f"{reply.offer}\n{json.dumps(reply.output)}".encode())
        sys.stdout.flush()
    # A thread that still waits for the rule store must not keep the hook waiting.
    os._exit(0)


if __name__ == "__main__":
    main()
