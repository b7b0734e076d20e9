"""A rule set as `livectx show` presents it."""

import asyncio
from collections.abc import Iterable
from typing import Any

from livectx.core.clients import client_name
from livectx.core.git import project_root
from livectx.core.project.project import Project
from livectx.core.project.settings import ProjectSettings
from livectx.core.review.assistant_edits import AssistantEdits
from livectx.core.review.review import ReviewSetup
from livectx.core.rules.model import Rule, RuleSet
from livectx.core.settings.loading import load_config
from livectx.core.sources.registry import Sources
from livectx.core.store.database import Database
from livectx.plumbing.errors import ExcludedError, Problem
from livectx.plumbing.home import Home

_SOURCE_WAIT_SECONDS = 150


def rules_without_daemon(home: Home, folder: str, client: str | None) -> dict[str, Any]:
    project, source_problems = open_without_daemon(home, folder, Database.copy_of(home.state))
    return report_rules(project, client, source_problems)


def open_without_daemon(home: Home, folder: str, database: Database) -> tuple[Project, list[Problem]]:
    """Return the project around a folder, and the problems of its sources. Raises `ExcludedError`."""
    config, root = load_config(home), project_root(folder)
    settings = ProjectSettings.find(root, config, home.folders_off())
    if settings.excludes(root):
        raise ExcludedError(root)
    sources = Sources(home, config)
    asyncio.run(sources.catch_up(_SOURCE_WAIT_SECONDS))
    review = ReviewSetup(database, AssistantEdits(), _SOURCE_WAIT_SECONDS)
    return Project(root, settings, sources, database, review=review), list(sources.problems())


def report_rules(project: Project, client: str | None, source_problems: Iterable[Problem]) -> dict[str, Any]:
    project.survey()
    rule_set = chosen = project.read()
    if client := client and client_name(client):
        native = {launch: own for launch, own in rule_set.native.items() if launch.client == client}
        chosen = RuleSet(native, tuple(rule for rule in rule_set.managed if rule.is_for(client)))
    return {
        "project": project.root,
        "version": rule_set.version,
        "state": rule_set.state,
        "rules": [describe_rule(rule, rule_set) for rule in chosen.rules],
        "problems": [str(problem) for problem in (*rule_set.problems, *source_problems)],
    }


def describe_rule(rule: Rule, rule_set: RuleSet) -> dict[str, Any]:
    return {
        "name": rule.name,
        "origin": rule.origin,
        "kind": "native" if rule.native else "managed",
        "description": rule.description,
        "authority": rule.authority,
        "priority": rule.priority,
        "globs": rule.globs,
        "scope": rule.scope_words or None,
        "clients": rule_set.readers.get(rule.real_path, rule.clients) if rule.native else rule.clients,
        "tokens": rule.tokens,
        "text": rule.text,
    }
