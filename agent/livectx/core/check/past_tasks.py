"""The package scripts and make targets that a work tree once had, and has no longer."""

import json
import posixpath
import re
from collections.abc import Collection, Iterator
from fnmatch import fnmatchcase
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

from livectx.core.check.past_files import UNCOMMITTED, PastFiles
from livectx.core.rules.references import Reference
from livectx.plumbing.cached import cached_property

_PACKAGE_FILES = ("package.json",)
_MAKEFILES = ("Makefile", "makefile", "GNUmakefile")
_TARGETS = re.compile(r"^([^\s#:=][^#:=\n]*)::?(?![:=])", re.MULTILINE)
_INCLUDE = re.compile(r"^[-s]?include +([^#\n]+)", re.MULTILINE)
_NO_DEFINITION = re.compile(r"^(?:\t|\.PHONY)(?:.*\\\n)*.*|#.*", re.MULTILINE)


class RemovedTask(NamedTuple):
    file: str
    commit: str


class _FileEdit(NamedTuple):
    commit: str
    file: str
    before: str
    after: str


class PastTasks:
    """A task counts as there if any package or makefile has it, since a rule seldom says where it is run."""

    def __init__(self, past: PastFiles) -> None:
        self._past = past
        self._changes_to = cache(self._read_changes)
        self._scripts_in, self._targets_in = cache(_scripts_in), cache(_targets_in)

    def removal_of(self, task: Reference, folders: Collection[str]) -> RemovedTask | None:
        """`folders` are those of the rule. A package that the command names counts too."""
        is_script = task.kind == "script"
        if task.name in self._scripts_and_programs if is_script else self._may_make(task.name):
            return None
        names, defined_in = (_PACKAGE_FILES, self._scripts_in) if is_script else (_MAKEFILES, self._targets_in)
        words = set(re.findall(r"[\w.-]+", task.command)) - {task.name}
        for change in self._changes_to(names):
            folder = posixpath.dirname(change.file)
            is_meant = folder in folders or posixpath.basename(folder) in words
            if is_meant and task.name in defined_in(change.before) and task.name not in defined_in(change.after):
                return RemovedTask(change.file, change.commit)
        return None

    @cached_property
    def _scripts_and_programs(self) -> set[str]:
        """Most runners take the name of a dependency's program in place of a script."""
        packages = [_package(self._text_of(path)) for path in self._files_named(_PACKAGE_FILES)]
        tables = (_table(one, key) for one in packages for key in ("scripts", "dependencies", "devDependencies"))
        return {posixpath.basename(name) for table in tables for name in table}

    @cached_property
    def _make_patterns(self) -> set[str]:
        """Any word outside a recipe may become a target, and so may anything in an included file that is not here."""
        paths = [
            *self._files_named(_MAKEFILES),
            *(path for path in self._past.files if path.endswith((".mk", ".make"))),
        ]
        text = _NO_DEFINITION.sub("", "\n".join(map(self._text_of, paths)))
        included = {posixpath.basename(word) for line in _INCLUDE.findall(text) for word in line.split()}
        unknown = included - set(map(posixpath.basename, paths))
        if any(not re.search(r"\.env|\*\.mk$|\.d\)?$", name) for name in unknown):
            return {"*"}
        computed = (re.sub(r"\$[({].*[)}]", "%", target) for target in _targets_in(text) if "$" in target)
        patterns = {*(one for one in computed if one != "%"), *(one for one in _targets_in(text) if "%" in one)}
        return {*re.findall(r"[\w./-]+", text), *(pattern.replace("%", "*") for pattern in patterns)}

    def _may_make(self, target: str) -> bool:
        return target in self._past.present or any(fnmatchcase(target, one) for one in self._make_patterns)

    def _files_named(self, names: Collection[str]) -> Iterator[str]:
        return (path for path in self._past.files if path.rpartition("/")[2] in names)

    def _text_of(self, path: str) -> str:
        """A sparse checkout has some files only in git."""
        file = Path(self._past.git.work_tree, path)
        if file.is_file():
            return file.read_text(encoding="utf-8-sig", errors="replace")
        return self._past.text_before(UNCOMMITTED, path) if path in self._past.tracked and self._past.head else ""

    def _read_changes(self, names: tuple[str, ...]) -> list[_FileEdit]:
        """Return the newest first. What a partial clone lacks is left out."""
        git, paths = self._past.git, sorted({*names, *self._files_named(names)})
        if not self._past.head:
            return []
        at_head = {path: blob for path, blob in git.tree(self._past.head, paths).items() if blob and path in paths}
        edits = [one for one in git.differences(self._past.commits, paths) if one.before and one.path in paths]
        blobs = [*at_head.values(), *(blob for one in edits for blob in (one.before, one.after) if blob)]
        texts = {key: data.decode("utf-8-sig", "replace") for key, data in git.contents(blobs).items()}
        found = [
            _FileEdit(UNCOMMITTED, path, texts.get(blob.id, ""), self._text_of(path)) for path, blob in at_head.items()
        ]
        for commit, path, before, after in edits:
            if before and before.id in texts and (after is None or after.id in texts):
                found.append(_FileEdit(commit, path, texts[before.id], texts[after.id] if after else ""))
        return found


def _package(text: str) -> Any:
    try:
        return json.loads(text)
    except (ValueError, RecursionError):
        return None


def _table(package: Any, key: str) -> dict[str, Any]:
    table = package.get(key) if isinstance(package, dict) else None
    return table if isinstance(table, dict) else {}


def _scripts_in(text: str) -> set[str]:
    """One that only runs a program of its own name, such as `tsc`, is not missed."""
    scripts = _table(_package(text), "scripts")
    return {name for name, command in scripts.items() if str(command).split()[:1] != [name]}


def _targets_in(text: str) -> set[str]:
    return {target for targets in _TARGETS.findall(text) for target in targets.split()}
