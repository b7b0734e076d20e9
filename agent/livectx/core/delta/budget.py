"""Which items wait because a session's token budget is spent.

Only managed text that is in force uses the budget up. Withdrawals and native files take no room from it.
"""

from collections.abc import Container

from livectx.core.delta import wording
from livectx.core.rules.items import Item, Items
from livectx.text.measure import estimate_tokens

# A project's absolute rules may take up this many budgets. The user's own have no limit.
BUDGETS_FOR_ABSOLUTE_RULES = 3


def budget_used(view: Items, ledger: Items, loaded_by_client: Container[str] = ()) -> int:
    """The tokens of the managed text in the view that the session has been sent."""
    held = (key for key, item in view.items() if key in ledger and not item.native and key not in loaded_by_client)
    return sum(ledger[key].tokens for key in held if ledger[key].blocks)


def items_over_budget(view: Items, ledger: Items, *, used: int, budget: int) -> list[Item]:
    """The items to hold back, most important first. Nothing that the session already holds is among them."""
    due = [
        item for key, item in view.items() if not item.native and (key not in ledger or ledger[key].hash != item.hash)
    ]
    new = [item for item in due if item.key not in ledger and _may_wait(item)]
    if not new:
        return []
    moving = set[str]()
    for key, item in ledger.items():
        if key not in view or view[key].hash != item.hash:
            moving |= set(item.bodies).difference(view[key].bodies if key in view else ())
    # An item that takes over text from one that the session holds is an edit.
    optional = [item for item in new if moving.isdisjoint(item.bodies)]
    held = {body for item in ledger.values() for body in item.bodies}

    def cost(item: Item) -> int:
        if item.key not in ledger and held.isdisjoint(item.bodies):
            return item.tokens
        lacking = [block for block in item.blocks if block.kind != "heading" and block.body not in held]
        return item.with_blocks(lacking).tokens if lacking else 0

    total, waiting = used + sum(map(cost, set(due).difference(optional))), list[Item]()
    left_for_absolute = BUDGETS_FOR_ABSOLUTE_RULES * budget - sum(
        item.tokens for key, item in view.items() if key in ledger and item.absolute and _may_wait(item)
    )
    for item in sorted(optional, key=lambda item: (not item.absolute, -item.priority)):
        tokens = cost(item)
        # One that could never fit must not keep the others waiting behind it.
        if tokens > budget * (BUDGETS_FOR_ABSOLUTE_RULES if item.absolute else 1):
            waiting.append(item)
        elif item.absolute and tokens > left_for_absolute:
            left_for_absolute = 0
            waiting.append(item)
        else:
            left_for_absolute -= tokens if item.absolute else 0
            total += tokens
            if tokens and total > budget and not item.absolute:
                waiting.append(item)
    return waiting if sum(map(cost, waiting)) > estimate_tokens(wording.over_budget(waiting)) else []


def _may_wait(item: Item) -> bool:
    return item.budgeted or (item.absolute and not item.personal and not item.native)
