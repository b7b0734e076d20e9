"""The dashboard in Chromium, with a thousand sessions and 100,000 thoughts."""

import itertools
import os
import statistics
import sys
import time
from collections.abc import Callable, Iterator

from playwright.sync_api import Page, sync_playwright

from figure import Figure
from livectx.memory.database import Memory
from memory_speed import Prose
from support.sandbox import Sandbox
from workbench import DirectSession, installed, ms, percentile


def shown_after(page: Page, action: Callable[[], object], selector: str) -> float:
    started = time.perf_counter()
    action()
    page.evaluate(
        "s => new Promise(function look(done) { document.querySelector(s) ? done() : setTimeout(look, 5, done) })",
        selector,
    )
    return time.perf_counter() - started


def views(page: Page, url: str) -> dict[str, float]:
    def once() -> dict[str, float]:
        page.goto("about:blank")
        return {
            "opens": shown_after(page, lambda: page.goto(url), "a.session"),
            "a session": shown_after(page, page.locator("a.session").first.click, "aside"),
            "threads": shown_after(page, lambda: page.keyboard.press("5"), "a.thread"),
            "a thread": shown_after(page, page.locator("a.thread").first.click, "aside li"),
            "a search": shown_after(page, lambda: page.locator("input").fill(Prose().text(10)), ".note"),
        }

    runs = [once() for _ in range(5)]
    return {name: statistics.median(run[name] for run in runs) for name in runs[0]}


def fill(box: Sandbox, sessions: int, thoughts: int) -> DirectSession:
    prose = Prose()
    with Memory(box.home / "data/memory.db").writing() as writer:
        threads = [writer.put("timeline_threads", {"name": prose.text(3)})["id"] for _ in range(10)]
        for thread in itertools.islice(itertools.cycle(threads), thoughts):
            writer.put("timeline_thoughts", {"thread_id": thread, "content": prose.text(30)})
    return [DirectSession(box) for _ in range(sessions)][-1]


def hook_times(box: Sandbox, session: DirectSession) -> float:
    """The 99th percentile over 15 s in which a rule changes every three."""
    times = []
    for number in range(5):
        box.write("CLAUDE.md", f"Edit {number} at {time.time()}.")
        time.sleep(0.1)
        for _ in range(100):
            started = time.perf_counter()
            session.prompt()
            times.append(time.perf_counter() - started)
            time.sleep(0.03)
    return percentile(times, 99)


def figures() -> Iterator[Figure]:
    if not (browser := os.environ.get("LIVECTX_TEST_BROWSER")):
        print("The dashboard is left out, since LIVECTX_TEST_BROWSER names no Chromium.", file=sys.stderr)
        return
    with installed(200) as box, sync_playwright() as driver:
        page, url = driver.chromium.launch(executable_path=browser).new_page(), box.dashboard()
        fill(box, 10, 1000)
        small = views(page, url)
        page.goto("about:blank")
        session = fill(box, 990, 99_000)
        alone, large = hook_times(box, session), views(page, url)
        measured, baseline = (", ".join(f"{name} {ms(took)}" for name, took in one.items()) for one in (large, small))
        what = "the dashboard, 1,000 sessions and 100,000 thoughts"
        yield Figure(what, measured, f"10 and 1,000: {baseline}", "1 s each", max(large.values()) <= 1)
        page.keyboard.press("Enter")
        page.keyboard.press("1")
        watched = hook_times(box, session)
        yield Figure("a hook while that page is open", ms(watched), f"closed: {ms(alone)}", "50 ms", watched <= 0.05)
