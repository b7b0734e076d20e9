"""Whom a rule file reaches."""

import os

from livectx.core.project.project import Project
from livectx.core.project.settings import ProjectSettings
from livectx.core.rules.model import Rule
from livectx.core.sources.registry import Sources
from livectx.core.store.database import Database


def rules_in_file(path: str, root: str, settings: ProjectSettings, sources: Sources) -> list[Rule]:
    """Return the rules that a project's sessions get from a file: one for each way in which it is read."""
    project, real_path = Project(root, settings, sources, Database()), os.path.realpath(path)
    project.survey()
    rule_set = project.read().disk
    rules = (*rule_set.managed, *(rule for own in rule_set.native.values() for rule in own))
    return [rule for rule in rules if rule.real_path == real_path]
