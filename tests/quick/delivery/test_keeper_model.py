"""Random histories of edits, hooks, lost answers, compactions and restarts, against a model of each context."""

import re
from dataclasses import replace
from unittest import mock

from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, rule

from livectx.core.clients import CLIENTS
from livectx.core.clients.claude_code.client import ClaudeCodeConversation
from livectx.core.delivery.views import provide_rules
from support.texts import items
from support.world import MANAGED, NATIVE, World

SENTENCE = re.compile(r"s\d+z")


def sentences(world, names):
    return set(SENTENCE.findall(" ".join(world.texts(names).values())))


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
        self.world.files[name] = "\n".join(self.world.files.get(name, "").splitlines()[drop:] + [f"- {s}" for s in new])

    @rule(name=st.sampled_from(NATIVE + MANAGED))
    def delete(self, name):
        self.world.files.pop(name, None)

    @rule()
    def restart(self):
        self.world.restart()

    @rule(session=st.sampled_from("ab"), event=st.sampled_from(["step", "step", "compact"]), printed=st.booleans())
    def hook(self, session, event, printed):
        if session not in self.contexts or event == "compact":
            source = "compact" if session in self.contexts else "startup"
            if session in self.contexts:
                self.world.hook(session, "PostToolBatch", printed=False)
            self.contexts[session] = sentences(self.world, NATIVE)
            text = self.world.hook(session, "SessionStart", source=source, printed=printed)
        else:
            text = self.world.hook(session, "PostToolBatch", printed=printed)
        context = self.contexts[session]
        for line in text.splitlines():
            if "withdrawn" not in line:
                assert context.isdisjoint(SENTENCE.findall(line)), "a repeat"
                context.update(SENTENCE.findall(line))
            elif whole := re.search(r"(\S+md)", line):
                context -= {sentence for sentence in context if self.origin[sentence] == whole[1]}
            else:
                context -= set(SENTENCE.findall(line))
        if printed:
            assert context == sentences(self.world, NATIVE + MANAGED)


TestSessions = Sessions.TestCase
TestSessions.settings = settings(stateful_step_count=30)


def test_a_new_provider_needs_no_change_to_delivery():
    notes = items({"note": "The build is red."}, topic="memory", announced=False)
    world = World((provide_rules, lambda session, rule_set, asked: notes.values()))
    world.files["one.md"] = "- s1z"
    text = world.hook("a", "SessionStart")
    assert text == "livectx: rules and memory updated.\n[one.md]\n- s1z\n\n[note]\nThe build is red."
    notes.clear()
    assert world.hook("a", "UserPromptSubmit") == ""


def test_a_client_that_keeps_nothing_gets_its_whole_view_each_time():
    class Forgetful(ClaudeCodeConversation):
        persists = False

    client = replace(CLIENTS["claude-code"], name="forgetful", conversation=Forgetful())
    world = World()
    world.files = {"one.md": "s1z", "CLAUDE.md": "s2z"}
    with mock.patch.dict(CLIENTS, forgetful=client):
        texts = [world.hook("a", name, client=client) for name in ("SessionStart", "UserPromptSubmit")]
    assert [SENTENCE.findall(text) for text in texts] == [["s1z"], ["s1z"]]
