"""The watches of macOS and WSL, on real folders."""

import asyncio
import threading

import pytest
import watchfiles

from livectx.core.watching.watcher import Watcher
from livectx.plumbing import system
from support.waiting import eventually


@pytest.fixture
async def watching(monkeypatch):
    """Return a function that starts a watch, and gives the paths that it hears of and what watchfiles was asked."""
    watchers, started, real = [], [], watchfiles.watch

    def record(*folders, **options):
        assert threading.current_thread() is not threading.main_thread()
        started.append((*folders, options["recursive"]))
        return real(*folders, **options)

    monkeypatch.setattr(watchfiles, "watch", record)
    monkeypatch.setattr("livectx.core.watching.polling.POLL_SECONDS", 0.02)
    monkeypatch.setattr("livectx.core.watching.portable._START_MILLISECONDS", 50)

    async def start(name, root, folders, paths):
        monkeypatch.setattr(system, "NAME", name)
        watchers.append(Watcher())
        heard = []
        watch = watchers[-1].watch(lambda news: heard.extend([one.path for one in news] if news else [None]), str(root))
        await asyncio.to_thread(watch.keep_only, set(map(str, folders)), set(map(str, paths)))
        await eventually(lambda: str(root) in heard)
        return watch, heard, started

    yield start
    for watcher in watchers:
        await watcher.stop()


async def hears_of(heard, path):
    heard.clear()
    await eventually(lambda: path.write_text("x") and str(path) in heard)


async def test_macos_has_one_watch_for_a_project_and_drops_events_from_skipped_folders(watching, tmp_path):
    root, outside = tmp_path / "shop", tmp_path / "dotfiles"
    for folder in (root / "node_modules", root / "src", outside):
        folder.mkdir(parents=True)
    (root / ".claude").symlink_to(outside)
    polled = [tmp_path / "CLAUDE.md", root / ".claude/CLAUDE.md"]
    watch, heard, started = await watching("macos", root, ["/", tmp_path, root], polled)
    await hears_of(heard, root / "first")
    watch.add(str(root / "src"))
    heard.clear()
    (root / "node_modules/index.js").write_text("x")
    (root / "src/a").write_text("x")
    await eventually(lambda: str(root / "src/a") in heard)
    assert not any("node_modules/" in path for path in heard if path)
    for path in polled:
        await hears_of(heard, path)
    assert started == [(str(root), True)]

    root.rename(tmp_path / "earlier")
    root.mkdir()
    await eventually(lambda: len(started) == 2)
    await hears_of(heard, root / "second")


@pytest.mark.parametrize(("name", "root"), [("macos", "me"), ("macos", "."), ("macos", "/"), ("wsl", "me/shop")])
async def test_only_named_paths_are_polled_under_wsl_and_in_the_home_folder(
    watching, tmp_path, monkeypatch, name, root
):
    monkeypatch.setenv("HOME", str(tmp_path / "me"))
    (folder := tmp_path / "me/shop").mkdir(parents=True)
    _, heard, started = await watching(name, tmp_path / root, [folder], [folder / "CLAUDE.md"])
    heard.clear()
    (folder / "other").write_text("x")
    (folder / "CLAUDE.md").write_text("x")
    await eventually(lambda: heard)
    assert (set(heard), started) == ({str(folder / "CLAUDE.md")}, [])
