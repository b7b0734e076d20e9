import asyncio
import os
import shutil
import threading
from unittest import mock

import pytest

from livectx import LivectxError, LiveRefreshManager, RefreshMode, RefreshThrottleConfig, start_live_refresh
from livectx.core.sources import building
from support.sandbox import NO_THROTTLE
from support.waiting import eventually

pytestmark = pytest.mark.each_python


@pytest.fixture
async def begin(box):
    """Starts a manager, whose results gather in its `results`."""
    managers = []

    async def start(output="out/context.md", throttle=None, **options):
        manager = LiveRefreshManager(throttle_config=RefreshThrottleConfig(**NO_THROTTLE | (throttle or {})), **options)
        manager.results = []
        manager.add_refresh_callback(manager.results.append)
        managers.append(manager)
        assert await manager.start(project_root=box.project, output_path=output)
        return manager

    box.write("CLAUDE.md", "First.")
    yield start
    for manager in managers:
        await manager.stop()


def output(box):
    return (box.project / "out/context.md").read_text()


async def test_an_edit_is_published_once_and_a_save_without_a_change_is_not(box, begin):
    manager = await begin()
    assert "First." in output(box)
    hashes = manager.state.last_file_hash, manager.state.last_rules_hash
    box.write("CLAUDE.md", "First.")
    box.write(".livectx/rules/a.md", "Second.")
    (result,) = await eventually(lambda: manager.results)
    assert result.success is True
    assert result.mode == RefreshMode.AUTOMATIC
    assert result.rules_updated == 1
    assert result.changes_detected == [".livectx/rules/a.md"]
    assert "Second." in output(box)
    assert manager.state.last_file_hash != hashes[0]
    assert manager.state.last_rules_hash == hashes[1]
    stats = manager.get_refresh_stats()
    assert (stats["total_refreshes"], stats["refreshes_last_minute"], stats["pending_changes"]) == (1, 1, [])
    assert not (box.home / "data").exists()


async def test_manual_refreshes_skip_the_debounce_and_forced_ones_the_limits(box, begin):
    manager = await begin(throttle={"debounce_seconds": 3600, "min_refresh_interval_seconds": 3600})
    skipped = await manager.refresh_now()
    assert skipped.success is True
    assert skipped.metadata == {"skipped": True}
    assert manager.state.refresh_count == 0
    box.write("CLAUDE.md", "Second.")
    assert (await manager.refresh_now()).changes_detected == ["CLAUDE.md"]
    box.write("CLAUDE.md", "Third.")
    throttled = await manager.refresh_now()
    assert throttled.success is False
    assert throttled.metadata["throttled"] is True
    assert manager.state.pending_changes == {"CLAUDE.md"}
    assert (await manager.refresh_now(force=True)).changes_detected == ["CLAUDE.md"]
    assert (await manager.refresh_now(force=True)).metadata["skipped"]
    await eventually(lambda: len(manager.results) == manager.state.refresh_count == 3)


async def test_a_throttled_change_is_deferred(box, begin):
    manager = await begin(throttle={"min_refresh_interval_seconds": 1})
    await manager.refresh_now(force=True)
    box.write("CLAUDE.md", "Second.")
    await eventually(lambda: "Second." in output(box) and manager.state.refresh_count == 2)
    first, second = manager.state.refresh_history
    assert (second - first).total_seconds() >= 0.99


async def test_an_edit_that_is_undone_is_no_longer_pending(box, begin):
    manager = await begin(throttle={"debounce_seconds": 3600})
    box.write("CLAUDE.md", "Second.")
    await eventually(lambda: manager.state.pending_changes)
    box.write("CLAUDE.md", "First.")
    await eventually(lambda: not manager.state.pending_changes)


async def test_periodic_refreshes_find_what_nothing_watches(box, begin):
    manager = await begin(enable_file_watching=False, enable_periodic_refresh=True, periodic_interval_seconds=0.2)
    box.write("src/CLAUDE.md", "Nested.")
    (result,) = await eventually(lambda: manager.results)
    assert (result.mode, result.changes_detected) == (RefreshMode.PERIODIC, ["src/CLAUDE.md"])


async def test_callbacks_may_fail_or_hang(box, begin):
    manager, release, later = await begin(), threading.Event(), []

    async def hang(result):
        await asyncio.Event().wait()

    async def note(result):
        later.append(result)

    for callback in (lambda result: 1 / 0, lambda result: release.wait(), hang, lambda result: note(result)):
        manager.add_refresh_callback(callback)
    for _ in range(2):
        assert (await manager.refresh_now(force=True)).success
    await eventually(lambda: len(later) == 2)
    await manager.stop()
    release.set()


async def test_a_failed_refresh_reaches_callbacks_and_is_tried_again(box, begin):
    manager = await begin()
    shutil.rmtree(box.project / "out")
    (box.root / "elsewhere").mkdir()
    (box.project / "out").symlink_to(box.root / "elsewhere")
    box.write("CLAUDE.md", "Second.")
    failure = (await eventually(lambda: manager.results))[0]
    assert failure.success is False
    assert "out of the project" in failure.error
    assert list((box.root / "elsewhere").iterdir()) == []
    (box.project / "out").unlink()
    await eventually(lambda: manager.results[-1].success)
    assert "Second." in output(box)


async def test_an_output_that_cannot_be_written_at_the_start_is_reported_and_tried_again(box, begin):
    obstacle = box.write("out", "A file.")
    manager = await begin()
    assert not (await eventually(lambda: manager.results))[0].success
    obstacle.unlink()
    await eventually((box.project / "out/context.md").exists)


async def test_a_hand_edit_of_the_output_is_set_aside(box, begin):
    manager = await begin()
    edited = output(box) + "My own words."
    box.write("out/context.md", edited)
    result = await manager.refresh_now(force=True)
    assert (box.project / result.metadata["edited_output_copied_to"]).read_text() == edited
    assert "My own words." not in output(box)


async def test_the_output_is_never_a_source_and_a_source_never_the_output(box, begin):
    manager = await begin(".claude/rules/context.md")
    box.write("CLAUDE.md", "@.claude/rules/context.md\n\nSecond.")
    await manager.refresh_now(force=True)
    assert (box.project / ".claude/rules/context.md").read_text().count("Second.") == 1
    assert [rule["origin"] for rule in box.json("show")["rules"]] == ["CLAUDE.md"]
    assert "is a source" in (await (await begin("CLAUDE.md")).refresh_now(force=True)).error


async def test_starting_and_stopping(box, monkeypatch):
    monkeypatch.chdir(box.project)
    async with LiveRefreshManager() as manager:
        assert not (await manager.refresh_now()).success
        assert not await manager.start(box.root / "missing")
        assert await manager.start() is True
        assert await manager.start() is False
        await manager.stop()
        assert await manager.start()
    async with await start_live_refresh(project_root=box.project, output_path=box.project / "out/context.md"):
        assert output(box)
    with pytest.raises(LivectxError):
        await start_live_refresh(box.root / "missing")
    assert asyncio.all_tasks() == {asyncio.current_task()}


async def test_the_watcher_survives_renames_checkouts_and_folders_that_come_and_go(box, begin):
    box.git("init")
    box.write(".gitignore", "out")
    box.commit()
    await begin()

    async def arrives(text):
        await eventually(lambda: text in output(box))

    for number in range(3):
        os.replace(box.write("draft", f"Renamed {number}."), box.project / "CLAUDE.md")
        await arrives(f"Renamed {number}.")
    for folder in (".claude/rules/deep", "a/b/c/.claude/rules"):
        for number in range(3):
            shutil.rmtree(box.project / folder.split("/")[0], ignore_errors=True)
            box.write(f"{folder}/x.md", f"Made {folder} {number}.")
            await arrives(f"Made {folder} {number}.")
            box.write(f"{folder}/x.md", f"Edited {folder} {number}.")
            await arrives(f"Edited {folder} {number}.")
    box.git("checkout", "-b", "other")
    box.commit()
    box.git("checkout", "main")
    await eventually(lambda: "First." in output(box) and "Edited" not in output(box))
    box.git("checkout", "other")
    await arrives("Edited a/b/c/.claude/rules 2.")


async def test_the_target_of_a_users_link_is_watched(box, begin):
    target = box.write(box.root / "dotfiles/claude.md", "Old.")
    (box.user / ".claude").mkdir()
    (box.user / ".claude/CLAUDE.md").symlink_to(target)
    await begin()
    for text in ("New.", "Newer."):
        os.replace(box.write(box.root / "dotfiles/draft", text), target)
        await eventually(lambda text=text: text in output(box))


async def test_an_edit_parses_only_that_file_and_only_once_for_all_clients(box):
    for name in ("CLAUDE.md", ".claude/rules/a.md", ".livectx/rules/b.md"):
        box.write(name, f"The text of {name} in {box.root}.")
    async with LiveRefreshManager(enable_file_watching=False) as manager:
        await manager.start(box.project)
        with mock.patch.object(building, "split_blocks", wraps=building.split_blocks) as parse:
            box.write("CLAUDE.md", edited := f"An edit in {box.root}.")
            assert (await manager.refresh_now()).changes_detected == ["CLAUDE.md"]
    assert parse.call_args_list == [mock.call(edited)]


async def test_a_stop_during_a_start_or_a_refresh_leaves_nothing_running_and_writes_nothing_more(box):
    box.write("CLAUDE.md", "Before.")
    before, manager = asyncio.all_tasks(), LiveRefreshManager()
    await asyncio.gather(manager.start(box.project, "context.md"), manager.stop())
    assert asyncio.all_tasks() == before

    await manager.start(box.project, "context.md")
    box.write("CLAUDE.md", "After.")
    result, _ = await asyncio.gather(manager.refresh_now(force=True), manager.stop())
    assert result.success is False
    assert "not running" in result.error
    assert "After." not in (box.project / "context.md").read_text()
