"""Deltas between plain texts, without files or a daemon."""

import re

from livectx.core.delta.answer import compose
from livectx.core.delta.budget import budget_used
from livectx.core.rules.items import Item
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


def _plain(text):
    """Without list markers, heading signs, emphasis and spaces."""
    return re.sub(r"(?m)^\s*(?:[-*+>]|\d+\.|#+)\s|[*\s]", "", text)


def _sentences(text):
    lines = re.split(r"(?<=[.!?])\s|\n", re.sub(r"(?s)<!--.*?-->", "", text))
    return [_plain(line) for line in lines if re.search(r"\w", _plain(line)) and not line.strip().strip(".").isdigit()]


def sentences_missing(before, after, text):
    """The sentences and lines of the later file that neither the earlier one nor the delta has."""
    old, sent = _plain(before), _plain(text)
    return [sentence for sentence in _sentences(after) if sentence not in old and sentence not in sent]


def withdrawn_though_in_force(after, text):
    in_force, quotes = set(_sentences(after)), re.findall(r'(?m)^Now withdrawn: "(.*)"', text)
    return [sentence for quote in quotes for sentence in _sentences(quote) if sentence in in_force]
