"""True: through random edits, moves, renames, deletions and compactions, the text alone tells the rules in force."""

import os
import random
import re
from unittest import mock

import pytest

from livectx.core.clients.claude_code.client import ClaudeCodeConversation
from support.reader import Reader, beliefs_in, rules_in
from support.world import MANAGED, NATIVE, World

SEEDS = 1000 if os.environ.get("LIVECTX_TEST_PROFILE") == "long" else 30
NAMES = NATIVE + MANAGED
VERBS = ["uses", "must always be checked against", "is never deployed without", "needs"]


class Author:
    """Edits files, each of which is a dictionary from a heading to the rules under it."""

    def __init__(self, chance):
        self.chance, self.files, self._count = chance, {}, 0

    def texts(self):
        return {
            name: "".join(
                f"## {heading}\n\n" + "".join(f"- {rule}\n" for rule in rules) + "\n"
                for heading, rules in sections.items()
                if rules
            )
            for name, sections in self.files.items()
        }

    def edit(self):
        places = [(name, heading) for name in self.files for heading, rules in self.files[name].items() if rules]
        if len(places) < 2:
            return self.add_section()
        name, heading = self.chance.choice(places)
        edits = [self.change_rule, self.change_rule, self.move_rule, self.move_section, self.change_file]
        return self.chance.choice(edits)(name, heading)

    def add_section(self):
        rules = [self._rule() for _ in range(self.chance.randint(1, 6))]
        self.files.setdefault(self.chance.choice(NAMES), {})[self._fresh("Part")] = rules

    def change_rule(self, name, heading):
        rules = self.files[name][heading]
        rule = rules.pop(at := self.chance.randrange(len(rules)))
        stem, first = rule.rpartition(" ")[0], rule.replace("**", "").partition(". ")[0].rstrip(".") + "."
        choices = [
            [],
            [rule, self._rule()],
            [self._rule()],
            [f"{stem} {self._fresh('v')}."],
            [f"{rule[:-1]} or {self._fresh('v')}."] if len(rule) < 70 else [first],
            [f"{first} {self._rule()}"],
            [first],
            [rule.replace("**", "") if "**" in rule else rule.replace("Thing", "**Thing**", 1)],
        ]
        rules[at:at] = self.chance.choice(choices)

    def move_rule(self, name, heading):
        rules = self.files[name][heading]
        rule = self.chance.choice(rules)
        if self.chance.random() < 0.7:
            rules.remove(rule)
        sections = self.files.setdefault(self.chance.choice(NAMES), {})
        self._put(sections.setdefault(self.chance.choice([heading, *sections]), []), [rule])

    def move_section(self, name, heading):
        rules = self.files[name][heading] if self.chance.random() < 0.2 else self.files[name].pop(heading)
        sections = self.files.setdefault(self.chance.choice([name, *NAMES]), {})
        self._put(sections.setdefault(self.chance.choice([heading, heading, self._fresh("Part")]), []), list(rules))

    def _put(self, section, rules):
        """With two rules about one thing in a section, not even a person could tell which one "now reads"."""
        things = set(re.findall(r"s\d+", " ".join(section)))
        section += [rule for rule in rules if things.isdisjoint(re.findall(r"s\d+", rule))]

    def change_file(self, name, heading):
        action = self.chance.choice(["rename", "rename", "delete", "add"])
        if action == "add":
            self.add_section()
        elif (sections := self.files.pop(name)) and action == "rename":
            self.files[self.chance.choice(NAMES)] = sections

    def _rule(self):
        return f"Thing {self._fresh('s')} {self.chance.choice(VERBS)} {self._fresh('v')}."

    def _fresh(self, kind):
        self._count += 1
        return f"{kind}{self._count}"


def compacted(world, reader, recent):
    """A reader with the files as its client loads them anew, and a summary that has kept outdated rules."""
    in_force = {sentence for _, sentence in rules_in(beliefs_in(world.files))}
    fresh = Reader(world.texts(NATIVE))
    fresh.names |= reader.names
    fresh.beliefs |= {belief for belief in reader.beliefs | recent if belief.sentence not in in_force}
    return fresh


@pytest.mark.parametrize("cap", [10_000, 700])
@pytest.mark.parametrize("seed", range(SEEDS))
def test_the_text_alone_tells_the_rules_in_force(seed, cap):
    chance = random.Random(seed)
    author, world, log = Author(chance), World(), []
    for _ in range(4):
        author.add_section()
    world.files = author.texts()
    reader, recent = Reader(world.texts(NATIVE)), set()

    def hook(name, **fields):
        log.append(text := world.hook("a", name, **fields))
        assert len(text.encode()) <= cap
        reader.read(text)
        in_force = {sentence for _, sentence in rules_in(beliefs_in(world.files))}
        assert in_force.isdisjoint(reader.quoted), "\n\n".join(log)
        return text

    with mock.patch.object(ClaudeCodeConversation, "cap", cap):
        hook("SessionStart", source="startup")
        for _ in range(25):
            for _ in range(chance.choice([1, 1, 2, 4])):
                author.edit()
            world.files = author.texts()
            if chance.random() < 0.1:
                world.restart()
            is_compacted = chance.random() < 0.1
            if is_compacted:
                reader = compacted(world, reader, recent)
                log.append("(compaction)")
                hook("SessionStart", source="compact")
            before = set(reader.beliefs)
            # Now and then the files change again while more of a delta is still to follow.
            if hook("PostToolBatch").endswith("next step.") and chance.random() < 0.5:
                recent = set()
                continue
            while hook("PostToolBatch"):
                pass
            assert rules_in(reader.beliefs) == rules_in(beliefs_in(world.files)), "\n\n".join(log)
            recent = before - reader.beliefs
            # A withdrawal is repeated after one compaction, and only if it is among the latest.
            recent = set() if is_compacted or len(recent) > 10 else recent
