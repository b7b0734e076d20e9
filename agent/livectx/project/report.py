"""A rule set as `livectx show` presents it."""

from typing import Any

from livectx.project.project import Project
from livectx.rules.model import Rule, RuleSet


def report_rules(project: Project, client: str | None) -> dict[str, Any]:
    project.survey()
    rule_set = chosen = project.read()
    if client:
        native = {launch: own for launch, own in rule_set.native.items() if launch.client == client}
        chosen = RuleSet(native, tuple(rule for rule in rule_set.managed if rule.is_for(client)))
    return {
        "project": project.root,
        "version": rule_set.version,
        "state": rule_set.state,
        "rules": [describe_rule(rule, rule_set) for rule in chosen.rules],
        "problems": [str(problem) for problem in (*rule_set.problems, *project.store.problems)],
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
