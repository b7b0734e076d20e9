"""A new rule source and a new observer are each a class and a line in a registry. No other module knows of them."""

import json

import pytest

from support.sandbox import PAYLOADS
from support.waiting import until

ADDITIONS = '''
import asyncio, os, pathlib, sys

if "run" in sys.argv:
    from livectx.core.clients.events import Moment
    from livectx.core.clients.events import Response
    from livectx.daemon.observers import OBSERVERS
    from livectx.plumbing.errors import Problem
    from livectx.core.services import Listeners, health_of
    from livectx.core.sources.building import RuleLocation
    from livectx.core.sources.folders import rule_from_markdown
    from livectx.core.sources.registry import SOURCES
    from livectx.core.sources.source import Source

    class Wiki(Source):
        """Polls a page that stands for some server."""

        name, prefix = "wiki", "wiki:"

        def __init__(self, home, config):
            self.listeners, self._page, self._text = Listeners(), pathlib.Path(os.environ["HOME"], "page"), ""

        def revision(self):
            return self._text

        def rules(self, scan):
            if self._text == "Raise.":
                raise RuntimeError
            return [rule_from_markdown(scan, RuleLocation("wiki:page", None, None, personal=True), self._text)]

        async def catch_up(self, patience):
            if self._page.exists() and (text := self._page.read_text()) and text != self._text:
                self._text = text
                self.listeners.tell()

        async def run(self):
            while True:
                await self.catch_up(0)
                await asyncio.sleep(0.05)

        def problems(self):
            return [] if self._page.exists() else [Problem("wiki", "has no page")]

        def health(self):
            return [health_of("wiki", self.problems(), "the page")]

    class Warden:
        name, sees_skipped_subagents = "warden", False

        def __init__(self, resources):
            pass

        def observe(self, hook):
            event = hook.event
            if event.prompt == "Raise.":
                raise RuntimeError
            if event.moment is Moment.TURN_END:
                return Response(refusal="Run the tests first.")
            return Response(refusal="Not that.") if any("rm" in action.script for action in event.actions) else None

    SOURCES["wiki"] = Wiki
    OBSERVERS.append(Warden)
'''


@pytest.fixture
def page(box):
    box.env["PYTHONPATH"] = str(box.write(box.root / "site/sitecustomize.py", ADDITIONS).parent)
    yield box.write(box.user / "page", "Write in plain words.")
    (box.home / "data/logs/livectx.log").unlink()


def test_a_new_source_reaches_sessions_refreshes_status_and_metrics(box, page):
    box.write(".livectx/rules/a.md", "Ask first.")
    session = box.start().session()
    assert "[wiki:page]\nWrite in plain words." in session.opening
    with box.events() as events:
        page.write_text("Write in short words.")
        (event,) = until(lambda: events)
    assert (event["changes_detected"], event["triggers"]) == (["wiki:page"], ["on_rule_update"])
    assert "short words" in session.prompt()

    page.write_text("Raise.")
    until(lambda: "wiki: failed (RuntimeError), so its last good rules stay" in box.problems())
    box.write(".livectx/rules/b.md", "Test first.")
    assert session.prompt() == "livectx: rules updated.\n[.livectx/rules/b.md]\nTest first."
    page.unlink()
    assert "wiki: has no page" in box.status()["problems"]
    with box.http() as client:
        assert 'livectx_source_up{source="wiki"} 0.0' in client.get("/metrics").text


def test_a_new_observer_can_refuse_and_its_failure_stops_no_delivery(box, page):
    session = box.start().session()
    common = session.fields | {"tool_name": "Bash", "tool_input": {"command": "rm -r build"}}
    assert box.hook(common | {"hook_event_name": "PreToolUse"})["hookSpecificOutput"] == {
        "hookEventName": "PreToolUse",
        "permissionDecision": "deny",
        "permissionDecisionReason": "Not that.",
    }
    assert box.hook(common | {"hook_event_name": "PreToolUse", "tool_input": {"command": "ls"}}) == {}
    assert box.hook(common | {"hook_event_name": "PostToolUse"}) == {}
    assert box.hook(common | {"hook_event_name": "Stop"}) == {"decision": "block", "reason": "Run the tests first."}
    before_tool = (
        json.loads((PAYLOADS / "gemini-cli/AfterTool.json").read_text()) | common | {"tool_name": "run_shell_command"}
    )
    refusal = box.hook(before_tool | {"hook_event_name": "BeforeTool"}, "gemini-cli")
    assert refusal == {"decision": "deny", "reason": "Not that."}

    box.write(".livectx/rules/b.md", "Test first.")
    assert "Test first." in session.prompt("Raise.")
    assert "warden: failed at a hook" in box.problems()
