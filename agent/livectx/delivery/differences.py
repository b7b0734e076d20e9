"""How the text that a session holds differs from the text that it should hold. Pure."""

from collections.abc import Iterator, Sequence
from typing import Literal, NamedTuple

from livectx.delivery.answerer import Standing
from livectx.rules.items import Item
from livectx.rules.versions import text_diff
from livectx.text.blocks import Block


class Difference(NamedTuple):
    """One item that a session lacks, holds in another wording, or is due to lose."""

    origin: str
    change: Literal["added", "edited", "removed"]
    diff: str


def differences(standing: Standing) -> Iterator[Difference]:
    """First what its next steps bring, and then what the budget holds back."""
    view = {item.key: item for item in standing.view}
    for key in dict.fromkeys((*standing.behind, *standing.held_back)):
        held, outdated, due = standing.context.ledger.get(key), standing.context.outdated.get(key), view.get(key)
        known = {block.id for item in (held, due) if item for block in item.blocks}
        obsolete = [block for block in outdated.blocks if block.id not in known] if outdated else []
        earlier = held or outdated
        before = _text(earlier, [*(held.blocks if held else ()), *obsolete]) if earlier else None
        change: Literal["added", "edited", "removed"] = "removed" if due is None else "edited" if held else "added"
        yield Difference(key, change, text_diff(key, before, _text(due, due.blocks) if due else None))


def _text(item: Item, blocks: Sequence[Block]) -> str:
    """The terms have a line of their own, so that a change of them alone shows too."""
    terms = filter(None, ("absolute" if item.absolute else "", item.scope and f"for {item.scope}"))
    note = "a text that livectx did not see" if item.unknown else "; ".join(terms)
    return "\n".join(filter(None, (note and f"({note})", *(block.text for block in blocks))))
