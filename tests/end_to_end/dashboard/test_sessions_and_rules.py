"""What the views Sessions and Rules say is true, in a real Chromium. The tests share one daemon and one page."""

import itertools
import json
import re
import tempfile
from contextlib import closing
from urllib.parse import urlencode

import pytest

from livectx.text.measure import estimate_tokens
from support import needs
from support.sandbox import PAYLOADS, Sandbox
from support.texts import FILLER
from support.waiting import until

HTML = "<img src=x onerror=alert(1)>"


@pytest.fixture(scope="module")
def box(forks):
    with tempfile.TemporaryDirectory(prefix="lc") as root, closing(Sandbox(root, forks.popen)) as sandbox:
        sandbox.write(".livectx/rules/sql.md", "---\nglobs: '*.sql'\n---\nName each index.")
        mirrored = {"path": str(sandbox.project), "mirrors": ["cursor"]}
        sandbox.configure(budget={"tokens_per_session": 400}, projects=[mirrored])
        yield sandbox.start()


@pytest.fixture(scope="module")
def page(box):
    with needs.library("playwright.sync_api").sync_playwright() as driver:
        page, errors = driver.chromium.launch(executable_path=needs.browser(), env=box.env).new_page(), []
        page.on("pageerror", lambda error: errors.append(str(error)))
        page.goto(box.dashboard())
        yield page
        assert errors == []


@pytest.fixture
def expect():
    expect = needs.library("playwright.sync_api").expect
    expect.set_options(timeout=30_000)
    return expect


def visit(page, view, **query):
    """It asks the daemon at once, so that no test waits for the page's next poll."""
    page.evaluate("to => { location.hash = to; dispatchEvent(new Event('stale')) }", f"#/{view}?{urlencode(query)}")


def open_session(page, session):
    visit(page, "sessions", session=f"claude-code {session.id}")


def reason(page, origin):
    return page.locator(".holding", has_text=origin)


def start_codex(box, folder, session_id):
    fields = {"session_id": session_id, "cwd": str(folder), "transcript_path": str(box.root / "none.jsonl")}
    for sample in ("SessionStart", "UserPromptSubmit"):
        box.hook(json.loads((PAYLOADS / "codex" / f"{sample}.json").read_text()) | fields, "codex")


def test_status_and_the_page_count_only_the_tokens_that_are_in_each_request(box, page, expect):
    folder = box.root / "costly"
    box.write(folder / "CLAUDE.md", "Use tabs.")
    box.write(folder / ".claude/rules/go.md", "---\npaths: '*.go'\n---\nRun gofmt." + FILLER)
    box.session(cwd=folder)
    (project,) = (one for one in box.status()["projects"] if one["path"] == str(folder))
    tokens = estimate_tokens("Use tabs.")
    assert project["tokens_per_request"]["claude-code"] == tokens
    assert project["tokens"] > tokens
    assert f"2 rules, {tokens} tokens in each request of claude-code" in box.run("status").stdout
    visit(page, "rules", project=folder)
    expect(page.locator(".heading").first).to_contain_text(f"2 rules · {tokens} tokens in each request of Claude Code")


def test_a_session_shows_what_it_lacks_itself_and_what_it_is_due_to_lose(box, page, expect):
    folder = box.root / "lacking"
    box.write(folder / "CLAUDE.md", "Use tabs." + FILLER)
    gone = box.write(folder / ".livectx/rules/gone.md", "Deploy on Fridays.")
    box.write(folder / ".livectx/rules/narrowed.md", "Write short commit subjects.")
    session = box.session(cwd=folder)
    box.write(folder / "CLAUDE.md", f"Use {HTML}." + FILLER)
    box.write(folder / ".livectx/rules/narrowed.md", "---\nclients: codex\n---\nWrite short commit subjects.")
    box.write(folder / ".livectx/rules/elsewhere.md", "---\nglobs: '*.go'\n---\nRun gofmt.")
    gone.unlink()
    open_session(page, session)
    page.get_by_text("See what it lacks").click()
    expect(page.locator("ins")).to_have_text([f"+ Use {HTML}."])
    removed = ["- Deploy on Fridays.", "- Use tabs.", "- Write short commit subjects."]
    assert sorted(page.locator("del").all_inner_texts()) == removed
    for origin in ("gone.md", "narrowed.md"):
        expect(reason(page, origin).locator(".state")).to_have_text("still has")
    expect(reason(page, "elsewhere.md").locator(".state")).to_have_text("lacks")
    expect(page.locator("aside h2")).to_have_text(["Claude Code in lacking", "What it holds", "What it was sent"])


def test_an_open_panel_follows_the_files_during_a_pause(box, page, expect):
    folder = box.root / "paused"
    box.write(folder / "CLAUDE.md", "Use tabs.")
    session = box.session(cwd=folder)
    with box.http() as client:
        client.post("/v1/pause", json={"project": str(folder)}).raise_for_status()
    open_session(page, session)
    expect(page.locator("aside")).to_contain_text(session.id)
    box.write(folder / ".livectx/rules/new.md", "Run the linter.")
    open_session(page, session)
    expect(reason(page, "new.md")).to_contain_text("since the project is paused")
    expect(page.locator(".facts .state.warn")).to_have_text("edit held")


def test_a_session_is_not_current_while_a_file_cannot_be_read(box, page, expect):
    folder = box.root / "unreadable"
    box.write(folder / "CLAUDE.md", "Use tabs.")
    open_session(page, session := box.session(cwd=folder))
    expect(page.locator(".facts .state.good")).to_have_text("current")
    box.write(folder / "CLAUDE.md", b"Use \0 spaces.")
    open_session(page, session)
    expect(page.locator(".facts")).to_contain_text("file unreadable: CLAUDE.md")


def test_a_touched_path_stays_touched_after_a_compaction(box, page, expect):
    folder = box.root / "compacted"
    box.write(folder / ".claude/rules/py.md", "---\npaths: ['*.py']\n---\nAnnotate types.")
    session = box.session(cwd=folder)
    session.touch(folder / "a.py")
    session.compact()
    open_session(page, session)
    expect(reason(page, "py.md")).to_contain_text(
        f"touched {folder}/a.py, but its client has not loaded the rule since the last compaction"
    )

    # Cursor loads a mirror by itself, as Claude Code loads its own file.
    until(lambda: list(box.project.glob(".cursor/rules/**/*.mdc")))
    fields = {"conversation_id": "c", "cursor_version": "2.4", "workspace_roots": [str(box.project)]}
    read = {"tool_name": "Read", "tool_input": {"file_path": str(box.project / "a.sql")}}
    for event, call in (("sessionStart", {}), ("postToolUse", read), ("preCompact", {})):
        box.hook(fields | call | {"hook_event_name": event}, "cursor")
    visit(page, "sessions", session="cursor c")
    expect(reason(page, "sql.md")).to_contain_text(f"touched {box.project}/a.sql, but its client has not loaded")


def test_the_budget_shows_in_a_sessions_state_and_each_panel_starts_at_its_top(box, page, expect):
    folder = box.root / "large"
    for number in range(20):
        box.write(folder / f".livectx/rules/{number}.md", f"Rule {number} has many words. " * 10)
    first, second = box.session(cwd=folder), box.session(cwd=folder)
    open_session(page, first)
    expect(page.get_by_role("link", name=first.id[:8]).locator(".state.warn")).to_have_text("over budget")
    expect(page.locator("aside")).to_contain_text(first.id)
    expect(page.locator("aside")).to_contain_text(re.compile(r"held back by the budget: it has \d+ tokens"))
    assert page.locator("aside").evaluate("panel => (panel.scrollTop = 300, panel.scrollTop)") == 300
    page.get_by_role("link", name=second.id[:8]).click()
    expect(page.locator("aside")).to_contain_text(second.id)
    expect(page.locator("aside")).to_have_js_property("scrollTop", 0)


def test_sessions_and_projects_that_begin_alike_are_told_apart_and_unshared_files_are_named(box, page, expect):
    ids = {"work": "01a2ad0a-714b-7913-be02-94ac7c641e85", "play": "01a2ad0a-8373-75c1-a0c1-0220b49ab33d"}
    for parent, session_id in ids.items():
        box.write(box.root / parent / "api/CLAUDE.md", "Use tabs.")
        box.write(box.root / parent / "api/.livectx/rules/a.md", f"This is {parent}.")
        start_codex(box, box.root / parent / "api", session_id)
    visit(page, "sessions", q="codex")
    expect(page.locator(".who code")).to_have_text(["b49ab33d", "7c641e85"])
    assert "7c641e85" in box.run("status").stdout
    assert [one["session"] for one in box.json("sent", "7c641e85")] == [ids["work"]]

    hint = "Codex works here without CLAUDE.md. Run livectx share CLAUDE.md."
    page.get_by_role("link", name="7c641e85").click()
    expect(page.locator("aside .notice")).to_have_text(hint)
    page.get_by_role("link", name="work/api").click()
    page.get_by_role("navigation", name="Projects").get_by_role("link", name="play/api").click()
    expect(page.get_by_role("heading", name="play/api")).to_be_visible()
    expect(page.locator(".notice")).to_have_text(hint)
    names = page.evaluate("import('./words.js').then(({ clientName }) => ['qwen-code', 'pi'].map(clientName))")
    assert names == ["Qwen Code", "pi"]


def test_the_timeline_opens_the_chosen_diff_and_says_what_resume_will_send(box, page, expect):
    folder = box.root / "edited"
    box.write(folder / "CLAUDE.md", "Good.")
    box.session(cwd=folder)
    for text in ("Bad.", "Good.", "Bad."):
        box.write(folder / "CLAUDE.md", text)
        box.status()
    visit(page, "rules", project=folder)
    steps = page.locator(".timeline li")
    expect(steps).to_have_count(4)
    steps.nth(2).get_by_role("link", name="Diff").click()
    expect(steps.nth(2).locator("ins")).to_have_text("+ Bad.")
    steps.nth(1).get_by_role("button", name="Roll back to this version").click()
    expect(page.locator(".notice")).to_contain_text("The files still hold version")
    page.get_by_role("link", name="See the change").click()
    expect(page.locator(".card", has_text="From").locator("ins")).to_have_text("+ Bad.")
    box.write(folder / "CLAUDE.md", "Mended.")
    expect(page.locator(".card", has_text="From").locator("ins")).to_have_text("+ Mended.")
    page.get_by_role("button", name="Resume").click()
    expect(page.locator(".diff")).to_have_count(0)
    expect(page.locator(".notice")).to_have_count(0)


def test_the_timeline_marks_a_rollback_and_names_the_own_files_that_it_leaves(box, page, expect):
    folder, own = box.root / "mixed", box.write(box.home / "rules/mine.md", "Be brief.")
    box.write(folder / "CLAUDE.md", "Good.")
    box.session(cwd=folder)
    own.write_text("Be thorough.")
    box.write(folder / "CLAUDE.md", "Bad.")
    box.status()
    visit(page, "rules", project=folder)
    expect(page.get_by_role("heading", name="mixed")).to_be_visible()
    first = page.locator(".timeline li", has_text="First version")
    first.get_by_role("button", name="Roll back to this version").click()
    expect(first.get_by_text("in force", exact=True)).to_be_visible()
    expect(first).to_contain_text(
        "Not rolled back, since your own files are for all projects: ~/.livectx/rules/mine.md."
    )
    own.unlink()


def test_enter_opens_and_escape_closes_on_rules_and_the_tabs_fit_a_narrow_phone(box, page, expect):
    folder = box.root / "keys"
    box.write(folder / "CLAUDE.md", "Use tabs.")
    box.session(cwd=folder)
    box.write(folder / ".livectx/rules/lint.md", "Run the linter.")
    visit(page, "rules", project=folder)
    expect(page.get_by_role("heading", name="keys")).to_be_visible()
    page.keyboard.type("/linter")
    expect(page.locator("summary")).to_have_count(1)
    page.keyboard.press("Escape")
    expect(page.locator("summary")).to_have_count(2)
    expect(page.get_by_label("Filter rules")).to_have_value("")
    for moves, opened in (("j", "details[open]"), ("jj", ".timeline .diff")):
        for key in (*moves, "Enter"):
            page.keyboard.press(key)
        expect(page.locator(opened)).to_have_count(1)
        page.keyboard.press("Escape")
        expect(page.locator(opened)).to_have_count(0)

    page.set_viewport_size({"width": 320, "height": 700})
    words = page.locator("#top nav a").evaluate_all(
        "tabs => tabs.map((tab) => { const range = new Range(); range.selectNodeContents(tab);"
        " return range.getBoundingClientRect().toJSON() })"
    )
    for one, following in itertools.pairwise(words):
        assert following["left"] >= one["right"] + 8 or following["top"] >= one["bottom"]
    assert page.evaluate("document.documentElement.scrollWidth") <= 320
    visit(page, "sessions", q="keys")
    expect(page.locator(".who")).to_have_count(1)
    assert page.locator(".who").evaluate("cell => cell.scrollWidth <= cell.clientWidth"), "the session's id is cut"
    page.set_viewport_size({"width": 1280, "height": 720})


def test_a_session_shows_its_skills(box, page, expect):
    path = box.write("skilled/.claude/skills/deploy/SKILL.md", "Tag the release.")
    session = box.session(cwd=box.project / "skilled")
    session.touch(path)
    open_session(page, session)
    expect(reason(page, "skills/deploy/SKILL.md")).to_contain_text("the session loaded this skill")
    expect(page.locator("dt:text-is('Skills') + dd")).to_contain_text("skills/deploy/SKILL.md")
