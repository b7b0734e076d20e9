"""The audit in the Guards view, in a real Chromium."""

import json
from datetime import UTC, datetime

from support.dashboard import go

HTML = "<img src=x onerror=alert(1)><b>bold</b>"
RULES = "# Shop\n\n- Install packages with pnpm, never npm.\n- Never edit `src/generated/`.\n- Be kind.\n"


def write_past_session(box, command):
    call = {"type": "tool_use", "id": "call", "name": "Bash", "input": {"command": command}}
    result = {"type": "tool_result", "tool_use_id": "call", "content": "done"}
    common = {"cwd": str(box.project), "sessionId": "past", "timestamp": datetime.now(UTC).isoformat()}
    entries = (
        {"type": role, "uuid": role, "message": {"role": role, "content": [block]}} | common
        for role, block in (("assistant", call), ("user", result))
    )
    box.write(box.user / ".claude/projects/shop/past.jsonl", "".join(f"{json.dumps(one)}\n" for one in entries))


def test_the_audit_is_shown_as_text_and_a_click_adds_a_guard_unless_the_file_has_changed(box, page, expect):
    box.write("CLAUDE.md", RULES)
    write_past_session(box, f"npm install '{HTML}'")
    box.start().session()
    page.set_viewport_size({"width": 360, "height": 700})
    page.goto(box.dashboard())
    go(page, "Guards")
    page.get_by_role("button", name="Audit shop").click()
    broken, kept = (page.get_by_role("region", name=name) for name in ("Broken", "Kept"))
    expect(broken).to_contain_text("CLAUDE.md:3Install packages with pnpm, never npm.1 time in 1 session")
    expect(broken).to_contain_text(HTML)
    expect(kept).to_contain_text("never broken in 1 session")
    expect(page.get_by_role("region", name="Tokens in every request")).to_contain_text("CLAUDE.md")
    expect(page.locator("main")).to_contain_text("Not judged: 1 statement")
    expect(page.locator("main")).to_contain_text("Stale rules are found only in a git repository.")
    assert page.locator("main img, main b").count() == 0
    assert page.evaluate("document.documentElement.scrollWidth") <= 360

    broken.get_by_role("button", name="Add as a guard").click()
    expect(page.get_by_role("article")).to_contain_text('deny run "npm install"CLAUDE.md:3')
    expect(broken.get_by_role("button")).to_have_count(0)
    marked = RULES.replace("npm.", 'npm. <!-- livectx: deny run "npm install" -->')
    assert (box.project / "CLAUDE.md").read_text() == marked

    box.write("CLAUDE.md", changed := marked.replace("Be kind", "Be brief"))
    kept.get_by_role("button", name="Add as a guard").click()
    expect(page.get_by_role("status")).to_contain_text("its file has changed since")
    assert (box.project / "CLAUDE.md").read_text() == changed
    assert "400" in page.errors.pop()
