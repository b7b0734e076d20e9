"""The page, in a real Chromium."""

import random
import socket
import sqlite3
import threading
import unicodedata
from contextlib import closing
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from livectx.text.controls import visible_text
from support.dashboard import go
from support.review import AS_PEOPLE_WRITE, TAGS, TAGS_SPELT_OUT, propose
from support.texts import FILLER
from support.tools import Tools
from support.waiting import until

HTML = "<img src=x onerror=alert(1)><b>bold</b>"
FORMAT_CHARACTERS = [
    *(chr(code) for code in range(0x10000) if unicodedata.category(chr(code)) == "Cf"),
    *"\u034f\u115f\u1160\u3164\uffa0\ufe00\ufe0f\U000e0100\U000e01ef",
]


class EmptyQdrant(BaseHTTPRequestHandler):
    def do_GET(self):
        self.send_response(200)
        self.end_headers()
        self.wfile.write(b'{"result": {"collections": [], "aliases": [], "exists": false}, "status": "ok", "time": 0}')


def stop_polling(page):
    """Without its polls, only the event stream can bring the page news."""
    page.add_init_script(
        "const later = setTimeout; window.setTimeout = (work, ms) => later(work, ms < 3000 ? ms : 1e9)"
    )


def test_an_edit_is_followed_shown_and_rolled_back(box, tools, page, expect):
    box.write("CLAUDE.md", "Use tabs." + FILLER)
    tools.log(tools.thread(), "Store money as integer cents.")
    session = box.start().session()
    stop_polling(page)
    page.goto(box.dashboard())
    row = page.get_by_role("link", name=session.id[:8])
    expect(row).to_contain_text("current")
    expect(page.get_by_role("link", name="shop", exact=True)).to_be_visible()
    assert "token" not in page.url
    page.evaluate("window.sameLoad = true")
    first = box.status()["projects"][0]["version"]

    box.write("CLAUDE.md", "Use spaces." + FILLER)
    expect(row).to_contain_text(f"behind CLAUDE.md{first[:7]}")
    row.click()
    page.get_by_text("See what it lacks").click()
    expect(page.locator("ins")).to_have_text("+ Use spaces.")
    sent = session.prompt()
    expect(row).to_contain_text("current" + box.status()["projects"][0]["version"][:7])
    expect(page.locator("article pre").first).to_have_js_property("textContent", sent)

    go(page, "Rules")
    page.get_by_role("link", name="Diff").click()
    expect(page.locator("del")).to_have_text("- Use tabs.")
    page.get_by_role("button", name="Roll back").click()
    expect(page.get_by_role("heading", name="shop rolled back")).to_be_visible()
    assert "now reads:\nUse tabs." in session.prompt()
    page.get_by_role("button", name="Resume").click()
    page.get_by_role("button", name="Pause").dblclick(delay=200)
    box.write(box.root / "api/CLAUDE.md", "Another project, which sorts first.")
    box.session(cwd=box.root / "api")
    box.run("refresh-now", "--force")
    expect(page.get_by_role("link", name="api")).to_be_visible()
    expect(page.get_by_role("heading", name="shop paused")).to_be_visible()
    page.get_by_role("button", name="Refresh now").click()
    expect(page.get_by_role("status")).to_contain_text("Refreshed")

    go(page, "Memory")
    page.get_by_label("Search the memory").press_sequentially("how is money stored")
    page.get_by_role("link", name="Store money as integer cents.").click()
    expect(page.get_by_role("listitem")).to_contain_text("integer cents")
    assert page.evaluate("window.sameLoad")


def test_html_stays_text_in_every_view_and_fits_a_phone(box, page, expect):
    folder = box.root / "<img src=x>"
    box.write(folder / ".livectx/rules/<i>.md", HTML + "x" * 300)
    tools = Tools(box, cwd=folder)
    tools.log(tools.thread(HTML), HTML)
    tools.set_context(key=HTML, value={"html": HTML}, pinned=True)
    box.start().session(cwd=folder, session_id=HTML)
    with box.http() as client:
        client.post("/v1/chats/admin/%3Cb%3E/messages", json={"content": f"In src/a.py:3\n```html\n{HTML}\n```"})
    page.set_viewport_size({"width": 360, "height": 700})
    page.goto(box.dashboard())
    for view, opening in (("Sessions", "a.row"), ("Rules", "summary"), ("Memory", "a.row"), ("Chats", "a.row")):
        go(page, view)
        expect(page.get_by_role("heading", level=1)).to_have_text(view)
        page.locator(opening).click()
        expect(page.locator("pre:visible, .text:visible").filter(has_text=HTML).first).to_be_visible()
        assert page.locator("main img, main b").count() == 0
        assert page.evaluate("document.documentElement.scrollWidth") <= 360
    assert page.locator(".file code", has_text="src/a.py").bounding_box()["width"] > 200
    with box.http() as client:
        assert [entry["operation"] for entry in client.get("/v1/chat-audit").json()] == ["peek", "add message"]


def test_guards_are_shown_as_text_with_their_faults_and_live_counts(box, page, expect):
    session = box.start().session()
    stop_polling(page)
    page.set_viewport_size({"width": 360, "height": 700})
    page.goto(box.dashboard())
    go(page, "Guards")
    expect(page.locator(".empty")).to_contain_text("livectx guards try")

    marks = f'<!-- livectx: deny run "yarn" --> <!-- livectx: deny write "{HTML}" --> <!-- livectx: <b> -->'
    box.write("CLAUDE.md", f"# Shop\n\n- Never {HTML}{'x' * 300} {marks}\n")
    guard = page.get_by_role("article").filter(has_text='run "yarn"')
    expect(guard).to_contain_text(f"CLAUDE.md:3- Never {HTML}")
    expect(page.locator(".notice")).to_contain_text("CLAUDE.md:3: the mark must begin with")
    expect(page.get_by_role("link", name="shop", exact=True)).to_be_visible()
    session.prompt()
    expect(guard.locator("dd")).to_have_text(["0", "0", "0"])
    for _ in range(2):
        box.hook(
            session.fields | {"hook_event_name": "PreToolUse", "tool_name": "Bash", "tool_input": {"command": "yarn"}}
        )
    expect(guard.locator("dd")).to_have_text(["2", "2", "1"])
    guard.locator("summary").click()
    expect(guard.locator(".refusal:visible")).to_contain_text([f"just nowClaude Code {session.id[:8]}yarn"] * 2)
    assert page.locator("main img, main b").count() == 0
    assert page.evaluate("document.documentElement.scrollWidth") <= 360
    page.get_by_label("Filter guards").fill("yarn")
    expect(page.get_by_role("article")).to_have_count(1)
    page.get_by_label("Filter guards").fill("")
    check_a_guard_that_does_not_hold_says_why(box, page, expect)


def check_a_guard_that_does_not_hold_says_why(box, page, expect):
    def gaps(pattern):
        page.evaluate("dispatchEvent(new Event('stale'))")
        return page.get_by_role("article").filter(has_text=f'run "{pattern}"').locator(".notice")

    box.write(".livectx/rules/pi.md", '---\nclients: pi\n---\nNo pip. <!-- livectx: deny run "pip" -->')
    expect(gaps("pip")).to_contain_text("Not enforced, since it is for no client")
    expect(gaps("yarn")).to_have_count(0)
    box.run("allow", "--for", "1h")
    expect(gaps("yarn")).to_contain_text("Not enforced, since you have set it aside")
    box.run("allow", "--end")
    box.run("install", "codex", "--no-service")
    expect(gaps("yarn")).to_contain_text(
        "Not enforced in codex, which has not been told to trust the hooks; open Codex"
    )
    box.run("pause")
    box.write("migrations/1.sql", "")
    marks = ('livectx: deny run "bun"', 'livctx: deny run "deno"', 'livectx: deny edit "migratons/**"')
    box.write(".livectx/rules/new.md", "".join(f"- Never. <!-- {mark} -->\n" for mark in marks))
    expect(gaps("bun")).to_have_text("Not enforced, since the project is paused; resume it in Rules.")
    expect(page.locator(".view > .notice")).to_contain_text(["new.md:3: no file in the project matches", "new.md:2: "])
    go(page, "Health")
    expect(page.get_by_role("article").first).to_contain_text("codex: has not been told to trust")


def test_what_waits_for_review_shows_in_every_view_and_is_decided_by_its_id(box, page, expect):
    box.write("CLAUDE.md", "Use tabs.")
    session = box.start().session()
    stop_polling(page)
    page.set_viewport_size({"width": 360, "height": 700})
    page.goto(box.dashboard())
    expect(page.locator("a.row")).to_contain_text("current")
    box.write("CLAUDE.md", f"Use spaces.{TAGS} {AS_PEOPLE_WRITE}")
    expect(page.locator(".banner")).to_contain_text("1 change to the rules waits for your review.")
    expect(page.locator("a.row .state.warn")).to_have_text("edit held")
    expect(page.locator("#top nav a", has_text="Sessions").locator(".badge")).to_have_text("1")
    for text in (HTML, "Never use npm.", "Never use yarn."):
        propose(box, text)
    go(page, "Health")
    expect(page).to_have_title("(4) Health · livectx")
    page.locator(".banner").get_by_role("link").click()
    added = [f"Use spaces.{TAGS_SPELT_OUT} {AS_PEOPLE_WRITE}", HTML, "Never use npm.", "Never use yarn."]
    expect(page.locator("ins")).to_have_text([f"+ {text}" for text in added])
    assert page.locator("main img, main b").count() == 0
    assert page.evaluate("document.documentElement.scrollWidth") <= 360

    # The next proposal moves under the pointer between the two clicks.
    page.set_viewport_size({"width": 1200, "height": 900})
    entries = page.get_by_role("article")
    entries.nth(1).get_by_role("button", name="Reject").click()
    expect(entries).to_have_count(3)
    page.mouse.down(click_count=2)
    page.mouse.up(click_count=2)
    entries.nth(1).get_by_role("button", name="Accept").dblclick(delay=200)
    expect(page.locator("ins:visible")).to_have_text([f"+ {added[0]}", "+ Never use yarn."])
    sent = session.prompt()
    assert "Never use npm." in sent
    assert "yarn" not in sent
    assert "spaces" not in sent

    # The file is saved again while the click is on its way.
    def save_first(route):
        box.write("CLAUDE.md", f"Use both.{TAGS}")
        route.continue_()

    page.route("**/v1/accept", save_first, times=1)
    with page.expect_console_message(lambda message: "400" in message.text) as refusal:
        entries.first.get_by_role("button", name="Accept").click()
    page.errors.remove(refusal.value.text)
    expect(page.get_by_role("status")).to_contain_text("its text has changed since")
    expect(entries.first).to_contain_text("Use both.")
    entries.first.get_by_role("button", name="Reject").click()
    page.get_by_text("2 rejected changes").click()
    assert session.prompt() == ""
    page.locator(".rejected").get_by_role("button", name="Accept").click()
    expect(page.get_by_role("status")).to_contain_text("Accepted the change to CLAUDE.md.")
    assert "Use both." in session.prompt()
    page.get_by_role("button", name="Undo").click()
    expect(page.locator(".rejected")).to_have_count(0)
    expect(page.locator("ins")).to_have_text(["+ Never use yarn.", f"+ {HTML}"])

    # The page has its own copy of the rule for what is hidden.
    generator = random.Random(15)
    pieces = ["a", " ", "\n", "\x1b", "\u05d0", "\u06cc", TAGS, *AS_PEOPLE_WRITE.split(), *FORMAT_CHARACTERS]
    texts = ["".join(generator.choices(pieces[: generator.choice((14, 999))], k=8)) for _ in range(2000)]
    texts += [character * 3 for character in FORMAT_CHARACTERS]
    shown = page.evaluate("texts => import('./hidden.js').then(({ visible }) => texts.map(visible))", texts)
    assert shown == list(map(visible_text, texts))


def test_empty_views_say_what_to_do_and_the_keyboard_reaches_them(box, page, expect):
    page.goto(url := box.start().dashboard())
    expect(page.locator("#top nav a")).to_have_text(["Sessions", "Review", "Guards", "Rules", "Memory", "Health"])
    advices = {1: "livectx install", 4: "config.yaml", 5: "memory import", 7: "livectx.chat", 6: "livectx doctor"}
    for key, advice in advices.items():
        page.keyboard.press(str(key))
        expect(page.locator(".empty").filter(has_text=advice)).to_be_visible()
    assert not (box.home / "data/chats.db").exists()
    expect(page.locator("main")).not_to_contain_text("://")

    sessions = [box.session() for _ in range(2)]
    expect(page.get_by_role("img", name="Hook latency")).to_be_visible()
    page.keyboard.press("1")
    expect(page.locator("a.row")).to_have_count(2)
    page.keyboard.type("/" + sessions[1].id[:13])
    expect(page.locator("a.row")).to_have_count(1)
    for key in ("Enter", "j", "Enter"):
        page.keyboard.press(key)
    expect(page.locator("aside")).to_contain_text(sessions[1].id)
    page.keyboard.press("Escape")
    expect(page.locator("aside")).to_have_count(0)

    light = page.evaluate("getComputedStyle(document.body).color")
    page.get_by_label("Light or dark").click()
    expect(page.locator("body")).not_to_have_css("color", light)
    page.evaluate("sessionStorage.clear()")
    page.goto(url.partition("#")[0])
    expect(page.get_by_text("This page needs its token")).to_be_visible()


def test_many_tabs_share_the_token_and_one_stream(box, page, expect):
    box.write("CLAUDE.md", "Use tabs.")
    box.start().session()
    page.goto(url := box.dashboard())
    expect(page.locator("a.row")).to_contain_text("current")
    for tab in [page.context.new_page() for _ in range(7)]:
        tab.goto(url.partition("#")[0])
        expect(tab.locator("a.row")).to_contain_text("current")
    box.write("CLAUDE.md", "Use spaces.")
    expect(tab.locator("a.row")).to_contain_text("behind")


def test_a_conflict_is_resolved_and_a_long_thread_is_paged(box, tools, page, expect):
    thread, copy = tools.thread("Long"), box.root / "second/data/memory.db"
    for number in range(51):
        tools.log(thread, f"Step {number}.")
    copy.parent.mkdir(parents=True)
    with closing(sqlite3.connect(box.home / "data/memory.db")) as database:
        database.execute("VACUUM INTO ?", (str(copy),))
    tools.set_context(key="db", value={"port": 1})
    box.write(box.root / "second/config.yaml", "memory: {semantic: false}")
    box.env["LIVECTX_HOME"] = str(box.root / "second")
    Tools(box).set_context(key="db", value={"port": 2})
    del box.env["LIVECTX_HOME"]
    box.run("memory", "import", copy)
    page.goto(box.start().dashboard())
    go(page, "Memory")
    page.locator(".rival", has_text="port: 1").get_by_role("button").click()
    expect(page.get_by_role("heading", name="Conflicts")).to_have_count(0)
    assert (box.json("memory", "conflicts"), tools.get_context(key="db")["value"]) == ([], {"port": 1})
    page.get_by_role("link", name="Long").click()
    expect(page.get_by_role("listitem").first).to_contain_text("Step 50.")
    page.get_by_role("link", name="Next").click()
    expect(page.get_by_role("listitem")).to_contain_text(["Step 0."])
    page.goto(page.url.replace("thoughtPage=1", "thoughtPage=9"))
    page.wait_for_url("**thoughtPage=1*")
    expect(page.get_by_role("listitem")).to_contain_text(["Step 0."])


def test_a_restart_keeps_the_projects_and_health_asks_qdrant_when_it_opens(box, page, expect):
    for name in ("ended", "held"):
        box.write(box.root / name / "CLAUDE.md", "Use tabs.")
    box.start().session(cwd=box.root / "ended").send("SessionEnd")
    # These two have never had a session.
    box.run("history", cwd=box.root / "held")
    box.write(box.root / "held/CLAUDE.md", f"Use spaces.{TAGS}")
    propose(box, "Never use npm.")
    until(lambda: sum(len(project["review"]) for project in box.status()["projects"]) == 2)
    box.stop()

    with ThreadingHTTPServer(("127.0.0.1", 0), EmptyQdrant) as qdrant, socket.socket() as no_redis:
        threading.Thread(target=qdrant.serve_forever, args=(0.05,), daemon=True).start()
        no_redis.bind(("127.0.0.1", 0))
        chat = {"redis_url": f"redis://127.0.0.1:{no_redis.getsockname()[1]}"}
        box.configure(qdrant={"url": f"http://127.0.0.1:{qdrant.server_port}"}, chat=chat)
        page.goto(box.start().dashboard())
        go(page, "Review")
        expect(page.locator(".title a")).to_have_text(["held", "shop"])
        go(page, "Health")
        row = page.locator(".source", has_text="Qdrant")
        expect(row).to_contain_text("okchecked just now")
        go(page, "Rules")
        expect(page.locator(".chips a")).to_have_text(["ended", "held", "shop"])
        go(page, "Chats")
        expect(page.locator(".empty")).to_contain_text("The chats cannot be listed")
        qdrant.shutdown()
    go(page, "Health")
    expect(row.locator(".state")).to_have_text("unreachable")
