"""One answer to a session: as much of its delta as fits, and what it holds afterwards."""

from bisect import bisect_right
from collections.abc import Container
from dataclasses import dataclass, field, replace
from functools import lru_cache
from itertools import accumulate

from livectx.core.delta import wording
from livectx.core.delta.budget import items_over_budget
from livectx.core.delta.delta import delta
from livectx.core.delta.pieces import render
from livectx.core.delta.receipts import receipt
from livectx.core.rules.items import Item, Items, differing_keys
from livectx.text.measure import clip, size

ANSWER_BYTES = 10_000

_Listed = tuple[Item, ...]


@dataclass(frozen=True)
class Answer:
    """With no text nothing is sent, though the ledger may still change, as when a word was made bold."""

    text: str
    receipt: str
    ledger: Items
    withdrawn: tuple[Item, ...] = ()
    """The held text that it withdraws or rewords."""
    named: tuple[str, ...] = ()
    """The keys that the text names as held back."""
    changed: tuple[str, ...] = ()
    """The keys that the text has news of."""
    behind: tuple[str, ...] = ()
    """Those, and the ones for which more follows."""
    outdated: Items = field(default_factory=dict)
    """The outdated text that is still to be dealt with afterwards."""
    over_budget: tuple[str, ...] = ()
    """The keys of all items that wait for the budget."""

    @property
    def is_whole(self) -> bool:
        return not self.text.rpartition("\n")[2].startswith((wording.MORE_FOLLOWS, wording.LEFT_OUT))


def compose(
    view: Items,
    ledger: Items,
    *,
    used: int,
    budget: int,
    outdated: Items | None = None,
    named: Container[str] = (),
    cap: int = ANSWER_BYTES,
    is_last: bool = False,
) -> Answer:
    """`used` and `budget` are in tokens, `cap` in bytes; `named` is what was named as held back before.

    An answer that `is_last` names what does not fit, since nothing will follow it.
    """
    waiting = tuple(items_over_budget(view, ledger, used=used, budget=budget))
    unnamed = tuple(item for item in waiting if item.key not in named)
    known = tuple(ledger.values()), tuple((outdated or {}).values())
    answer, moves_on = _composed(tuple(view.values()), *known, waiting, unnamed, cap, is_last)
    return answer if moves_on else replace(answer, ledger=ledger)


@lru_cache(maxsize=8)
def _composed(
    view: _Listed, held: _Listed, outdated: _Listed, waiting: _Listed, unnamed: _Listed, cap: int, is_last: bool
) -> tuple[Answer, bool]:
    """Also whether the ledger moves on. After an edit, most sessions of a project ask for the same answer."""
    ranked = sorted(view, key=lambda item: (not item.absolute, not (item.absolute and item.personal), -item.priority))
    ledger, over_budget = _by_key(held), _by_key(waiting)
    plan = delta(_by_key(tuple(ranked)), ledger, _by_key(outdated), over_budget)
    queue = plan.pieces

    def text_of(count: int, *, naming: bool) -> str:
        body = render(queue[:count])
        notes = [wording.over_budget(unnamed)] if naming else []
        if is_last and (rest := [*(piece.item for piece in queue[count:]), *(() if naming else unnamed)]):
            notes.append(wording.left_out(list(dict.fromkeys(item.key for item in rest))))
        elif count < len(queue):
            notes.append(wording.MORE_FOLLOWS)
        framing = wording.framing((*(piece.item for piece in queue[:count]), *(unnamed if naming else ())))
        if count == 1:
            # The sizes of parts and notes leave room for a label and leads, unless all are at their longest at once.
            body = clip(body, cap - size("\n".join((framing, "", *(notes[1:] if naming else notes)))))
        return "\n".join(filter(None, (framing, body, *notes))) if body or notes else ""

    count = max(1, bisect_right(list(accumulate(piece.length for piece in queue)), cap)) if queue else 0
    if size(text_of(count, naming=False)) > cap:
        count = max(1, bisect_right(range(1, count), cap, key=lambda n: size(text_of(n, naming=False))))
    naming = bool(unnamed) and size(text_of(count, naming=True)) <= cap
    after, sent = plan.after(count), [piece for piece in queue[:count] if piece.length]
    answer = Answer(
        text=text_of(count, naming=naming),
        receipt=receipt(sent, len(unnamed) if naming else 0),
        ledger=after.ledger,
        withdrawn=plan.superseded(count),
        named=tuple(item.key for item in unnamed) if naming else (),
        changed=tuple(dict.fromkeys(piece.item.key for piece in sent)),
        behind=tuple(dict.fromkeys(piece.item.key for piece in queue if piece.length)),
        outdated=after.outdated,
        over_budget=tuple(over_budget),
    )
    return answer, bool(differing_keys(ledger, after.ledger))


def _by_key(items: _Listed) -> Items:
    return {item.key: item for item in items}
