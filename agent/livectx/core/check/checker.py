"""Gathering the findings on a file or a folder, from the other modules here and from the rules themselves."""

import os
import re
import time
from bisect import bisect_left
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from itertools import chain, islice, product
from typing import NamedTuple

from livectx.core.check.imports import import_remarks
from livectx.core.check.marks import guards_of_file, mark_remarks
from livectx.core.check.mirrors import mirror_remarks
from livectx.core.check.names import Misnamed, misnamed_files
from livectx.core.check.stale import Staleness, find_stale
from livectx.core.clients import CLIENTS
from livectx.core.git.commands import Git, GitError
from livectx.core.guards.in_force import guard_set
from livectx.core.guards.near_marks import near_mark_remarks
from livectx.core.project.project import Project
from livectx.core.rules import lint
from livectx.core.rules.front_matter import read_front_matter
from livectx.core.rules.globs import Scope
from livectx.core.rules.lint import Remark, line_of
from livectx.core.rules.marks import read_marks
from livectx.core.rules.mirrors import read_mirror_file
from livectx.core.rules.model import MIRROR, SHARED, SKILL_FILE, Launch, Rule, RuleSet
from livectx.core.sources import tree
from livectx.core.sources.disk import STILL_SECONDS, Disk
from livectx.core.sources.memo import Memo
from livectx.core.sources.scan import Scan, shown_path
from livectx.core.sources.skills import skills_in
from livectx.plumbing.cached import cached_property
from livectx.plumbing.errors import Problem
from livectx.plumbing.grouping import grouped
from livectx.text.blocks import Block
from livectx.text.limits import PastLimitError
from livectx.text.paths import is_within
from livectx.text.sentences import without_markers

_SHORTEST_DUPLICATE_WORDS = 5
_MOST_OF_A_KIND = 100
_NO_SOURCE = re.compile(r"\.(md|mdc|cursorrules)$|/LICEN[CS]E[^/]*$", re.IGNORECASE)
_LEADING_FOLDER = re.compile(r"[^*?\[{!]+/")


class Finding(NamedTuple):
    """A finding is one problem that `livectx check` reports, with its file and line."""

    path: str
    line: int
    kind: str
    message: str


class Checker:
    def __init__(self, project: Project, paths: Sequence[str]) -> None:
        """Each path is a file, whether or not it is a rule of the project, or a folder with rule files."""
        self._root, self._paths = project.root, paths
        self._folders, self._marked, _ = project.survey()
        self._shared = project.settings.bounds.shared
        self._scan = Scan(project.root, project.settings.bounds, Disk(), Memo())
        skills = (path for folder in {self._root, *self._marked} for path in skills_in(folder))
        project.follow_skills(shown_path(path, self._root) for path in skills)
        self._rule_set: RuleSet = project.read()
        self._rules = (*self._rule_set.rules, *self._rule_set.skills.values())

    def findings(self) -> list[Finding]:
        return sorted({finding for path in self._paths for finding in self._findings_in(path)})

    @cached_property
    def staleness(self) -> Staleness:
        return find_stale(self._root, self._rules, self._is_asked_for)

    def _is_asked_for(self, path: str) -> bool:
        return any(is_within(path, given) for given in self._paths)

    def _findings_in(self, path: str) -> list[Finding]:
        known = [finding for finding in self._project_findings if is_within(finding.path, path)]
        if os.path.isdir(path):
            # The user's own rules belong to no project.
            personal = os.path.basename(path) == "rules" and not self._has_rules_in(path)
            paths = [one for one in tree.all_files(path) if one.endswith((".md", ".mdc"))] if personal else []
        else:
            personal, paths = False, [] if known else [path]
        of_texts = (finding for one in paths for finding in self._text_findings(one, personal=personal))
        return [*known, *of_texts, *self._name_findings(path)]

    @cached_property
    def _project_findings(self) -> list[Finding]:
        """Only the project's own files, since the user's would not be there in CI."""
        own = {rule.path: rule for rule in self._rules if rule.path and is_within(rule.path, self._root)}
        findings = [finding for path in own if self._is_asked_for(path) for finding in self._text_findings(path)]
        seen = {finding.message for finding in findings}
        faulty = {mark.problem: mark for mark in guard_set(self._rule_set).faulty}
        for problem in (problem for problem in self._rule_set.problems if problem.source[0] not in "/~"):
            if (mark := faulty.get(problem)) and mark.rule.path not in own:
                findings.append(Finding(os.path.join(self._root, mark.rule.origin), mark.line, "mark", mark.message))
            elif not mark and problem.message not in seen:
                findings.append(Finding(os.path.join(self._root, problem.source), 1, "unreadable", problem.message))
        for origin, line, message in self.staleness.findings:
            findings.append(Finding(os.path.join(self._root, origin), line, "stale", message))
        across = (*self._duplicates(), *self._size_limit_findings(), *self._mirror_findings())
        return sorted({*findings, *(finding for finding in across if is_within(finding.path, self._root))})

    def _has_rules_in(self, folder: str) -> bool:
        return any(rule.path and not rule.personal and is_within(rule.path, folder) for rule in self._rule_set.rules)

    @cached_property
    def _readers(self) -> dict[str | None, list[Rule]]:
        return grouped(self._rule_set.with_repeats, lambda rule: rule.path)

    @cached_property
    def _files(self) -> list[str]:
        files = tree.all_files(self._root)
        with suppress(GitError):
            files += Git(self._root).files_not_checked_out()
        return sorted(files)

    @cached_property
    def _has_only_rules(self) -> bool:
        return all(map(_NO_SOURCE.search, self._files))

    def _matches_a_file(self, scope: Scope) -> bool:
        """The search begins at the folder that the first glob names, where a match nearly always is."""
        folder = _LEADING_FOLDER.match(scope.globs[0])
        start = bisect_left(self._files, f"{scope.folder}/{folder[0]}") if folder else 0
        return any(scope.matches(self._files[at]) for at in chain(range(start, len(self._files)), range(start)))

    def _has_folder(self, folder: str) -> bool:
        return os.path.isdir(folder) or any(is_within(path, os.path.normpath(folder)) for path in self._files)

    def _text_findings(self, path: str, *, personal: bool = False) -> Iterator[Finding]:
        text, fault = _read(path)
        if fault:
            yield Finding(path, 1, "unreadable", fault)
        # In a mirror too, since its client loads it as it is.
        yield from (Finding(path, *one) for one in islice(lint.hidden_character_remarks(text), _MOST_OF_A_KIND))
        if not text or read_mirror_file(text):
            return
        if os.path.basename(path) == SKILL_FILE:
            # Its front matter is the client's, and it has no imports.
            of_skill = (*lint.credential_remarks(text), *self._mark_remarks(path, text, personal=personal))
            yield from (Finding(path, *remark) for remark in of_skill)
            return
        rules = self._readers.get(path, [])
        flavour = "plain" if rules and all(rule.imported for rule in rules) else lint.flavour_of(path)
        # Copilot reads Claude Code's rules too, and may find globs where Claude Code does not.
        own = [rule for rule in rules if flavour != "claude" or "claude-code" in rule.clients]
        scoped = any(rule.globs for rule in own) if own else bool(read_front_matter(text)[0].globs)
        remarks = [*lint.front_matter_remarks(text, flavour, scoped=scoped), *lint.credential_remarks(text)]
        for rule in rules:
            remarks += self._unmatched_globs(rule, text)
            remarks += islice(import_remarks(path, text, rule.clients[0]), _MOST_OF_A_KIND) if rule.native else ()
        if not rules and flavour in ("plain", "claude"):
            remarks += islice(import_remarks(path, text, "claude-code"), _MOST_OF_A_KIND)
        remarks += self._mark_remarks(path, text, personal=personal)
        yield from (Finding(path, *remark) for remark in remarks)

    def _mark_remarks(self, path: str, text: str, *, personal: bool) -> Iterator[Remark]:
        is_rule = any(rule.kind is not MIRROR for rule in self._readers.get(path, []))
        try:
            guards = guard_set(self._rule_set) if is_rule else guards_of_file(path, text, personal=personal)
            yield from mark_remarks(guards, path, self._root, lambda: self._files)
            yield from islice(near_mark_remarks(text), _MOST_OF_A_KIND)
        except PastLimitError as error:
            yield Remark(1, "unreadable", str(error))

    def _unmatched_globs(self, rule: Rule, text: str) -> Iterator[Remark]:
        scope = rule.scope
        # In a repository of nothing but rules, every glob is waiting for some other project.
        if not (scope and scope.globs) or rule.personal or self._has_only_rules:
            return
        idle = [glob for glob in scope.globs if glob[0] != "!"] or list(scope.globs)
        idle = [glob for glob in idle if not self._matches_a_file(scope._replace(globs=(glob,)))]
        if idle and self._matches_a_file(scope):
            # Rules often list more kinds of file than a project has, but a missing folder is a mistake.
            named = ((glob, _LEADING_FOLDER.match(glob)) for glob in idle)
            idle = [glob for glob, folder in named if folder and not self._has_folder(f"{scope.folder}/{folder[0]}")]
        if idle:
            message = f"no file in the project matches {', '.join(f'`{glob}`' for glob in idle)}"
            yield Remark(line_of(text, idle[0]), "glob", message)

    def _duplicates(self) -> Iterator[Finding]:
        """Text that one client would get from two files."""
        for launch, native in self._rule_set.native.items():
            first: dict[tuple[object, ...], Rule] = {}
            managed = (rule for rule in self._rule_set.managed if rule.is_for(launch.client))
            for rule in (*(rule for rule in native if rule.kind not in (MIRROR, SHARED)), *managed):
                if not (rule.path and is_within(rule.path, self._root) and _reads_alone(launch.client, rule)):
                    continue
                for key, block in _statements(rule):
                    other = first.setdefault((rule.scope_words, *key), rule)
                    if other.real_path != rule.real_path:
                        line = line_of(_read(rule.path)[0], block.text.partition("\n")[0])
                        yield Finding(rule.path, line, "duplicate", f"duplicates a rule in {other.origin}")
                        break

    def _size_limit_findings(self) -> Iterator[Finding]:
        capped = [client for client in CLIENTS.values() if client.loader.native_cap]
        for client, folder in product(capped, self._marked):
            launch, cap, used = (
                Launch(client.name, folder, client.settings_folder(os.environ)),
                client.loader.native_cap,
                0,
            )
            for path in (
                file.path for file in client.loader.native_files(launch, self._root, (), self._scan) if file.owner
            ):
                data = _read(path)[0].encode()
                if cap and used <= cap < used + len(data):
                    message = f"is past {launch.client}'s size cap of {cap // 1024} KiB, and is cut off here"
                    yield Finding(path, data.count(b"\n", 0, cap - used) + 1, "size", message)
                used += len(data)

    def _mirror_findings(self) -> Iterator[Finding]:
        for path, remark in mirror_remarks(self._root, self._rule_set.managed, lambda path: _read(path)[0]):
            yield Finding(path, *remark)

    @cached_property
    def _misnamed(self) -> list[Misnamed]:
        loaded = {rule.real_path for rule in self._rules}
        found = misnamed_files(self._root, self._folders, self._shared)
        return [one for one in found if os.path.realpath(one.path) not in loaded]

    def _name_findings(self, given: str) -> Iterator[Finding]:
        for path, message, is_certain in self._misnamed:
            if is_within(path, given) and (is_certain or path == given or _reads_as_a_rule(path)):
                yield Finding(path, 1, "name", message)


def mark_problems(root: str, rule_set: RuleSet, files: Callable[[], Sequence[str]]) -> Iterator[Problem]:
    """Yield only what `check` says of the marks in a rule set's files. `files` is as for `mark_remarks`."""
    guards = guard_set(rule_set)
    for rule in guards.rules:
        if rule.path:
            remarks = list(mark_remarks(guards, rule.path, root, files)) if rule.marked.marks else []
            with suppress(PastLimitError):
                remarks += islice(near_mark_remarks(_read(rule.path)[0]), _MOST_OF_A_KIND)
            yield from (Problem(f"{rule.origin}:{one.line}", one.message) for one in remarks)


def _statements(rule: Rule) -> Iterator[tuple[tuple[str, ...], Block]]:
    """The whole rule, and each block that is a rule by itself, with a key to compare it by."""
    blocks = [block for block in rule.blocks if block.kind != "heading"]
    if blocks:
        yield tuple(block.body for block in blocks), blocks[0]
    # Rules for the same paths tend to open with the same words about those paths.
    for block in blocks if not rule.globs else ():
        standalone = block.kind in ("text", "item") and not block.leads and not block.text.endswith(":")
        if standalone and len(without_markers(block.text, block.kind).split()) >= _SHORTEST_DUPLICATE_WORDS:
            yield (block.body,), block


def _reads_alone(client: str, rule: Rule) -> bool:
    """Cursor and Copilot also read other assistants' files, which are rightly copies of each other."""
    return client not in ("cursor", "copilot") or lint.flavour_of(rule.path or "") != "plain"


def _reads_as_a_rule(path: str) -> bool:
    """Whether it has globs or a mark."""
    with suppress(PastLimitError):
        settings, text = read_front_matter(_read(path)[0])
        return bool(settings.globs or read_marks(text).marks)
    return False


def _read(path: str) -> tuple[str, str | None]:
    """A file's text, or else its fault."""
    disk = Disk()
    for _ in range(10):
        disk.begin()
        content = disk.read(path, None)
        if not disk.ready_at:
            break
        time.sleep(STILL_SECONDS)
    return content.text if content else "", disk.faults.get(path)
