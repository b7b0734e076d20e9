"""The Memory view, and what the page says when something fails, in a real Chromium.

The parts share one daemon and one page, since starting those takes longer than any part.
"""

import signal

from livectx.memory.branches import Branch
from livectx.memory.database import Memory
from livectx.memory.project_ids import project_at
from livectx.memory.project_notes import ensure_thread
from livectx.memory.projects import ensure
from livectx.memory.timeline import Timeline
from livectx.memory.versions import encode
from support.dashboard import go

HTML = "<img src=x onerror=alert(1)>"
LONG = "The same in both. " * 600
DECISION = "Store money as integer cents."


def card(page, title):
    return page.locator(".card", has=page.get_by_role("heading", name=title, exact=True))


def choose(page, project):
    page.get_by_role("navigation", name="Projects").get_by_role("link", name=project, exact=True).click()


def fill(box):
    """Write the memory of two projects named `shop`, and return their timelines."""
    box.git("init")
    (other_folder := box.root / "client/shop").mkdir(parents=True)
    memory = Memory(box.home / "data/memory.db")
    ours, theirs = (Timeline(memory, project_at(str(folder), None)) for folder in (box.project, other_folder))
    first, second = (ours.start_thread(name, None, None, None)["thread_id"] for name in ("Cart", "Billing"))
    ours.log_thought(first, "Next: the outdated step.", "handoff", None)
    ours.log_thought(second, "Next: the current step.", "handoff", None)
    ours.log_thought(first, "A later note.", "progress", None)
    ours.set_context("stack", {"db": {"port": 5432}, "html": HTML}, pinned=True)
    ledger = theirs.start_thread("Ledger", None, None, None)["thread_id"]
    theirs.set_context("their pin", {"is": "theirs"}, pinned=True)
    with memory.writing() as writer:
        handoff = {"content": "Next: on the branch.", "thought_type": "handoff", "metadata": encode({"branch": "fix"})}
        writer.put("timeline_thoughts", handoff | {"thread_id": ensure_thread(writer, ours.here)})
        for number in range(160):
            thought = {"content": DECISION if number == 65 else f"Step {number}.", "thread_id": ledger}
            writer.put("timeline_thoughts", thought | {"created_at": f"2020-01-01T00:00:00.{number:03}Z"})
        for number in range(55):
            writer.put("timeline_context", {"key": f"weak {number}", "value": encode({"about": "some money"})})
    return ours, theirs


def write_conflicts(box, ours, theirs):
    for key in ("a", "b"):
        ours.set_context(key, {"text": f"{LONG}Use red"}, pinned=True)
    with Memory(elsewhere := box.root / "elsewhere.db").writing() as writer:
        for key in ("a", "b"):
            value = encode({"text": f"{LONG}Use pink"})
            writer.put("timeline_context", {"key": key, "value": value, "project_id": ensure(writer, theirs.here)})
    box.run("memory", "import", elsewhere)


def test_the_memory_and_the_failures_that_the_page_shows(box, broker, page, expect):
    ours, theirs = fill(box)
    write_conflicts(box, ours, theirs)
    broker.stop()
    box.configure(mqtt={"url": broker.url}, follow=[{"url": f"file://{box.root}/gone"}])
    opening = box.start().session().opening
    page.goto(box.dashboard())
    go(page, "Health")
    expect(card(page, "Alerts")).to_contain_text("cannot be reached")
    broker.start("allow_anonymous false")

    go(page, "Memory")
    check_conflicts(box, page, expect, ours)
    check_a_hit_leads_to_its_thought(page, expect)
    check_a_project_shows_what_a_new_session_gets(box, page, expect, opening)
    check_the_cards_have_the_text_that_is_sent(box, page, expect, ours)
    check_a_narrow_phone_breaks_no_label_and_gives_a_note_its_width(page, expect)
    check_a_wrong_note_is_found_and_forgotten(box, page, expect, ours)
    check_a_teammates_handoff_and_a_deleted_thread(box, page, expect, ours)

    go(page, "Rules")
    page.get_by_role("button", name="Refresh now").click()
    expect(page.get_by_role("status")).to_contain_text("Refreshed only in part. git:gone: cannot be fetched")
    go(page, "Health")
    expect(card(page, "Alerts")).to_contain_text("refuses the login")
    expect(card(page, "Alerts")).not_to_contain_text("cannot be reached")
    check_a_frozen_daemon_is_noticed(box, page, expect)


def check_conflicts(box, page, expect, ours):
    def state():
        entry = ours.get_context("a", None, False, 1, 1)
        return entry["value"]["text"].removeprefix(LONG), entry["pinned"]

    sides = page.locator(".rival")
    expect(sides.locator("mark")).to_have_text(["pink", "red"] * 2)
    expect(sides.nth(0).locator(".about")).to_contain_text("another machine (")
    expect(sides.nth(0).locator(".about .badge")).to_have_text(["client/shop", "not pinned"])
    expect(sides.nth(1).locator(".about")).to_contain_text(f"desk{box.root.name}/shoppinned")
    sides.nth(0).get_by_role("button", name="Keep this, unpinned").click()
    expect(sides.nth(0).get_by_role("button")).to_have_text("Kept")
    # The second click comes when the buttons are on again, with the pointer where it was.
    expect(sides.nth(2).get_by_role("button")).to_be_enabled()
    page.mouse.down()
    page.mouse.up()
    assert state() == ("Use pink", False)
    sides.nth(1).get_by_role("button", name="Keep this instead").click()
    expect(sides.nth(1).get_by_role("button")).to_have_text("Kept")
    assert state() == ("Use red", True)
    assert [conflict["key"] for conflict in box.json("memory", "conflicts")] == ["b"]
    # A later write ends the choice.
    ours.set_context("a", {"text": "Newer."}, pinned=False)
    page.evaluate("dispatchEvent(new Event('stale'))")
    expect(sides).to_have_count(2)


def check_a_hit_leads_to_its_thought(page, expect):
    page.get_by_label("Search the memory").fill("money as integer cents")
    hits = card(page, "Results").locator(".note, .entry")
    expect(hits).to_have_count(50)
    expect(hits.first).to_contain_text("client/shop")
    hits.first.get_by_text(DECISION).click()
    expect(page.locator("aside").get_by_text(DECISION)).to_be_in_viewport()
    expect(page.locator("aside .pager")).to_contain_text("51–100 of 160")
    page.locator("aside").get_by_role("link", name="Previous").click()
    expect(page.get_by_role("listitem").first).to_contain_text("Step 159.")
    go(page, "Memory")
    # Until the view is drawn again, its links still carry the search.
    expect(card(page, "Threads")).to_be_visible()


def check_a_project_shows_what_a_new_session_gets(box, page, expect, opening):
    choose(page, f"{box.root.name}/shop")
    handoffs, pinned = card(page, "Latest handoffs"), card(page, "Pinned context")
    expect(handoffs.locator(".text")).to_contain_text(["Next: on the branch.", "Next: the current step."])
    expect(handoffs.locator(".about")).to_contain_text(["fix", "on any other branch"])
    assert "current step" in opening
    assert "outdated step" not in opening
    assert "on the branch" not in opening
    expect(pinned.locator("details .text")).to_have_js_property("textContent", f"db:\n  port: 5432\nhtml: {HTML}")
    expect(pinned).not_to_contain_text("not sent")
    expect(card(page, "Threads")).not_to_contain_text("Ledger")
    page.get_by_role("link", name="Cart").click()
    expect(page.get_by_role("listitem").filter(has_text="outdated step")).to_contain_text("not among the latest")
    choose(page, "client/shop")
    expect(page.locator("a.thread .what")).to_have_text(["Ledger client/shop"])
    expect(handoffs).to_contain_text("would get no handoff")
    expect(pinned).to_contain_text("their pin")


def check_the_cards_have_the_text_that_is_sent(box, page, expect, ours):
    box.git("symbolic-ref", "HEAD", "refs/heads/main")
    ours._replace(branch=Branch("main")).handoff(
        None, {"done": [LONG], "next_steps": ["Tax"], "blockers": ["No key"]}, None
    )
    for number in range(11):
        ours._replace(branch=Branch(f"topic-{number}")).handoff(None, {"done": [f"Topic {number}"]}, None)
    ours.set_context("long", {"text": LONG}, pinned=True)
    sent = box.session().opening.splitlines()
    (handoff,), (pin,) = ([line for line in sent if words in line] for words in ("Blockers: No key", '"long: '))
    choose(page, f"{box.root.name}/shop")
    expect(card(page, "Latest handoffs").locator(".text")).to_have_count(14)
    expect(card(page, "Latest handoffs").locator(".text").first).to_have_text(handoff)
    expect(card(page, "Pinned context").locator(".text").first).to_have_text(pin)
    card(page, "Latest handoffs").get_by_role("link").first.click()
    expect(page.get_by_role("listitem").filter(has_text="The same in both")).to_contain_text("sent to new sessions")
    page.get_by_role("link", name="Close").click()


def check_a_narrow_phone_breaks_no_label_and_gives_a_note_its_width(page, expect):
    expect(card(page, "Latest handoffs")).to_be_visible()
    page.set_viewport_size({"width": 320, "height": 700})
    page.wait_for_function(
        "() => new Set([...document.querySelectorAll('.figure dt')].map((label) => label.offsetHeight)).size === 1"
    )
    page.wait_for_function("() => document.querySelector('.forgettable .note').offsetWidth > 280")
    page.set_viewport_size({"width": 1280, "height": 720})


def check_a_wrong_note_is_found_and_forgotten(box, page, expect, ours):
    def forget(note, answer):
        page.once("dialog", lambda dialog: getattr(dialog, answer)())
        note.get_by_role("button", name="Forget").click()

    number = ours.note("Run the migrations on PostgreSQL.", "decision", None)["thought_id"]
    session, search = box.session(), page.get_by_label("Search the memory")
    hits = card(page, "Results").locator(".forgettable")
    for typed in ("postg", "postgres", "migrati", f"note {number}"):
        search.fill("zzz")
        expect(card(page, "Results")).to_contain_text("Nothing found")
        search.fill(typed)
        expect(hits.first).to_contain_text(f"note {number}")
    expect(hits.first).to_contain_text("sent to new sessions")
    forget(hits.first, "dismiss")
    expect(page.get_by_role("status")).to_have_text("Nothing was forgotten.")
    forget(card(page, "Latest decisions"), "accept")
    expect(page.get_by_role("status")).to_have_text(f"Forgot thought {number}.")
    assert f"note {number} is withdrawn" in session.prompt()
    assert [path.name for path in box.home.glob("data/*.db*") if b"on PostgreSQL" in path.read_bytes()] == []
    search.fill("")
    for title, words in (("Latest handoffs", "Blockers: No key"), ("Pinned context", '"long: ')):
        forget(note := card(page, title).locator(".forgettable", has_text=words), "accept")
        expect(note).to_have_count(0)
        assert words not in box.session().opening


def check_a_teammates_handoff_and_a_deleted_thread(box, page, expect, ours):
    thread = ours.start_thread("Doomed", None, None, None)["thread_id"]
    number = ours.log_thought(thread, "From a teammate.", "handoff", None)["thought_id"]
    with ours.memory.writing() as writer:
        writer.connection.execute("UPDATE _lx_versions SET remote = 1 WHERE key = json_array(?)", (number,))
    page.evaluate("dispatchEvent(new Event('stale'))")
    page.get_by_role("link", name="Doomed").click()
    expect(page.get_by_role("listitem")).to_contain_text("team.push_notes is off")
    with ours.memory.writing() as writer:
        writer.connection.execute("DELETE FROM timeline_threads WHERE id = ?", (thread,))
    page.evaluate("dispatchEvent(new Event('stale'))")
    expect(page.locator("aside")).to_contain_text("That thread is no longer in the memory")
    expect(card(page, "Threads")).to_contain_text("Cart")


def check_a_frozen_daemon_is_noticed(box, page, expect):
    """The page's timers run ten times as fast here, so that the test need not wait for their real lengths."""
    page.evaluate("""() => {
        const [later, limit] = [setTimeout, AbortSignal.timeout.bind(AbortSignal)];
        window.setTimeout = (work, ms) => later(work, ms / 10);
        AbortSignal.timeout = (ms) => limit(ms / 10);
    }""")
    box.daemon.send_signal(signal.SIGSTOP)
    try:
        with page.expect_event("requestfailed", lambda request: "/v1/events" not in request.url):
            expect(page.get_by_role("alert")).to_contain_text("The daemon is not answering.")
        expect(page.locator("#top .state")).to_have_text("Not answering")
    finally:
        box.daemon.send_signal(signal.SIGCONT)
    expect(page.locator("#top .state")).to_have_text("Live")
    expect(page.get_by_role("alert")).to_be_empty()
