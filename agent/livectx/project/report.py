"""A rule set as `livectx show` presents it."""

from typing import Any

from livectx.project.project import Project


def report_rules(project: Project, client: str | None) -> dict[str, Any]:
    project.survey()
    rule_set = project.read()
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
            "clients": rule.clients,
            "tokens": rule.tokens,
            "text": rule.text,
        }
        for rule in rule_set.rules
        if client is None or rule.is_for(client)
    ]
    problems = [str(problem) for problem in (*rule_set.problems, *project.store.problems)]
    return {"project": project.root, "version": rule_set.version, "rules": rules, "problems": problems}
