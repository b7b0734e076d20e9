"""How a context changes when its session loads a skill, and what a compaction leaves of its skills."""

import re
from collections.abc import Sequence
from dataclasses import replace

from livectx.core.rules.items import Item
from livectx.core.rules.model import Rule
from livectx.core.sessions.ledgers import after_loading
from livectx.core.sessions.state import Context
from livectx.text.blocks import Block

# Claude Code fills these in: arguments, variables, and the output of commands.
_PLACEHOLDER = re.compile(r"\$ARGUMENTS(?:\[\d+\])?|\$\{\w+\}|\$\w+|```!.*?```|!`[^`]*`", re.DOTALL)


def after_reading(context: Context, origin: str, rule: Rule | None) -> Context:
    """A read may have been of a part, so a second one is not counted on to bring a change."""
    if origin in context.skills:
        return context
    ledger = {**context.ledger, origin: rule.as_loaded} if rule else context.ledger
    return replace(context, skills=context.skills | {origin}, ledger=ledger)


def after_invoking(context: Context, origin: str, item: Item | None) -> Context:
    """`item` is what the client has put into the conversation, or None if livectx cannot read the skill."""
    context = replace(context, skills=context.skills | {origin})
    if item is None:
        return context
    return replace(after_loading(context, {origin: item}), invoked={**context.invoked, origin: item})


def with_invoked_again(context: Context, before: Context) -> Context:
    """The client has repeated each skill after a summary, as it was when it was last invoked."""
    invoked = before.invoked
    ledger = {**context.ledger, **invoked}
    return replace(context, ledger=ledger, skills=frozenset(invoked), invoked=invoked, repeated=invoked)


def after_resuming(context: Context) -> Context:
    """The conversation still has the skills that were invoked since the last compaction, but the next drops them."""
    return replace(context, invoked=context.repeated) if context.invoked else context


def is_copy_of(loaded: Sequence[Block], item: Item) -> bool:
    """Whether a client has made those blocks of this item, with anything in place of its placeholders."""
    text, template = ("\n".join(block.text for block in blocks) for blocks in (loaded, item.blocks))
    text, (first, *others) = _without_spaces(text), map(_without_spaces, _PLACEHOLDER.split(template))
    if not others:
        return text == first
    if not text.startswith(first):
        return False
    position = len(first)
    for piece in others[:-1]:
        if (position := text.find(piece, position)) < 0:
            return False
        position += len(piece)
    return text[position:].endswith(others[-1])


def _without_spaces(text: str) -> str:
    return "".join(text.split())
