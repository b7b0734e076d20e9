"""Searching a transcript, which its client may cut short or replace at any moment."""

import os
import re
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from livectx.core.clients.transcripts import Transcript

# With runs this long, marks come to lie across the edges of what is read at a time.
RUNS = st.lists(st.sampled_from([b"mark", b"\n", b"x", b"x" * 8189, b"x" * 16380, b"x" * 300_000]), min_size=1)


@given(RUNS, st.data())
def test_a_search_finds_what_it_would_in_memory(tmp_path_factory, runs, data):
    (path := tmp_path_factory.getbasetemp() / "searched.jsonl").write_bytes(text := b"".join(runs))
    start, end = (data.draw(st.integers(0, len(text))) for _ in range(2))
    pattern, found = re.compile(rb"^mark", re.MULTILINE), None
    with Transcript(str(path)) as file:
        offsets = [at for at, _ in file.matches(pattern, end)]
        found = file.find(b"mark", start, end), file.rfind(b"mark", start, end), offsets
    offsets = [match.start() for match in pattern.finditer(text, 0, end)]
    assert found == (text.find(b"mark", start, end), text.rfind(b"mark", start, end), offsets)


def test_a_transcript_on_a_stuck_disk_holds_up_no_other(tmp_path, monkeypatch):
    (path := tmp_path / "t.jsonl").write_bytes(b"{}\n")
    is_stuck, is_over, pread = threading.Event(), threading.Event(), os.pread

    def first_one_sticks(*arguments):
        if not is_stuck.is_set():
            is_stuck.set()
            is_over.wait()
        return pread(*arguments)

    def end_of_file():
        with Transcript(str(path)) as file:
            return file.end

    monkeypatch.setattr(os, "pread", first_one_sticks)
    with ThreadPoolExecutor() as pool:
        pool.submit(end_of_file)
        try:
            assert is_stuck.wait(10)
            assert pool.submit(end_of_file).result(10) == 3
        finally:
            is_over.set()


def test_a_transcript_that_is_cut_short_during_a_search_does_no_harm(tmp_path):
    (path := tmp_path / "cut.jsonl").write_bytes(b'{"type":"user"}\n' * 100_000)
    found = None
    with Transcript(str(path)) as file:
        assert file.size
        path.write_bytes(b"")
        found = list(file.recent_entries(b'"user"'))
    assert found == []


@pytest.mark.parametrize("make", [str, os.mkdir, os.mkfifo, Path.touch, lambda path: path.write_text("{\n")])
def test_a_transcript_that_cannot_be_used_ends_the_block(tmp_path, make):
    make(path := tmp_path / "t.jsonl")
    found = None
    with Transcript(str(path)) as file:
        found = file.entry_at(0)
    assert found is None
