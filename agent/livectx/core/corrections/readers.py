"""Whom a rule file reaches."""

import os

from livectx.core.project.project import Project
from livectx.core.project.settings import ProjectSettings
from livectx.core.settings.loading import load_config
from livectx.core.sources.registry import Sources
from livectx.core.store.database import Database
from livectx.plumbing.home import Home
from livectx.text.controls import escaped_line


def limit_of_reach(home: Home, path: str, root: str) -> str | None:
    """Return why a project's sessions will not simply get what the file says, if they will not."""
    config = load_config(home)
    if (settings := ProjectSettings.find(root, config, home.folders_off())).excludes(root):
        return None
    project, real_path = Project(root, settings, Sources(home, config), Database()), os.path.realpath(path)
    project.survey()
    rule_set = project.read().disk
    # The file is a rule for each way in which it is read.
    rules = [rule for rule in rule_set.with_repeats if rule.real_path == real_path]
    if not rules:
        return "No client reads that file"
    if all(rule.on_request for rule in rules):
        return "An assistant reads that file only when it finds it relevant"
    if all(rule.scope_words for rule in rules):
        return f"That file applies only to {escaped_line(rules[0].scope_words)}"
    return None
