"""A new kind of rule needs only its `Kind`, and something that reads its files."""

import json
from dataclasses import replace

import pytest

from livectx.core.project.project import Project
from livectx.core.project.settings import ProjectSettings
from livectx.core.rules.document import render_document
from livectx.core.rules.model import MANAGED, MIRROR, NATIVE, SHARED, Kind, Rule
from livectx.core.sources.building import RuleLocation
from livectx.core.sources.folders import rule_from_markdown
from livectx.core.sources.scan import Bounds
from livectx.core.sources.source import Source
from livectx.core.store import codec
from livectx.core.store.database import Database

SKILL = Kind("skill", is_native=False)


class Skills(Source):
    name, prefix = "skills", ""

    def __init__(self):
        self.listeners = []

    def rules(self, scan):
        for path in scan.walk(f"{scan.root}/skills", "SKILL.md".__eq__, scan.root):
            if content := scan.read(path, scan.root):
                place = RuleLocation(scan.shown(path), path, content.real_path, personal=False)
                yield replace(rule_from_markdown(scan, place, content.text), kind=SKILL)


def test_a_new_kind_is_read_followed_written_out_and_rolled_back(box, monkeypatch):
    monkeypatch.setenv("HOME", str(box.user))
    box.write("skills/deploy/SKILL.md", "Deploy on Mondays.")
    project = Project(str(box.project), ProjectSettings(Bounds()), [Skills()], Database())
    first = project.read()
    box.write("skills/deploy/SKILL.md", "Deploy on Tuesdays.")
    assert "Deploy on Tuesdays." in render_document(project.read())
    project.pause(first.version)
    assert [(rule.kind, rule.text) for rule in project.rule_set.rules] == [(SKILL, "Deploy on Mondays.")]


@pytest.mark.parametrize(
    ("kind", "keys"), [(MANAGED, set()), (NATIVE, {"native"}), (SHARED, {"native", "shared"}), (MIRROR, {"mirror"})]
)
def test_the_first_kinds_keep_their_stored_keys(kind, keys):
    stored = json.loads(json.dumps(codec.encode_rule(Rule("a.md", "a", "Text.", (), kind=kind))))
    assert {key for key in ("kind", "native", "shared", "mirror") if stored.get(key)} == keys
    assert codec.decode_rule(stored, ()).kind is kind
