"""Which branches of a repository are trusted, and which commits were made on this machine. Pure."""

import re
from collections.abc import Iterable, Mapping, Sequence
from fnmatch import fnmatchcase

from livectx.core.git.commands import LogEntry, Ref

_REMOTES = "refs/remotes/"
_USUAL_REMOTES = ("origin", "upstream")
USUAL_BRANCHES = ("main", "master", "trunk", "develop")
# The space before the bracket tells a step of a rebase from the name of a branch, which cannot have one.
_COMMITTED = re.compile(r"(?:commit(?: \((?!cherry-pick)[\w-]+\))?|revert|[^:]* \(continue\)):")
# The commits that these are made of stay in the reflog or in the history, and are judged in their place.
_REARRANGED = re.compile(
    r"(?:[^:]* \((?:pick|squash|fixup|reword|edit|merge)\)|rebase):(?! [Ff]ast-forward$)"
    r"|(?:merge|pull)\b.*: Merge made by "
)
_COPIED = re.compile(r"(?:cherry-pick|commit \(cherry-pick\)|am):(?! [Ff]ast-forward$)")
_MOST_EARLIER_HEADS = 1000


def trusted_refs(
    refs: Mapping[str, Ref], remotes: Sequence[str], tracked: Sequence[str], globs: Sequence[str], bare_head: str
) -> list[Ref]:
    """Return the default branches first. `tracked` is the refs that local branches follow, the oldest first.

    `bare_head` is the branch of a bare clone's own `HEAD`, or else empty.
    """
    usual = [remote for remote in _USUAL_REMOTES if remote in remotes] or remotes[:1]
    found = [ref for remote in usual for ref in _default_branches(refs, remote)]
    if bare_head:
        # A bare clone keeps its remote's branches as its own, unless it has been set up to track them.
        names = (name.removeprefix("refs/heads/") for name in refs if name.startswith("refs/heads/"))
        wanted = (name for name in names if any(fnmatchcase(name, glob) for glob in (*USUAL_BRANCHES, *globs)))
        each = (refs.get(f"{_REMOTES}origin/{one}") or refs.get(f"refs/heads/{one}") for one in (bare_head, *wanted))
        found += filter(None, each)
    prefixes = tuple(f"{_REMOTES}{one}/" for one in usual)
    of_usual = {ref for ref in refs.values() if ref.name.startswith(prefixes)}
    if not found:
        # Nothing says which is the default, so it is the one that was cloned, or the only one.
        found = [refs[name] for name in tracked if refs.get(name) in of_usual][:1] or (
            list(of_usual) if len(of_usual) == 1 else []
        )
    found += filter(None, (refs.get(f"{_REMOTES}{remote}/{name}") for remote in usual for name in USUAL_BRANCHES))
    for ref in (ref for ref in refs.values() if globs and ref.name.startswith(_REMOTES)):
        # Anyone may call a branch of their fork `release/1`, so a bare name counts only on the usual remotes.
        full = ref.name.removeprefix(_REMOTES)
        spellings = (full, full.partition("/")[2]) if ref in of_usual else (full,)
        if any(fnmatchcase(name, glob) for name in spellings for glob in globs):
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
    """A branch may have been deleted or rebased since its files were checked out."""
    newest_first = sorted(log, key=lambda entry: -entry.time)
    return list(dict.fromkeys(entry.commit for entry in newest_first))[:_MOST_EARLIER_HEADS]


def committed_here(log: Sequence[LogEntry]) -> dict[str, float]:
    """Return when each was made. Authors and dates in a commit can be forged, and a reflog is written only here."""
    return _times(log, _COMMITTED)


def copied_here(log: Sequence[LogEntry]) -> dict[str, float]:
    """Return when each was made. Its text may be anyone's, and the commit that it copies may be gone."""
    return _times(log, _COPIED)


def rearranged_here(log: Sequence[LogEntry]) -> set[str]:
    return set(_times(log, _REARRANGED))


def _times(log: Sequence[LogEntry], message: re.Pattern[str]) -> dict[str, float]:
    """A reflog counts whole seconds. Within one, its order decides, and that of a `HEAD` before that of a branch."""
    oldest_first = sorted(log, key=lambda entry: not entry.ref.endswith("HEAD"))[::-1]
    return {
        one.commit: one.time + (at + 1) / (len(log) + 1)
        for at, one in enumerate(oldest_first)
        if message.match(one.message)
    }


def default_branch_tips(refs: Mapping[str, Ref]) -> list[Ref]:
    """Return the remotes' default branches, and the local ones of their names, which may be ahead of them."""
    remote = [ref for name in _USUAL_REMOTES for ref in _default_branches(refs, name)]
    names = [ref.name.removeprefix(_REMOTES).partition("/")[2] for ref in remote] or USUAL_BRANCHES[:3]
    return [*remote, *filter(None, (refs.get(f"refs/heads/{name}") for name in dict.fromkeys(names)))]


def _default_branches(refs: Mapping[str, Ref], remote: str) -> list[Ref]:
    head = refs.get(f"{_REMOTES}{remote}/HEAD")
    if head and head.target in refs:
        return [refs[head.target]]
    return [refs[name] for branch in USUAL_BRANCHES[:3] if (name := f"{_REMOTES}{remote}/{branch}") in refs]


def _names_at_clone(ref: Ref) -> tuple[str, str]:
    remote, _, branch = ref.name.removeprefix(_REMOTES).partition("/")
    return f"{_REMOTES}{remote}/HEAD", f"refs/heads/{branch}"
