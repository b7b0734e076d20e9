"""A rule set as `livectx show` presents it."""

from typing import Any

from livectx.project.project import Project
from livectx.rules.model import Launch, RuleSet


def report_rules(project: Project, client: str | None) -> dict[str, Any]:
    project.survey()
    rule_set = project.read()
    own = [rule for launch, found in rule_set.native.items() if launch.client == client for rule in found]
    own = [rule for rule in own if not rule.mirror]
    chosen = rule_set if client is None else RuleSet({Launch(client, "", ""): tuple(own)}, rule_set.managed)
    readers: dict[str | None, set[str]] = {}
    for launch, found in rule_set.native.items():
        for rule in found:
            readers.setdefault(rule.real_path, set()).add(launch.client)
    rules = [
        {
            "name": rule.name,
            "origin": rule.origin,
            "kind": "native" if rule.native else "managed",
            "description": rule.description,
            "authority": rule.authority,
            "priority": rule.priority,
            "globs": rule.globs,
            "scope": rule.scope_words or None,
            "clients": sorted(readers[rule.real_path]) if rule.native else rule.clients,
            "tokens": rule.tokens,
            "text": rule.text,
        }
        for rule in chosen.rules
        if client is None or rule.is_for(client)
    ]
    problems = [str(problem) for problem in (*rule_set.problems, *project.store.problems)]
    return {"project": project.root, "version": rule_set.version, "rules": rules, "problems": problems}
