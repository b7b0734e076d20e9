"""Managed rules that are files: those in a project's `.livectx/rules`, and the user's own in the home.

A submodule also has those of the repositories that it is part of. A session that began above a repository has
that repository's, for the paths in it.
"""

import os
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path

from livectx.core import git
from livectx.core.clients import CLIENTS
from livectx.core.rules.front_matter import read_front_matter
from livectx.core.rules.globs import Scope
from livectx.core.rules.marks import lines_in_file
from livectx.core.rules.model import Rule, describe_scope
from livectx.core.services import Listeners
from livectx.core.settings.config import Config
from livectx.core.sources.building import RuleLocation, managed_rule
from livectx.core.sources.disk import Content, printable
from livectx.core.sources.scan import MadeRule, Scan, shown_path
from livectx.core.sources.source import Source
from livectx.plumbing.home import Home
from livectx.text.measure import digest
from livectx.text.paths import is_within

MANAGED_MARKER = ".livectx"
MANAGED_FOLDER = f"{MANAGED_MARKER}/rules"


class FolderSource(Source):
    """Reads the folders of managed rules. Each scan checks the files, so it never has news of its own."""

    name, prefix = "rule files", ""

    def __init__(self, home: Home, config: Config) -> None:
        self.listeners = Listeners()
        self._home = Home(Path(os.path.realpath(home.path)))

    def rules(self, scan: Scan) -> Iterable[Rule]:
        inner = (folder for folder in scan.nested if scan.memo(git.is_other_repository, folder, scan.root))
        owners = (scan.root, *scan.memo(git.superprojects, scan.root), *inner)
        folders: dict[str, str | None] = {os.path.join(owner, MANAGED_FOLDER): owner for owner in owners}
        folders |= {str(self._home.rules): None, str(scan.memo(own_rules_for, self._home, scan.root)): None}
        rules: dict[str, Rule | None] = {}
        for folder, owner in folders.items():
            for path in scan.walk(folder, is_managed_name, owner):
                if (content := scan.read(path, owner, followed=True)) and content.real_path not in rules:
                    place = scan.memo(_place, path, content.real_path, scan.root, owner)
                    rule = rules[content.real_path] = _read(place, owner, scan, content)
                    if rule:
                        scan.follow(path, MadeRule(rule, partial(_read, place, owner)))
        return filter(None, rules.values())


def own_rules_for(home: Home, root: str) -> Path:
    """Return the folder of the user's own rules for a repository, which all its worktrees share."""
    if (link := _link_to_own_rules(home, root)) and link.is_symlink():
        return home.repositories / link.readlink().name
    shared = (git.jj_repository(root) or git.repository(root) or root).removesuffix("/.git").removesuffix("/.jj/repo")
    return home.repositories / f"{printable(os.path.basename(shared))[:50]}-{digest(printable(shared))[:8]}"


def link_own_rules(home: Home, root: str) -> None:
    """That folder is named after the repository's path. With the link, it is still found once the path has changed."""
    if link := _link_to_own_rules(home, root):
        link.parent.mkdir(exist_ok=True)
        with suppress(FileExistsError):
            link.symlink_to(os.path.relpath(own_rules_for(home, root), link.parent))


def rule_from_markdown(scan: Scan, place: RuleLocation, text: str, owner: str | None = None) -> Rule | None:
    """Make a managed rule of a text with front matter. What is wrong with it becomes a problem of the scan.

    Its globs count from `owner`, or else from the project.
    """
    source = place.path or place.origin

    def parse(text: str) -> tuple[Rule, tuple[str, ...]]:
        rule, faults = scan.memo(_parse, place, scan.root, owner or scan.root, text)
        scan.admit(source, rule)
        return rule, faults

    rule, faults = scan.parsed(source, text, parse) or (None, ())
    for fault in faults:
        scan.report(source, fault)
    return rule


def is_managed_name(name: str) -> bool:
    return name == ".cursorrules" or (name[0] != "." and name.lower().endswith((".md", ".mdc", ".markdown")))


def _link_to_own_rules(home: Home, root: str) -> Path | None:
    return home.repository_links / identity if (identity := git.identity(root)) else None


def _read(place: RuleLocation, owner: str | None, scan: Scan, content: Content) -> Rule | None:
    return rule_from_markdown(scan, place, content.text, owner)


def _place(path: str, real_path: str, root: str, owner: str | None) -> RuleLocation:
    origin = shown_path(path, root) if owner in (None, root) else printable(os.path.relpath(path, root))
    return RuleLocation(origin, path, real_path, personal=owner is None)


def _parse(place: RuleLocation, root: str, owner: str, whole_text: str) -> tuple[Rule, tuple[str, ...]]:
    settings, text = read_front_matter(whole_text)
    faults = (*settings.faults, *(_unknown_client(name) for name in settings.clients if name not in CLIENTS))
    rule = replace(managed_rule(place, owner, settings, text, lines_in_file(text, whole_text)), file_text=whole_text)
    if owner != root and is_within(owner, root):
        words = describe_scope(shown_path(owner, root), settings.globs)
        rule = replace(rule, scope=Scope(owner, settings.globs), scope_words=words)
    return rule, faults


def _unknown_client(name: str) -> str:
    return f"`clients` has `{name[:40]}`, which is none of {', '.join(CLIENTS)}"
