"""Which new passage is the new wording of an old one.

A wrong guess costs clarity and never truth: the old passage leaves and the new one arrives either way.
"""

from collections import Counter, defaultdict, deque
from collections.abc import Callable, Hashable, Sequence

from livectx.core.delta.passages import Passage
from livectx.plumbing.grouping import grouped
from livectx.text.sentences import is_code

# Of the words of both texts, the share that they must have in common. Rules often follow one pattern, so between
# two sections a likeness says little.
_ALIKE_IN_PLACE = 0.4
_ALIKE_ELSEWHERE = 0.9
# Of the words of the shorter text, the share that the other must have for it to count as cut down or extended.
_MOSTLY_CONTAINED = 0.8
# A text with fewer words is contained in others by chance.
_FEWEST_CONTAINED = 3
# Only so many are compared with each old passage, which keeps the time linear.
_RARE_WORDS = 6
_CANDIDATES_PER_WORD = 12

_Words = frozenset[str]


def _likeness(old: _Words, new: _Words) -> float:
    return 2 * len(old & new) / (len(old) + len(new))


def _are_alike(old: _Words, new: _Words, *, in_place: bool) -> bool:
    common, shorter = len(old & new), min(len(old), len(new))
    if in_place:
        return _likeness(old, new) >= _ALIKE_IN_PLACE or common >= _MOSTLY_CONTAINED * shorter
    return _likeness(old, new) >= _ALIKE_ELSEWHERE or common == shorter >= _FEWEST_CONTAINED


def _candidates(old: Sequence[_Words], new: Sequence[_Words]) -> list[tuple[int, int]]:
    """The positions of word sets that share a word, the most alike first."""
    holders: defaultdict[str, list[int]] = defaultdict(list)
    for at, words in enumerate(new):
        for word in words:
            holders[word].append(at)
    scored = []
    for at, words in enumerate(old):
        rare = sorted(filter(holders.__contains__, words), key=lambda word: (len(holders[word]), word))[:_RARE_WORDS]
        others = {other for word in rare for other in holders[word][:_CANDIDATES_PER_WORD]}
        scored += [(-_likeness(words, new[other]), abs(at - other), at, other) for other in others]
    return [(at, other) for _, _, at, other in sorted(scored)]


def pair_texts(
    old_words: Sequence[_Words], new_words: Sequence[_Words], *, in_place: bool, merged_share: float = 1
) -> dict[int, int]:
    """For each old text that has one, the position of its new wording. Each text is given as its words.

    A new text that has a partner takes further old ones, if it has the `merged_share` of their words.
    """
    found = _candidates(old_words, new_words)
    found = [(at, other) for at, other in found if _are_alike(old_words[at], new_words[other], in_place=in_place)]
    pairs, taken = dict[int, int](), set[int]()
    for at, other in found:
        if at not in pairs and other not in taken:
            pairs[at] = other
            taken.add(other)
    for at, other in found:
        if len(old_words[at] & new_words[other]) >= merged_share * len(old_words[at]):
            pairs.setdefault(at, other)
    return pairs


def pair_passages(old: Sequence[Passage], new: Sequence[Passage], *, in_place: bool) -> dict[Passage, Passage]:
    pairs: dict[Passage, Passage] = {}
    for form in {_form(passage) for passage in old} & {_form(passage) for passage in new}:
        before, after = ([passage for passage in side if _form(passage) == form] for side in (old, new))
        found = pair_texts([one.words for one in before], [one.words for one in after], in_place=in_place)
        pairs |= {before[at]: after[other] for at, other in found.items()}
    return {passage: pairs[passage] for passage in old if passage in pairs}


def pair_equal(
    old: Sequence[Passage], new: Sequence[Passage], key: Callable[[Passage], Hashable] = lambda one: one.meaning
) -> dict[Passage, Passage]:
    """Those with the same key are paired in their order."""
    waiting = {value: deque(group) for value, group in grouped(new, key).items()}
    return {one: queue.popleft() for one in old if (queue := waiting.get(key(one)))}


def pair_by_shared_sentence(old: Sequence[Passage], new: Sequence[Passage]) -> dict[Passage, Passage]:
    """For prose alone, since unrelated examples of code share lines."""
    prose = [passage for passage in new if _form(passage) == (False, False)]
    holders = {statement: passage for passage in reversed(prose) for statement in passage.statements}
    pairs = {}
    for one in (passage for passage in old if _form(passage) == (False, False)):
        if shared := Counter(holders[statement] for statement in one.statements if statement in holders):
            pairs[one] = shared.most_common(1)[0][0]
    return pairs


def _form(passage: Passage) -> tuple[bool, bool]:
    return passage.is_heading, is_code(passage.block)
