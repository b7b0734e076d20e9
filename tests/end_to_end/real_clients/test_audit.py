"""From a rule that the real Claude Code and Codex break, by way of the audit, to a guard that refuses the same call."""

import re

import pytest

from driver import SESSIONS
from end_to_end.real_clients.test_guards import REFUSED, news
from livectx.text.measure import estimate_tokens
from mock_model import strings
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


def test_each_files_cost_is_what_the_first_request_has_of_it(box):
    comments = f"Be brief. <!-- Beside a sentence. -->\n\n<!--\n{'For maintainers. ' * 50}\n-->\n\n@docs/style.md"
    front_matters = {
        "guide": "alwaysApply: false",
        "go": "paths: '*.go'",
        "always": "paths: '**'",
        "any": "paths: '**/*'",
        "mixed": "paths: ['**', 'src/**']",
    }
    files = {
        "CLAUDE.md": ("", comments),
        "AGENTS.md": ("", f'{comments}\n\nNo npm. <!-- livectx: deny run "npm" -->'),
        "docs/style.md": ("", "Use tabs."),
        "cli/AGENTS.md": ("", "Use click."),
        **{f".claude/rules/{name}.md": (f"---\n{front}\n---\n", "Be kind.") for name, front in front_matters.items()},
    }
    box.git("init")
    for name, (front_matter, text) in files.items():
        box.write(name, f"{front_matter}Start of {name}.\n\n{text}\n\nEnd of {name}.\n")
    sent = {}
    for client in CLIENTS:
        with SESSIONS[client](needs.client(client), box.project, box.user) as session:
            request = "\n".join(strings(session.send("Hello.")[0]))
        for found in re.finditer(r"Start of (\S+)\.\n.*?End of \1\.", request, re.DOTALL):
            sent[found[1], client] = estimate_tokens(found[0])
    counted = {
        (one["origin"], client): one["tokens"] for one in box.json("audit")["files"] for client in one["clients"]
    }
    # Blank lines at the edges of a file or a comment may differ.
    assert counted == pytest.approx(sent, abs=4)
