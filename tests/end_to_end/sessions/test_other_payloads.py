"""Codex and Gemini CLI by their recorded payloads."""

import json

import pytest

from support.sandbox import PAYLOADS
from support.texts import FILLER, withdrawals


@pytest.fixture(autouse=True)
def daemon(box):
    box.write(".livectx/rules/team.md", "Ask first.")
    box.start()


def recorded(box, client, sample, session="s", **fields):
    payload = json.loads((PAYLOADS / client / f"{sample}.json").read_text())
    payload |= {"session_id": session, "cwd": str(box.project), "transcript_path": str(box.root / "t.jsonl")} | fields
    reply = box.hook(payload, client)
    # Codex drops a reply that has any other key.
    assert reply.keys() <= {"hookSpecificOutput", "systemMessage"}
    return reply.get("hookSpecificOutput", {}).get("additionalContext", "")


@pytest.mark.parametrize(
    ("client", "answering"),
    [
        ("codex", ("SessionStart", "UserPrompt", "PreTool", "PostTool", "SubagentStart")),
        ("gemini-cli", ("BeforeAgent", "AfterTool")),
        ("qwen-code", ("SessionStart", "UserPromptSubmit")),
    ],
)
@pytest.mark.each_python
def test_every_recorded_payload_is_understood(box, client, answering):
    for sample in sorted(path.stem for path in (PAYLOADS / client).iterdir()):
        assert ("Ask first." in recorded(box, client, sample, session=sample)) == sample.startswith(answering), sample


def prompt_of_gemini_subagent(box, name, prompt="Look."):
    payload = json.loads((PAYLOADS / "gemini-cli/BeforeTool.shell.json").read_text())
    given = {"agent_name": name, "prompt": prompt}
    reply = box.hook(
        payload | {"cwd": str(box.project), "tool_name": "invoke_agent", "tool_input": given}, "gemini-cli"
    )
    # A `decision` would take the place of the client's own.
    assert reply.keys() <= {"hookSpecificOutput", "systemMessage"}
    changed = reply.get("hookSpecificOutput", {}).get("tool_input", given)
    assert changed["agent_name"] == name
    assert changed["prompt"].startswith(prompt)
    return changed["prompt"]


def test_only_a_local_subagent_of_gemini_has_the_rules_added_to_its_prompt(box):
    box.write(".gemini/agents/any.md", "---\nname: tester\ndescription: Tests\n---\nTest.")
    remote = "---\nname: {}\nagent_card_url: https://agents.example/card\n---\n"
    box.write(".gemini/agents/far.md", remote.format("tester-far"))
    box.write(box.user / ".gemini/agents/help.md", remote.format('"cli_help"'))
    names = ("generalist", "tester", "tester-far", "cli_help", "of-an-extension")
    assert [name for name in names if "Ask first." in prompt_of_gemini_subagent(box, name)] == ["generalist", "tester"]


def test_a_subagent_of_gemini_gets_the_rules_for_its_paths_and_the_names_of_those_that_do_not_fit(box):
    box.write(".livectx/rules/sql.md", "---\npaths: ['*.sql']\n---\nQuote names.")
    box.write("a.sql", "select 1")
    assert "Quote names." not in prompt_of_gemini_subagent(box, "generalist")
    assert "Quote names." in prompt_of_gemini_subagent(box, "generalist", "Mend a.sql now.")
    for name in "abc":
        box.write(f".livectx/rules/{name}.md", f"Rule {name}. " + "word " * 900)
    assert "Not included for lack of room" in prompt_of_gemini_subagent(box, "generalist", "Look again.")


def test_a_subagent_of_gemini_gets_the_rules_without_the_daemon(box):
    box.stop()
    for prompt in ("Look.", "Look again, now that the session is known to have no guard."):
        assert "Ask first." in prompt_of_gemini_subagent(box, "generalist", prompt)


def test_after_a_compaction_the_text_in_qwens_system_prompt_is_replaced_even_if_no_rule_is_left(box):
    assert "Ask first." in recorded(box, "qwen-code", "SessionStart")
    (box.project / ".livectx/rules/team.md").unlink()
    assert withdrawals(recorded(box, "qwen-code", "UserPromptSubmit"))
    assert recorded(box, "qwen-code", "Stop", hook_event_name="PostCompact") == ""
    assert withdrawals(recorded(box, "qwen-code", "SessionStart", source="compact"))


def test_qwens_user_is_told_once_that_the_daemon_is_down_at_the_one_event_that_shows_it(box):
    box.stop()

    def is_told(name):
        return "systemMessage" in box.hook({"hook_event_name": name, "session_id": "s", "cwd": cwd}, "qwen-code")

    cwd = str(box.project)
    assert list(filter(is_told, ("SessionStart", "UserPromptSubmit", "PreToolUse", "Stop", "Stop"))) == ["Stop"]


def test_codex_has_its_own_files_and_keeps_stale_ones_through_a_compaction(box):
    box.write("AGENTS.md", "Overridden.")
    override = box.write("AGENTS.override.md", "Use tabs." + FILLER)
    recorded(box, "codex", "SessionStart")
    for name in ("AGENTS.md", "CLAUDE.md", "src/AGENTS.md"):
        box.write(name, "Not for Codex.")
    assert recorded(box, "codex", "PostToolUse", tool_input={"command": "cat src/a.py"}) == ""
    override.write_text("Use spaces." + FILLER)
    for sample in ("UserPromptSubmit", "SessionStart.compact"):
        assert 'In place of "tabs", this rule now reads:\nUse spaces.' in recorded(box, "codex", sample)
    assert "Use spaces." not in recorded(box, "codex", "SubagentStart")


def test_codex_falls_back_to_the_names_in_its_last_good_config(box):
    config = box.write(box.user / ".codex/config.toml", 'project_doc_fallback_filenames = ["", "NO.md", "TEAM.md"]')
    team = box.write("TEAM.md", "Use tabs.")
    assert "Use tabs." not in recorded(box, "codex", "SessionStart")
    config.write_text("half = [")
    team.write_text("Use spaces.")
    assert "Use spaces." in recorded(box, "codex", "UserPromptSubmit")
    config.write_text("")
    assert withdrawals(recorded(box, "codex", "UserPromptSubmit")) == ["Now withdrawn: all of TEAM.md."]


def test_gemini_shows_a_compaction_only_in_its_transcript(box):
    transcript = box.write(box.root / "t.jsonl", '{"id": "1", "content": "a \\"removeIds\\" quotation"}\n')
    recorded(box, "gemini-cli", "SessionStart")
    assert "Ask first." in recorded(box, "gemini-cli", "BeforeAgent")
    recorded(box, "gemini-cli", "PreCompress")
    assert recorded(box, "gemini-cli", "BeforeAgent") == ""
    for event, repeated in (("SessionEnd", True), ("SessionStart.resume", False)):
        recorded(box, "gemini-cli", event)
        with transcript.open("a") as file:
            file.write('{"$patch": {"removeIds": ["1"]}}\n')
        assert ("Ask first." in recorded(box, "gemini-cli", "BeforeAgent")) is repeated
        assert recorded(box, "gemini-cli", "BeforeAgent") == ""


def test_what_gemini_got_at_a_tool_step_is_repeated_once_or_withdrawn(box):
    recorded(box, "gemini-cli", "SessionStart")
    recorded(box, "gemini-cli", "BeforeAgent")
    kept, brief = box.write(".livectx/rules/kept.md", "Kept."), box.write(".livectx/rules/brief.md", "Brief.")
    assert "Brief." in recorded(box, "gemini-cli", "AfterTool")
    assert recorded(box, "gemini-cli", "AfterTool") == ""
    brief.unlink()
    text = recorded(box, "gemini-cli", "BeforeAgent")
    assert kept.read_text() in text
    assert "Ask first." not in text
    assert withdrawals(text) == ["Now withdrawn: all of .livectx/rules/brief.md."]
    assert recorded(box, "gemini-cli", "BeforeAgent") == ""


def test_an_edit_that_gemini_got_at_a_tool_step_is_undone(box):
    rules = box.write("GEMINI.md", "One." + FILLER)
    recorded(box, "gemini-cli", "SessionStart")
    recorded(box, "gemini-cli", "BeforeAgent")
    for before, after, event in (("One.", "Two.", "AfterTool"), ("Two.", "One.", "BeforeAgent")):
        rules.write_text(after + FILLER)
        assert recorded(box, "gemini-cli", event).endswith(f'Now withdrawn: "{before}"\n{after}')
    rules.write_text("Three." + FILLER)
    assert recorded(box, "gemini-cli", "AfterTool") == recorded(box, "gemini-cli", "BeforeAgent") != ""


def test_a_pause_changes_nothing_for_files_that_are_only_found_during_it(box):
    box.git("init")
    box.write("sub/AGENTS.md", "Sub.")
    box.write("vendor/CLAUDE.md", "Vendored.")
    box.write("CLAUDE.md", "Top.")
    box.run("pause")
    assert withdrawals(recorded(box, "codex", "SessionStart", cwd=str(box.project / "sub"))) == []
    session = box.session()
    assert (session.touch("vendor/a.py"), session.receipt) == ("", None)


def test_gemini_takes_its_file_names_from_its_settings(box):
    box.write(box.user / ".gemini/settings.json", '// mine\n{"context": {"fileName": ["AGENTS.md", "../x.md"]}}')
    for name in ("AGENTS.md", "GEMINI.md", "../x.md"):
        box.write(name, "Text.")
    origins = [rule["origin"] for rule in box.json("show", "--client", "gemini-cli")["rules"]]
    assert origins == ["AGENTS.md", "GEMINI.md", ".livectx/rules/team.md"]
