"""What differs between two wordings of a passage."""

from collections.abc import Iterator, Sequence
from difflib import SequenceMatcher
from typing import NamedTuple

from livectx.core.delta.passages import InForce, Passage
from livectx.core.delta.similarity import pair_texts
from livectx.text.blocks import LIST_MARKER
from livectx.text.sentences import Sentence, is_code, is_fence_line, split_words, word_set

# Past this many comparisons, all that lies between the first difference and the last counts as changed.
_MOST_COMPARISONS = 250_000
_LONGEST_COMPARED = 20_000
# Changed words with no more than so many unchanged ones between them are quoted as one.
_SMALL_GAP = 2
# A sentence that has left this share of its words in another has been merged into it.
_MERGED_SHARE = 0.6
_FEW_LINES = 6
_CONTEXT_WORDS = 6
_CONTEXT_CHARACTERS = 80
# A paragraph with a sentence this long is more likely to be a run of lines without full stops.
_LONGEST_SENTENCE = 600


class Difference(NamedTuple):
    removed: list[Sentence]
    """The sentences that have no new wording."""
    replaced: list[str]
    """The old words of the sentences that have one."""
    only_cuts: bool
    """Whether no new words stand in for those."""
    changed: list[int]
    """The positions of the new passage's sentences that are added or reworded."""
    reworded: set[int]
    """Those of them that a reader can place by the old words."""
    sentences: list[Sentence]
    """All of the new passage's."""


def compare(old: Passage, new: Passage, in_force: InForce) -> Difference:
    by_line = not is_code(new.block) and any(len(one.text) > _LONGEST_SENTENCE for one in new.sentences)
    by_line = by_line and "\n" in old.text and "\n" in new.text
    before, after = (_lines(old), _lines(new)) if by_line else (old.sentences, new.sentences)
    removed, replaced, changed, only_cuts = list[Sentence](), list[str](), list[int](), True
    reworded = set[int]()
    for was, now in _differing_ranges([one.plain for one in before], [one.plain for one in after]):
        changed += now
        if len(was) * len(now) > _MOST_COMPARISONS:
            replaced.append(" ".join(before[at].plain for at in was))
            only_cuts = False
            continue
        old_words, new_words = [word_set(before[at].plain) for at in was], [word_set(after[at].plain) for at in now]
        pairs = pair_texts(old_words, new_words, in_place=True, merged_share=_MERGED_SHARE)
        if len(before) == len(after) == 1:
            pairs = {0: 0}
        for number, at in enumerate(was):
            # A sentence that the section still has word for word has not been reworded.
            if number not in pairs or (not is_code(new.block) and new.place in in_force.places_of(before[at])):
                removed.append(before[at])
                continue
            reworded.add(now[pairs[number]])
            # One sentence may have become several.
            successors = now if len(was) == 1 else [now[pairs[number]]]
            for words, is_cut in _replaced_words(before[at].plain, " ".join(after[one].plain for one in successors)):
                replaced.append(words)
                only_cuts = only_cuts and is_cut
        if is_code(new.block) and not now:
            # The same line may stand twice in code, so its neighbours show which one went.
            changed.append(min(now.start, len(after) - 1))
    return Difference(removed, replaced, only_cuts, changed, reworded, after)


def excerpt(new: Passage, difference: Difference) -> str:
    """The changed sentences or lines, with the passage's opening and what stands next to them."""
    sentences, changed = difference.sentences, set(difference.changed)
    added = changed - difference.reworded
    if is_code(new.block):
        last = len(sentences) - 1
        shown = {0, *changed, *(near for at in added for near in (at - 1, at + 1) if 0 <= near <= last)}
        if last > _FEW_LINES:
            # The same line may stand in several examples, or twice in one.
            shown.update([1], (at - 1 for at in changed if at))
        shown.update([last] if is_fence_line(sentences[last].text) else [])
        return "\n".join(_with_gaps({at: sentences[at].text for at in shown}, len(sentences)))
    texts = {at - 1: _closing(sentences[at - 1].text) for at in added if at > 1}
    texts |= {0: _opening(sentences[0].text), **{at: sentences[at].text for at in changed}}
    marker = found[0] if new.block.kind == "item" and (found := LIST_MARKER.match(new.text)) else ""
    return marker + " ".join(_with_gaps(texts, len(sentences))).replace("… …", "…").replace("… …", "…")


def _with_gaps(texts: dict[int, str], count: int) -> Iterator[str]:
    for at in sorted(texts):
        yield texts[at]
        if at + 1 < count and at + 1 not in texts:
            yield "…"


def _opening(text: str) -> str:
    shown = " ".join(text.split()[:_CONTEXT_WORDS])[:_CONTEXT_CHARACTERS]
    return text if shown == text else f"{shown} …"


def _closing(text: str) -> str:
    shown = " ".join(text.split()[-_CONTEXT_WORDS:])[-_CONTEXT_CHARACTERS:]
    return text if shown == text else f"… {shown}"


def _lines(passage: Passage) -> list[Sentence]:
    return [Sentence(line.strip(), line.strip()) for line in LIST_MARKER.sub("", passage.text).split("\n")]


def _replaced_words(old: str, new: str) -> Iterator[tuple[str, bool]]:
    """Each run of old words that the new sentence lacks, and whether nothing stands in its place."""
    if max(len(old), len(new)) > _LONGEST_COMPARED:
        return iter([(old, False)])
    before, after = split_words(old), split_words(new)
    # A word that no longer opens its sentence loses its capital.
    forms = ([word.plain if "`" in word.plain else word.plain.casefold() for word in side] for side in (before, after))
    runs: list[tuple[int, int, bool]] = []
    for was, now in _differing_ranges(*forms):
        if was and runs and was.start - runs[-1][1] <= _SMALL_GAP:
            runs[-1] = (runs[-1][0], was.stop, False)
        elif was:
            runs.append((was.start, was.stop, not now))
    return ((old[before[start].start : before[stop - 1].end], is_cut) for start, stop, is_cut in runs)


def _differing_ranges(old: Sequence[str], new: Sequence[str]) -> Iterator[tuple[range, range]]:
    shorter = min(len(old), len(new))
    start = next((at for at in range(shorter) if old[at] != new[at]), shorter)
    tail = next((at for at in range(shorter - start) if old[-1 - at] != new[-1 - at]), shorter - start)
    was, now = range(start, len(old) - tail), range(start, len(new) - tail)
    if len(was) * len(now) > _MOST_COMPARISONS:
        yield was, now
        return
    matcher = SequenceMatcher(None, old[was.start : was.stop], new[now.start : now.stop], autojunk=False)
    for change, old_start, old_end, new_start, new_end in matcher.get_opcodes():
        if change != "equal":
            yield range(start + old_start, start + old_end), range(start + new_start, start + new_end)
