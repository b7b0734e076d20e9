"""Which branches of a repository are trusted, and which commits were made on this machine. Pure."""

import re
from collections.abc import Iterable, Mapping, Sequence
from fnmatch import fnmatchcase
from typing import NamedTuple

_REMOTES = "refs/remotes/"
_USUAL_REMOTES = ("origin", "upstream")
_COMMITTED = re.compile(r"commit( \([\w-]+\))?:")
# Such a commit is made here too, but of other commits' text, which may be anyone's.
# The space before the bracket tells a step of a rebase from the name of a branch, which cannot have one.
_DERIVED = re.compile(
    r"(?:[^:]* \((?:pick|squash|fixup|reword|edit|continue|merge)\)|cherry-pick|revert|am|rebase):(?! [Ff]ast-forward$)"
    r"|(?:merge|pull)\b.*: Merge made by "
)
_MOST_EARLIER_HEADS = 100


class Ref(NamedTuple):
    """A ref is a branch or a tag, by its full name."""

    name: str
    commit: str
    target: str
    """The ref that it stands for, as `origin/HEAD` does, or an empty string."""


class LogEntry(NamedTuple):
    """One line of a reflog."""

    ref: str
    commit: str
    time: float
    message: str


def trusted_refs(
    refs: Mapping[str, Ref], remotes: Sequence[str], tracked: Sequence[str], globs: Sequence[str]
) -> list[Ref]:
    """Return the default branches first. `tracked` is the refs that local branches follow, the oldest first."""
    usual = [remote for remote in _USUAL_REMOTES if remote in remotes] or remotes[:1]
    found = [ref for remote in usual for ref in _default_branches(refs, remote)]
    prefixes = tuple(f"{_REMOTES}{one}/" for one in usual)
    of_usual = {ref for ref in refs.values() if ref.name.startswith(prefixes)}
    if not found:
        # Nothing says which is the default, so it is the one that was cloned, or the only one.
        found = [refs[name] for name in tracked if refs.get(name) in of_usual][:1] or (
            list(of_usual) if len(of_usual) == 1 else []
        )
    for ref in (ref for ref in refs.values() if globs and ref.name.startswith(_REMOTES)):
        # Anyone may call a branch of their fork `release/1`, so a bare name counts only on the usual remotes.
        full = ref.name.removeprefix(_REMOTES)
        names = (full, full.partition("/")[2]) if ref in of_usual else (full,)
        if any(fnmatchcase(name, glob) for name in names for glob in globs):
            found.append(ref)
    return list(dict.fromkeys(found))


def cloned_commit(log: Iterable[LogEntry]) -> list[Ref]:
    """A clone of one tag has no branch of its remote, so the commit that was cloned is trusted in place of one."""
    return [Ref("", entry.commit, "") for entry in log if entry.message.startswith("clone:")][:1]


def remote_refs_to_trace(trusted: Sequence[Ref], refs: Mapping[str, Ref]) -> set[str]:
    """Return the names of those whose reflogs `earlier_tips` needs. To read thousands of others would be slow."""
    return {name for ref in trusted for name in (ref.name, *_names_at_clone(ref)) if name in refs}


def earlier_tips(trusted: Sequence[Ref], log: Iterable[LogEntry]) -> set[str]:
    """Return where the trusted branches have been. Where one was at the clone is noted under other names."""
    names = {ref.name for ref in trusted}
    at_clone = {name for ref in trusted for name in _names_at_clone(ref)}
    return {one.commit for one in log if one.ref in names or (one.ref in at_clone and one.message.startswith("clone:"))}


def earlier_heads(log: Iterable[LogEntry]) -> list[str]:
    """A branch may have been deleted since its files were checked out."""
    return [entry.commit for entry in log if entry.ref == "HEAD"][:_MOST_EARLIER_HEADS]


def committed_here(log: Iterable[LogEntry]) -> dict[str, float]:
    """Return when each was made. Authors and dates in a commit can be forged, and a reflog is written only here."""
    return {entry.commit: entry.time for entry in log if _COMMITTED.match(entry.message)}


def derived_here(log: Iterable[LogEntry]) -> set[str]:
    return {entry.commit for entry in log if _DERIVED.match(entry.message)}


def _default_branches(refs: Mapping[str, Ref], remote: str) -> list[Ref]:
    head = refs.get(f"{_REMOTES}{remote}/HEAD")
    if head and head.target in refs:
        return [refs[head.target]]
    return [refs[name] for branch in ("main", "master") if (name := f"{_REMOTES}{remote}/{branch}") in refs]


def _names_at_clone(ref: Ref) -> tuple[str, str]:
    remote, _, branch = ref.name.removeprefix(_REMOTES).partition("/")
    return f"{_REMOTES}{remote}/HEAD", f"refs/heads/{branch}"
