"""Rules from files: each client's native ones, and the managed folders."""

import os
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path
from typing import Any, TypeVar

from livectx.clients import CLIENTS, MARKERS
from livectx.clients.client import Client
from livectx.clients.native_files import NativeFile
from livectx.clients.values import Json
from livectx.problems import Problem
from livectx.rules.document import is_generated
from livectx.rules.front_matter import read_front_matter
from livectx.rules.globs import Scope
from livectx.rules.mirrors import Copy, split_mirrors
from livectx.rules.model import DEEPEST_IMPORT, MOST_RULES, Launch, Rule, describe_scope
from livectx.sources import git
from livectx.sources.building import Loading, Place, managed_rule, mirror_rule, native_rule, unreadable_rule
from livectx.sources.disk import Content, Disk, Fence, printable, read_settings
from livectx.sources.followed import Fetched, Followed
from livectx.text.paths import is_within

MANAGED_FOLDER = ".livectx/rules"

_T = TypeVar("_T")
_NOTHING: Any = object()


@dataclass(frozen=True)
class Bounds:
    """What the user's configuration says about a project's files."""

    own_rules: str
    """The folder of managed rules for every project."""
    allow_outside: tuple[str, ...] = ()
    outputs: tuple[str, ...] = ()
    followed: tuple[Followed, ...] = ()


class Memo:
    """Keeps each result for as long as every pass asks for it, so that only an edited file is parsed again."""

    def __init__(self) -> None:
        self._old: dict[Hashable, Any] = {}
        self._new: dict[Hashable, Any] = {}

    def __call__(self, function: Callable[..., _T], *arguments: Hashable) -> _T:
        key = (function, arguments)
        result: _T = self._old.get(key, _NOTHING)
        if result is _NOTHING:
            result = self._new[key] if key in self._new else function(*arguments)
        self._new[key] = result
        return result

    def recall(self, key: Hashable) -> Any:
        """What `keep` was given in the last pass, or None."""
        if (found := self._old.get(key)) is not None:
            self._new[key] = found
        return found

    def keep(self, key: Hashable, result: object) -> None:
        self._new[key] = result

    def turn(self, *, forget: bool) -> None:
        self._old, self._new = self._new if forget else self._old | self._new, {}


class Scan:
    """One pass over a project's files."""

    def __init__(self, root: str, bounds: Bounds, disk: Disk, memo: Memo) -> None:
        self._root, self._bounds, self._disk, self._memo = root, bounds, disk, memo
        self._user_home = os.path.expanduser("~")
        # An output that is named like a client's own file is never written over one, so its first line decides.
        self._outputs = [path for path in bounds.outputs if os.path.basename(path) not in MARKERS]
        self._fences: dict[tuple[str, ...], Fence] = {}
        self._personal: set[str] = set()
        self._faults: list[tuple[str, str]] = []
        self._copies: dict[Launch, dict[str, tuple[Copy, str, Loading]]] = {}
        self._counted: set[str] = set()
        self._full = False
        self.commits: dict[str, str] = {}

    @property
    def problems(self) -> list[Problem]:
        faults = (*self._disk.faults.items(), *self._faults)
        return list(dict.fromkeys(Problem(self._shown(path) or ".", fault) for path, fault in faults))

    @property
    def count(self) -> int:
        return len(self._counted)

    def managed(self) -> list[Rule]:
        folders = {os.path.join(self._root, MANAGED_FOLDER): self._root, self._bounds.own_rules: None}
        rules: dict[str, Rule] = {}
        for folder, owner in folders.items():
            for path in self.walk(folder, is_managed_name, owner):
                if (content := self._read(path, owner)) and content.real_path not in rules:
                    place = self._memo(_place, path, content.real_path, self._root, owner)
                    rules[content.real_path] = self._managed_rule(place, content.text)
        return [*rules.values(), *self._followed()]

    def _followed(self) -> Iterator[Rule]:
        for followed in self._bounds.followed:
            copy = self._memo(_copy, followed.copy, self._disk.probe(str(followed.copy)))
            self.commits[followed.name] = copy.commit
            self._faults += [(f"{followed.name}/{path}".rstrip("/"), fault) for path, fault in copy.faults.items()]
            for path, text in copy.texts.items():
                if len(self._counted) >= MOST_RULES:
                    self._faults.append((followed.name, f"is past the limit of {MOST_RULES:,} rules"))
                    break
                self._counted.add(origin := f"{followed.name}/{path}")
                yield self._managed_rule(Place(origin, None, None, personal=True), text)

    def _managed_rule(self, place: Place, text: str) -> Rule:
        rule, faults = self._memo(_managed, place, self._root, text)
        self._faults += faults
        return rule

    def native(self, launch: Launch, nested: Iterable[str]) -> tuple[Rule, ...]:
        client = CLIENTS[launch.client]
        skips = client.loader.skips(launch, self._root, self)
        rules: dict[str, Rule] = {}
        for first in client.loader.native_files(launch, self._root, nested, self):
            stack = [(first, tuple[str, ...]())]
            while stack:
                file, chain = stack.pop()
                if skips(file.path):
                    continue
                if not (content := self._read(file.path, file.owner, file.importers)):
                    if file.path in self._disk.garbled and not file.nested_in:
                        rules[file.path] = self._memo(unreadable_rule, self._shown(file.path))
                    continue
                if content.real_path in chain:
                    self._faults.append((file.importers[-1], f"has an import cycle with {self._shown(file.path)}"))
                    continue
                earlier = rules.get(content.real_path)
                # A file that is reached twice loads once, and as widely as either way asks.
                if earlier and not (earlier.scope and file.importers and not file.nested_in):
                    continue
                rule, imports = self._native_rule(client, launch, file, content)
                if rule:
                    rules[content.real_path] = rule
                stack += [(inner, (*chain, content.real_path)) for inner in reversed(imports)]
        return tuple(rules.values())

    def mirrors(self, launch: Launch, managed: Mapping[str, Rule], is_foreign: Callable[[str], bool]) -> list[Rule]:
        """The managed rules, present or removed, that the client has among the native files just read."""
        found = self._copies.get(launch, {}).items()
        return [self._memo(mirror_rule, managed.get(key), *details) for key, details in found if not is_foreign(key)]

    def first_of(self, folder: str, names: Iterable[str]) -> list[str]:
        return list(islice(filter(self._disk.exists, (os.path.join(folder, name) for name in names)), 1))

    def holds_only_mirrors(self, path: str, owner: str) -> bool:
        content = self._read(path, owner)
        copies, rest = self._memo(split_mirrors, content.text if content else "")
        return bool(copies) and not rest.strip()

    def exists(self, path: str) -> bool:
        return self._disk.exists(path)

    def walk(self, folder: str, wanted: Callable[[str], bool], owner: str | None) -> Iterator[str]:
        return self._disk.walk(folder, wanted, self._fence(owner, ()))

    def settings(self, path: str) -> Json:
        content = self._disk.read(path, None, is_settings=True)
        return (content and self._memo(read_settings, path, content.text)) or {}

    def main_work_tree(self, root: str) -> str | None:
        return self._memo(git.main_work_tree, root)

    def _native_rule(
        self, client: Client, launch: Launch, file: NativeFile, content: Content
    ) -> tuple[Rule | None, list[NativeFile]]:
        self_loaded = client.loader.loads(file, content.real_path, launch)
        if known := self._memo.recall(key := (client.name, file, content, self_loaded)):
            return known, []
        copies, own_text = self._memo(split_mirrors, content.text)
        settings, text = self._memo(client.loader.read, own_text or content.text, file)
        text = text if own_text else ""
        self._faults += [(file.path, fault) for fault in settings.faults]
        # Beside the file itself, or else beside the link to it.
        bases = [os.path.dirname(path) for path in dict.fromkeys((content.real_path, file.path))]
        candidates = self._memo(client.loader.imports, text)
        found = {word: path for word in candidates if (path := self._imported(word, bases))}
        # A line that only imported a file does not turn into a rule when that file is deleted.
        self._disk.imported.update((file.path, word) for word in found)
        silent = tuple(word for word in candidates if (file.path, word) in self._disk.imported)
        imports = [
            replace(file, path=path, glob_base=None, importers=(*file.importers, file.path)) for path in found.values()
        ]
        if imports and len(file.importers) >= DEEPEST_IMPORT:
            self._faults.append((file.path, f"has imports past the limit of {DEEPEST_IMPORT} deep"))
            imports = []
        folder = file.glob_base if settings.globs else file.nested_in
        scope = Scope(folder, settings.globs, client.loader.globs_at_any_depth) if folder else None
        words = describe_scope(self._shown(folder), settings.globs) if folder else ""
        loading = Loading(client.name, scope, words, bool(file.importers), self_loaded, file.live, content.current)
        if copies:
            self._copies.setdefault(launch, {}).update({copy.source: (copy, file.path, loading) for copy in copies})
            if not text.strip():
                return None, []
        place = _place(file.path, content.real_path, self._root, file.owner)
        rule = self._memo(native_rule, place, loading, settings, text, silent)
        if not (candidates or copies or settings.faults):
            # As for most files, nothing else on disk has a say in it, so the next pass can skip all this.
            self._memo.keep(key, rule)
        return rule, imports

    def _imported(self, word: str, bases: list[str]) -> str | None:
        target = self._user_home + word[1:] if word.startswith("~/") else word
        paths = (os.path.normpath(os.path.join(base, target)) for base in bases)
        return next((path for path in paths if self._disk.exists(path)), None)

    def _read(self, path: str, owner: str | None, importers: tuple[str, ...] = ()) -> Content | None:
        if path in self._outputs:
            return None
        if path not in self._counted and len(self._counted) >= MOST_RULES:
            if not self._full and self._disk.exists(path):
                self._full = True
                self._faults.append((path, f"this and later files are past the limit of {MOST_RULES:,} rules"))
            return None
        if owner is None:
            self._personal.add(path)
        elif path in self._personal and not importers and owner == os.path.realpath(self._user_home):
            owner = None  # The user's own files are met a second time, as files of the home folder.
        folders = (file.rpartition("/")[0] for file in (*importers, path))
        content = self._disk.read(path, self._fence(owner, folders))
        if content is None or content.real_path in self._outputs or is_generated(content.text):
            return None
        self._counted.add(path)
        return content

    def _fence(self, owner: str | None, folders: Iterable[str]) -> Fence:
        """A repository may come from anyone, so its files stay inside it. Other files are the user's own.

        `folders` are those of a file and of the files that import it. The innermost repository among them counts.
        """
        if owner is None:
            return None
        if (key := (owner, *folders)) not in self._fences:
            top = self._root if is_within(owner, self._root) else None
            for tree in (git.work_tree(os.path.realpath(folder or "/")) for folder in key):
                if tree and (top is None or is_within(tree, top)):
                    top = tree
            self._fences[key] = (top, *self._bounds.allow_outside) if top else None
        return self._fences[key]

    def _shown(self, path: str) -> str:
        return shown_path(path, self._root)


def shown_path(path: str, root: str) -> str:
    """A path as the user would write it. It is the same in every worktree, and always valid UTF-8."""
    if is_within(path, root):
        path = path[len(root) :].lstrip("/")
    elif is_within(path, user_home := os.path.expanduser("~")):
        path = "~" + path[len(user_home.rstrip("/")) :]
    return printable(path)


def is_managed_name(name: str) -> bool:
    return name == ".cursorrules" or (name[0] != "." and name.lower().endswith((".md", ".mdc", ".markdown")))


def _place(path: str, real_path: str, root: str, owner: str | None) -> Place:
    return Place(shown_path(path, root), path, real_path, owner is None)


def _managed(place: Place, root: str, text: str) -> tuple[Rule, list[tuple[str, str]]]:
    settings, text = read_front_matter(text)
    faults = (*settings.faults, *(_unknown_client(name) for name in settings.clients if name not in CLIENTS))
    return managed_rule(place, root, settings, text), [(place.path or place.origin, fault) for fault in faults]


def _unknown_client(name: str) -> str:
    return f"`clients` has `{name[:40]}`, which is none of {', '.join(CLIENTS)}"


def _copy(path: Path, signature: object) -> Fetched:
    """The signature is only there to make a changed file a new call."""
    return Fetched.load(path)
