"""What a project's rules cost in every request, and which of its files past sessions worked without. Pure."""

import os
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from livectx.core.delivery.starting import StartingRule, starting_rules, tokens_per_request, usual_launch
from livectx.core.delivery.unshared import instruction_files, lacked_files
from livectx.core.rules.model import RuleSet
from livectx.text.paths import is_within


class Visits(NamedTuple):
    """Where one past session worked."""

    client: str
    folder: str
    """Where it began."""
    paths: frozenset[str]
    """The absolute paths in the project that it read, changed or ran commands in."""


class FileCost(NamedTuple):
    """A file that is in every request of these clients, or else that `missed_by` of their sessions worked without."""

    origin: str
    tokens: int
    clients: tuple[str, ...]
    missed_by: int
    note: str
    """It is empty unless there is something to do."""


class Costs(NamedTuple):
    """The tokens in every request of each client's new session, and the files: the largest, then the most missed."""

    per_request: dict[str, int]
    files: list[FileCost]


def costs(
    root: str, rule_set: RuleSet, clients: Sequence[str], visits: Sequence[Visits], budget: int | None = None
) -> Costs:
    """With the `budget` of a session, the managed rules that it holds back are left out."""
    files = [*_always_loaded(root, rule_set, clients, budget), *_missed(root, rule_set, visits)]
    files.sort(key=lambda file: (-file.tokens, -file.missed_by, file.origin))
    return Costs(tokens_per_request(root, rule_set, clients, budget), files)


def _always_loaded(root: str, rule_set: RuleSet, clients: Sequence[str], budget: int | None) -> Iterator[FileCost]:
    by_file: dict[str, dict[str, StartingRule]] = {}
    for client in clients:
        for one in starting_rules(root, rule_set, client, budget):
            by_file.setdefault(one.rule.real_path or one.rule.origin, {})[client] = one
    for by_client in by_file.values():
        largest = max(by_client.values(), key=lambda one: one.tokens)
        yield FileCost(largest.rule.origin, largest.tokens, tuple(by_client), 0, "")


def _missed(root: str, rule_set: RuleSet, visits: Sequence[Visits]) -> Iterator[FileCost]:
    files, missed = instruction_files(root, rule_set), dict[tuple[str, str], Counter[str]]()
    for visit in visits:
        for folder, name in lacked_files(
            root, files, rule_set.native.get(usual_launch(root, rule_set, visit.client), ())
        ):
            if any(is_within(path, folder) for path in (visit.folder, *visit.paths)):
                missed.setdefault((folder, name), Counter())[visit.client] += 1
    for (folder, name), by_client in missed.items():
        count = by_client.total()
        sessions, them = ("1 session", "the next") if count == 1 else (f"{count:,} sessions", "them")
        note = f"{sessions} worked there without it; `livectx share {name}` gives it to {them}"
        yield FileCost(os.path.relpath(os.path.join(folder, name), root), 0, tuple(sorted(by_client)), count, note)
