"""`doctor` can tell from a real client's transcripts that it was used without its hook."""

import os
import time

import pytest

from driver import SESSIONS, client_of
from livectx.core.clients import CLIENTS
from livectx.plumbing.home import Home
from livectx.setup.silent_hooks import unheard_prompt
from livectx.text.measure import timestamp
from support import needs
from support.waiting import until


@pytest.mark.parametrize("name", ["claude-code", "opencode-2"])
def test_a_turn_that_ran_no_hook_is_found(box, monkeypatch, name):
    client, status = CLIENTS[client_of(name)], {"hooks_heard_since": timestamp(0), "hooks_last_fired": {}}
    with SESSIONS[name](needs.client(name), box.project, box.user) as session, monkeypatch.context() as patch:
        box.write(client.installer.hook_file(box.env), "{}")
        session.send("Go.", session.shell())
        patch.setattr(os, "environ", box.env)
        until(lambda: unheard_prompt(Home.from_environment(), client, status, time.time()))
        status["hooks_last_fired"] = {client.name: timestamp(time.time())}
        assert unheard_prompt(Home.from_environment(), client, status, time.time()) is None
