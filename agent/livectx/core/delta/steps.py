"""Numbered steps, whose order is part of what they say."""

from collections.abc import Iterable, Iterator

from livectx.core.delta import wording
from livectx.core.delta.passage_changes import Matching
from livectx.core.delta.passages import Passage
from livectx.core.delta.pieces import Kind, Piece
from livectx.core.rules.items import Item, Items
from livectx.plumbing.grouping import grouped

_Procedure = tuple[str, tuple[str, ...]]


def reordered_steps(matching: Matching, view: Items, ledger: Items, outdated: Items) -> Iterator[Piece]:
    """A piece with all the steps of each list whose known steps come in another order, or less often."""
    came_from = {(new.item.key, new.block.id): old for new, old in matching.came_from.items()}
    replaced = {(new.item.key, new.block.id): olds for new, olds in matching.pairs.items()}
    replaced |= {(news[0].item.key, news[0].block.id): olds for olds, news in matching.restyled}
    dropped = _by_procedure(old for old in matching.gone if old.block.numbered)
    for key, item in view.items():
        held, earlier = ledger.get(key), outdated.get(key)
        if held is None and earlier is None and not came_from:
            continue
        if earlier is None and held is not None and held.hash == item.hash:
            continue
        known = [{step.block.id: step for step in _steps(one, one is earlier)} for one in (held, earlier) if one]
        for (_, parent), steps in _by_procedure(_steps(item, outdated=False)).items():
            ids = [step.block.id for step in steps]
            same = [by_id[one] for by_id in known for one in ids if one in by_id]
            sources = (known[0].get(one) if known and one in known[0] else came_from.get((key, one)) for one in ids)
            meanings = {step.meaning for step in steps} if (key, parent) in dropped else set()
            repeats = [old for old in dropped.get((key, parent), ()) if old.meaning in meanings]
            if repeats or _out_of_order(filter(None, sources)) or _out_of_order(same):
                removes = (*same, *repeats, *(old for one in ids for old in replaced.get((key, one), ())))
                text = "\n".join(step.text for step in steps)
                parts = tuple(part for step in steps for part in step.parts)
                first = steps[0]
                yield Piece(
                    Kind.REWORDING, item, first.block, first.position, wording.STEPS_REORDERED, text, parts, removes
                )


def _steps(item: Item, outdated: bool) -> list[Passage]:
    numbered = ((at, block) for at, block in enumerate(item.blocks) if block.numbered and block.part == 1)
    return [Passage(item, at, (block,), outdated=outdated) for at, block in numbered]


def _by_procedure(steps: Iterable[Passage]) -> dict[_Procedure, list[Passage]]:
    return grouped(steps, lambda step: (step.item.key, (step.block.kind, *step.block.place[:-1])))


def _out_of_order(old_steps: Iterable[Passage]) -> bool:
    """Whether steps that the session knows as one list are given here in another order than it knows."""
    latest: dict[tuple[object, ...], int] = {}
    for step in old_steps:
        procedure = (step.item, step.block.place[:-1])
        if step.block.numbered and step.position < latest.get(procedure, -1):
            return True
        latest[procedure] = step.position
    return False
