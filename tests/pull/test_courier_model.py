"""Random histories of edits, hooks, lost answers, compactions and restarts, against a model of each context."""

import re
import tempfile
from pathlib import Path
from unittest import mock

from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, rule

from livectx.clients import CLIENTS
from livectx.clients.claude_code import ClaudeCode
from livectx.config import Config
from livectx.delivery.courier import Courier, Window
from livectx.delivery.providers import provide_rules
from livectx.rules.model import Rule, RuleSet
from livectx.store.database import Database
from livectx.store.sessions import SessionStore
from livectx.text.blocks import split_blocks
from support.texts import items

SENTENCE = re.compile(r"s\d+z")
NATIVE, MANAGED = ("CLAUDE.md", "native.md"), ("one.md", "two.md")


class World:
    """Stands in for the daemon and the disk."""

    config = Config()

    def __init__(self, providers=(provide_rules,)):
        self.files, self.providers = {}, providers
        self.database = Database()
        self.restart()

    def restart(self):
        self.courier = Courier(self, SessionStore(self.database), self.providers, Path(tempfile.gettempdir(), "none"))

    def excludes(self, folder):
        return False

    def delivered(self, session, offer):
        pass

    def project(self, root):
        return self

    def read(self, launch, folders, asked):
        def rules(names, native):
            texts = {name: "\n".join(f"- {s}" for s in self.files[name]) for name in names if name in self.files}
            return tuple(Rule(n, n, t, split_blocks(t), native=native, self_loaded=native) for n, t in texts.items())

        return RuleSet({launch: rules(NATIVE, True)}, rules(MANAGED, False))

    def hook(self, session, name, *, printed=True, client=CLIENTS["claude-code"], **fields):
        event = client.event({"hook_event_name": name, "session_id": session, "cwd": "/", **fields}, {})
        if reply := self.courier.answer(client, event, {}, Window(0, float("inf"))):
            self.courier.confirm(reply.offer, printed=printed)
        return reply.output["hookSpecificOutput"]["additionalContext"] if reply and printed else ""

    def sentences(self, names):
        return {sentence for name in names for sentence in self.files.get(name, ())}


class Sessions(RuleBasedStateMachine):
    def __init__(self):
        super().__init__()
        self.world, self.fresh = World(), 0
        self.origin, self.contexts = {}, {}

    @rule(name=st.sampled_from(NATIVE + MANAGED), drop=st.integers(0, 2), add=st.integers(0, 3))
    def edit(self, name, drop, add):
        new = [f"s{self.fresh + n}z" for n in range(add)]
        self.fresh += add
        self.origin |= dict.fromkeys(new, name)
        self.world.files[name] = self.world.files.get(name, [])[drop:] + new

    @rule(name=st.sampled_from(NATIVE + MANAGED))
    def delete(self, name):
        self.world.files.pop(name, None)

    @rule()
    def restart(self):
        self.world.courier.let_go(seen_before=float("inf"))
        SessionStore(self.world.database).prune(seen_before=0)
        self.world.restart()

    @rule(session=st.sampled_from("ab"), event=st.sampled_from(["step", "step", "compact"]), printed=st.booleans())
    def hook(self, session, event, printed):
        if session not in self.contexts or event == "compact":
            source = "compact" if session in self.contexts else "startup"
            self.contexts[session] = self.world.sentences(NATIVE)
            text = self.world.hook(session, "SessionStart", source=source, printed=printed)
        else:
            text = self.world.hook(session, "PostToolBatch", printed=printed)
        context = self.contexts[session]
        for line in text.splitlines():
            if "withdrawn" not in line:
                assert context.isdisjoint(SENTENCE.findall(line)), "a repeat"
                context.update(SENTENCE.findall(line))
            elif whole := re.search(r"(?:all|text) of (\S+md)", line):
                context -= {sentence for sentence in context if self.origin[sentence] == whole[1]}
            else:
                context -= set(SENTENCE.findall(line))
        if printed:
            assert context == self.world.sentences(NATIVE + MANAGED)


TestSessions = Sessions.TestCase
TestSessions.settings = settings(stateful_step_count=30)


def test_a_new_provider_needs_no_change_to_delivery():
    notes = items({"note": "The build is red."}, topic="memory", announced=False)
    world = World((provide_rules, lambda session, rule_set: notes.values()))
    world.files["one.md"] = ["s1z"]
    text = world.hook("a", "SessionStart")
    assert text == "livectx: rules and memory updated.\n[one.md]\n- s1z\n\n[note]\nThe build is red."
    notes.clear()
    assert world.hook("a", "UserPromptSubmit") == ""


def test_a_client_that_keeps_nothing_gets_its_whole_view_each_time():
    class Forgetful(ClaudeCode):
        name, persists = "forgetful", False

    world = World()
    world.files = {"one.md": ["s1z"], "CLAUDE.md": ["s2z"]}
    with mock.patch.dict(CLIENTS, forgetful=Forgetful()):
        texts = [world.hook("a", name, client=Forgetful()) for name in ("SessionStart", "UserPromptSubmit")]
    assert [SENTENCE.findall(text) for text in texts] == [["s1z"], ["s1z"]]
