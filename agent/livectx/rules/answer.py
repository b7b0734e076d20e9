"""One answer to a session: as much of its delta as fits, and what it holds afterwards."""

from bisect import bisect_right
from collections.abc import Container
from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import accumulate

from livectx.rules import pieces as words
from livectx.rules.budget import over_budget
from livectx.rules.delta import Change, delta
from livectx.rules.items import Item, Items
from livectx.rules.pieces import Piece
from livectx.text.measure import size

ANSWER_BYTES = 10_000

_Listed = tuple[Item, ...]


@dataclass(frozen=True)
class Answer:
    """With no text there is nothing to send, though the ledger may still move on, as when text changed file."""

    text: str
    receipt: str
    ledger: Items
    withdrawn: tuple[Item, ...] = ()
    named: tuple[str, ...] = ()
    """The keys that the text names as held back."""
    changed: tuple[str, ...] = ()
    """The keys that the text has news of."""
    behind: tuple[str, ...] = ()
    """Those, and the ones for which more follows."""

    @property
    def is_whole(self) -> bool:
        return not self.text.endswith(words.MORE_FOLLOWS)


def compose(
    view: Items, ledger: Items, *, used: int, budget: int, named: Container[str] = (), cap: int = ANSWER_BYTES
) -> Answer:
    """`used` and `budget` are in tokens, `cap` in bytes; `named` is what was named as held back before."""
    waiting = tuple(over_budget(view, ledger, used=used, budget=budget))
    unnamed = tuple(item for item in waiting if item.key not in named)
    answer, moves_on = _composed(tuple(view.values()), tuple(ledger.values()), waiting, unnamed, cap)
    return answer if moves_on else replace(answer, ledger=ledger)


@lru_cache(maxsize=8)
def _composed(view: _Listed, held: _Listed, waiting: _Listed, unnamed: _Listed, cap: int) -> tuple[Answer, bool]:
    """Also whether the ledger moves on. After an edit, most sessions of a project ask for the same answer."""
    ledger, waiting_keys = {item.key: item for item in held}, {item.key for item in waiting}
    # Where items share a block, the first one carries it, so that must be the one that goes first.
    ranked = sorted(view, key=lambda item: (not item.absolute, -item.priority))
    changes = delta({item.key: item for item in ranked if item.key not in waiting_keys}, ledger)
    queue = _queue(changes)

    def text_of(count: int, *, naming: bool) -> str:
        items = [*(piece.item for piece in queue[:count]), *(unnamed if naming else ())]
        body = words.render(queue[:count])
        notes = [words.held_back_line(unnamed)] if naming else []
        if count < len(queue):
            notes.append(words.MORE_FOLLOWS)
        return "\n".join(filter(None, (words.framing(items), body, *notes))) if items else ""

    count = bisect_right(list(accumulate(len(piece.text) for piece in queue)), cap)
    if size(text_of(count, naming=False)) > cap:
        count = max(1, bisect_right(range(1, count), cap, key=lambda n: size(text_of(n, naming=False))))
    naming = bool(unnamed) and size(text_of(count, naming=True)) <= cap
    sent = set(queue[:count])
    answer = Answer(
        text=text_of(count, naming=naming),
        receipt=words.receipt(queue[:count], len(unnamed) if naming else 0),
        ledger=_ledger_after(ledger, changes, sent),
        withdrawn=tuple(filter(None, (change.withdrawn_by(sent) for change in changes))),
        named=tuple(item.key for item in unnamed) if naming else (),
        changed=tuple(dict.fromkeys(piece.item.key for piece in queue[:count])),
        behind=tuple(change.key for change in changes if change.pieces),
    )
    return answer, bool(changes)


def _queue(changes: list[Change]) -> list[Piece]:
    """Withdrawals and absolute items first, then edits to what the session holds, then the rest."""

    def urgency(change: Change, piece: Piece) -> int:
        if piece.withdrawal:
            return 0
        return 1 if piece.item.absolute else 2 if change.old else 3

    ranked = [
        (urgency(change, piece), number, piece.position, piece)
        for number, change in enumerate(changes)
        for piece in change.pieces
    ]
    return [entry[-1] for entry in sorted(ranked, key=lambda entry: entry[:-1])]


def _ledger_after(ledger: Items, changes: list[Change], sent: set[Piece]) -> Items:
    after = dict(ledger)
    for change in changes:
        if held := change.held_after(sent):
            after[change.key] = held
        else:
            after.pop(change.key, None)
    return after
