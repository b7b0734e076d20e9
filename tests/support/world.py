"""A keeper with rule files in memory, in place of the daemon and the disk."""

import asyncio
import tempfile
import time
from functools import lru_cache
from pathlib import Path

from livectx.core.clients import CLIENTS
from livectx.core.delivery.handling import HookSetup
from livectx.core.delivery.hook import HookRequest
from livectx.core.delivery.keeper import SessionKeeper
from livectx.core.delivery.observers import Observers
from livectx.core.delivery.views import Views, provide_rules
from livectx.core.project.settings import ProjectSettings
from livectx.core.rules import model
from livectx.core.rules.model import Rule, RuleSet
from livectx.core.settings.config import Config
from livectx.core.store.database import Database
from livectx.core.store.sessions import SessionStore
from livectx.text.blocks import split_blocks

NATIVE, MANAGED = ("CLAUDE.md", "native.md", "deploy.md"), ("one.md", "two.md")
_LOOP = asyncio.new_event_loop()
# Like the daemon, it does not parse an unchanged file again.
_blocks = lru_cache(split_blocks)


class World:
    """Stands in for the registry, for its one project, and for the workers of both."""

    assistant_calls = None

    root, settings = "/", ProjectSettings.of(None, Config(), frozenset())

    def __init__(self, providers=(provide_rules,), observers=()):
        self.files, self.failures, self.database = {}, [], Database()
        self.folders = self.thread = self
        views = Views(providers, Config().budget.tokens_per_session)
        self._setup = HookSetup(Config(), views, Observers(observers, self.failures.append))
        self._start()

    def restart(self):
        self.keeper.let_go(seen_before=float("inf"))
        SessionStore(self.database).prune(seen_before=0)
        self._start()

    def _start(self):
        self.keeper = SessionKeeper(self, SessionStore(self.database), self._setup, Path(tempfile.gettempdir(), "none"))

    async def open(self, root, folder):
        return self

    def of(self, folder):
        return _AtOnce()

    async def run(self, job):
        return job(self)

    def read(self, launch, folders, asked):
        def rules(names, **how):
            texts = self.texts(names).items()
            return tuple(Rule(n, n, t, _blocks(t), **how) for n, t in texts)

        self.rule_set = RuleSet({launch: rules(NATIVE, kind=model.NATIVE, loads="once")}, rules(MANAGED))
        return self.rule_set

    def may_be_rule_file(self, path):
        return False

    def texts(self, names):
        return {name: self.files[name] for name in names if name in self.files}

    def reply(self, payload, *, printed=True, client=CLIENTS["claude-code"]):
        """What the hook would print."""
        event = client.conversation.event({"cwd": "/"} | payload, {"CLAUDE_CODE_ENTRYPOINT": "cli"})
        if reply := _LOOP.run_until_complete(
            self.keeper.take_turn(HookRequest(client, event, {}, time.monotonic(), float("inf"), time.time()))
        ):
            _LOOP.run_until_complete(self.keeper.confirm(reply.offer, printed=printed))
        return reply.output if reply and printed else {}

    def hook(self, session, name, *, printed=True, client=CLIENTS["claude-code"], **fields):
        """The text for the model."""
        output = self.reply({"hook_event_name": name, "session_id": session, **fields}, printed=printed, client=client)
        return output.get("hookSpecificOutput", {}).get("additionalContext", "")


class _AtOnce:
    async def run(self, job):
        return job()

    run_unless_stuck = run
