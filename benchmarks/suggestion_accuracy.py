"""How many suggested marks are right on real rule files, and how many plain sentences get none.

`suggestion_labels.json` holds a model's labels by hash, and none of the files' text. Whatever has no label is
printed, and misses the target.
"""

import json
import os
import re
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from figure import Figure
from livectx.audit.placed_blocks import placed_blocks
from livectx.audit.suggestions import count_statements, suggest
from livectx.core.rules.front_matter import read_front_matter
from livectx.core.rules.model import Rule
from livectx.text.markdown import with_line_feeds
from livectx.text.measure import digest

LABELS = Path(__file__).with_name("suggestion_labels.json")
PROHIBITION = re.compile(r"(?i)\b(?:never|not|don't|instead of|rather than|forbidden|banned|prohibited)\b")
VERB = re.compile(r"(?i)\b(?:run|use|execute|edit|modify|change|touch|read)\b")
MOMENT = re.compile(r"(?i)\b(?:before|after|prior to)\b.{0,30}\b(?:commit|push|finish|complet|done|change|edit)")


class Case(NamedTuple):
    """A suggestion, or a block that may hold a plain sentence."""

    origin: str
    line: int
    text: str
    mark: str = ""

    @property
    def key(self) -> str:
        return digest(self.origin, str(self.line), self.mark)[:10]


def rules_in(data: Path) -> Iterator[Rule]:
    for path in sorted((*data.glob("corpus/files/**/*.sample"), *data.glob("sessions/*/CLAUDE.md.sample"))):
        whole, origin = with_line_feeds(path.read_bytes().decode("utf-8-sig")), str(path.relative_to(data))
        yield Rule(origin, origin, read_front_matter(whole)[1], (), file_text=whole)


def suggested(rules: list[Rule]) -> list[Case]:
    return [Case(one.rule.origin, one.line, one.sentence, one.mark) for one in suggest(rules)]


def candidates(rules: list[Rule]) -> Iterator[Case]:
    """The blocks that a loose search by words finds."""
    for rule in rules:
        for block, line, _ in placed_blocks(rule):
            may_forbid = "`" in block.text and PROHIBITION.search(block.text) and VERB.search(block.text)
            if block.kind != "code" and (may_forbid or MOMENT.search(block.text)):
                yield Case(rule.origin, line, block.text)


def has_suggestion(block: Case, suggestions: list[Case]) -> bool:
    lines = range(block.line, block.line + block.text.count("\n") + 1)
    return any(one.origin == block.origin and one.line in lines for one in suggestions)


def figures() -> Iterator[Figure]:
    folder = os.environ.get("LIVECTX_TEST_DATA")
    if not folder or not Path(folder, "corpus").is_dir():
        print("The suggestions are left out: LIVECTX_TEST_DATA names no corpus.", file=sys.stderr)
        return
    labels = {key: label for label, keys in json.loads(LABELS.read_text()).items() for key in keys.split()}
    rules = list(rules_in(Path(folder)))
    suggestions, blocks = suggested(rules), list(candidates(rules))
    for one in (unlabelled := [one for one in (*suggestions, *blocks) if one.key not in labels]):
        print(f"No label for {one.key}, {one.origin}:{one.line} {one.mark}", file=sys.stderr)
    right = sum(labels.get(one.key) == "right" for one in suggestions)
    size = f"{len(rules)} files, {count_statements(rules):,} paragraphs and list items"
    is_precise = right >= 0.95 * len(suggestions) > 0
    yield Figure("suggestions that are right, on the corpus", f"{right} of {len(suggestions)}", size, "95%", is_precise)
    plain = [one for one in blocks if labels.get(one.key) == "plain"]
    missed = f"{sum(not has_suggestion(one, suggestions) for one in plain)} of {len(plain)}"
    yield Figure("plain sentences that get none", missed, f"{len(blocks)} candidates", "all labelled", not unlabelled)
