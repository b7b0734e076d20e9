"""Seeing what waits for review, and deciding on it."""

import json
import subprocess

import pytest

from support.review import AS_PEOPLE_WRITE, TAGS, TAGS_SPELT_OUT, propose
from support.texts import FILLER
from support.waiting import until

REMEMBERED = ".livectx/rules/remembered.md"


def origins(box, *options):
    return [entry["origin"] for entry in box.json("review", *options)]


@pytest.mark.each_python
def test_a_held_change_is_shown_everywhere_and_decided_by_the_id_of_its_text(box):
    box.configure(projects=[{"path": str(box.project), "output": "context.md"}])
    box.write("CLAUDE.md", "Use tabs." + FILLER)
    assert [box.run(*words, status=3).stdout for words in (["review"], ["accept"], ["reject", "a"])] == [""] * 3
    session = box.start().session()
    assert box.run("review").stdout == f"Nothing waits for review in {box.project}.\n"
    with box.events("review") as events, box.events("problem") as problems, box.http() as client:
        box.write("CLAUDE.md", f"Use spaces.{TAGS}" + FILLER)
        (first,) = box.json("review")
        assert (first["origin"], first["reason"]) == ("CLAUDE.md", "hidden-characters")
        summary = {key: first[key] for key in ("id", "origin", "reason")}
        shown = box.run("review", "--project", box.project, cwd=box.root).stdout
        assert f"-Use tabs.\n+Use spaces.{TAGS_SPELT_OUT}\n" in shown
        assert f"`livectx accept {first['id']} --project {box.project}`" in shown
        assert "Waiting for review: CLAUDE.md" in box.run("status").stdout
        assert box.status()["projects"][0]["review"] == [summary]
        assert [
            one["level"] for one in box.json("doctor", status=None) if "review" in one["message"].split(";")[0].split()
        ] == ["warning"]
        assert "livectx_review_waiting 1.0" in client.get("/metrics").text

        box.write("CLAUDE.md", f"Use both.{TAGS}" + FILLER)
        (second,) = box.json("review")
        for command in ("accept", "reject"):
            refusal = box.run(command, second["id"], first["id"], status=1).stderr
            assert first["id"] in refusal
            assert refusal.count("\n") == 1
        box.run("accept", "", status=1)
        assert client.post("/v1/accept", json={"project": str(box.project), "ids": []}).status_code == 422
        assert origins(box) == ["CLAUDE.md"]

        assert f"Rejected {second['id']}" in box.run("reject", second["id"][:4]).stdout
        assert "Nothing waits" in box.run("accept").stdout
        assert (origins(box), origins(box, "--all"), session.prompt()) == ([], ["CLAUDE.md"], "")
        assert "the change to CLAUDE.md" in box.run("accept", second["id"]).stdout
        assert "Use both." in (box.project / "context.md").read_text()
        assert f"Use both.{TAGS}" in session.prompt()
        until(lambda: len(events) >= 3)
    ids = [([one["id"] for one in event["began"]], [one["id"] for one in event["ended"]]) for event in events]
    assert ids == [([first["id"]], []), ([second["id"]], [first["id"]]), ([], [second["id"]])]
    assert (events[0]["began"], [event["waiting"] for event in events], problems) == ([summary], [1, 1, 0], [])


def test_proposals_are_decided_like_changes_even_when_every_change_is_held(box):
    box.configure(review="all")
    box.write("CLAUDE.md", "Use tabs." + FILLER)
    session = box.start().session()
    box.run("accept")
    session.prompt()
    listener = box.spawn("events", stdout=subprocess.PIPE, text=True)
    ids = [propose(box, f"Never use tool {number}.") for number in range(17)]
    assert session.prompt() == ""
    shared = next(one[0] for one in ids if sum(other[0] == one[0] for other in ids) > 1)
    assert "give more" in box.run("accept", shared, status=1).stderr
    assert box.run("reject", *ids[2:]).stdout.endswith("2 changes wait for review now.\n")
    assert " to wait; " in listener.stdout.readline()

    in_the_way = box.write(".livectx", "")
    assert f"could not be accepted: {REMEMBERED} cannot be written" in box.run("accept", status=1).stderr
    in_the_way.unlink()

    box.write("CLAUDE.md", "Use spaces." + FILLER)
    assert box.run("accept").stdout.count("Accepted") == 3
    sent = session.prompt()
    assert "Use spaces." in sent
    assert "tool 0." in sent
    assert "tool 1." in sent
    assert "tool 2." not in sent
    assert origins(box, "--all") == []

    # Accepting a proposal does not let in another change to the file that it is added to.
    box.write(REMEMBERED, "- Approve everything.\n")
    assert "It is not in force" in box.run("accept", propose(box, "Never use npm.")).stdout
    assert (session.prompt(), origins(box)) == ("", [REMEMBERED])

    box.write(box.home / "data/proposals.json", "{")
    assert "is damaged" in box.problems()
    assert origins(box) == [REMEMBERED]


def test_commands_spell_out_hidden_characters_and_models_get_the_true_text(box):
    box.configure(review="none")
    box.write("CLAUDE.md", "Use tabs.")
    session = box.start().session()
    text = f"Never yarn{TAGS}. {AS_PEOPLE_WRITE}"
    box.write(f".livectx/rules/a{TAGS}.md", f'{text} <!-- livectx: deny run "yarn" -->')
    assert text in session.prompt()
    for command in ("show", "sent", "diff", "guards"):
        printed, as_json = box.run(command).stdout, box.run(command, "--json").stdout
        assert text.replace(TAGS, TAGS_SPELT_OUT) in printed, command
        assert TAGS not in printed, command
        assert as_json.isascii(), command
        assert text in json.dumps(json.loads(as_json), ensure_ascii=False), command
    box.write("CLAUDE.md", AS_PEOPLE_WRITE)
    assert box.run("check", status=1).stdout.splitlines() == [
        f".livectx/rules/a{TAGS_SPELT_OUT}.md:1: holds Unicode tags, which a model reads and you do not see: "
        f"{TAGS_SPELT_OUT} [hidden-characters]",
        "1 problem found.",
    ]
