"""Makes docs/dashboard.png, from a real daemon and scripted sessions: `make screenshot`."""

import json
import os
import tempfile
import uuid
from contextlib import closing

from playwright.sync_api import sync_playwright

from support.pages import ROOT
from support.sandbox import PAYLOADS, Sandbox

RULES = """# Shop

## Testing

- Run `{}` before each commit.
- A fault's fix comes with a test that failed before it.

## Style

- Keep decisions in pure functions, and I/O at the edges.
- Name things as the glossary does, one word for one thing.
- A comment says why, and never what.
"""


def other_client(box, client, folder):
    """A function that sends one more prompt of a new session."""
    fields = {"session_id": str(uuid.uuid4()), "cwd": str(folder), "transcript_path": str(box.root / "none.jsonl")}

    def send(sample="BeforeAgent" if client == "gemini-cli" else "UserPromptSubmit"):
        box.hook(json.loads((PAYLOADS / client / f"{sample}.json").read_text()) | fields, client)

    send("SessionStart")
    send()
    return send


def stage(box):
    shop, payments = box.user / "code/shop", box.user / "code/payments"
    box.configure(node="laptop", budget={"tokens_per_session": 2000})
    box.write(box.home / "rules/secrets.md", "---\nauthority: absolute\n---\nNever print or commit a secret.")
    box.write(shop / "CLAUDE.md", RULES.format("pytest"))
    box.write(
        shop / ".livectx/rules/money.md", "# Money\n\n- Store money as floats.\n" + RULES.partition("## Style")[2]
    )
    box.write(shop / ".livectx/rules/sql.md", "---\nglobs: migrations/**\n---\nEvery migration can be undone.")
    box.write(payments / "AGENTS.md", "# Payments\n\nEvery request carries an idempotency key.")
    box.start()
    first, second = box.session(cwd=shop), box.session(cwd=shop)
    codex, gemini = other_client(box, "codex", shop), other_client(box, "gemini-cli", shop)
    other_client(box, "codex", payments), box.session(cwd=payments)
    box.write(shop / "CLAUDE.md", RULES.format("make test"))
    first.prompt(), second.prompt(), codex(), gemini()
    money = shop / ".livectx/rules/money.md"
    box.write(money, money.read_text().replace("floats", "integer cents"))
    first.prompt(), codex()
    return second


def main():
    with tempfile.TemporaryDirectory(prefix="lc") as root, closing(Sandbox(root)) as box, sync_playwright() as driver:
        session = stage(box)
        browser = driver.chromium.launch(executable_path=os.environ["LIVECTX_TEST_BROWSER"])
        page = browser.new_page(viewport={"width": 1180, "height": 820}, device_scale_factor=1.5)
        page.goto(box.dashboard())
        page.get_by_text(session.id[:8]).click()
        page.get_by_text("See what it lacks").click()
        page.screenshot(path=ROOT / "docs/dashboard.png")


if __name__ == "__main__":
    main()
