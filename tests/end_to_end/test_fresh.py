"""Fresh: a save that finished before a hook started is in that hook's answer."""

import os

import pytest

from support.texts import FILLER, news


@pytest.fixture
def session(box):
    box.configure(refresh={"debounce_seconds": 3600})
    box.write("CLAUDE.md", "Version 000." + FILLER)
    return box.start().session()


def test_each_save_is_in_the_next_answer_even_with_the_same_size_and_time(box, session):
    path = box.project / "CLAUDE.md"
    stamp = path.stat()
    for number in range(1, 15):
        box.write(path, f"Version {number:03}." + FILLER)
        os.utime(path, ns=(stamp.st_atime_ns, stamp.st_mtime_ns))
        assert f"Version {number:03}." in news(session.prompt())
        assert session.receipt == "livectx: CLAUDE.md +1 -1"
        assert session.tool() == ""


def test_a_file_from_the_future_is_read(box, session):
    os.utime(box.write("CLAUDE.md", "Version 001." + FILLER), (2**32, 2**32))
    assert "Version 001." in session.prompt()
