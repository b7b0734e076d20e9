"""Deltas between plain texts, without files or a daemon."""

from livectx.rules.answer import compose
from livectx.rules.budget import budget_used
from livectx.rules.items import Item
from livectx.text.blocks import split_blocks

# Enough text that a file is longer than any delta of it.
FILLER = "\n\n## Other\n\n" + "\n".join(f"- Unrelated point number {n}, which nobody edits." for n in range(30)) + "\n"


def items(files, **options):
    files = {"CLAUDE.md": files} if isinstance(files, str) else files
    options = {"budgeted": False} | options
    return {
        key: text if isinstance(text, Item) else Item(key, split_blocks(text), **options) for key, text in files.items()
    }


def answers(view, ledger, budget=10**9):
    """Every answer until the session is current."""
    found, named = [], set()
    while (answer := compose(view, ledger, used=budget_used(view, ledger), budget=budget, named=named)).text:
        found.append(answer)
        ledger = answer.ledger
        named.update(answer.named)
        assert len(found) < 1000
    return found


def told(before, after):
    """All that a session which holds `before` is told about `after`."""
    return "\n".join(answer.text for answer in answers(items(after), items(before)))


def withdrawals(text):
    return [line for line in text.splitlines() if "withdrawn" in line]


def news(text):
    return "\n".join(line for line in text.splitlines() if "withdrawn" not in line)
