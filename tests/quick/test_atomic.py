"""Replacing a file that another program may be writing."""

import sys

import pytest

from livectx.plumbing.atomic import InUseError, replace_if_unchanged
from support import needs


@pytest.mark.parametrize("after", [b"ours", None])
@pytest.mark.parametrize("before", [b"earlier", None])
def test_a_file_that_changed_since_it_was_read_is_not_replaced(tmp_path, before, after):
    (path := tmp_path / "file").write_bytes(b"theirs")
    with pytest.raises(InUseError):
        replace_if_unchanged(path, before, after)
    assert (list(tmp_path.iterdir()), path.read_bytes()) == ([path], b"theirs")


@pytest.mark.parametrize("platform", [sys.platform, "darwin"])
def test_a_writer_holds_a_file_back_and_a_reader_does_not(tmp_path, monkeypatch, platform):
    if platform != "linux":
        needs.program("lsof")
    monkeypatch.setattr(sys, "platform", platform)
    with (path := tmp_path / "file").open("w"), pytest.raises(InUseError):
        replace_if_unchanged(path, b"", b"ours")
    with path.open():
        replace_if_unchanged(path, b"", b"ours")
    assert path.read_bytes() == b"ours"
