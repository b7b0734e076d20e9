"""What a session gets back after a compaction."""

import json

import pytest

from livectx.chat import estimate_tokens
from support.sandbox import PAYLOADS

CART = "class Cart:\n    def total(\n        self,\n    ):\n        return sum(self.prices)\n"
TAX = "vat_rate = 0.2\ndef round_half(x): ...\nlogin = 'Hunter_2'\n"


@pytest.fixture
def session(box):
    for name in ("src/cart.py", "src/tax.py", "docs/plan.md", "gone.py"):
        box.write(name, TAX if "tax" in name else CART)
    session = box.start().session()
    session.prompt("Follow docs/plan.md:4-9, mend `round_half`; not `Hunter_2`, `no_such`, missing.py, /etc/passwd.")
    session.tool("Edit", file_path=str(box.project / "src/cart.py"), new_string="return sum(self.prices)")
    session.tool("Read", file_path=str(box.project / "src/tax.py"), offset=10, limit=5)
    session.tool("Grep", pattern="vat_rate")
    session.touch("gone.py")
    (box.project / "gone.py").unlink()
    return session


@pytest.mark.each_python
def test_it_comes_once_after_each_compaction_and_survives_a_restart(box, session):
    session.compact()
    box.kill()
    box.start()
    assert session.prompt() == ""
    assert session.compact().splitlines()[-4:] == [
        "- Edited `src/cart.py` (total, Cart)",
        "- Looked at `src/tax.py:10-14`",
        "- Looked at `docs/plan.md:4-9`",
        "- Symbols named or searched for: vat_rate, round_half",
    ]
    assert session.touch(box.write("new.py", "")) + session.prompt() == ""
    assert "new.py" in session.compact()
    assert box.session().compact() == ""


def test_it_takes_only_what_the_rules_leave_of_the_budget(box, session):
    box.write(".livectx/rules/team.md", "Ask first. " * 30)
    budget = estimate_tokens("Ask first. " * 30) + 90
    box.reload(budget={"tokens_per_session": budget})
    text = session.compact()
    assert [part in text for part in ("Ask first.", "src/cart.py", "round_half", "Held back")] == [1, 1, 0, 0]
    assert estimate_tokens(text) <= budget


def test_it_can_be_turned_off(box, session):
    box.reload(chat={"working_set": False})
    session.touch(box.write("unseen.py", ""))
    assert session.compact() == ""
    box.reload()
    assert "unseen.py" not in session.compact()


def test_a_patch_from_codex_counts(box):
    def send(sample, **fields):
        payload = json.loads((PAYLOADS / f"codex/{sample}.json").read_text())
        return box.hook(payload | {"cwd": str(box.project), "session_id": "one"} | fields, "codex")

    box.write("cart.py", CART)
    box.start()
    send("SessionStart")
    patch = (
        "*** Begin Patch\n*** Update File: cart.py\n@@\n-        pass\n+        return sum(self.prices)\n*** End Patch"
    )
    send("PostToolUse", tool_name="apply_patch", tool_input={"command": patch})
    assert "Edited `cart.py` (total, Cart)" in send("SessionStart.compact")["hookSpecificOutput"]["additionalContext"]
