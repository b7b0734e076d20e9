"""Deliveries that a client drops with their turn, as at Esc or a rewind, and that must be made again."""

from collections.abc import Collection
from dataclasses import replace

from livectx.core.clients.events import Sent
from livectx.core.sessions import outdated
from livectx.core.sessions.state import Checkpoint, Context

_MOST_CHECKPOINTS = 20


def with_checkpoint(before: Context, after: Context, sent: Sent) -> Context:
    """The later context, with a record of how to get back to the earlier one."""
    checkpoints = [
        *after.checkpoints,
        Checkpoint(sent, outdated.before_change(before.ledger, after.ledger), before.outdated),
    ]
    if len(checkpoints) > _MOST_CHECKPOINTS:
        # Whatever drops one drops the next too, so the next can stand for both. The first is kept as it is,
        # because it is mostly that of the start, which is large and seldom dropped.
        oldest, following = checkpoints[1:3]
        both = outdated.merged(oldest.outdated.values(), following.outdated.values(), following.ledger.values())
        checkpoints[1:3] = [Checkpoint(following.sent, {**following.ledger, **oldest.ledger}, both)]
    return replace(after, checkpoints=tuple(checkpoints))


def without_deliveries(context: Context, dropped: Collection[Sent]) -> Context:
    """Each delivery builds on those before it, so all from the first dropped one on are in doubt."""
    first = next((at for at, checkpoint in enumerate(context.checkpoints) if checkpoint.sent in dropped), None)
    if first is None:
        return context
    lost = context.checkpoints[first:]
    context = replace(
        context,
        checkpoints=context.checkpoints[:first],
        outdated=outdated.merged(context.outdated.values(), *(checkpoint.outdated.values() for checkpoint in lost)),
        named=frozenset(),
    )
    return outdated.if_never_delivered(context, [item for one in reversed(lost) for item in one.ledger.values()])
