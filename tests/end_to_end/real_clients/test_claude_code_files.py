"""The files that the real Claude Code loads because of its flags and settings."""

import json

from driver import ClaudeSession, contains, count
from support import needs
from support.installing import install_without_memory_tools
from support.texts import FILLER
from support.waiting import until

BOTH = {"pluginConfigs": {"agents-md@builtin": {"options": {"instructionFiles": "claude-md-and-agents-md"}}}}


def test_edits_arrive_from_added_folders_and_from_agents_md_beside_claude_md(box):
    class WithFlags(ClaudeSession):
        def _arguments(self):
            return [*super()._arguments(), f"--add-dir={box.root}/lib", f"--settings={json.dumps(BOTH)}"]

    box.git("init")
    box.write("CLAUDE.md", "Be brief.")
    names = ("AGENTS.md", "../lib/CLAUDE.md", "../lib/.claude/rules/a.md")
    files = [box.write(name, f"<!-- A note. -->\n\nRule {at} says tabs.{FILLER}{at}") for at, name in enumerate(names)]
    install_without_memory_tools(box, "claude-code")
    box.start()
    environment = {"CLAUDE_CODE_ADDITIONAL_DIRECTORIES_CLAUDE_MD": "1"}
    with WithFlags(needs.client("claude-code"), box.project, box.user, environment) as session:
        first = session.send("Hello.")[0]
        assert [count(first, f"Rule {at} says tabs.") for at in range(3)] == [1, 1, 1]
        # This edit is made before livectx has learned of the file.
        files[1].write_text(files[1].read_text().replace("tabs", "spaces"))
        until(lambda: any("Rule 1" in path.read_text() for path in box.user.glob(".claude/projects/*/*.jsonl")))
        second = session.send("Go on.")[0]
        assert [count(second, f"Rule {at} says") for at in range(3)] == [1, 2, 1]
        assert contains(second, "now reads:\nRule 1 says spaces.")
        box.stop()
        box.start()
        for path in files:
            path.write_text(path.read_text().replace("says", "wants"))
        box.write("../lib/.claude/rules/b.md", "A new rule.")
        third = session.send("Go on.")[0]
        assert [count(third, text) for text in ("Rule 0 wants", "Rule 1 wants", "Rule 2 wants", "A new rule.")] == [
            1
        ] * 4


def test_nothing_is_withdrawn_when_the_repository_is_renamed(box):
    box.git("init")
    box.write("CLAUDE.md", f"Use tabs.{FILLER}")
    install_without_memory_tools(box, "claude-code")
    box.start()
    with ClaudeSession(needs.client("claude-code"), box.project, box.user, {}) as session:
        session.send("Hello.")
        until(lambda: any("Use tabs." in path.read_text() for path in box.user.glob(".claude/projects/*/*.jsonl")))
        box.project = box.project.rename(box.root / "moved")
        assert not contains(session.send("Go on.")[0], "livectx:")
        box.write("CLAUDE.md", f"Use spaces.{FILLER}")
        assert contains(session.send("Go on.")[0], "now reads:\nUse spaces.")
