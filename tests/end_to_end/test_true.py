"""True: what a session was given tells exactly which rules are in force."""

import pytest

from support.texts import FILLER

TO_SPACES = 'livectx: rules updated.\n[CLAUDE.md]\nIn place of "tabs", this rule now reads:\nUse spaces.'


def test_compaction_restores_managed_rules_and_repeats_withdrawals_once(box, session):
    box.write("CLAUDE.md", "Use spaces." + FILLER)
    session.prompt()
    text = session.compact()
    assert text.startswith(TO_SPACES)
    assert "Ask first." in text
    assert session.prompt() == ""
    assert "CLAUDE.md" not in session.compact()


def test_a_withdrawal_that_was_undone_is_not_repeated(box, session):
    for text in ("Use spaces.", "Use tabs."):
        box.write("CLAUDE.md", text + FILLER)
        session.prompt()
    assert '[CLAUDE.md]\nIn place of "spaces", this rule now reads:\nUse tabs.\n\n[.livectx' in session.compact()


def test_on_resume_the_client_adds_new_text_and_the_old_is_superseded(box, session):
    session.send("SessionEnd")
    assert box.status()["sessions"] == []
    box.write("CLAUDE.md", "Use spaces." + FILLER)
    text = session.send("SessionStart.resume") + session.prompt()
    assert text == TO_SPACES


@pytest.mark.parametrize(
    ("before", "after", "note"),
    [
        ("# Do\n- a\n- x\n# Never\n- b", "# Do\n- a\n# Never\n- b\n- x", "Moved here from [CLAUDE.md > Do]:\n- x"),
        ("1. a\n2. b", "1. b\n2. a", "in this order:\n1. b\n2. a"),
    ],
)
def test_text_that_only_changed_its_place_is_told_on_resume(box, before, after, note):
    box.write("CLAUDE.md", before + FILLER)
    session = box.start().session()
    box.write("CLAUDE.md", after + FILLER)
    assert (session.send("SessionStart.resume") + session.prompt()).endswith(note)


def test_a_deleted_import_is_only_withdrawn(box):
    box.write("CLAUDE.md", "@a.md\n\nText.")
    imported = box.write("a.md", "A.")
    session = box.start().session()
    imported.unlink()
    assert session.prompt() == "livectx: rules updated.\nNow withdrawn: all of a.md."


TEAM = ".livectx/rules/team.md"


def test_text_under_a_deleted_heading_is_sent_after_a_compaction(box, session):
    box.write(TEAM, "# Team" + FILLER.replace("Unrelated", "Shared"))
    session.prompt()
    box.write(TEAM, FILLER.replace("Unrelated", "Shared"))
    session.prompt()
    assert session.compact().count("Shared point") == 30


def test_a_section_that_is_cut_and_later_pasted_into_a_managed_rule_is_sent_after_a_compaction(box, session):
    box.write("CLAUDE.md", FILLER)
    assert "withdrawn" in session.prompt()
    box.write(TEAM, "Ask first.\n\nUse tabs.")
    session.prompt()
    text = session.compact()
    assert "Use tabs." in text
    assert "withdrawn" not in text
