"""The real Codex, Gemini CLI and OpenCode against a scripted model, and all real clients at once."""

import json
from contextlib import ExitStack, contextmanager

import pytest

from driver import SESSIONS, contains, count, tool_call
from support import needs
from support.installing import install_without_memory_tools
from support.managers import hide_service_managers
from support.texts import FILLER

FILES = {"codex": "AGENTS.md", "gemini-cli": "GEMINI.md", "opencode": "AGENTS.md"}
OWN_FILES = {"codex": ".codex/AGENTS.md", "gemini-cli": ".gemini/GEMINI.md", "opencode": ".config/opencode/AGENTS.md"}
TEAM = ".livectx/rules/team.md"
each_client = pytest.mark.parametrize("name", FILES)


@pytest.fixture
def running(box):
    box.git("init")

    @contextmanager
    def start(name):
        binary = needs.client(name)
        install_without_memory_tools(box, name)
        if box.daemon is None:
            box.start()
        with SESSIONS[name](binary, box.project, box.user) as session:
            if name == "codex":
                session.trust_hooks()
            yield session

    return start


def test_codex_and_doctor_agree_that_only_a_changed_entry_loses_its_trust(box):
    install_without_memory_tools(box, "codex")
    hooks = box.user / ".codex/hooks.json"
    hooks.write_text(hooks.read_text().replace('"matcher": "', '"matcher": "Old|', 1))
    with SESSIONS["codex"](needs.client("codex"), box.project, box.user) as session:
        session.trust_hooks()
        assert "has not been told to trust" not in box.run("doctor", status=1).stdout
        install_without_memory_tools(box, "codex")
        assert [hook["eventName"] for hook in session.hooks() if hook["trustStatus"] != "trusted"] == ["preToolUse"]
        assert "has not been told to trust" in box.run("doctor", status=1).stdout
        session.trust_hooks()
        assert "has not been told to trust" not in box.run("doctor", status=1).stdout


def counts(session, *texts):
    request = session.send("Go on.")[0]
    return [count(request, text) for text in texts]


def read(session, name, path):
    tools = {"gemini-cli": ("read_file", "file_path"), "opencode": ("read", "filePath")}
    return tool_call(tools[name][0], {tools[name][1]: str(path)}) if name in tools else session.shell(f"cat {path}")


@each_client
def test_each_change_arrives_once_through_compaction_and_resume(box, running, name):
    own = box.write(box.user / OWN_FILES[name], "Own one.")
    box.write(FILES[name], "Use tabs." + FILLER)
    box.write("CLAUDE.local.md", "Only for Claude Code.")
    box.write(TEAM, "Ask first.")
    with running(name) as session:
        assert counts(session, "Use tabs.", "Own one.", "Ask first.", "Only for") == [1, 1, 1, 0]
        own.write_text("Own two.")
        assert counts(session, "Own two.", "Ask first.") == [1, 1]
        box.write(FILES[name], "Use spaces." + FILLER)
        for _ in range(2):
            assert counts(session, "Use spaces.", "Ask first.") == [1, 1]
        session.compact()
        for _ in range(2):
            assert counts(session, "Use spaces.", "Own two.", "Ask first.") == [1, 1, 1]
        box.write(FILES[name], "Use both." + FILLER)
        session.resume()
        # Where the earlier text stays in the conversation, livectx says which of the two holds.
        assert counts(session, "Use both.", "Ask first.") == [1 if name == "opencode" else 2, 1]


@each_client
def test_in_mid_turn_and_for_a_touched_path(box, running, name):
    box.write(".livectx/rules/python.md", "---\nglobs: src/*.py\n---\nAnnotate everything.")
    app = box.write("src/app.py", "x = 1\n")
    with running(name) as session:
        steps = (lambda: box.write(TEAM, "Ask first."), session.shell(), read(session, name, app), session.shell())
        requests = session.send("Go.", *steps)
        assert [count(request, "Ask first.") for request in requests] == [0, 1, 1, 1]
        assert [count(request, "Annotate everything.") for request in requests] == [0, 0, 1, 1]
        # Gemini's tool step may have been a subagent's, so it is told once more.
        for _ in range(2):
            assert counts(session, "Ask first.") == [2 if name == "gemini-cli" else 1]


@pytest.mark.parametrize("name", ["gemini-cli", "opencode"])
def test_a_nested_file_is_not_sent_twice_and_its_edits_follow(box, running, name):
    nested, app = box.write(f"src/{FILES[name]}", "Nested one."), box.write("src/app.py", "x = 1\n")
    with running(name) as session:
        assert count(session.send("Go.", read(session, name, app))[-1], "Nested one.") == 1
        nested.write_text("Nested two.")
        assert counts(session, "Nested two.") == [1]
        session.compact()
        assert count(session.send("Go.", read(session, name, app))[-1], "Nested two.") == 1


@pytest.mark.parametrize("name", ["codex", "gemini-cli"])
def test_an_edit_before_the_first_prompt_and_around_clear(box, running, name):
    box.write(FILES[name], "Use tabs." + FILLER)
    box.write(TEAM, "Ask first.")
    with running(name) as session:
        if name == "gemini-cli":
            session.send("Hello.")
        box.write(FILES[name], "Use spaces." + FILLER)
        assert counts(session, "Use spaces.") == [1]
        box.write(FILES[name], "Use both." + FILLER)
        session.clear()
        assert counts(session, "Use both.", "Ask first.", "point number 7,") == [1, 1, 1]


@pytest.mark.parametrize(
    ("name", "settings", "loaded", "ignored"),
    [
        (
            "codex",
            {".codex/config.toml": 'project_doc_fallback_filenames = ["docs/NO.md", " TEAM.md ", "LATER.md"]\n'},
            ["TEAM.md"],
            ["docs/NO.md", "LATER.md"],
        ),
        (
            "gemini-cli",
            {".gemini/settings.json": '{"context": {"fileName": "TEAM.md"}}'},
            ["TEAM.md", "GEMINI.md"],
            ["AGENTS.md"],
        ),
        ("opencode", {}, ["CONTEXT.md"], ["TEAM.md"]),
    ],
)
def test_other_file_names_are_followed_as_the_client_loads_them(box, running, name, settings, loaded, ignored):
    for path, text in settings.items():
        box.write(box.user / path, text)
    paths, expected = loaded + ignored, [1] * len(loaded) + [0] * len(ignored)
    for path in paths:
        box.write(path, f"Old in {path}." + FILLER)
    with running(name) as session:
        assert counts(session, *(f"Old in {path}." for path in paths)) == expected
        assert [rule["origin"] for rule in box.json("show", "--client", name)["rules"]] == loaded
        for path in paths:
            box.write(path, f"New in {path}." + FILLER)
        assert counts(session, *(f"New in {path}." for path in paths)) == expected


def test_codex_restates_its_stale_file_when_the_users_changes(box, running):
    own = box.write(box.user / OWN_FILES["codex"], "Own one.")
    box.write("AGENTS.md", "Use tabs." + FILLER)
    with running("codex") as session:
        session.send("Hello.")
        box.write("AGENTS.md", "Use spaces." + FILLER)
        session.send("Hello.")
        own.write_text("Own two.")
        text = json.dumps(session.send("Go on.")[0])
        assert text.rindex("Use spaces.") > text.rindex("Own two.")


@each_client
def test_a_subagent_gets_the_managed_rules(box, running, name):
    box.write(TEAM, "Ask first.")
    with running(name) as session:
        steps = {
            "codex": [tool_call("spawn_agent", {"message": "Look around."}, "multi_agent_v1")]
            + [session.shell("sleep 1")] * 2,
            "opencode": [tool_call("task", {"description": "d", "prompt": "Look around.", "subagent_type": "general"})],
            "gemini-cli": [
                tool_call("invoke_agent", {"agent_name": "generalist", "prompt": "Look around."}),
                lambda: box.write(TEAM, "Ask first. Always."),
                session.shell(),
            ],
        }[name]
        own = [request for request in session.send("Delegate it.", *steps) if not contains(request, "Delegate it.")]
        assert count(own[0], "Ask first.") == 1
        assert count(own[-1], "Ask first. Always." if name == "gemini-cli" else "Ask first.") == 1
        if name == "gemini-cli":
            # The parent has the rule and its rewording, and nothing of what was added to the subagent's prompt.
            assert counts(session, "Ask first.", "Ask first. Always.") == [2, 1]


@pytest.mark.parametrize("name", ["codex", "opencode"])
def test_a_mirrored_rule_arrives_once(box, running, name):
    box.configure(projects=[{"path": str(box.project), "mirrors": ["agents"]}])
    box.write("AGENTS.md", "Use tabs.\n")
    box.write(TEAM, "Ask first.")
    with running(name) as session:
        assert counts(session, "Ask first.", "Use tabs.", "livectx: rules") == [1, 1, 0]
        box.write(TEAM, "Ask twice.")
        assert counts(session, "Ask twice.") == [1]
        box.run("refresh-now", "--force")
        assert counts(session, "Ask twice.", "Use tabs.") == [1, 1]


def test_opencode_keeps_its_rules_while_the_daemon_is_down_and_drops_them_when_turned_off(box, running):
    box.write(TEAM, "Ask first.")
    with running("opencode") as session:
        assert counts(session, "Ask first.") == [1]
        box.kill()
        assert counts(session, "Ask first.") == [1]
        box.start().run("off")
        assert counts(session, "Ask first.") == [0]


@pytest.mark.timeout(400)
def test_all_clients_one_edit_one_guard_a_rollback_and_a_clean_uninstall(box):
    binaries = {name: needs.client(name) for name in SESSIONS}
    settings = {
        box.write(box.user / ".claude/settings.json", '{\n    "env": {}\n}'),
        box.write(box.user / ".codex/hooks.json", '{"hooks":{"Stop":[]}}\n'),
        box.write(box.user / ".gemini/settings.json", '{"security": {"auth": {"selectedType": "gemini-api-key"}}}'),
        box.write(box.user / ".config/opencode/plugins/theirs.js", "export const Theirs = async () => ({})\n"),
    }
    before = {path: path.read_bytes() for path in settings}
    box.git("init")
    rules = box.write("AGENTS.md", "Use tabs." + FILLER)
    box.write("CLAUDE.md", "@AGENTS.md\n")
    (box.project / "GEMINI.md").symlink_to("AGENTS.md")
    for folder in (".copilot", ".qwen", ".pi/agent"):
        (box.user / folder).mkdir(parents=True)
    hide_service_managers(box)
    assert "no service manager" in box.run("install").stdout

    # Over ACP, Copilot CLI reports its session's end after each turn, so `status` leaves it out.
    listed = SESSIONS.keys() - {"copilot"}

    def current():
        def name_of(session):
            return "opencode-2" if session["id"] == sessions["opencode-2"].session_id else session["client"]

        return {name_of(session): session["current"] for session in box.json("status")["sessions"]}

    with ExitStack() as stack:
        sessions = {n: stack.enter_context(SESSIONS[n](binaries[n], box.project, box.user)) for n in SESSIONS}
        assert "has not been told to trust" in box.run("doctor").stdout
        sessions["codex"].trust_hooks()
        assert "has not been told to trust" not in box.run("doctor").stdout
        for name, session in sessions.items():
            # Copilot CLI loads the file by itself twice, the second time as the import of `CLAUDE.md`.
            assert counts(session, "Use tabs.") == [2 if name == "copilot" else 1], name
        assert current() == dict.fromkeys(listed, True)
        first = box.json("history")[0]["version"]

        rules.write_text("Use spaces." + FILLER)
        expected = dict.fromkeys(listed, False)
        for name, session in sessions.items():
            assert current() == expected
            assert counts(session, "Use spaces.") == [1], name
            if name in listed:
                expected[name] = True
        assert current() == expected

        rules.write_text('Use spaces. <!-- livectx: deny run "touch tabs" -->' + FILLER)
        for name, session in sessions.items():
            after = session.send("Go.", session.shell("touch tabs"))[-1]
            assert count(after, "livectx: this call did not run, because of this rule.") == 1, name
        assert not (box.project / "tabs").exists()

        box.run("rollback", first)
        assert current() == dict.fromkeys(listed, False)
        for name, session in sessions.items():
            changes = counts(session, 'In place of "spaces", this rule now reads:\nUse tabs.', 'In place of "tabs"')
            # pi's own stale file is right again, so its requests just lose the earlier change.
            assert changes == [0, 0] if name == "pi" else changes[0] == 1, name
        assert current() == expected
        assert rules.read_text().startswith("Use spaces.")
        assert "never fired" not in box.run("doctor").stdout

    box.run("uninstall")
    assert {path: path.read_bytes() for path in settings} == before
    assert [path.name for path in (box.user / ".config/opencode/plugins").iterdir()] == ["theirs.js"]
    box.run("status", status=3)


def test_gemini_gets_a_shared_file_with_its_imports_and_edits(box, running):
    box.configure(share=["AGENTS.md"])
    box.write("AGENTS.md", "Use tabs.\n\n@docs/money.md")
    box.write("docs/money.md", "Use cents.")
    with running("gemini-cli") as session:
        assert counts(session, "Use tabs.", "Use cents.") == [1, 1]
        box.write("docs/money.md", "Use cents.\n\nRound down.")
        assert counts(session, "Use tabs.", "Use cents.", "Round down.") == [1, 1, 1]


def test_codex_gets_a_nested_shared_file_when_it_runs_a_command_there(box, running):
    box.configure(share=["AGENTS.md"])
    box.write("AGENTS.md", "Use tabs.")
    box.write("packages/x/AGENTS.md", "Use cents.")
    with running("codex") as session:
        assert counts(session, "Use tabs.", "Use cents.") == [1, 0]
        call = tool_call("exec_command", {"cmd": "true", "login": False, "workdir": str(box.project / "packages/x")})
        after = session.send("Work there.", call)[-1]
        assert [count(after, text) for text in ("Use tabs.", "Use cents.")] == [1, 1]
