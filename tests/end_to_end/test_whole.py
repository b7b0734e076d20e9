"""Whole: a save in progress is waited for."""

import os
import threading

import pytest

from support.texts import FILLER


@pytest.fixture
def session(box):
    box.configure(refresh={"debounce_seconds": 3600})
    box.write("CLAUDE.md", "Version 000." + FILLER)
    return box.start().session()


@pytest.mark.parametrize("begin", [os.unlink, lambda path: os.truncate(path, 0), lambda path: os.truncate(path, 90)])
def test_a_save_in_progress_is_waited_for(box, session, begin):
    path, payload = box.project / "CLAUDE.md", session.payload("UserPromptSubmit")
    with box.http() as client:
        # Straight to the socket, since starting a process could outlast the save.
        client.get("/v1/status")
        begin(path)
        finish = threading.Timer(0.005, path.write_text, ["Version 001." + FILLER])
        finish.start()
        reply = client.post("/v1/hooks/claude-code", json=payload).json()
    assert reply["hookSpecificOutput"]["additionalContext"].splitlines()[2:] == [
        'In place of "000", this rule now reads:',
        "Version 001.",
    ]


def test_a_file_that_stays_empty_or_away_is_withdrawn(box, session):
    path = box.write("CLAUDE.md", "")
    assert "withdrawn: all of CLAUDE.md" in session.prompt()
    path.write_text("Back.")
    assert "Back." in session.prompt()
    path.unlink()
    assert "withdrawn: all of CLAUDE.md" in session.prompt()
