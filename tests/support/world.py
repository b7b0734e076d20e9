"""A courier with rule files in memory, in place of the daemon and the disk."""

import tempfile
from pathlib import Path

from livectx.clients import CLIENTS
from livectx.config import Config
from livectx.delivery.courier import Courier, Window
from livectx.delivery.providers import provide_rules
from livectx.rules.model import Rule, RuleSet
from livectx.store.database import Database
from livectx.store.sessions import SessionStore
from livectx.text.blocks import split_blocks

NATIVE, MANAGED = ("CLAUDE.md", "native.md", "deploy.md"), ("one.md", "two.md")


class World:
    config = Config()

    def __init__(self, providers=(provide_rules,)):
        self.files, self.providers = {}, providers
        self.database = Database()
        self._start()

    def restart(self):
        self.courier.let_go(seen_before=float("inf"))
        SessionStore(self.database).prune(seen_before=0)
        self._start()

    def _start(self):
        self.courier = Courier(self, SessionStore(self.database), self.providers, Path(tempfile.gettempdir(), "none"))

    def excludes(self, folder):
        return False

    def delivered(self, session, offer):
        pass

    def project(self, root):
        return self

    def read(self, launch, folders, asked):
        def rules(names, native):
            texts = self.texts(names).items()
            return tuple(Rule(n, n, t, split_blocks(t), native=native, self_loaded=native) for n, t in texts)

        return RuleSet({launch: rules(NATIVE, True)}, rules(MANAGED, False))

    def texts(self, names):
        return {name: self.files[name] for name in names if name in self.files}

    def hook(self, session, name, *, printed=True, client=CLIENTS["claude-code"], **fields):
        payload = {"hook_event_name": name, "session_id": session, "cwd": "/", **fields}
        event = client.conversation.event(payload, {"CLAUDE_CODE_ENTRYPOINT": "cli"})
        if reply := self.courier.answer(client, event, {}, Window(0, float("inf"))):
            self.courier.confirm(reply.offer, printed=printed)
        return reply.output["hookSpecificOutput"]["additionalContext"] if reply and printed else ""
