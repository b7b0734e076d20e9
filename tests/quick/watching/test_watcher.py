"""The two kinds of watch that Linux uses, on real folders."""

import asyncio
import os
import sys

import pytest

from livectx.core.watching.watcher import Watcher
from livectx.plumbing import system
from support.waiting import eventually

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="only Linux uses these watches")


class Owner:
    def __init__(self, watcher):
        self.paths, self.anything = set(), False
        self.watch = watcher.watch(self._heard)

    def _heard(self, changes):
        self.anything |= changes is None
        self.paths.update((change.path, change.is_folder) for change in changes or ())

    def cover(self, *folders):
        for folder in folders:
            self.watch.add(str(folder))
        self.watch.keep_only(set(map(str, folders)))

    async def hears_of(self, path):
        """A portable watch starts in its own time, so the file is written until it is heard of."""
        await eventually(lambda: path.write_text("x") and (str(path), False) in self.paths)


@pytest.fixture(params=["inotify", "portable"])
async def watcher(request, monkeypatch):
    if request.param == "portable":
        monkeypatch.setattr(system, "watch_method", lambda: "watchfiles")
        monkeypatch.setattr("livectx.core.watching.portable._START_MILLISECONDS", 50)
    watcher = Watcher()
    yield watcher
    await watcher.stop()


async def test_each_owner_hears_only_of_its_own_folders(watcher, tmp_path):
    for name in ("a", "b", "shared"):
        (tmp_path / name).mkdir()
    first, second = Owner(watcher), Owner(watcher)
    first.cover(tmp_path / "a", tmp_path / "shared")
    second.cover(tmp_path / "b", tmp_path / "shared")
    for owner in (first, second):
        await owner.hears_of(tmp_path / "shared/file")
    second.anything = False

    (tmp_path / "a/new").mkdir()
    await eventually(lambda: (str(tmp_path / "a/new"), True) in first.paths)
    first.cover(tmp_path / "a", tmp_path / "a/new")
    await first.hears_of(tmp_path / "a/new/file")
    await second.hears_of(tmp_path / "shared/later")
    assert not second.anything
    assert all("/shared" in path for path, _ in second.paths)
    assert (str(tmp_path / "shared/later"), False) not in first.paths


async def test_a_folder_that_is_missing_or_replaced_is_found(watcher, tmp_path):
    owner, folder = Owner(watcher), tmp_path / "a/b"
    owner.cover(folder)
    await owner.hears_of(tmp_path / "file")
    for name in ("first", "second"):
        folder.mkdir(parents=True)
        owner.cover(folder)
        await owner.hears_of(folder / name)
        (tmp_path / "a").rename(tmp_path / name)
    assert watcher.problems() == []


async def test_a_name_that_is_not_utf_8_does_not_end_the_watch(watcher, tmp_path):
    owner = Owner(watcher)
    owner.cover(tmp_path)
    await owner.hears_of(tmp_path / "before")
    owner.anything, odd = False, tmp_path / os.fsdecode(b"caf\xe9")
    odd.touch()
    await eventually(lambda: owner.anything or (str(odd), False) in owner.paths)
    owner.cover(tmp_path)
    await owner.hears_of(tmp_path / "after")


async def test_watches_that_are_added_and_given_up_from_several_threads_leave_the_others_working(tmp_path):
    watcher = Watcher()

    def churn(owner):
        for _ in range(200):
            owner.cover(tmp_path)
            owner.cover()
        owner.cover(tmp_path)

    owners = [Owner(watcher) for _ in range(4)]
    await asyncio.gather(*(asyncio.to_thread(churn, owner) for owner in owners))
    for owner in owners:
        await owner.hears_of(tmp_path / "file")
    await watcher.stop()
