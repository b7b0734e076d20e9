"""Stale rules as users meet them: in `check`, and in the session that removes a named path."""

import json
import subprocess

import pytest

from support.sandbox import PAYLOADS
from support.texts import FILLER
from support.tool_calls import call

RULES = f"---\nname: a\n---\n# Layout\n\n- Types are in `src/api/types.ts`.\n- Builds go to `dist/`.\n{FILLER}"


@pytest.fixture(autouse=True)
def _repository(box):
    box.git("init")
    for name in ("src/api/types.ts", "src/other.ts", "dist/a.js", "web/lib/a.ts"):
        box.write(name, name)
    box.write(".gitignore", "dist/\n")
    box.write("CLAUDE.md", "\ufeff" + RULES.replace("\n", "\r\n"))
    box.write("web/CLAUDE.md", "Start at [a](lib/a.ts).\n")
    box.commit()


def test_check_reports_a_stale_rule_and_says_that_a_clone_is_shallow(box):
    box.git("mv", "src/api/types.ts", "src/types.ts")
    box.git("rm", "web/lib/a.ts")
    box.commit()
    first, second, _ = box.run("check", status=1).stdout.splitlines()
    assert first.startswith("CLAUDE.md:6: `src/api/types.ts` moved to `src/types.ts` in ")
    assert second.startswith("web/CLAUDE.md:1: `lib/a.ts` was removed in ")
    assert second.endswith(" [stale]")
    box.git("clone", "--depth=1", box.project.as_uri(), box.root / "clone")
    done = box.run("check", "--json", cwd=box.root / "clone")
    assert done.stdout.strip() == "[]"
    assert "This clone is shallow" in done.stderr


def run(session, command):
    """Return what the model reads after a command that has really run."""
    box = session.box

    def effect():
        subprocess.run(command, shell=True, cwd=box.project, env=box.env, capture_output=True)

    assert not call(session, command=command, effect=effect)
    return session.text


def test_a_session_is_told_once_and_its_command_is_not_stored(box):
    session, other = box.start().session(), box.session()
    assert run(session, "TOKEN=s3cret git mv src/api/types.ts src/types.ts") == (
        "livectx: the project's rules still name what you have just moved or deleted.\n"
        "- CLAUDE.md:6 names `src/api/types.ts`\n"
        "If that is to last, update those lines in the same change, or tell the user."
    )
    assert other.tool() == ""
    for command in ("git reset --hard", "rm src/api/types.ts"):
        assert run(session, command) == "", command
    box.stop()
    assert b"s3cret" not in b"".join(path.read_bytes() for path in box.home.rglob("*") if path.is_file())


def test_each_way_to_remove_a_path_is_seen(box):
    box.start()
    for command, place in {
        "rm -rf src": "CLAUDE.md:6",
        "cd src && mv api client": "CLAUDE.md:6",
        "rm src/api/*.ts; false": "CLAUDE.md:6",
        "git rm -r web/lib": "web/CLAUDE.md:1",
    }.items():
        assert f"- {place} names" in run(box.session(), command), command
        box.git("reset", "--hard")


def test_nothing_is_said_unless_the_call_has_left_a_rule_stale(box):
    session = box.start().session()
    for command in (
        "rm src/other.ts",
        "rm -rf dist",
        "false && rm src/api/types.ts",
        "mv src/api/types.ts a && mv a src/api/types.ts",
        "git rm --cached src/api/types.ts",
        "mv src/api src/client && perl -pi -e s,src/api,src/client, CLAUDE.md",
    ):
        assert "moved or deleted" not in run(session, command), command
    (box.project / "src/client/types.ts").unlink()
    assert run(session, "rm -f src/client/types.ts") == ""


def test_a_patch_of_codex_that_deletes_a_named_file(box):
    box.write("AGENTS.md", "Types are in `src/api/types.ts`.\n")
    patch = {"command": "*** Begin Patch\n*** Delete File: src/api/types.ts\n*** End Patch\n"}
    fields = {"session_id": "s", "cwd": str(box.project), "transcript_path": None, "tool_use_id": "call"}

    def send(sample, **more):
        payload = json.loads((PAYLOADS / "codex" / f"{sample}.json").read_text())
        return box.hook(payload | fields | more, "codex").get("hookSpecificOutput", {}).get("additionalContext", "")

    box.start()
    send("SessionStart")
    assert send("PreToolUse.edit", tool_input=patch) == ""
    (box.project / "src/api/types.ts").unlink()
    assert "- AGENTS.md:1 names `src/api/types.ts`" in send("PostToolUse.edit", tool_input=patch)
