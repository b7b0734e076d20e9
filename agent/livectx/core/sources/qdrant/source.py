"""The rule store, as a source of rules."""

from collections.abc import Iterable
from functools import partial
from typing import Any, Self

from livectx.core import git
from livectx.core.rules.model import MOST_RULES, STORE_PREFIX, Rule
from livectx.core.services import Health, health_of
from livectx.core.settings.config import Config
from livectx.core.sources.qdrant.access import location
from livectx.core.sources.qdrant.layouts import StoredRule, project_ids
from livectx.core.sources.qdrant.store import RuleStore
from livectx.core.sources.scan import Scan
from livectx.core.sources.source import Source
from livectx.plumbing.errors import Problem
from livectx.plumbing.home import Home
from livectx.text.measure import timestamp


class QdrantSource(Source):
    """Gives each project the stored rules that are for it, from the store's latest snapshot."""

    name, prefix = "rule store", STORE_PREFIX

    def __init__(self, store: RuleStore) -> None:
        self.store, self.listeners = store, store.listeners

    @classmethod
    def for_home(cls, home: Home, config: Config) -> Self:
        return cls(RuleStore.from_settings(config.qdrant, home.snapshot))

    def revision(self) -> object:
        return self.store.snapshot

    def rules(self, scan: Scan) -> Iterable[Rule]:
        stored, room = self._for_project(scan), scan.room
        if len(stored) > room:
            scan.report("qdrant", f"{len(stored) - room:,} are past the limit of {MOST_RULES:,} rules")
        rules: dict[str, Rule] = {}
        for entry, root in stored[:room]:
            rule = _rule(scan, entry, root)
            # One name may be there under two of the project's ids.
            if rule and rule.origin in rules:
                rule = _rule(scan, entry._replace(name=f"{entry.name} ({entry.project})"), root)
            if rule:
                rules[rule.origin] = rule
                scan.count(rule.origin)
        return rules.values()

    async def configure(self, config: Config) -> None:
        self.store.configure(config.qdrant)

    async def run(self) -> None:
        await self.store.keep_polling()

    def look_again(self) -> None:
        self.store.poll_soon()

    async def catch_up(self, patience: float) -> None:
        await self.store.catch_up(patience)

    def problems(self) -> list[Problem]:
        return self.store.problems

    def health(self) -> list[Health]:
        health = health_of("qdrant", self.store.failure, location(self.store.settings), unwell="unreachable")
        return [health._replace(checked=timestamp(at) if (at := self.store.checked_at) else None)]

    def status(self) -> dict[str, Any]:
        (health,) = self.health()
        return {"qdrant": {"state": health.state, "location": health.detail, "rules": len(self.store.snapshot.rules)}}

    def _for_project(self, scan: Scan) -> list[tuple[StoredRule, str]]:
        """Each rule comes with the folder that its globs count from, which may be a repository around a submodule."""
        rules, roots = self.store.snapshot.rules, dict[str | None, str]({None: scan.root})
        if any(rule.project for rule in rules):
            for root in (scan.root, *scan.memo(git.superprojects, scan.root)):
                config, own_id = git.config_file(root), scan.bounds.project_id if root == scan.root else None
                ids = project_ids(root, scan.memo(_remote, config, scan.disk.probe(config)), own_id)
                roots = {**dict.fromkeys(ids, root), **roots}
        own = (rule for rule in rules if rule.project in roots)
        ordered = sorted(own, key=lambda rule: (rule.authority != "absolute", -rule.priority, rule.name))
        return [(rule, roots[rule.project]) for rule in ordered]


def ids_of(root: str, own_id: str | None) -> tuple[str, ...]:
    """Return the ids by which stored rules may name a project."""
    return project_ids(root, git.remote_url(git.config_file(root)), own_id)


def _rule(scan: Scan, entry: StoredRule, root: str) -> Rule | None:
    return scan.parsed(STORE_PREFIX + entry.name, entry.text, partial(_with_text, scan, entry, root))


def _with_text(scan: Scan, entry: StoredRule, root: str, text: str) -> Rule:
    return scan.memo(StoredRule.to_rule, entry if text is entry.text else entry._replace(text=text), root)


def _remote(config_file: str, signature: object) -> str | None:
    """The signature is only there to make a changed file a new call."""
    return git.remote_url(config_file)
