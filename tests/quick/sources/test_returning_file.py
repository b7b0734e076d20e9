"""A file that is away for a moment while its folder is read."""

import time
from pathlib import Path
from unittest import mock

import pytest

from livectx.core.sources.disk import Disk


def test_a_file_that_comes_back_during_a_pass_is_not_taken_for_deleted(tmp_path):
    disk = Disk({str(path := tmp_path / "CLAUDE.md"): "Before."})
    disk.begin()
    assert disk.read(str(path), None) is None
    path.write_text("After.")
    with mock.patch("time.time", return_value=path.stat().st_ctime):
        disk.await_missing_files()
    assert disk.ready_at
    assert disk.last_good == {str(path): "Before."}


@pytest.mark.parametrize("save", [Path.unlink, lambda path: path.write_text("")], ids=["gone", "empty"])
def test_a_save_is_waited_for_where_the_clock_of_the_files_is_behind(tmp_path, save):
    (path := tmp_path / "CLAUDE.md").write_text("Before.")
    disk = Disk()
    with mock.patch("time.time", return_value=time.time() + 3600):
        disk.begin()
        assert disk.read(str(path), None).text == "Before."
        disk.end()
        save(path)
        disk.begin()
        disk.read(str(path), None)
        disk.await_missing_files()
    assert disk.ready_at
    assert disk.last_good == {str(path): "Before."}
