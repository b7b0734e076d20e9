"""Reading files so that the result is fresh, whole, and cheap to check again.

A *pass* reads whatever a project's rules need, and notes the signature of every path it looked at,
present or not. While those signatures hold, another pass would find the same.

A file that changed in the last 30 ms is waited for until it has been still for that long, and one that has just gone
or become empty gets 150 ms to come back. A hook waits 250 ms at most, and the file then keeps its earlier text.
"""

import errno
import math
import os
import stat
import sys
import time
import tomllib
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

from livectx.core.rules.model import CONFLICT, MOST_RULE_BYTES
from livectx.core.sources.allowed_folders import AllowedFolders, is_allowed
from livectx.text.json_text import parse_settings
from livectx.text.markdown import has_conflict, with_line_feeds
from livectx.text.paths import is_within

STILL_SECONDS = 0.03
COMEBACK_SECONDS = 0.15
# Some file systems keep whole seconds, and FAT only even ones.
_COARSE_TICK_SECONDS = 2.0
_ABSENT = (errno.ENOENT, errno.ENOTDIR, errno.ENAMETOOLONG)
_MOST_FOLDERS = 10_000


class Signature(NamedTuple):
    """What `stat` says of a file. While all of it stays the same, so does the content."""

    inode: int
    size: int
    mtime_ns: int
    ctime_ns: int
    mode: int


class Content(NamedTuple):
    text: str
    real_path: str
    current: bool = True
    """False for a last good text that stands in for a file which cannot be used now."""


@dataclass(slots=True)
class _LastRead:
    """What is known of a path since its signature last changed."""

    signature: Signature | int
    first_seen: float
    changed_after: float
    """When it was first seen with its earlier signature. Both times are on the monotonic clock."""
    content: Content | None = None
    fault: str | None = None
    trusted: bool = False
    plain_within: AllowedFolders | Literal[False] = False
    """The folders that were allowed when it was last read, if it was trusted then, and no link or settings file."""


def look(path: str) -> Signature | int:
    """A path's signature, or the number of the error that hides it."""
    try:
        found = os.stat(path)
    except OSError as error:
        return error.errno or errno.EIO
    return Signature(found.st_ino, found.st_size, found.st_mtime_ns, found.st_ctime_ns, found.st_mode)


def printable(path: str) -> str:
    """The path, with any bytes that are not UTF-8 spelt out."""
    return path if path.isascii() else os.fsencode(path).decode(errors="backslashreplace")


def is_unicode(path: str) -> bool:
    return printable(path) == path


class Disk:
    """Reads one project's files, and remembers what it saw. It belongs to the project's worker."""

    def __init__(self, last_good: Mapping[str, str] | None = None) -> None:
        self.last_good = dict(last_good or {})
        self.probes: dict[str, Signature | int] = {}
        self.listed: set[str] = set()
        """The folders whose whole content matters."""
        self.targets: set[str] = set()
        """Where links lead."""
        self.faults: dict[str, str] = {}
        self.imported: dict[str, frozenset[str]] = {}
        """For each file, every `@word` in it that has ever named another file."""
        self.garbled: set[str] = set()
        """The files that are there, with content that cannot be used."""
        self.began = 0.0
        """When the pass began, or was last taken up again, on the monotonic clock."""
        self.ready_at = 0.0
        """When the saves that the pass found in progress may be over, on the monotonic clock; zero if none."""
        self._parts: dict[object, dict[str, Signature | int]] = {}
        self._part = self.probes
        self._last_reads: dict[str, _LastRead] = {}
        self._walks: dict[tuple[str, Callable[[str], bool], AllowedFolders], list[str]] = {}
        self._missing_since: dict[str, float] = {}
        self._used: set[str] = set()
        self._settings: set[str] = set()
        self._settled = self._trusted = False

    @property
    def to_store(self) -> dict[str, str]:
        """The last good texts, without settings files, which may hold keys."""
        return {path: text for path, text in self.last_good.items() if path not in self._settings}

    def begin_part(self, name: object) -> None:
        """Whatever is looked at from here on belongs to this part of the pass, which can be checked by itself."""
        self._part = self._parts.setdefault(name, {})

    def unchanged(self, parts: Iterable[object] | None = None) -> bool:
        """Whether another pass would find the same for those parts, or by default for all."""
        probes = [self.probes] if parts is None else [self._parts.get(name, self.probes) for name in parts]
        return self._trusted and not any(path for part in probes for path in _changed(part))

    def begin(self) -> None:
        self.began = time.monotonic()
        self.probes, self.listed, self.targets, self.faults, self._used = {}, set(), set(), {}, set()
        self.garbled, self.ready_at, self._trusted = set(), 0.0, False
        self._parts, self._part, self._walks, self._settled = {}, self.probes, {}, True

    def saved_files(self) -> list[str] | None:
        """Take up the last pass again, once the saves since then are over, and return the paths that have changed.

        None says that a folder has gained or lost something that matters, so that it takes a new pass.
        """
        if not self._trusted or self.ready_at:
            return None
        now, before = self._changed_once_still(), (len(self.probes), dict(self.faults))
        folders = {path for path, found in now.items() if _is_same_folder(self.probes[path], found)}
        self._part, self._trusted = self.probes, False
        for probes in (self.probes, *self._parts.values()):
            probes.update({path: found for path, found in now.items() if path in probes})
        # An editor that saves by renaming changes the folder, and so does its swap file.
        walks = [walk for walk in self._walks if any(is_within(path, walk[0]) for path in folders)]
        if any(self._walks[walk] != self.walk(*walk) for walk in walks) or before != (len(self.probes), self.faults):
            return None
        # A link that leads nowhere has the same signature as no file.
        absent = (path for path, found in self.probes.items() if found == errno.ENOENT)
        if now.keys() & self.faults.keys() or any(os.path.islink(path) != (path in self.faults) for path in absent):
            return None
        return [path for path in now if path not in folders]

    def _changed_once_still(self) -> dict[str, Signature | int]:
        """Look at every path again towards the end of the wait, since one save may be of several files."""
        self.began = time.monotonic()
        now = {path: look(path) for path in _changed(self.probes)}
        if awaited := [path for path in now if path in self.last_good or path in self.listed]:
            youngest = min(self._age(self._last_read(path, now[path])) for path in awaited)
            looking = min(time.monotonic() - self.began, STILL_SECONDS / 5)
            still_at = time.monotonic() + STILL_SECONDS - youngest
            time.sleep(max(0, still_at - looking - time.monotonic()))
            self.began = time.monotonic()
            now = {path: look(path) for path in _changed(self.probes)}
            time.sleep(max(0, still_at - time.monotonic()))
        return now

    def await_missing_files(self) -> None:
        """Put `ready_at` off for the files that have just gone, since they may come back."""
        now = time.monotonic()
        gone = self.last_good.keys() - self._used
        self._missing_since = {path: self._missing_since.get(path) or now - self._absence(path) for path in gone}
        if (given_up := max(self._missing_since.values(), default=-math.inf) + COMEBACK_SECONDS) > now:
            self.ready_at = max(self.ready_at, given_up)

    def end(self) -> None:
        """Close a pass, and forget the files that it did not come to."""
        for path in self.last_good.keys() - self._used:
            del self.last_good[path]
        self._last_reads = {path: seen for path, seen in self._last_reads.items() if path in self.probes}
        self._missing_since, self._trusted = {}, self._settled

    def probe(self, path: str) -> Signature | int:
        if path not in self.probes:
            self.probes[path] = look(path)
        found = self._part[path] = self.probes[path]
        return found

    def exists(self, path: str) -> bool:
        """Whether there is a file at the path, readable or not. A folder counts only where it has replaced a rule."""
        found = self.probe(path)
        if isinstance(found, int):
            return found == errno.ELOOP or (found not in _ABSENT and path in self.last_good)
        return not stat.S_ISDIR(found.mode) or path in self.last_good

    def read(self, path: str, allowed: AllowedFolders, *, is_settings: bool = False) -> Content | None:
        """The file's text; its last good text if it cannot be used; None if it is absent or never was good."""
        signature, seen = self.probe(path), self._last_reads.get(path)
        if seen and seen.signature == signature and seen.plain_within == allowed and path in self.last_good:
            self._used.add(path)
            return seen.content
        return self._read_anew(path, signature, allowed, is_settings)

    def _read_anew(
        self, path: str, signature: Signature | int, allowed: AllowedFolders, is_settings: bool
    ) -> Content | None:
        if not self.exists(path):
            self._note_dead_link(path, signature)
            return None
        seen = self._last_read(path, signature)
        if not seen.trusted:
            self._load(path, seen)
            if is_settings and seen.content and read_settings(path, seen.content.text) is None:
                seen.content, seen.fault = (
                    None,
                    "is not valid TOML" if path.endswith(".toml") else "is not a JSON object",
                )
        if is_settings:
            self._settings.add(path)
        content, fault = seen.content, seen.fault
        if content and content.real_path != path:
            self.targets.add(content.real_path)
        if self._may_not_stand_in(path, content, allowed):
            self.faults[path] = _OUTSIDE
            return None
        if content and not is_allowed(content.real_path, allowed):
            content, fault = None, _OUTSIDE
        if content:
            self.last_good[path] = content.text
            seen.plain_within = seen.trusted and content.real_path == path and not is_settings and allowed
        elif path in self.last_good:
            content = Content(self.last_good[path], path, current=False)
        if fault and fault not in (_OUTSIDE, _LOOP):
            self.garbled.add(path)
        if fault:
            self.faults[path] = fault + ("; its last good text stays in force" if content else "")
        self._used.add(path)
        return content

    def _may_not_stand_in(self, path: str, content: Content | None, allowed: AllowedFolders) -> bool:
        """Whether the last good text is itself from outside those folders, as when `allow_outside` has changed."""
        if path not in self.last_good or is_allowed(content.real_path if content else os.path.realpath(path), allowed):
            return False
        return not is_allowed(path, allowed) or (content is not None and content.text == self.last_good[path])

    def walk(self, folder: str, wanted: Callable[[str], bool], allowed: AllowedFolders) -> list[str]:
        visited: set[str] = set()
        found = self._walks[folder, wanted, allowed] = []
        stack = [(folder, "")]
        while stack:
            current, parent = stack.pop()
            signature = self.probe(current)
            if isinstance(signature, int) and signature in _ABSENT:
                continue
            real = os.path.realpath(current)
            if real in visited and not is_within(parent, real):
                continue
            entries, fault = self._list(current, real, signature, visited, allowed)
            if fault:
                self.faults[current] = fault
                found += sorted(path for path in self.last_good if is_within(path, current))
            # A name that begins with `.#` is an editor's lock.
            found += (
                path
                for name, path, is_folder in entries
                if (not is_folder or path in self.last_good) and wanted(name) and name[:2] != ".#"
            )
            stack += [(path, real) for name, path, is_folder in reversed(entries) if is_folder and name != ".git"]
        return found

    def _list(
        self, folder: str, real: str, signature: Signature | int, visited: set[str], allowed: AllowedFolders
    ) -> tuple[list[tuple[str, str, bool]], str | None]:
        if real in visited or signature == errno.ELOOP:
            return [], _LOOP
        if not is_allowed(real, allowed):
            return [], _OUTSIDE
        if len(visited) >= _MOST_FOLDERS:
            return [], f"is past the limit of {_MOST_FOLDERS:,} folders of rules"
        visited.add(real)
        self.listed.update((folder, real))
        self._settled &= self._age(self._last_read(folder, signature)) >= _tick(signature)
        try:
            with os.scandir(folder) as entries:
                return sorted((entry.name, sys.intern(entry.path), _is_folder(entry)) for entry in entries), None
        except (FileNotFoundError, NotADirectoryError):
            return [], None
        except OSError as error:
            return [], f"cannot be read ({error.strerror})"

    def _last_read(self, path: str, signature: Signature | int) -> _LastRead:
        seen = self._last_reads.get(path)
        if seen is None or seen.signature != signature:
            changed_after = seen.first_seen if seen else -math.inf
            seen = self._last_reads[path] = _LastRead(signature, time.monotonic(), changed_after)
        return seen

    def _age(self, seen: _LastRead) -> float:
        """How long it has been still. Watching it counts too, since its clock may be ahead of ours."""
        watched = time.monotonic() - seen.first_seen
        if isinstance(seen.signature, int):
            return watched
        return max(watched, _since_change(seen.signature, seen.changed_after))

    def _absence(self, path: str) -> float:
        """A file went missing no later than its folder last changed. One that is there may have just come back."""
        signature = look(path if os.path.exists(path) else os.path.dirname(path))
        if isinstance(signature, int) or os.path.islink(path) or _tick(signature) > STILL_SECONDS:
            return 0.0
        seen = self._last_reads.get(path)
        return _since_change(signature, seen.first_seen if seen else -math.inf)

    def _load(self, path: str, seen: _LastRead) -> None:
        signature = seen.signature
        if isinstance(signature, int):
            seen.fault = _LOOP if signature == errno.ELOOP else f"cannot be read ({os.strerror(signature)})"
            return
        age = self._age(seen)
        emptied = signature.size == 0 and self.last_good.get(path)
        remaining = (COMEBACK_SECONDS if emptied else STILL_SECONDS) - age
        if remaining <= 0:
            seen.content, seen.fault, lasting = _read(path, signature)
            if look(path) == signature:
                seen.trusted = lasting and age >= _tick(signature)
                self._settled &= seen.trusted
                return
        seen.content = seen.fault = None
        self.ready_at = max(self.ready_at, time.monotonic() + max(remaining, 0.001))
        self._settled = False

    def _note_dead_link(self, path: str, signature: Signature | int) -> None:
        if signature == errno.ENOENT and os.path.islink(path):
            self.faults[path] = "is a link to a file that does not exist"
            self.targets.add(os.path.realpath(path))


TOO_LARGE = f"is larger than the limit of 1 MB ({MOST_RULE_BYTES:,} bytes) for a rule"
_LOOP = "is a symlink loop"
_OUTSIDE = "leads outside the project; add its real folder to `allow_outside` if that is meant"


def _changed(probes: Mapping[str, Signature | int]) -> Iterator[str]:
    # Every hook runs this for every rule, so it spares the calls that `look` would cost.
    for path, known in probes.items():
        try:
            found = os.stat(path)
        except OSError as error:
            if error.errno != known:
                yield path
        else:
            if (found.st_ino, found.st_size, found.st_mtime_ns, found.st_ctime_ns, found.st_mode) != known:
                yield path


def _is_same_folder(before: Signature | int, now: Signature | int) -> bool:
    if isinstance(before, int) or isinstance(now, int):
        return False
    return stat.S_ISDIR(now.mode) and (before.inode, before.mode) == (now.inode, now.mode)


def _read(path: str, signature: Signature) -> tuple[Content | None, str | None, bool]:
    """A file's content or its fault, and whether that holds for as long as the signature does."""
    if not stat.S_ISREG(signature.mode):
        return None, "is a folder" if stat.S_ISDIR(signature.mode) else "is not a regular file", True
    if signature.size > MOST_RULE_BYTES:
        return None, TOO_LARGE, True
    try:
        # Without O_NONBLOCK, a FIFO that took the file's place just now would hang the daemon.
        with open(os.open(path, os.O_RDONLY | os.O_NONBLOCK), "rb") as file:
            text, fault = text_fault(file.read(signature.size + 1) or b"")
    except OSError as error:
        return None, f"cannot be read ({error.strerror})", error.errno == errno.EACCES
    return None if fault else Content(text, sys.intern(os.path.realpath(path))), fault, True


def read_settings(path: str, text: str) -> dict[str, Any] | None:
    """A client's settings, or None if the text holds none."""
    try:
        return tomllib.loads(text) if path.endswith(".toml") else parse_settings(text)
    except (ValueError, RecursionError):
        return None


def text_fault(data: bytes) -> tuple[str, str | None]:
    """A rule file's text, and why it cannot be used, if it cannot."""
    try:
        text = with_line_feeds(data.decode("utf-8-sig"))
    except UnicodeDecodeError:
        return "", "is not UTF-8 text; if it is not binary, save it as UTF-8"
    if "\0" in text:
        return "", "is binary, or not UTF-8"
    return text, CONFLICT if has_conflict(text) else None


def _since_change(signature: Signature, changed_after: float) -> float:
    """An age that cannot be true says nothing: the file's clock is then not ours, as on a network mount."""
    age = time.time() - signature.ctime_ns / 1e9
    return age if 0 <= age <= time.monotonic() - changed_after + _tick(signature) else 0.0


def _tick(signature: Signature | int) -> float:
    """How old a signature must be before no further write can leave it the same."""
    if isinstance(signature, int):
        return 0.0
    return STILL_SECONDS if signature.ctime_ns % 1_000_000_000 else _COARSE_TICK_SECONDS


def _is_folder(entry: os.DirEntry[str]) -> bool:
    return os.path.isdir(entry.path) if entry.is_symlink() else entry.is_dir()
