"""Which items wait because a session's token budget is spent."""

from livectx.rules.items import Item, Items
from livectx.text.measure import estimate_tokens

_LABEL_TOKENS = 2


def over_budget(view: Items, ledger: Items, *, used: int, budget: int) -> list[Item]:
    """The items to hold back, highest priority first. Nothing that the session already holds is among them."""
    due = [item for key, item in view.items() if key not in ledger or ledger[key].hash != item.hash]
    new = [item for item in due if item.budgeted and item.key not in ledger]
    if not new:
        return []
    moving = set[str]()
    for key, item in ledger.items():
        if key not in view or view[key].hash != item.hash:
            moving |= set(item.bodies).difference(view[key].bodies if key in view else ())
    # An item that takes over text from one that the session holds is an edit.
    optional = sorted((item for item in new if moving.isdisjoint(item.bodies)), key=lambda item: -item.priority)
    held = {block.body for item in ledger.values() for block in item.blocks}

    def cost(item: Item) -> int:
        texts = [block.text for block in item.blocks if block.body not in held]
        if all(block.body in held or block.kind == "heading" for block in item.blocks):
            return 0
        return estimate_tokens("\n\n".join((item.key, item.scope, *texts))) + _LABEL_TOKENS

    left = budget - used - sum(map(cost, set(due).difference(optional)))
    waiting = []
    for item in optional:
        tokens = cost(item)
        # One that could never fit must not keep the others waiting behind it.
        if tokens <= budget:
            left -= tokens
        if tokens > budget or (tokens and left < 0):
            waiting.append(item)
    return waiting
