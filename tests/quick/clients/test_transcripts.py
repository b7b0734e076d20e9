"""Searching a transcript, which its client may cut short or replace at any moment."""

import re

from hypothesis import given
from hypothesis import strategies as st

from livectx.core.clients.transcripts import consult

# With runs this long, marks come to lie across the edges of what is read at a time.
RUNS = st.lists(st.sampled_from([b"mark", b"\n", b"x", b"x" * 8189, b"x" * 16380, b"x" * 300_000]), min_size=1)


@given(RUNS, st.data())
def test_a_search_finds_what_it_would_in_memory(tmp_path_factory, runs, data):
    (path := tmp_path_factory.getbasetemp() / "searched.jsonl").write_bytes(text := b"".join(runs))
    start, end = (data.draw(st.integers(0, len(text))) for _ in range(2))
    for search in ("find", "rfind"):
        found = consult(str(path), lambda file, search=search: getattr(file, search)(b"mark", start, end), None)
        assert found == getattr(text, search)(b"mark", start, end), search
    pattern = re.compile(rb"^mark", re.MULTILINE)
    offsets = consult(str(path), lambda file: [at for at, _ in file.matches(pattern, end)], None)
    assert offsets == [match.start() for match in pattern.finditer(text, 0, end)]


def test_a_transcript_that_is_cut_short_during_a_search_does_no_harm(tmp_path):
    (path := tmp_path / "cut.jsonl").write_bytes(b'{"type":"user"}\n' * 100_000)

    def search(transcript):
        path.write_bytes(b"")
        return list(transcript.recent_entries(b'"user"'))

    assert consult(str(path), search, None) == []
