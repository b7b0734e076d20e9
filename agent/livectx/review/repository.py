"""Gathering what git knows of some files in one work tree."""

import os
import re
import time
from collections.abc import Collection, Iterable, Mapping, Sequence
from contextlib import suppress
from functools import cache, cached_property, partial
from pathlib import Path

from livectx.review import commits
from livectx.review.git_commands import Blob, Difference, Git
from livectx.review.origins import FileCommit, FileHistory
from livectx.review.texts import comparable, reviewed_text
from livectx.sources import git
from livectx.sources.disk import text_fault
from livectx.text.markdown import with_line_feeds

LINK_PREFIX = "\0link to "
MOST_VERSIONS = 500
"""Of one file, among the fetched commits and on the trusted branches each."""

_UNREADABLE = "\0unreadable "
_LOCK_SECONDS = 2.0
_COMMIT = re.compile(r"^(?:commit )?([0-9a-f]{40}(?:[0-9a-f]{24})?)\b", re.MULTILINE)


def may_have_remote(work_tree: str) -> bool:
    """This spares a process for every save in a repository that has none. A submodule's text is its owner's choice."""
    shared = git.repository(work_tree)
    if not shared or not os.path.lexists(f"{shared}/HEAD") or "/.git/modules/" in shared:
        return False
    try:
        return bool(re.search(rb"(?im)^\s*\[(remote|include)", Path(shared, "config").read_bytes()))
    except OSError:
        return True


class Repository:
    """Serves one inquiry, and asks git each thing when it is first needed. Paths count from the work tree."""

    def __init__(self, work_tree: str, trusted_branches: Sequence[str], settings_files: Collection[str]) -> None:
        self._git, self._folder, self._settings_files = Git(work_tree), git.own_folder(work_tree), settings_files
        self._wait_for_checkout()
        self._refs = self._git.refs()
        remotes, tracked = self._git.remotes()
        self.has_remote = bool(remotes)
        self._trusted_branches = commits.trusted_refs(self._refs, remotes, tracked, trusted_branches)

    @property
    def has_fetched_commits(self) -> bool:
        return self.has_remote and bool(self._fetched)

    def histories(self, paths: Sequence[str], *, also_untouched: bool) -> dict[str, FileHistory]:
        """A file that no fetched commit touches has none, unless that is asked for."""
        changes: dict[str, list[Difference]] = {path: [] for path in paths}
        for one in self._git.differences(map(self._with_parent, (*self._fetched, *self._own)), paths):
            changes.get(one.path, []).append(one)
        wanted = [path for path in paths if also_untouched or any(one.commit in self._fetched for one in changes[path])]
        if not wanted:
            return {}
        # The default branches come first, and a glob may match hundreds of others.
        tips = list(dict.fromkeys(ref.commit for ref in self._trusted[:20]))
        # A fork's default branch that has fallen behind must not vouch for the absence of a newer guard.
        trees = [self._git.tree(commit, wanted) for commit in self._git.newest_of(tips)]
        base = self._git.tree(self._base, wanted) if self._base else {}
        kept = {
            path: sorted(changes[path], key=lambda one: one.commit not in self._in_head)[:MOST_VERSIONS]
            for path in wanted
        }
        changed = (blob for path in wanted for one in kept[path] for blob in (one.after, one.before))
        data = self._git.contents(
            filter(None, (*(tree.get(path) for tree in (base, *trees) for path in wanted), *changed))
        )
        converted = self._git.converted(wanted) if self._is_head_fetched else set()
        return {
            path: self._history(path, kept[path], base.get(path), [tree.get(path) for tree in trees], data)._replace(
                is_converted=path in converted
            )
            for path in wanted
        }

    def base_text(self, path: str) -> str | None:
        """Return a file's text where `HEAD` left the trusted branches, as it is written there."""
        blob = self._git.tree(self._base, [path]).get(path) if self._base else None
        if blob is None or (data := self._git.contents([blob]).get(blob.id)) is None:
            return None
        if blob.is_link:
            target = os.path.normpath(os.path.join(os.path.dirname(path), os.fsdecode(data)))
            inner = None if target.startswith(("/", "..")) else self._git.tree(self._base or "", [target]).get(target)
            return self.base_text(target) if inner and not inner.is_link else None
        text, fault = text_fault(data)
        return None if fault else reviewed_text(path, text, is_settings=path in self._settings_files)

    def changed_in_head(self) -> list[str]:
        """Return the files that `HEAD` has changed or deleted, if it has fetched commits."""
        head = next(iter(self._git.commits(["HEAD"], self._trusted_tips)), None)
        if not (head and self._is_head_fetched and self._base):
            return []
        changed = self._git.differences([f"{head} {self._base}"], ())
        return [one.path for one in changed if one.before]

    @cached_property
    def _log(self) -> list[commits.LogEntry]:
        return self._git.reflog(commits.remote_refs_to_trace(self._trusted_branches, self._refs))

    @cached_property
    def _trusted(self) -> list[commits.Ref]:
        return self._trusted_branches or commits.cloned_commit(self._log)

    @cached_property
    def _trusted_tips(self) -> set[str]:
        return {ref.commit for ref in self._trusted} | commits.earlier_tips(self._trusted, self._log)

    @cached_property
    def _untrusted(self) -> dict[str, tuple[float, bool]]:
        tips = {ref.commit for ref in self._refs.values()}.union(
            commits.earlier_heads(self._log), self._named_in("FETCH_HEAD")
        )
        return self._git.commits([*tips, *self._heads], self._trusted_tips)

    @cached_property
    def _own(self) -> dict[str, float]:
        return {commit: at for commit, at in commits.committed_here(self._log).items() if commit in self._untrusted}

    @cached_property
    def _fetched(self) -> dict[str, float]:
        """A date in the future would let a commit pass for a copy of the user's own, so it counts as none."""
        made_here, now = commits.derived_here(self._log).union(self._own), time.time()
        return {
            commit: at if at <= now else 0 for commit, (at, _) in self._untrusted.items() if commit not in made_here
        }

    @cached_property
    def _heads(self) -> list[str]:
        return ["HEAD", *self._named_in("MERGE_HEAD"), *self._named_in("SQUASH_MSG")]

    @cached_property
    def _in_head(self) -> set[str]:
        return set(self._git.commits(self._heads, self._trusted_tips))

    @property
    def _is_head_fetched(self) -> bool:
        return not self._in_head.isdisjoint(self._fetched)

    @cached_property
    def _base(self) -> str | None:
        """A shallow or unrelated branch has no commit in common with the default branch, so that itself stands in."""
        tips = [ref.commit for ref in self._trusted[:100]]
        has_head = bool(tips and self._git.has_head())
        return (self._git.merge_base(tips) if has_head else None) or next(iter(tips), None)

    def _with_parent(self, commit: str) -> str:
        is_root = not self._untrusted[commit][1]
        return f"{commit} {self._base}" if is_root and commit in self._in_head and self._base else commit

    def _history(
        self,
        path: str,
        changes: Iterable[Difference],
        base: Blob | None,
        tips: Iterable[Blob | None],
        data: Mapping[str, bytes],
    ) -> FileHistory:
        text = cache(partial(self._text, path, data))
        found = [
            FileCommit(
                one.commit,
                self._own[one.commit] if one.commit in self._own else self._fetched[one.commit],
                text(one.before),
                text(one.after),
                one.commit in self._in_head,
                one.is_merge,
            )
            for one in changes
        ]
        found = [one for one in found if one.before != one.after]
        fetched, own = ([one for one in found if one.id in ids] for ids in (self._fetched, self._own))
        return FileHistory(fetched, own, list(map(text, tips)), text(base), cache(partial(self._trusted_texts, path)))

    def _trusted_texts(self, path: str) -> list[str | None]:
        changing = self._git.commits_changing(self._trusted_tips, path, MOST_VERSIONS)
        blobs = [one.after for one in self._git.differences(changing, [path]) if one.path == path]
        return list(map(partial(self._text, path, self._git.contents(filter(None, blobs))), blobs))

    def _text(self, path: str, data: Mapping[str, bytes], blob: Blob | None) -> str | None:
        if blob is None:
            return None
        if blob.id not in data:
            return _UNREADABLE + blob.id
        if blob.is_link:
            return LINK_PREFIX + os.fsdecode(data[blob.id])
        text = data[blob.id].decode("utf-8-sig", errors="replace")
        return comparable(reviewed_text(path, with_line_feeds(text), is_settings=path in self._settings_files))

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
