"""Whether the sentences of old passages still stand anywhere, since those that do are never called withdrawn."""

from collections import defaultdict
from collections.abc import Sequence

from livectx.core.delta.passages import Passage, Place, passages_sharing_a_sentence
from livectx.core.rules.items import Items
from livectx.text.sentences import Sentence, is_code


class InForce:
    """This finds where in a view the sentences of some old passages still stand."""

    def __init__(self, view: Items, old: Sequence[Passage], kept_elsewhere: Sequence[Passage] = ()) -> None:
        """Passages that are `kept_elsewhere` count as standing where the session knows them too."""
        self._places: defaultdict[str, set[Place]] = defaultdict(set)
        self._meanings = set[tuple[object, ...]]()
        self._openings = set[str]()
        for passage in (*passages_sharing_a_sentence(view.values(), old), *kept_elsewhere):
            self._meanings.add(passage.meaning)
            self._openings.update(sentence.opening for sentence in passage.sentences)
            for statement in passage.statements:
                self._places[statement].add(passage.place)

    def places_of(self, sentence: Sentence) -> set[Place]:
        return self._places.get(sentence.plain.strip(), set())

    def has_one_that_opens_like(self, sentence: Sentence) -> bool:
        return sentence.opening in self._openings

    def has_any_of(self, passage: Passage) -> bool:
        """Single lines of code do not count, since unrelated examples share them."""
        if is_code(passage.block):
            return passage.meaning in self._meanings
        return any(map(self.places_of, passage.sentences))

    def keeps_in_place(self, passage: Passage) -> bool:
        """Whether some of its prose still stands where it stood."""
        return not is_code(passage.block) and any(passage.place in self.places_of(one) for one in passage.sentences)
