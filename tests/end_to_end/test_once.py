"""Once: a change reaches a session once, and is offered again until the hook confirms it."""

import json
import os
import signal
import sqlite3
import subprocess
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

from support.sandbox import BIN
from support.texts import FILLER
from support.waiting import until

pytestmark = pytest.mark.new_interpreters


@pytest.fixture
def session(box):
    box.configure(refresh={"debounce_seconds": 3600})
    box.write("CLAUDE.md", "Version 000." + FILLER)
    return box.start().session()


def offer_without_confirming(box, session):
    """What a hook does that dies before it prints."""
    with box.http() as client:
        response = client.post("/v1/hooks/claude-code", json=session.payload("UserPromptSubmit"))
    assert response.status_code == 200
    return response.headers["livectx-offer"]


def test_parallel_hooks_deliver_once(box, session):
    for number in range(1, 4):
        box.write("CLAUDE.md", f"Version {number:03}." + FILLER)
        with ThreadPoolExecutor(6) as pool:
            texts = list(pool.map(lambda _: session.tool(), range(6)))
        assert sum(f"Version {number:03}." in text for text in texts) == 1


def test_an_answer_that_was_never_printed_is_offered_again(box, session):
    box.write("CLAUDE.md", "Version 001." + FILLER)
    offer_without_confirming(box, session)
    assert "Version 001." in until(session.prompt)
    assert session.prompt() == ""


def test_an_answer_that_nobody_read_is_offered_again(box, session):
    box.write("CLAUDE.md", "Version 001." + FILLER)
    reader, writer = os.pipe()
    os.close(reader)
    payload = json.dumps(session.payload("UserPromptSubmit")).encode()
    subprocess.run([BIN / "livectx-hook", "claude-code"], input=payload, stdout=writer, env=box.env, check=True)
    os.close(writer)
    assert "Version 001." in session.prompt()


@pytest.mark.each_python
def test_a_killed_daemon_loses_and_repeats_nothing(box, session):
    box.write("CLAUDE.md", "Version 001." + FILLER)
    assert "Version 001." in session.prompt()
    box.kill()
    box.write(".claude/rules/new.md", "Written meanwhile.")
    box.start()
    assert session.prompt() == "livectx: rules updated.\n[.claude/rules/new.md]\nWritten meanwhile."
    assert len(box.json("sent", session.id[:8])) == 2


def test_a_daemon_killed_between_printing_and_confirming_repeats_nothing(box, session):
    box.write("CLAUDE.md", "Version 001." + FILLER)
    reader, writer = os.pipe()
    os.set_blocking(writer, False)
    filled = os.write(writer, bytes(2**20))
    os.set_blocking(writer, True)
    # The pipe is full, so the hook stalls with the answer in its hands.
    hook = subprocess.Popen([BIN / "livectx-hook", "claude-code"], stdin=subprocess.PIPE, stdout=writer, env=box.env)
    os.close(writer)
    hook.stdin.write(json.dumps(session.payload("UserPromptSubmit")).encode())
    hook.stdin.close()
    with closing(sqlite3.connect(box.home / "data/state.db")) as database:
        until(lambda: database.execute("SELECT 1 FROM sessions WHERE state LIKE '%Version 001.%'").fetchall())
    box.status()
    box.daemon.send_signal(signal.SIGKILL)
    with open(reader, "rb") as pipe:
        printed = pipe.read()[filled:]
    hook.wait()
    box.daemon.wait()
    box.start()
    assert (b"Version 001." in printed) + ("Version 001." in session.prompt()) == 1


def test_a_damaged_database_is_set_aside_and_ledgers_become_unknown(box, session):
    box.stop()
    box.write(box.home / "data/state.db", b"not a database" * 100)
    box.start()
    assert "was damaged" in box.problems()
    assert "CLAUDE.md now reads as follows" in session.prompt()


def test_a_hook_that_gave_up_on_a_frozen_daemon_costs_no_change(box, session):
    box.write("CLAUDE.md", "Version 001." + FILLER)
    box.daemon.send_signal(signal.SIGSTOP)
    assert session.prompt() == ""
    assert "not answering" in session.receipt
    box.daemon.send_signal(signal.SIGCONT)
    assert "Version 001." in session.prompt()


def test_old_text_that_a_summary_may_have_kept_is_sent_if_it_comes_back_into_force(box):
    rule = box.write(".livectx/rules/a.md", "Use tabs." + FILLER)
    session = box.start().session()
    box.write(rule, "Use spaces." + FILLER)
    session.prompt()
    # The compaction's own answer never reaches the model.
    with box.http() as client:
        offer = client.post("/v1/hooks/claude-code", json=session.payload("SessionStart.compact")).headers
        client.delete(f"/v1/offers/{offer['livectx-offer']}").raise_for_status()
    box.kill()
    box.write(rule, "Use tabs." + FILLER)
    answer = box.start() and session.prompt()
    assert "\nUse tabs." in answer
    assert '"Use tabs.' not in answer
    assert session.prompt() == ""
