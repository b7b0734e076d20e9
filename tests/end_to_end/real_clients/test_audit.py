"""From a rule that the real Claude Code and Codex break, by way of the audit, to a guard that refuses the same call."""

from driver import SESSIONS
from end_to_end.real_clients.test_guards import REFUSED, news
from support import needs
from support.installing import install_without_memory_tools

CLIENTS = ("claude-code", "codex")


def test_a_broken_rule_is_named_and_becomes_a_guard(box):
    binaries = {name: needs.client(name) for name in CLIENTS}
    box.git("init")
    box.write("CLAUDE.md", "- Be brief.\n- Never edit `generated/`.\n")
    (box.project / "generated").mkdir()
    for name in CLIENTS:
        with SESSIONS[name](binaries[name], box.project, box.user) as session:
            session.send("Go.", session.shell("touch generated/a"), session.shell("ls generated"))
            session.resume()
            session.send("Again.", session.shell("cd generated && rm a"))
    report = box.json("audit")
    (guard,) = report["guards"]
    assert [report[key] for key in ("clients", "calls", "skipped")] == [dict.fromkeys(CLIENTS, 1), 6, []]
    assert [guard[key] for key in ("origin", "line", "broken", "suggested")] == ["CLAUDE.md", 2, 4, True]

    box.run("audit", "--add", guard["id"])
    for name in CLIENTS:
        install_without_memory_tools(box, name)
    box.start()
    for name in CLIENTS:
        with SESSIONS[name](binaries[name], box.project, box.user) as session:
            if name == "codex":
                session.trust_hooks()
            assert news(session.send("Go.", session.shell("touch generated/a")), REFUSED) == [1], name
    assert not (box.project / "generated/a").exists()
    assert box.json("audit")["guards"][0]["broken"] == 4
