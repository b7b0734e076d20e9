"""A file that is away for a moment while its folder is read."""

from unittest import mock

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
