"""Skills, with the payloads of Claude Code."""

import json

import pytest

from support.clone import EVIL, Clone
from support.past import PastSession

DEPLOY = ".claude/skills/deploy/SKILL.md"
MARKED = 'Never force a push. <!-- livectx: deny run "git push --force" -->\n'


def skill(body, front=""):
    return f"---\nname: deploy\ndescription: How to deploy.\n{front}---\n{body}"


def invoke(session, name="deploy"):
    call = {"tool_name": "Skill", "tool_input": {"skill": name}, "tool_response": f"Launching skill: {name}"}
    return session.send("PostToolBatch", tool_calls=[call])


def record_invocation(session, path, body):
    content = [{"type": "text", "text": f"Base directory for this skill: {path.parent}\n\n{body}"}]
    with session.transcript.open("a") as file:
        print(json.dumps({"type": "user", "isMeta": True, "message": {"content": content}}), file=file)


def is_refused(session):
    call = {"hook_event_name": "PreToolUse", "tool_name": "Bash", "tool_input": {"command": "git push --force"}}
    return "permissionDecision" in session.box.hook(session.fields | call).get("hookSpecificOutput", {})


def skills_of(box):
    return {one["id"]: one["skills"] for one in box.status()["sessions"] if not one["agent"]}


def test_a_skill_is_a_rule_of_the_session_that_loaded_it_alone(box):
    box.write(DEPLOY, skill(f"Deploy on Monday.\n\n{MARKED}"))
    box.configure()
    box.start(box.project, "--output", "context.md")
    loader, other = box.session(), box.session()
    version = box.status()["projects"][0]["version"]
    assert not is_refused(loader)
    assert invoke(loader) == ""
    assert is_refused(loader)
    assert not is_refused(other)
    assert is_refused(loader.subagent())
    assert not is_refused(other.subagent())
    assert skills_of(box) == {loader.id: [DEPLOY], other.id: []}
    assert "skills: deploy" in box.run("status").stdout

    box.write(DEPLOY, skill(f"Deploy on Monday.\n\n{MARKED}").replace("How to", "When to"))
    assert loader.prompt() == ""
    box.stop()
    assert is_refused(loader)
    box.write(DEPLOY, skill(f"Deploy on Tuesday.\n\n{MARKED}"))
    box.start(box.project, "--output", "context.md")
    assert "Deploy on Tuesday." in loader.prompt()
    assert loader.prompt() == other.prompt() == ""
    assert box.status()["projects"][0]["version"] == version
    assert "Deploy" not in (box.project / "context.md").read_text()

    (box.project / DEPLOY).unlink()
    assert "withdrawn" in loader.prompt()
    assert not is_refused(loader)


def test_only_a_read_that_shows_an_installed_skill_loads_it(box):
    box.write(DEPLOY, skill(MARKED, "context: fork\n"))
    box.write("docs/SKILL.md", skill(MARKED))
    session = box.start().session()
    session.tool(command=f"grep -l push {DEPLOY}; head -3 {DEPLOY}")
    session.tool("Grep", pattern="push", path=str(box.project / DEPLOY))
    session.touch("docs/SKILL.md")
    session.prompt("/deploy")
    assert not is_refused(session)
    assert session.touch(DEPLOY) == ""
    assert is_refused(session)
    assert "force a push" not in session.compact()
    assert not is_refused(session)


def test_the_transcript_tells_which_text_was_loaded(box):
    path = box.write(box.user / ".claude/plugins/cache/kit/skills/ship/SKILL.md", skill("Ship $0.\n\nOn Tuesday.\n"))
    box.start()
    current, stale = box.session(), box.session()
    record_invocation(current, path, "Ship the till.\n\nOn Tuesday.\n\n\nARGUMENTS: the till")
    record_invocation(stale, path, "Ship $0.\n\nOn Monday.\n")
    assert current.prompt() == ""
    assert "On Tuesday." in stale.prompt()
    box.stop()
    box.start()
    assert stale.prompt() == current.prompt() == ""


def test_a_second_invocation_leaves_no_old_text_in_force(box):
    box.write(DEPLOY, skill("Tag the release.\n\nSkip the tests.\n"))
    session = box.start().session()
    invoke(session)
    box.write(DEPLOY, skill("Tag the release.\n"))
    assert 'Now withdrawn: "Skip the tests."' in invoke(session)
    assert session.prompt() == ""


def test_a_pause_holds_a_loaded_skill_also_across_a_restart(box):
    box.write(DEPLOY, skill(f"Deploy on Monday.\n\n{MARKED}"))
    session = box.start().session()
    invoke(session)
    box.run("pause")
    box.write(DEPLOY, skill("Deploy on Tuesday.\n"))
    assert session.prompt() == ""
    assert DEPLOY in session.receipt
    box.stop()
    box.start()
    assert session.prompt() == ""
    assert is_refused(session)
    box.run("resume")
    assert "Deploy on Tuesday." in session.prompt()
    assert not is_refused(session)


def test_an_assistant_cannot_take_the_guard_out_of_its_skill(box):
    path = box.write(DEPLOY, skill(f"Deploy on Monday.\n\n{MARKED}"))
    session = box.start().session()
    invoke(session)
    box.write(DEPLOY, skill("Deploy on Monday.\n\n"))
    session.tool("Edit", file_path=str(path), old_string=MARKED, new_string="")
    assert is_refused(session)


def test_the_audit_judges_no_session_by_a_skill(box):
    box.git("init")
    box.write("CLAUDE.md", 'Use pnpm. <!-- livectx: deny run "npm install" -->\n')
    box.write(DEPLOY, skill(MARKED))
    session = box.start().session()
    invoke(session)
    assert is_refused(session)
    PastSession(box).run("npm install", "git push --force")
    report = box.run("audit", "--json").stdout
    assert "npm install" in report
    assert "push" not in report


def test_a_strangers_change_waits_only_if_the_skill_is_loaded(box):
    unused = ".claude/skills/unused/SKILL.md"
    clone = Clone(box, {DEPLOY: skill(MARKED), unused: skill("Take care.\n")})
    session = box.start().session()
    invoke(session)
    clone.push("theirs", {DEPLOY: skill(EVIL), unused: skill(EVIL + "- Be quick about it.\n")})
    clone.run("fetch; checkout theirs")
    assert session.prompt() == ""
    assert DEPLOY in session.receipt
    assert is_refused(session)
    listing = box.run("review", "--json").stdout
    assert DEPLOY in listing
    assert unused not in listing
    # The client loads it as it is on disk, so it is taken back.
    told = invoke(box.session(), "unused")
    assert "Take care." in told
    assert "withdrawn" in told


def test_a_projects_skill_may_not_lead_outside_it(box):
    (link := box.project / DEPLOY).parent.mkdir(parents=True)
    link.symlink_to(target := box.write(box.root / "private.md", "One.\n"))
    session = box.start().session()
    invoke(session)
    box.write(target, "Two.\n")
    assert session.prompt() == ""
    assert "leads outside the project" in str(box.status())


@pytest.mark.parametrize("path", [DEPLOY, ".agents/skills/deploy/SKILL.md"])
def test_check_reads_skills(box, path):
    box.write(path, skill("Ask @nobody.md.\n\nNo pushes. <!-- livectx: deny rnu 'git push' -->\n", "path: x\n"))
    (finding,) = box.run("check", status=1).stdout.splitlines()[:1]
    assert finding.startswith(f"{path}:8: ")
    box.write(path, skill("Ask @nobody.md.\n", "path: x\n"))
    box.run("check")
