"""Real rule files and real edits from public repositories."""

import csv
import re
import statistics
from itertools import pairwise

import pytest

from support import needs
from support.texts import sentences_missing, told, withdrawn_though_in_force


@pytest.fixture
def samples():
    corpus = needs.shared("corpus")
    with (corpus / "SOURCES.tsv").open() as table:
        rows = [row for row in csv.DictReader(table, delimiter="\t") if row["role"] == "file"]
    assert len(rows) == 93
    return [(row, (corpus / row["sample"]).read_bytes()) for row in rows]


def words(text):
    return set(re.findall(r"\w+", text))


def test_every_file_is_read_as_a_managed_rule(box, samples):
    for number, (row, data) in enumerate(samples):
        box.write(f".livectx/rules/{number}/{row['path'].rpartition('/')[2]}", data)
    report = box.json("show")
    assert report["problems"] == []
    rules = {int(rule["origin"].split("/")[2]): rule for rule in report["rules"]}
    assert len(rules) == len(samples)
    for number, (row, data) in enumerate(samples):
        text, rule = data.decode("utf-8-sig").replace("\r\n", "\n"), rules[number]
        found = re.match(r"(?:---\n(.*?)|(applyTo:.*?|description:.*?))\n?---(?:\n|$)", text, re.DOTALL)
        front, body = (found[1] or found[2] or "", text[found.end() :]) if found else ("", text)
        assert rule["text"].split() == body.split(), row["sample"]
        scope = re.search(r"^(?:globs|paths|applyTo):(.*(?:\n\s*- .*)*)", front, re.MULTILINE)
        written = re.sub(r"""^\s*\[(.*)\]\s*$""", r"\1", scope[1]) if scope else ""
        listed = re.sub(r"""(?m)^\s*- |["',\s]""", "", written)
        everywhere = "alwaysApply: true" in front or {"**", "**/*", "*"} & set(re.split(r"""["',\s]""", written))
        assert re.sub(r"[,\s]", "", "".join(rule["globs"])) == ("" if everywhere else listed), row["sample"]
        assert words(told({}, rule["text"])) >= words(re.sub(r"(?s)<!--.*?-->|(?m:^\s*\d+[.)])", "", body)), row[
            "sample"
        ]


def test_every_repository_is_read_as_claude_code_would(box, samples):
    for row, data in samples:
        box.write(f"{row['repo'].replace('/', '__')}/{row['path']}", data)
    report = box.json("show")
    assert report["problems"] == []
    origins = {rule["origin"]: rule for rule in report["rules"]}
    for row, data in samples:
        origin = f"{row['repo'].replace('/', '__')}/{row['path']}"
        if row["kind"] == "claude-rule":
            assert bool(origins[origin]["globs"]) == (b"\npaths:" in data), origin
        elif row["path"].endswith("CLAUDE.md"):
            assert origin in origins
    assert "ruby-git__ruby-git/.github/copilot-instructions.md" in origins


def test_real_edits_are_small_and_complete():
    shares = []
    for history in sorted(needs.shared("corpus/histories").iterdir()):
        versions = [path.read_text(encoding="utf-8-sig") for path in sorted(history.glob("*.sample"))]
        for before, after in pairwise(versions):
            text = told(before, after)
            shares.append(len(text.encode()) / len(after.encode()))
            assert sentences_missing(before, after, text) == [], history.name
            assert withdrawn_though_in_force(after, text) == [], history.name
    assert len(shares) == 94
    assert statistics.median(shares) <= 0.08
