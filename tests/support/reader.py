"""A reader who knows only the files that its client loaded and the text that livectx gave it, and never the ledger.

It understands files of one-line rules under headings that are not nested.
"""

import re
from typing import NamedTuple

LABEL = r"\[([^\]>(]+?)(?: \([^)]*\))?(?: > (?:[^\]]* > )?([^\]>]+))?\]"
NOW_READS = re.compile(r"(?:(?:In place of|Without) (.*), t|T)his rule now reads:$")


class Belief(NamedTuple):
    name: str
    heading: str
    sentence: str


def sentences(line):
    return re.split(r"(?<=\.) ", re.sub(r"^(?:- |\d+\. )|\*\*", "", line))


def words(text):
    return set(re.findall(r"[\w-]+", text.lower()))


def beliefs_in(files):
    found = set()
    for name, text in files.items():
        heading = ""
        for line in filter(None, text.splitlines()):
            if line.startswith("#"):
                heading = line.lstrip("# ")
            else:
                found.update(Belief(name, heading, sentence) for sentence in sentences(line))
    return found


def rules_in(beliefs):
    """What is in force, whichever file it stands in."""
    return {(belief.heading, belief.sentence) for belief in beliefs}


class Reader:
    def __init__(self, files):
        self.beliefs = beliefs_in(files)
        self.names = set(files)
        """The names of the files that it has heard of."""
        self.quoted = []
        """The sentences that the last text called withdrawn."""

    def read(self, text):
        self.quoted, self._place, self._former, self._old_words = [], ("", ""), [], None
        for line in text.splitlines():
            if line.startswith("livectx: ") or line == "More follows at the next step.":
                continue
            if not line:
                self._former = []
            elif not (self._about_a_file(line) or self._about_a_place(line) or self._about_a_rule(line)):
                self._take_in(line)

    def _about_a_file(self, line):
        if found := re.match(r"Now withdrawn: all of (\S+?)(?:\.$|, except what also stands under another name)", line):
            assert found[1] in self.names, f"a name that was never seen: {line}"
        elif not (found := re.match(r"(\S+) now reads as follows, and whatever else it said is withdrawn", line)):
            return False
        self.beliefs = {belief for belief in self.beliefs if belief.name != found[1]}
        return True

    def _about_a_place(self, line):
        if found := re.fullmatch(LABEL, line):
            self._place, self._former = (found[1], found[2] or ""), []
        elif line.startswith("#"):
            self._place, self._former = (self._place[0], line.lstrip("# ")), []
        elif found := re.fullmatch(rf"What stood under {LABEL} now stands under {LABEL}\.", line):
            assert found[1] in self.names, f"a name that was never seen: {line}"
            moving = {one for one in self.beliefs if one.name == found[1] and found[2] in (None, one.heading)}
            arrived = {Belief(found[3], found[4] or ("" if found[2] else one.heading), one.sentence) for one in moving}
            self.beliefs = (self.beliefs - moving) | arrived
            self.names.add(found[3])
        else:
            return False
        return True

    def _about_a_rule(self, line):
        if found := re.match(
            rf'(Now withdrawn|No longer here, though it stands elsewhere): "(.*)"(?: \({LABEL})?', line
        ):
            place = (found[3], found[4] or "") if found[3] else self._place
            assert place[0] in self.names, f"a name that was never seen: {line}"
            self.quoted += sentences(found[2]) if "withdrawn" in found[1] else []
            self.beliefs -= {Belief(*place, sentence) for sentence in sentences(found[2])}
            return True
        moved, reworded = line.startswith("Moved here from"), NOW_READS.search(line)
        if moved or reworded:
            self._former = re.findall(LABEL, line) if moved else []
            assert {name for name, _ in self._former} <= self.names, f"a name that was never seen: {line}"
            self._old_words = reworded and re.findall(r'"([^"]*)"', reworded[1] or "")
        return moved or reworded

    def _take_in(self, line):
        new = sentences(line)
        self.beliefs -= {Belief(*place, sentence) for place in self._former for sentence in new}
        if self._old_words is not None:
            for place in (self._place, *self._former):
                self.beliefs -= self._earlier_wordings(place, line)
            self._former, self._old_words = [], None
        self.beliefs.update(Belief(*self._place, sentence) for sentence in new)
        self.names.add(self._place[0])

    def _earlier_wordings(self, place, line):
        """The sentences there that have the old words, and for each new sentence the one that it extends."""
        old_words = words(" ".join(self._old_words))
        own = [one for one in self.beliefs if one[:2] == place and words(one.sentence) <= words(line) | old_words]
        replaced = {one for one in own if words(one.sentence) & old_words - words(line)}
        replaced |= (
            {one for one in own if any(quote in one.sentence for quote in self._old_words)} if not replaced else set()
        )
        replaced = {one for one in replaced if old_words <= words(one.sentence)} or replaced
        extended = set()
        for sentence in sentences(line) if len(replaced) < len(sentences(line)) else ():
            shorter = [one for one in own if words(one.sentence) < words(sentence)]
            extended.update(sorted(shorter, key=lambda one: -len(one.sentence))[:1])
        return replaced | extended
