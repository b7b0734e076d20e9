"""One pass over a project's rules: what the sources and the clients' loaders read through."""

import os
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import partial
from itertools import islice
from typing import NamedTuple, Protocol, TypeVar

from loguru import logger

from livectx.core import git
from livectx.core.clients import INNER_FILES, NATIVE_NAMES
from livectx.core.clients.values import Json
from livectx.core.rules.document import is_generated
from livectx.core.rules.front_matter import measure_front_matter
from livectx.core.rules.globs import count_patterns
from livectx.core.rules.mirrors import split_mirrors
from livectx.core.rules.model import MOST_RULES, Rule
from livectx.core.sources.allowed_folders import FolderFinder
from livectx.core.sources.client_settings import checked_settings
from livectx.core.sources.disk import Content, Disk, printable
from livectx.core.sources.limits import LimitCounter, ProjectLimitError
from livectx.core.sources.memo import Memo
from livectx.plumbing.errors import Problem
from livectx.text import limits
from livectx.text.limits import Limit, PastLimitError
from livectx.text.markdown import count_elements, with_line_feeds
from livectx.text.measure import size
from livectx.text.paths import is_within

T = TypeVar("T")

# A file that is refused is held in memory all the same, so past this amount files are not even read.
_READ_BYTES = replace(limits.TEXT_BYTES, unit="bytes read", project=2 * limits.TEXT_BYTES.project)
_LIMITS = (
    _READ_BYTES,
    limits.TEXT_BYTES,
    limits.FRONT_MATTER,
    limits.ELEMENTS,
    limits.REPEATED,
    limits.PATTERNS,
    limits.IMPORTS,
)
_RULE_FILES = (*sorted(NATIVE_NAMES), *INNER_FILES)
# Not `.claude` itself, which Claude Code makes wherever it is started.
_RULE_FOLDERS = (".claude/rules", ".cursor/rules", ".livectx/rules")


@dataclass(frozen=True)
class Bounds:
    """The bounds are what the user's configuration says about the rules of one project."""

    allow_outside: tuple[str, ...] = ()
    outputs: tuple[str, ...] = ()
    """The files that livectx writes, which are never read as rules."""
    project_id: str | None = None
    shared: tuple[str, ...] = ()
    """The names of the files that go to every client."""


class Gate(Protocol):
    """Stands between what is on disk and what is in force."""

    @property
    def stand_ins(self) -> Mapping[str, Content | None]:
        """A file that has one is taken to hold that text, or with None to be absent."""

    def meet(self, path: str, content: Content, *, is_personal: bool, is_settings: bool) -> None:
        """Is told of each file before its text is used, and may give it a stand-in."""


class MadeRule(NamedTuple):
    """One use of a file's text: the rule that was made of it, and how to make that again after a save."""

    rule: Rule
    read_again: Callable[["Scan", Content], Rule | None]
    """It gives None if the new text changes more than this one rule."""


class Scan:
    """Reads files for one pass, keeps them inside the project, counts the rules, and collects the problems.

    Without a gate, it takes the files as they are. It outlives its pass, so that a save costs only the saved file.
    """

    def __init__(self, root: str, bounds: Bounds, disk: Disk, memo: Memo, gate: Gate | None = None) -> None:
        self.contents: dict[str, Content] = {}
        """What each file that was read really holds."""
        self._uses: dict[str, tuple[MadeRule, ...]] = {}
        self._unfollowed: set[str] = set()
        self.nested: list[str] = []
        """The folders below the root that hold rule files."""
        self.personal: set[str] = set()
        self.settings_files: set[str] = set()
        self.used_stand_ins: set[str] = set()
        self._gate, self._stand_ins = gate, gate.stand_ins if gate else {}
        self.root, self.bounds, self.disk, self.memo = root, bounds, disk, memo
        self.commits: dict[str, str] = {}
        """The commit of each followed repository that was read."""
        self._user_home = os.path.expanduser("~")
        # An output that is named like a client's own file is never written over one, so its first line decides.
        self._outputs = [path for path in bounds.outputs if os.path.basename(path) not in NATIVE_NAMES]
        self._allowed = FolderFinder(root, bounds.allow_outside, partial(_has_rules, disk, self._stand_ins))
        self._faults: dict[str, dict[str, None]] = {}
        self._unparsed: set[str] = set()
        self._counted: set[str] = set()
        self._is_full = False
        # Reading a file makes its text the disk's last good one, before anyone knows whether it can be parsed.
        self._good_before = dict(disk.last_good)
        taken_before = memo.recall("room taken") or {}
        self._counters = {limit: LimitCounter(limit, taken_before.get(limit, {})) for limit in _LIMITS}
        self._keep_room_taken()

    @property
    def problems(self) -> list[Problem]:
        faults = (*self.disk.faults.items(), *((path, one) for path, own in self._faults.items() for one in own))
        return list(dict.fromkeys(Problem(self.shown(path) or ".", fault) for path, fault in faults))

    @property
    def unreadable(self) -> set[str]:
        """The sources of those problems that keep a text from being read, as opposed to a fault within it."""
        return {self.shown(path) for path in (*self.disk.faults, *self._unparsed)}

    @property
    def room(self) -> int:
        """How many more rules the project may have."""
        return max(0, MOST_RULES - len(self._counted))

    def count(self, origin: str) -> None:
        """Count a rule that was not read from a file."""
        self._counted.add(origin)

    def report(self, source: str, fault: str) -> None:
        """Note a problem. `source` is a path, or the origin of a rule that is no file."""
        self._faults.setdefault(source, {})[fault] = None

    def take(self, limit: Limit, owner: Hashable, amount: int) -> None:
        """Count an amount against a limit. It raises if that is too much, so it belongs inside `parsed`."""
        self._counters[limit].take(owner, amount)

    def admit(self, source: str, rule: Rule) -> None:
        """Raise unless the rule can be hashed and stored, and is within the limits. It belongs inside `parsed`."""
        # A rule works these out when they are first asked for. A failure then would cost the whole project.
        _ = (rule.identity, rule.tokens, rule.marked)
        # The hashes accept a lone surrogate, but the database and the replies do not.
        "".join((rule.origin, rule.name, rule.description, rule.scope_words, *rule.clients, *rule.globs)).encode()
        # Rules with the same globs share their compiled patterns.
        self.take(limits.PATTERNS, rule.globs, self.memo(count_patterns, rule.globs))
        self.take(limits.REPEATED, source, rule.repeated)

    def follow(self, path: str, use: MadeRule) -> None:
        self._uses[path] = (*self._uses.get(path, ()), use)

    def read_saves(self) -> dict[Rule, Rule] | None:
        """Read only the files that were saved since the pass, and return the rule that takes each old one's place.

        None says that the change may reach further than those rules. The scan is then spent, and a new one must tell.
        """
        # Where room has run out, which rules get it depends on all of them.
        if any(one.has_refused for one in self._counters.values()) or (saved := self.disk.saved_files()) is None:
            return None
        if not all(self._is_plain(path, self.contents.get(path)) for path in saved):
            return None
        for counter in self._counters.values():
            counter.give_back(saved)
        replaced = {}
        for path in saved:
            # The pass has found that it may be read there, and a link that now leads anywhere else is a fault.
            allowed = (self.contents[path].real_path,)
            content = self.disk.read(path, allowed) if self._has_room_to_read(path) else None
            if self.disk.ready_at or not (content and self._is_plain(path, content)):
                return None
            self.contents[path] = content
            for old, read_again in self._uses.pop(path, ()):
                rule = read_again(self, content)
                if rule is None or rule.scope != old.scope or path in self._faults:
                    return None
                replaced[old] = rule
                self.follow(path, MadeRule(rule, read_again))
        self._keep_room_taken()
        return replaced

    def _is_plain(self, path: str, content: Content | None) -> bool:
        """Whether the file has no fault, and a say in nothing but the rules that were made of it."""
        if content is None or any(path in paths for paths in (self._unfollowed, self._faults, self.disk.faults)):
            return False
        return not is_generated(content.text) and split_mirrors(content.text) == ((), content.text)

    def _keep_room_taken(self) -> None:
        self.memo.keep("room taken", {limit: counter.taken for limit, counter in self._counters.items()})

    def parsed(self, source: str, text: str, parse: Callable[[str], T], *, reader: str = "") -> T | None:
        """Return what `parse` makes of one rule's text. A failure or a passed limit is a problem of this rule alone.

        The last good text then stands in, if there was one. That of a file is also kept across a restart.
        `reader` tells apart the clients that each parse the same file. A `parse` that returns more than the bare rule
        must call `admit` itself.
        """

        def measure_and_parse(text: str) -> T:
            text_bytes, front_matter, elements = self.memo(_measure_text, text)
            self.take(limits.ELEMENTS, source, elements)
            self.take(limits.FRONT_MATTER, source, front_matter)
            self.take(limits.TEXT_BYTES, source, text_bytes)
            if isinstance(result := parse(text), Rule):
                self.admit(source, result)
            return result

        return self._or_last_good(source, text, measure_and_parse, reader)

    def _or_last_good(self, source: str, text: str, parse: Callable[[str], T], reader: str) -> T | None:
        good_text = ("good text", source, reader)
        result, fault = self._attempt(source, text, parse, reader)
        if fault is None:
            self.memo.keep(good_text, text)
            return result
        self._unparsed.add(source)
        if source in self._stand_ins:
            # The last good text may be the very one that is held.
            self.report(source, fault)
            return None
        earlier = self.memo.recall(good_text)
        if earlier is None:
            earlier = self._good_before.get(source)
        if earlier is not None and earlier != text:
            result, earlier_fault = self._attempt(source, earlier, parse, reader)
            if earlier_fault is None:
                if source in self.disk.last_good:
                    self.disk.last_good[source] = earlier
                self.report(source, f"{fault}; its last good text stays in force")
                return result
        # The disk must not store, as the last good text, one that was never in force.
        self.disk.last_good.pop(source, None)
        self.report(source, fault)
        return None

    def _attempt(self, source: str, text: str, parse: Callable[[str], T], reader: str) -> tuple[T | None, str | None]:
        """Return the result, or else the fault. A text that has failed is not parsed or logged again."""
        if fault := self.memo.recall(key := ("fault", source, reader, text)):
            return None, fault
        try:
            return parse(text), None
        except ProjectLimitError as error:
            # The next scan may have room for the same text.
            return None, str(error)
        except PastLimitError as error:
            fault = str(error)
        except Exception as error:
            logger.opt(exception=error).warning("{} could not be parsed", source)
            fault = f"could not be parsed ({type(error).__name__}); the log says why"
        self.memo.keep(key, fault)
        return None, fault

    def read(
        self, path: str, owner: str | None, importers: tuple[str, ...] = (), *, followed: bool = False
    ) -> Content | None:
        """Read a rule's file. `owner` is the folder whose file it is, or None for the user's own.

        A caller that gives `follow` each rule which it makes of the text says so, and a save then needs no new scan.
        """
        if not followed:
            self._unfollowed.add(path)
        if path in self._outputs:
            return None
        if path not in self._counted and not self.room:
            if not self._is_full and self.disk.exists(path):
                self._is_full = True
                self.report(path, f"this and later files are past the limit of {MOST_RULES:,} rules")
            return None
        if not self._has_room_to_read(path) and path not in self._stand_ins:
            return None
        if owner is None:
            self.personal.add(path)
        elif path in self.personal and not importers and os.path.realpath(self._user_home) in (owner, self.root):
            owner = None  # The user's own files are met a second time, as files of the home folder.
        content = self._or_stand_in(path, self.disk.read(path, self._allowed.for_file(owner, path, importers)))
        if content is None or content.real_path in self._outputs or is_generated(content.text):
            return None
        self._counted.add(path)
        return content

    def first_of(self, folder: str, names: Iterable[str]) -> list[str]:
        return list(islice(filter(self.exists, (os.path.join(folder, name) for name in names)), 1))

    def holds_only_mirrors(self, path: str, owner: str) -> bool:
        content = self.read(path, owner, followed=True)
        if content is None or "<!-- livectx" not in content.text:
            return False
        split = self.parsed(path, content.text, partial(self.memo, split_mirrors), reader="mirrors")
        return split is not None and bool(split[0]) and not split[1].strip()

    def exists(self, path: str) -> bool:
        return _exists(self.disk, self._stand_ins, path)

    def walk(self, folder: str, wanted: Callable[[str], bool], owner: str | None) -> Iterator[str]:
        found = self.disk.walk(folder, wanted, self._allowed.for_folder(owner))
        own = [path for path in self._stand_ins if is_within(path, folder) and wanted(os.path.basename(path))]
        return iter(dict.fromkeys((*found, *sorted(own))) if own else found)

    def settings(self, path: str) -> Json:
        self._unfollowed.add(path)
        content = self.disk.read(path, None, is_settings=True)
        if is_within(path, self.root) and self.root != self._user_home:
            self.settings_files.add(path)
            content = self._or_stand_in(path, content)
        if content is None:
            return {}
        return self._or_last_good(path, content.text, partial(self.memo, checked_settings, path), "settings") or {}

    def is_work_tree(self, root: str) -> bool:
        return self.memo(git.work_tree, root) == root

    def main_work_tree(self, root: str) -> str | None:
        return self.memo(git.main_work_tree, root)

    def shown(self, path: str) -> str:
        return shown_path(path, self.root)

    def _or_stand_in(self, path: str, content: Content | None) -> Content | None:
        if content and content.real_path not in self._outputs:
            self.contents[path] = content
            if self._gate:
                self._gate.meet(
                    path, content, is_personal=path in self.personal, is_settings=path in self.settings_files
                )
        if path not in self._stand_ins:
            return content
        self.used_stand_ins.add(path)
        return self._stand_ins[path]

    def _has_room_to_read(self, path: str) -> bool:
        found = self.disk.probe(path)
        # The disk itself refuses a file that is past the limit for one rule.
        if isinstance(found, int) or found.size > _READ_BYTES.rule:
            return True
        try:
            self.take(_READ_BYTES, path, found.size)
        except ProjectLimitError as error:
            self.report(path, str(error))
            self.disk.garbled.add(path)
            return False
        return True


def _exists(disk: Disk, stand_ins: Mapping[str, Content | None], path: str) -> bool:
    is_there = disk.exists(path)
    return stand_ins[path] is not None if path in stand_ins else is_there


def _has_rules(disk: Disk, stand_ins: Mapping[str, Content | None], folder: str) -> bool:
    has_folder = any(not isinstance(disk.probe(f"{folder}/{name}"), int) for name in _RULE_FOLDERS)
    return has_folder or any(_exists(disk, stand_ins, os.path.join(folder, name)) for name in _RULE_FILES)


def _measure_text(text: str) -> tuple[int, int, int]:
    """Return its bytes, the length of its front matter and its elements, which are all known without parsing it."""
    limits.ELEMENTS.check(elements := count_elements(with_line_feeds(text)))
    limits.FRONT_MATTER.check(front_matter := measure_front_matter(text))
    return size(text), front_matter, elements


def shown_path(path: str, root: str) -> str:
    """Return a path as the user would write it. It is the same in every worktree, and always valid UTF-8."""
    if is_within(path, root):
        path = path[len(root) :].lstrip("/")
    elif is_within(path, user_home := os.path.expanduser("~")):
        path = "~" + path[len(user_home.rstrip("/")) :]
    return printable(path)
