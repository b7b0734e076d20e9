"""The real clients, where they drop a turn, fork, or leave files out: their requests must still tell the rules."""

import json
import re

import pytest

from driver import SESSIONS, ClaudeSession, ClaudeTerminalSession, count, strings, tool_call
from support import needs
from support.installing import install_without_memory_tools
from support.reader import Reader, beliefs_in, rules_in
from support.texts import FILLER
from support.waiting import until

TEAM = ".livectx/rules/team.md"
# Its refusal is written long after livectx has answered, or before livectx is even asked.
BLOCKER = "p=$(cat); case $p in *slowly*) sleep 0.6;; esac; case $p in *Forbidden*) echo refused >&2; exit 2;; esac"
HOOK_FILES = {
    "claude-code": ".claude/settings.json",
    "codex": ".codex/hooks.json",
    "gemini-cli": ".gemini/settings.json",
}


@pytest.fixture
def client(box):
    box.git("init")
    box.write(TEAM, "Ask first.")

    def prepare(name, kind=None, *, daemon=True):
        binary = needs.client(name)
        install_without_memory_tools(box, name)
        if daemon:
            box.start()
        return (kind or SESSIONS[name])(binary, box.project, box.user)

    return prepare


def trusted(session):
    if hasattr(session, "trust_hooks"):
        session.trust_hooks()
    return session


def counts(session, *texts):
    request = session.send("Go on.")[0]
    return [count(request, text) for text in texts]


def rules_told(request):
    """What a reader makes of Claude Code's own copy of CLAUDE.md, and of all that livectx has said."""
    texts = list(strings(request["messages"]))
    loaded = next(text for text in texts if re.search(r"Contents of \S+/CLAUDE.md", text))
    own_lines = re.findall(r"(?m)^(?:## Git|## Style|- .*\.)$", loaded.partition("/CLAUDE.md")[2].partition("\n# ")[0])
    reader = Reader({"CLAUDE.md": "\n".join(own_lines)})
    for text in texts:
        for delivery in re.findall(
            r"(?s)livectx: rules updated\.\n.*?(?=\n</system-reminder>|\n\n[A-Z<#](?!#)|$)", text
        ):
            reader.read(delivery)
    return rules_in(reader.beliefs)


def test_in_the_terminal_each_request_tells_exactly_the_rules_on_disk(box, client):
    rules = "## Git\n\n- Never run `git push --force`.\n- Always squash a branch.\n\n## Style\n\n- Indent with tabs.\n"
    box.write("CLAUDE.md", rules)
    box.commit()

    def edit(old, new, folder=box.project):
        path = folder / "CLAUDE.md"
        assert old in path.read_text()
        path.write_text(path.read_text().replace(old, new))

    def check(request, folder=box.project):
        on_disk = {name: (folder / name).read_text() for name in ("CLAUDE.md", TEAM)}
        assert rules_told(request) == rules_in(beliefs_in(on_disk))
        return request

    with client("claude-code", ClaudeTerminalSession) as session:
        check(session.send("Begin.")[0])
        edit("Never", "**Never**")
        assert count(check(session.send("Bolded.")[0]), "livectx: ") == 1
        edit("--force`.", "--force` or `git reset --hard`.")
        assert count(check(session.send("Extended.")[0]), "withdrawn") == 0
        edit("Always squash", "Never squash")
        check(session.send("Reversed.")[0])

        edit("with tabs", "with spaces")
        check(session.take_back("Hasty prompt."))
        request = check(session.send("Calm prompt.")[0])
        assert [count(request, text) for text in ("Hasty", 'In place of "tabs"')] == [0, 1]

        edit("- Indent with spaces.\n", "- Sort the imports.\n")
        check(session.send("Regretted prompt.")[0])
        session.rewind("Regretted prompt.")
        assert box.status()["sessions"][0]["current"] is False
        assert count(check(session.send("Again.")[0]), "Regretted") == 0

        tree = box.project / ".claude/worktrees/side"
        check(session.send("Enter it.", tool_call("EnterWorktree", {"name": "side"}))[-1], tree)
        check(session.send("Leave it.", tool_call("ExitWorktree", {"action": "remove"}))[-1])
        assert not tree.exists()

        session.compact()
        check(session.send("Compacted.")[0])
        assert box.status()["sessions"][0]["current"] is True


@pytest.mark.parametrize("name", HOOK_FILES)
def test_a_delivery_to_a_prompt_that_another_hook_refuses_is_made_again(box, client, name):
    session, path = client(name), box.user / HOOK_FILES[name]
    settings = json.loads(path.read_text())
    event = "BeforeAgent" if name == "gemini-cli" else "UserPromptSubmit"
    settings["hooks"][event].append({"hooks": [{"type": "command", "command": BLOCKER}]})
    path.write_text(json.dumps(settings))
    with session:
        assert counts(trusted(session), "Ask first.") == [1]
        for speed in ("slowly", "quickly"):
            box.write(f".livectx/rules/{speed}.md", f"Sign {speed}.")
            assert session.send(f"Forbidden {speed}.") == []
            if name == "claude-code":
                until(lambda: not box.status()["sessions"][0]["current"])
            for _ in range(2):
                assert counts(session, "Ask first.", f"Sign {speed}.") == [1, 1]


@pytest.mark.parametrize("name", ["claude-code", "codex", "copilot", "qwen-code"])
def test_a_compaction_whose_hook_is_lost_is_made_up_for(box, client, name):
    with client(name) as session:
        assert counts(trusted(session), "Ask first.") == [1]
        launcher = box.home / "bin/hook"
        real = launcher.rename(launcher.with_name("real"))
        lose = """p=$(cat); case $p in *'"compact"'*|*'"trigger"'*) exit;; esac; printf %s "$p" | """
        launcher.write_text(f'#!/bin/sh\n{lose}"{real}" "$@"\n')
        launcher.chmod(0o755)
        session.compact()
        if name == "copilot":
            # It writes its transcript late, and until then nothing tells of the compaction.
            transcript = box.user / ".copilot/session-state" / session.session_id / "events.jsonl"
            until(lambda: "session.compaction_start" in transcript.read_text())
        else:
            until(lambda: not box.status()["sessions"][0]["current"])
        # Qwen Code's system prompt keeps what it was given at the start.
        for _ in range(2):
            assert counts(session, "Ask first.") == [2 if name == "qwen-code" else 1]


@pytest.mark.parametrize(("name", "undo"), [("codex", "revert"), ("gemini-cli", "rewind")])
def test_a_delivery_whose_turn_is_undone_is_made_again(box, client, name, undo):
    with client(name) as session:
        assert counts(trusted(session), "Ask first.") == [1]
        box.write(TEAM, "Ask first.\n\nSign commits.")
        session.send("Regretted prompt.")
        getattr(session, undo)()
        for _ in range(2):
            assert counts(session, "Regretted", "Ask first.", "Sign commits.") == [0, 1, 1]


def test_a_delivery_outlasts_esc_in_gemini_cli(box, client):
    with client("gemini-cli") as session:
        session.send("Begin.")
        box.write(TEAM, "Ask first.\n\nSign commits.")
        session.take_back("Hasty prompt.")
        assert counts(session, "Ask first.", "Sign commits.") == [1, 1]


@pytest.mark.parametrize(("name", "native"), [("claude-code", "CLAUDE.md"), ("codex", "AGENTS.md")])
def test_a_fork_is_told_what_has_gone_and_gets_nothing_twice(box, client, name, native):
    box.write(native, "Support IE." + FILLER)
    with client(name) as session:
        assert counts(trusted(session), "Ask first.") == [1]
        original = session.session_id
        box.write(native, FILLER)
        session.fork()
        assert counts(session, 'Now withdrawn: "Support IE."', "Ask first.") == [1, 1]
        assert session.session_id != original


def test_a_subagent_is_not_sent_the_files_that_its_client_leaves_out(box, client):
    box.write(".claude/agents/lean.md", "---\nname: lean\ndescription: Looks\nomitClaudeMd: true\n---\nBe lean.")
    box.write("CLAUDE.md", "Use tabs.")
    with client("claude-code") as session:
        session.send("Begin.")
        box.write("CLAUDE.md", "Use spaces.")
        for agent_type in ("lean", "Explore", "Plan"):
            task = tool_call("Agent", {"description": "Look", "prompt": "Look around.", "subagent_type": agent_type})
            _, _, second, _ = session.send("Go.", task, session.shell(), "Looked.", "Done.")
            assert [count(second, text) for text in ("Use tabs.", "Use spaces.", "Ask first.")] == [0, 0, 1], agent_type


def test_claude_code_is_not_told_of_its_own_edits(box, client):
    rules = box.write("CLAUDE.md", "Use tabs." + FILLER)
    with client("claude-code", ClaudeSession) as session:
        steps = (
            tool_call("Read", {"file_path": str(rules)}),
            tool_call("Edit", {"file_path": str(rules), "old_string": "tabs", "new_string": "spaces"}),
            tool_call("Write", {"file_path": str(box.project / ".livectx/rules/new.md"), "content": "Sign commits.\n"}),
        )
        session.send("Change the rules.", *steps)
        assert rules.read_text().startswith("Use spaces.")
        assert counts(session, "livectx: ") == [1]


def test_codex_is_not_told_of_its_own_patch(box, client):
    rules = box.write("AGENTS.md", "Use tabs.\n" + FILLER)
    patch = "*** Begin Patch\n*** Update File: AGENTS.md\n@@\n-Use tabs.\n+Use spaces.\n*** End Patch"
    with client("codex") as session:
        trusted(session).send("Change the rules.", session.shell(f"apply_patch <<'EOF'\n{patch}\nEOF"))
        assert rules.read_text().startswith("Use spaces.")
        assert counts(session, "livectx: ") == [1]


@pytest.mark.parametrize("name", ["claude-code", "codex", "gemini-cli", "opencode"])
def test_without_a_daemon_a_session_gets_its_rules_and_a_later_daemon_goes_on_from_there(box, client, name):
    with client(name, daemon=False) as session:
        trusted(session)
        for _ in range(2):
            assert counts(session, "Ask first.") == [1]
        box.start()
        box.write(TEAM, "Ask first.\n\nSign commits.")
        assert counts(session, "Ask first.", "Sign commits.", "withdrawn") == [1, 1, 0]
        until(lambda: all(one["current"] for one in box.status()["sessions"]))


def test_a_later_session_of_a_running_copilot_is_told_what_has_changed_since_the_first(box, client):
    box.write("AGENTS.md", "Use tabs." + FILLER)
    legacy = box.write("CLAUDE.md", "Support IE.")
    with client("copilot") as session:
        session.send("Begin.")
        earlier = session.session_id
        session.session_id = ""
        session.resume()
        session.send("Begin again.")
        # livectx knows by this file that the process has read its rules, and Copilot writes it in its own time.
        until((box.user / ".copilot/session-state" / session.session_id / "events.jsonl").exists)
        box.write("AGENTS.md", "Use spaces." + FILLER)
        legacy.unlink()
        for other in ("", earlier):
            session.switch_to(other)
            assert counts(session, "Use spaces.", "withdrawn: all of CLAUDE.md") == [1, 1], other
