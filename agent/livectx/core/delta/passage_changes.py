"""Finding out what became of each passage that a session knows and its view no longer has in that form."""

from collections import defaultdict, deque
from collections.abc import Callable, Container, Hashable, Iterable, Sequence
from functools import partial

from livectx.core.delta.passages import Copies, InForce, Passage, Place, passages_of, passages_sharing_a_sentence
from livectx.core.delta.similarity import pair_by_shared_sentence, pair_equal, pair_passages
from livectx.core.rules.items import Items, blocks_by_id, differing_keys
from livectx.plumbing.grouping import grouped
from livectx.text.sentences import is_code

_Pairs = dict[Passage, Passage]
_Pairing = Callable[[Sequence[Passage], Sequence[Passage]], _Pairs]

# Of the new passages that open with the same sentence, only so many are tried, which keeps the time linear.
_MOST_TRIES = 20


class Matching:
    """A matching finds what became of each changed passage.

    It starts with all of them in `gone` and `added`, and takes out those that it can account for.

    Creating it finds those that need no telling. `pair_the_rest` finds those that have new words or a new place.
    """

    def __init__(
        self, view: Items, ledger: Items, outdated: Items, over_budget: Container[str], replaced: Container[str]
    ) -> None:
        """The items with the keys in `over_budget` are not sent, and those in `replaced` are sent whole."""
        self._view, self._ledger, self._outdated, self._replaced = view, ledger, outdated, replaced
        changed = differing_keys(view, ledger)
        self.gone = [
            one
            for key in changed
            if key in ledger
            for one in passages_of(ledger[key], without=blocks_by_id(view.get(key)))
        ]
        for key, item in outdated.items():
            self.gone += passages_of(
                item, without=blocks_by_id(view.get(key)) | blocks_by_id(ledger.get(key)), outdated=True
            )
        due = [key for key in changed if key in view and key not in over_budget]
        self.added = [one for key in due for one in passages_of(view[key], without=blocks_by_id(ledger.get(key)))]
        self.restyled: list[tuple[list[Passage], list[Passage]]] = []
        """Old and new passages that say the same in the same place."""
        self.kept_elsewhere: list[Passage] = []
        """Old passages that another item keeps in force."""
        self.came_from: dict[Passage, Passage] = {}
        """For new passages that the session knows in some form, the old one."""
        self.pairs: defaultdict[Passage, list[Passage]] = defaultdict(list)
        """For each new wording, the old ones."""
        self.newer = self._held_but_newer()
        """Passages that the session has, and that may be the new wording of outdated ones."""
        self._new_places: dict[Place, Place] = {}
        self._match_identical_copies()
        self._match_in_place(lambda passage: passage.place)
        self._match_without_restyled_leads()
        self._match_copies()

    def place_now(self, old: Passage) -> Place:
        """Where an old passage stands once the lead above it has its new wording."""
        return self._new_places.get(old.place, old.place)

    def pair_the_rest(self, in_force: InForce) -> None:
        moved = {old.meaning for old in self.gone} & {new.meaning for new in (*self.added, *self.newer)}

        def by_likeness(old: Sequence[Passage], new: Sequence[Passage], *, in_place: bool = True) -> _Pairs:
            # What arrives elsewhere word for word has moved, however much another passage resembles it.
            lost = [one for one in old if one.meaning not in moved and not in_force.keeps_in_place(one)]
            return pair_passages(lost, [one for one in new if one.meaning not in moved], in_place=in_place)

        def have_left(depth: int | None = None) -> list[Passage]:
            return [old for old in self._gone_at(depth) if not in_force.keeps_in_place(old)]

        def innermost(passage: Passage) -> Hashable:
            # A section that has moved to another file keeps its innermost heading.
            return passage.place.headings[-1:], passage.place.leads

        closely = partial(by_likeness, in_place=False)
        # Leads come before what they lead, so that the items of a reworded parent count as staying in place.
        for depth in sorted({len(passage.place.leads) for passage in self.gone}):
            if self._new_places:
                self._match_in_place(self.place_now, depth)
            self._pair(pair_by_shared_sentence, self._gone_at(depth), self.place_now)
            self._pair(closely, self._gone_at(depth), self.place_now)
            self._pair(closely, have_left(depth), innermost)
            self._pair(by_likeness, self._gone_at(depth), self.place_now)
        self._pair(pair_equal, have_left(), lambda _: None)
        self._pair(pair_by_shared_sentence, have_left(), lambda _: None)
        self._pair(by_likeness, have_left(), innermost)
        self._pair(closely, have_left(), lambda _: None)

    def _gone_at(self, depth: int | None) -> list[Passage]:
        """Those that stand under so many leads, or all."""
        return [passage for passage in self.gone if depth is None or len(passage.place.leads) == depth]

    def _match_in_place(self, place_of: Callable[[Passage], Place], depth: int | None = None) -> None:
        """Emphasis has changed, or sentences have been divided among blocks in another way."""
        old = self._gone_at(depth)
        if not (old and self.added):
            return
        new_by_place = grouped(self.added, place_of)
        matched = set[Passage]()
        for (place, _), group in grouped(old, lambda one: (place_of(one), one.outdated)).items():
            for olds, news in _equal_runs(group, [one for one in new_by_place.get(place, ()) if one not in matched]):
                matched.update(olds)
                if not olds[0].outdated:
                    matched.update(news)
                    self.restyled.append((olds, news))
                    self.came_from[news[0]] = olds[0]
                    self._note_new_place(olds[-1], news[-1])
        self._take(matched)

    def _match_without_restyled_leads(self) -> None:
        """A line that is made bold becomes the lead of what follows it, which is no change."""
        if leads := {new.as_lead for _, news in self.restyled for new in news}:
            self._match_in_place(
                lambda one: one.place._replace(leads=tuple(lead for lead in one.place.leads if lead not in leads))
            )

    def _match_identical_copies(self) -> None:
        """A shortcut for a file that was renamed, which compares ids and reads no text."""
        arriving = {(new.item.terms, new.block.id): new for new in self.added} if self.gone else {}
        for old in self.gone:
            new = arriving.get((old.item.terms, old.block.id))
            if new and not old.outdated and old.is_complete and new.item.key not in self._replaced:
                self.kept_elsewhere.append(old)
                self.came_from[new] = old
        self._take((*self.kept_elsewhere, *self.came_from))

    def _match_copies(self) -> None:
        wanted = Copies(passages_sharing_a_sentence(self._view.values(), self.gone))
        self.kept_elsewhere += [old for old in self.gone if wanted.successor_of(old)]
        self._take(self.kept_elsewhere)
        leaving = {(old.item.key, old.block.id) for old in self.gone if not old.outdated}
        known = passages_sharing_a_sentence(self._ledger.values(), self.added if self._ledger else ())
        held = Copies(one for one in known if (one.item.key, one.block.id) not in leaving)
        optional = (new for new in self.added if new.item.key not in self._replaced)
        sources = {new: source for new in optional if (source := held.source_of(new))}
        self.came_from |= sources
        self._take(sources)

    def _held_but_newer(self) -> list[Passage]:
        ids = {block_id for item in self._outdated.values() for block_id in item.replaced_by}
        found = []
        for key, item in self._view.items() if ids else ():
            if held := ids & blocks_by_id(self._ledger.get(key)).keys():
                found += passages_of(item, without=blocks_by_id(item).keys() - held)
        return found

    def _pair(self, pairing: _Pairing, old: list[Passage], group_of: Callable[[Passage], Hashable]) -> None:
        """Pair old passages with new ones of the same group."""
        if not old:
            return
        held = set(self.newer)
        # Several old passages may have sentences in one new one. Likeness alone is not enough to say so.
        again = [one for one in self.pairs if one not in held] if pairing is pair_by_shared_sentence else []
        gone, added, newer = (
            grouped([one for one in side if one.is_complete and one.item.announced], group_of)
            for side in (old, [*self.added, *again], self.newer)
        )
        found: _Pairs = {}
        for group, own in gone.items():
            new = added.get(group, [])
            found |= pairing([one for one in own if not one.outdated], new)
            found |= pairing([one for one in own if one.outdated], [*new, *newer.get(group, ())])
        for one, other in found.items():
            self.pairs[other].append(one)
            self.came_from.setdefault(other, one)
            if self.place_now(one) == other.place:
                self._note_new_place(one, other)
        self._take([*found, *found.values()])

    def _note_new_place(self, old: Passage, new: Passage) -> None:
        if old.place_below != new.place_below:
            self._new_places[old.place_below] = new.place_below

    def _take(self, passages: Iterable[Passage]) -> None:
        if taken := set(passages):
            self.gone = [passage for passage in self.gone if passage not in taken]
            self.added = [passage for passage in self.added if passage not in taken]


def _equal_runs(old: list[Passage], new: list[Passage]) -> Iterable[tuple[list[Passage], list[Passage]]]:
    """Runs of old and new passages that have the same sentences in the same order."""
    starts = grouped(range(len(new)), lambda at: _sentences(new[at])[0])
    taken, at = set[int](), 0
    while at < len(old):
        candidates = starts.get(_sentences(old[at])[0], [])
        ends = ((other, _common_end(old, at, new, other)) for other in candidates[:_MOST_TRIES] if other not in taken)
        start, end = next(((other, end) for other, end in ends if end), (0, None))
        if end and taken.isdisjoint(range(start, end[1])):
            yield old[at : end[0]], new[start : end[1]]
            taken.update(range(start, end[1]))
            candidates.remove(start)
            at = end[0]
        else:
            at += 1


def _common_end(old: list[Passage], old_at: int, new: list[Passage], new_at: int) -> tuple[int, int] | None:
    """Where two runs that start at these positions first end together, if they are equal that far."""
    before, after = deque[object](), deque[object]()
    while True:
        if not before:
            if old_at == len(old):
                return None
            before.extend(_sentences(old[old_at]))
            old_at += 1
        if not after:
            if new_at == len(new):
                return None
            after.extend(_sentences(new[new_at]))
            new_at += 1
        while before and after:
            if before.popleft() != after.popleft():
                return None
        if not before and not after:
            return old_at, new_at


def _sentences(passage: Passage) -> Sequence[object]:
    """Only prose may be divided anew. Steps may not, since their number and order say something."""
    if passage.is_heading or is_code(passage.block) or passage.block.numbered or not passage.statements:
        return [passage.meaning]
    return passage.statements
