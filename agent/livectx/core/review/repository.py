"""Gathering what git knows of some files in one work tree."""

import os
import re
import time
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from livectx.core import git
from livectx.core.git.commands import Blob, Commit, Difference, Git
from livectx.core.review import commits
from livectx.core.review.origins import Trusted
from livectx.core.review.spellings import Spellings
from livectx.core.review.statements import StatementChange, change_between
from livectx.core.review.texts import reviewed_text
from livectx.plumbing.cached import cached_property
from livectx.text.markdown import with_line_feeds

LINK_PREFIX = "\x01link to "
NOT_HERE = "\0not here"
"""The text of a trusted file of which a partial clone has no version at all."""
MOST_VERSIONS = 500
"""Of one file, among the fetched commits and on the trusted branches each."""

_MOST_TIPS = 20
_LOCK_SECONDS = 2.0
_COMMIT = re.compile(r"^(?:commit )?([0-9a-f]{40}(?:[0-9a-f]{24})?)\b", re.MULTILINE)


def may_have_remote(work_tree: str) -> bool:
    """This spares a process for every save in a repository that has none."""
    shared = git.repository(work_tree)
    if not shared or not os.path.lexists(f"{shared}/HEAD"):
        return False
    try:
        return bool(re.search(rb"(?im)^\s*\[(remote|include)", Path(shared, "config").read_bytes()))
    except OSError:
        return True


class Pins(NamedTuple):
    """The commits of a submodule that the repository around it names."""

    trusted: list[str]
    """Those of its trusted branches. The one from where its `HEAD` left them comes first."""
    once_trusted: set[str]
    fetched: set[str]
    """Those that only its fetched commits name."""


class Repository:
    """A work tree's repository at one moment. It asks git each thing when it is first needed.

    Paths count from the work tree. A link's text is `LINK_PREFIX` and its target.
    """

    def __init__(self, work_tree: str, trusted_branches: Sequence[str], settings_files: Collection[str]) -> None:
        self._git, self._folder, self._settings_files = Git(work_tree), git.own_folder(work_tree), settings_files
        self._wait_for_checkout()
        # git writes a reflog before it moves a ref. So the log, read last, has every commit that these name.
        self._refs, self._head = self._git.refs(), self._git.head()
        remotes, tracked, self._lacks_trees = self._git.remotes()
        bare = git.bare_repository(work_tree)
        bare_head = git.first_line(f"{bare}/HEAD").removeprefix("ref: refs/heads/") if bare else ""
        branches = commits.trusted_refs(self._refs, remotes, tracked, trusted_branches, bare_head)
        self._log = self._git.reflog(commits.remote_refs_to_trace(branches, self._refs)) if remotes else []
        branches = branches or commits.cloned_commit(self._log)
        self.has_remote = bool(remotes)
        self._tips = list(dict.fromkeys(ref.commit for ref in branches))
        self._ever_tips = {*self._tips, *commits.earlier_tips(branches, self._log)}
        self._own = commits.committed_here(self._log)
        self.own_texts: dict[str, list[str]] = {}
        """What the commits in `HEAD` that were made here left in each file that `changes` was asked about."""
        self._data: dict[str, bytes] = {}
        self._past: dict[str, list[str]] = {}
        self._spellings, self._fetched_pin = Spellings(self._git), ""
        if outer := git.superprojects(work_tree)[:1]:
            self._follow(Repository(outer[0], trusted_branches, ()).pins(os.path.relpath(work_tree, outer[0])))

    @property
    def has_fetched_commits(self) -> bool:
        return self.has_remote and bool(self._fetched)

    def pins(self, submodule: str) -> Pins:
        if not self.has_remote:
            return Pins(self._pins_of([self._head], submodule), set(), set())
        trusted = self._pins_of([self._base, *self._tips[:_MOST_TIPS]], submodule)
        readable = [one for one in self._fetched if self._has_parents_here(one)]
        fetched = self._git.pins_set_by(readable, submodule)
        fetched.update(self._pins_of(filter(self._fetched.__contains__, self._heads), submodule))
        past = [] if self._lacks_trees else self._git.commits_changing(self._ever_tips, [submodule], MOST_VERSIONS)
        once_trusted = self._git.pins_set_by(past, submodule)
        # A branch may go back to an old pin, but that of one which is not checked out says nothing against it.
        in_head = self._git.pins_set_by(filter(self._in_head.__contains__, readable), submodule)
        return Pins(trusted, once_trusted, ((fetched - once_trusted) | in_head).difference(trusted))

    def removed_submodules(self, folders: Sequence[str]) -> dict[str, str]:
        """Return those of the folders that were submodules until a fetched commit in `HEAD`, each with that commit."""
        in_head = [one for one in self._fetched if one in self._in_head and self._has_parents_here(one)]
        return self._git.removed_submodules(in_head, folders) if in_head and folders else {}

    def find_spellings(self, paths: Sequence[str]) -> None:
        self._spellings.find(paths, self._base)

    def trusted(self, paths: Sequence[str]) -> dict[str, Trusted]:
        """Return each file's texts on the trusted branches. For one that a partial clone lacks, the newest it has."""
        # A fork's default branch that has fallen behind must not vouch for the absence of a newer guard.
        tips = [tip for tip in self._git.newest_of(self._tips[:_MOST_TIPS]) if tip in self._with_trees] or [self._base]
        trees = {one: self._spellings.tree(one, paths) if one else {} for one in {self._base, *tips}}
        self._load(blob for tree in trees.values() for blob in map(tree.get, paths))

        self.read_past(path for tree in trees.values() for path in paths if self._is_missing(tree.get(path)))

        def text(commit: str, path: str) -> str | None:
            if self._is_missing(blob := trees[commit].get(path)):
                return next(iter(self.past_texts(path)), NOT_HERE)
            return self._text(path, blob)

        return {path: Trusted(text(self._base, path), tuple(text(tip, path) for tip in tips)) for path in paths}

    def changes(
        self, trusted: Mapping[str, Trusted], name_of: Callable[[str], str]
    ) -> tuple[list[StatementChange], list[StatementChange]]:
        """Return what untrusted commits do to those files: first the fetched ones, then those made here."""
        times = self._own | self._fetched
        # A rebase or a merge made here is in neither list, but its text may be the user's.
        wanted = [one for one in self._untrusted if (one in times or one in self._in_head) and one in self._with_trees]
        by_path: dict[str, list[Difference]] = {path: [] for path in trusted}
        for one in self._differences(wanted, list(trusted)):
            by_path.get(one.path, []).append(one)
        by_rank = (sorted(own, key=lambda one: one.commit not in self._in_head) for own in by_path.values())
        kept = [one for own in by_rank for one in own[:MOST_VERSIONS]]
        self._load(blob for one in kept for blob in (one.after, one.before))
        fetched, own = list[StatementChange](), list[StatementChange]()
        # A text that a partial clone lacks has never been checked out.
        for commit, path, before, after in (one for one in kept if not self._is_missing(one.after)):
            earlier = trusted[path].base if self._is_missing(before) else self._text(path, before)
            change = change_between(name_of(path), earlier, text := self._text(path, after))
            if text is not None and commit in self._in_head and commit not in self._fetched:
                self.own_texts.setdefault(path, []).append(text)
            if commit in times and (change.added or change.removed):
                change = change._replace(commit=commit, time=times[commit], is_in_head=commit in self._in_head)
                (fetched if commit in self._fetched else own).append(change)
        return fetched, own

    def changed_in_head(self) -> list[str]:
        """Return the files that `HEAD` has changed or deleted since it left the trusted branches."""
        if not (self._base and self._head in self._untrusted and self._head in self._with_trees):
            return []
        return [one.path for one in self._git.differences([f"{self._head} {self._base}"], ()) if one.before]

    def converted(self, paths: Sequence[str]) -> set[str]:
        return self._git.converted(paths) if paths else set()

    def past_texts(self, path: str) -> list[str]:
        """Return the texts that a file has had on the trusted branches, the newest first."""
        self.read_past([path])
        return self._past[path]

    def read_past(self, paths: Iterable[str]) -> None:
        """A walk through the history can take long, so one serves many files."""
        if not (blobs := {path: list[Blob | None]() for path in paths if path not in self._past}):
            return
        if self._lacks_trees:
            found = self._differences([one for one in self._recently_trusted if one in self._with_trees], [*blobs])
        else:
            changing = self._git.commits_changing(self._ever_tips, [*self._spellings.of(blobs)], MOST_VERSIONS)
            found = self._spellings.differences(changing, [*blobs])
        for one in found:
            blobs.get(one.path, []).extend((one.after, one.before))
        self._load(blob for own in blobs.values() for blob in own)
        for path, own in blobs.items():
            texts = (self._text(path, blob) for blob in dict.fromkeys(own) if not self._is_missing(blob))
            self._past[path] = [text for text in texts if text is not None]

    def _pins_of(self, commits: Iterable[str], submodule: str) -> list[str]:
        pins = (self._git.pin(one, submodule) for one in dict.fromkeys(commits) if one in self._with_trees)
        return list(filter(None, pins))

    def _follow(self, pins: Pins) -> None:
        """A submodule's trusted pins count as its trusted branches. Under a stranger's pin, only they do.

        The stranger may have chosen the submodule's remote too, or an old commit of it.
        """
        present = self._git.commits({*pins.trusted, *pins.once_trusted}, (), "--no-walk")
        tips = [pin for pin in pins.trusted if pin in present]
        if pins.fetched and self._head:
            # The user may have made commits on top of it.
            first_parents = self._git.commits([self._head], (), "--first-parent", f"--max-count={MOST_VERSIONS}")
            checked_out = next((one for one in first_parents if one not in self._own), "")
            self._fetched_pin = checked_out if checked_out in pins.fetched else ""
        if self._fetched_pin:
            self._tips, self._ever_tips = [], set()
        self._tips = list(dict.fromkeys((*tips, *self._tips)))
        self._ever_tips.update(present)

    @cached_property
    def _heads(self) -> list[str]:
        return [*filter(None, [self._head]), *self._named_in("MERGE_HEAD"), *self._named_in("SQUASH_MSG")]

    @cached_property
    def _untrusted(self) -> dict[str, Commit]:
        tips = (ref.commit for ref in self._refs.values())
        gone = (*commits.earlier_heads(self._log), *self._named_in("FETCH_HEAD"), *self._own)
        found = self._git.commits({*tips, *gone, *self._heads}, self._ever_tips)
        # Without parents, it is compared with the trusted pin.
        pinned = self._git.commits([self._fetched_pin], (), "--no-walk") if self._fetched_pin else {}
        return found | {name: one._replace(parents=()) for name, one in pinned.items()}

    @cached_property
    def _fetched(self) -> dict[str, float]:
        """A date in the future would let a commit pass for a copy of the user's own, so it counts as none."""
        made_here, copied = commits.rearranged_here(self._log).union(self._own), commits.copied_here(self._log)
        dates = {name: one.time if one.time <= time.time() else 0 for name, one in self._untrusted.items()}
        return {name: copied.get(name, date) for name, date in dates.items() if name in copied or name not in made_here}

    @cached_property
    def _in_head(self) -> set[str]:
        found, stack = set[str](), list(self._heads)
        while stack:
            if (commit := stack.pop()) in self._untrusted and commit not in found:
                found.add(commit)
                stack += self._untrusted[commit].parents
        return found

    @cached_property
    def _merge_base(self) -> str:
        is_wanted = self._head and self._tips and not self._fetched_pin
        return self._git.merge_base(self._head, self._tips[:100]) if is_wanted else ""

    @cached_property
    def _base(self) -> str:
        """Where a clone is shallow or lacks the merge-base's files, the nearest trusted commit stands in."""
        candidates = (self._merge_base, *self._tips[:1], *(self._recently_trusted if self._lacks_trees else ()))
        return next((one for one in candidates if one in self._with_trees), "")

    @cached_property
    def _recently_trusted(self) -> dict[str, Commit]:
        return self._git.commits(self._ever_tips, (), f"--max-count={10 * MOST_VERSIONS}")

    @cached_property
    def _with_trees(self) -> set[str]:
        """Of the commits that may be read, those whose files can be listed without a fetch."""
        parents = (parent for one in self._untrusted.values() for parent in one.parents)
        wanted = {*self._untrusted, *parents, *self._tips, self._merge_base} - {""}
        if not self._lacks_trees:
            return wanted
        found = self._git.commits(wanted, (), "--no-walk") | self._recently_trusted
        present = self._git.present({one.tree for one in found.values()})
        return {name for name, one in found.items() if one.tree in present}

    def _differences(self, names: Iterable[str], paths: Sequence[str]) -> Iterator[Difference]:
        """A commit whose parent is cut off, or has no files here, is compared with the base, or else with nothing."""
        pairs = []
        for name in names:
            if self._has_parents_here(name):
                pairs.append(name)
            elif self._base:
                pairs.append(f"{name} {self._base}")
            else:
                for path, blob in self._spellings.tree(name, paths).items():
                    yield Difference(name, path, None, blob)
        yield from self._spellings.differences(pairs, paths)

    def _has_parents_here(self, name: str) -> bool:
        parents = (self._untrusted.get(name) or self._recently_trusted[name]).parents
        return bool(parents) and self._with_trees.issuperset((name, *parents))

    def _load(self, blobs: Iterable[Blob | None]) -> None:
        if wanted := [blob for blob in blobs if blob and blob.id not in self._data]:
            self._data |= self._git.contents(wanted)

    def _is_missing(self, blob: Blob | None) -> bool:
        return blob is not None and blob.id not in self._data

    def _text(self, path: str, blob: Blob | None) -> str | None:
        if blob is None:
            return None
        if blob.is_link:
            return LINK_PREFIX + os.fsdecode(self._data[blob.id])
        text = with_line_feeds(self._data[blob.id].decode("utf-8-sig", errors="replace"))
        return reviewed_text(path, text, is_settings=path in self._settings_files)

    def _named_in(self, name: str) -> list[str]:
        with suppress(OSError):
            if (path := Path(self._folder, name)).is_file():
                return _COMMIT.findall(path.read_text(errors="replace"))
        return []

    def _wait_for_checkout(self) -> None:
        """A checkout writes the files first and moves `HEAD` last. A lock that is older was left by a crash."""
        deadline = time.monotonic() + _LOCK_SECONDS
        with suppress(OSError):
            while (
                time.time() - os.path.getctime(f"{self._folder}/index.lock") < 5 * _LOCK_SECONDS
                and time.monotonic() < deadline
            ):
                time.sleep(0.02)
