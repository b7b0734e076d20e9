"""What a project's rules cost in every request, and which of its files past sessions worked without. Pure."""

import os
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import cache
from typing import NamedTuple

from livectx.core.clients import CLIENTS
from livectx.core.clients.native_files import Files
from livectx.core.delivery.starting import StartingRule, starting_rules, tokens_per_request, usual_launch
from livectx.core.delivery.unshared import instruction_files, lacked_files
from livectx.core.rules.front_matter import read_front_matter
from livectx.core.rules.model import MIRROR, Rule, RuleSet
from livectx.text.json_text import Json
from livectx.text.paths import folders_down_to, is_within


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
            by_file.setdefault(one.rule.file, {})[client] = one
    for by_client in by_file.values():
        largest = max(by_client.values(), key=lambda one: one.tokens)
        yield FileCost(largest.rule.origin, largest.tokens, tuple(by_client), 0, _advice(by_client))


def _advice(by_client: Mapping[str, StartingRule]) -> str:
    for client, one in by_client.items():
        title, cap = CLIENTS[client].title, CLIENTS[client].loader.native_cap
        if setting := _ignored_setting(one.rule):
            return f"always loaded: {title} ignores its {setting}"
        if one.is_cut_off and cap:
            return f"{title} cuts it off, at its default cap of {cap // 1024} KiB"
    return ""


def _ignored_setting(rule: Rule) -> str:
    """Name the setting by which a file that its client always loads was meant to load only at times, if it has one."""
    if not rule.self_loaded or rule.on_request:
        return ""
    meant = read_front_matter(rule.file_text)[0]
    return "`alwaysApply: false`" if meant.on_request else "globs" if meant.globs else ""


def _missed(root: str, rule_set: RuleSet, visits: Sequence[Visits]) -> Iterator[FileCost]:
    files, known = instruction_files(root, rule_set), _KnownFiles(rule_set)

    @cache
    def lacked_by(client: str, began_in: str) -> list[tuple[str, str]]:
        # A rule set has only the launches at the top, and a client may load more where it is started further down.
        launch = usual_launch(root, rule_set, client)
        found = CLIENTS[client].loader.native_files(launch._replace(folder=began_in), root, (), known)
        served = {file.owner for file in found if known.exists(file.path)}
        return [one for one in lacked_files(root, files, rule_set.native.get(launch, ())) if one[0] not in served]

    @cache
    def folders_over(path: str) -> list[str]:
        return [folder for folder in folders_down_to(path) if folder in files]

    missed = defaultdict[tuple[str, str], list[str]](list)
    for visit in visits:
        began_in = visit.folder if is_within(visit.folder, root) else root
        worked_in = {folder for path in (began_in, *visit.paths) for folder in folders_over(path)}
        for folder, name in lacked_by(visit.client, began_in):
            if folder in worked_in:
                missed[folder, name].append(visit.client)
    for (folder, name), clients in missed.items():
        sessions, them = ("1 session", "the next") if len(clients) == 1 else (f"{len(clients):,} sessions", "them")
        note = f"{sessions} worked there without it; `livectx share {name}` gives it to {them}"
        origin = os.path.relpath(os.path.join(folder, name), root)
        yield FileCost(origin, 0, tuple(sorted(set(clients))), len(clients), note)


class _KnownFiles(Files):
    """Stands in for the disk, with the files that a rule set has and no settings."""

    def __init__(self, rule_set: RuleSet) -> None:
        self._paths = {rule.path for rules in rule_set.native.values() for rule in rules if rule.kind is not MIRROR}

    def exists(self, path: str) -> bool:
        return path in self._paths

    def first_of(self, folder: str, names: Iterable[str]) -> list[str]:
        return [path for name in names if self.exists(path := os.path.join(folder, name))][:1]

    def holds_only_mirrors(self, path: str, owner: str) -> bool:
        return False

    def walk(self, folder: str, wanted: Callable[[str], bool], owner: str | None) -> Iterator[str]:
        return iter(())

    def settings(self, path: str) -> Json:
        return {}

    def is_work_tree(self, root: str) -> bool:
        return True

    def main_work_tree(self, root: str) -> str | None:
        return None
