"""Whether a text comes from commits that were fetched and are on no trusted branch. Pure.

It goes by content and not by `HEAD`, since a squash or a `git checkout BRANCH -- .` leaves no trace there.
Every text here is `comparable`, and None stands for a file that is not there.
"""

from collections.abc import Callable, Collection, Iterator, Sequence
from functools import cache
from itertools import pairwise
from typing import NamedTuple

from livectx.review.texts import lines_of

_MOST_COMMITS_IN_A_ROW = 20


class FileCommit(NamedTuple):
    """What one commit does to a file."""

    id: str
    time: float
    before: str | None
    after: str | None
    is_in_head: bool = False
    """Whether it is part of what is checked out, or of a merge that is under way."""
    is_merge: bool = False


class FileHistory(NamedTuple):
    """What git knows of one file."""

    fetched: Sequence[FileCommit]
    own: Sequence[FileCommit]
    """Those that were made here, and are on no trusted branch yet."""
    tips: Sequence[str | None]
    """Its text on each trusted branch."""
    base: str | None
    """Its text where `HEAD` left the trusted branches."""
    trusted: Callable[[], Sequence[str | None]]
    """Gives every text that it has had on them, the newest first. That can take long, so it is asked last."""
    is_converted: bool = False
    """Whether a checkout may write another text than the commit has, as with Git LFS."""


class Foreign(NamedTuple):
    """The part of a change that comes from a fetched commit."""

    commit: str
    added: frozenset[str]
    removed: frozenset[str]

    def remains_in(self, text: str | None, expected: set[str] | None = None) -> bool:
        """A change that only reordered lines cannot be told from its absence, so it always remains.

        With `expected`, a removed line counts only if it is one of those.
        """
        lines, removed = lines_of(text), self.removed if expected is None else self.removed & expected
        return bool(self.added & lines or removed - lines) or not (self.added or self.removed)


class Question(NamedTuple):
    """A question is about one change to one file."""

    earlier: str | None
    text: str | None
    accepted: Collection[str | None] = ()
    """The texts that the user has accepted for it."""
    was_in_force: bool = False
    """Whether this same text has been in force before."""
    held: Foreign | None = None
    """What was found in the change that is already held for this file."""


def find_foreign(question: Question, history: FileHistory) -> Foreign | None:
    text = question.text
    if text in question.accepted or (text is not None and text in history.tips):
        return None
    found = _same_text(question, history) or _same_lines(question, history)
    if not (found or _held_remains(question, history)):
        return None
    # A file that never was on a trusted branch cannot go back to a state that it had there.
    trusted = [*versions, None] if (versions := history.trusted()) else []
    if text in trusted:
        # An old commit may be checked out. But a branch that takes the file back to an old text is that branch's doing.
        is_reverted = history.base in trusted and trusted.index(history.base) < trusted.index(text)
        return _difference(found, question, history) if found and is_reverted and _decides(found, text) else None
    if question.was_in_force:
        return None
    return _difference(found, question, history) if found else question.held


def in_head(history: FileHistory) -> FileCommit | None:
    """Return the newest fetched commit that changes the file and is part of what is checked out."""
    return next((commit for commit in history.fetched if commit.is_in_head), None)


def _held_remains(question: Question, history: FileHistory) -> bool:
    """An older branch of the user's may lack a line that the fetched commit removed, because it never had it."""
    own = (commit.after for commit in history.own if commit.is_in_head)
    expected = lines_of(history.base, *own, *question.accepted)
    return question.held is not None and question.held.remains_in(question.text, expected)


def _decides(commit: FileCommit, text: str | None) -> bool:
    """Whether this commit is why the file has that text, and not one that merely has the same."""
    return commit.after == text and (commit.is_in_head or text is None)


def _same_text(question: Question, history: FileHistory) -> FileCommit | None:
    def is_made_of_own(commit: FileCommit) -> bool:
        """A forge copies the user's commits, and merges the default branch into theirs. `_same_lines` judges those."""
        texts = (commit.after, commit.before) if commit.is_merge and commit.after else (commit.after,)
        return any(own.after in texts and own.time < commit.time for own in history.own)

    if history.is_converted and (unlike_the_file := in_head(history)):
        return unlike_the_file
    found = [commit for commit in history.fetched if commit.after == question.text and not is_made_of_own(commit)]
    if checked_out := next((commit for commit in found if commit.is_in_head), None):
        return checked_out
    if question.text is None:
        # Every missing file looks alike, so the branch must have begun from the very text that is now gone.
        is_same_change = any(commit.before == question.earlier for commit in history.fetched)
        if not is_same_change or None in (history.base, *history.tips) or question.was_in_force:
            return None
    return next(iter(found), None)


def _same_lines(question: Question, history: FileHistory) -> FileCommit | None:
    """A merge, a rebase or a later save makes a text that no fetched commit has, with that commit's lines in it."""
    if question.text is None or not history.fetched:
        return None
    now, earlier = lines_of(question.text), lines_of(question.earlier)
    vouched_for = (question.earlier, history.base, *history.tips, *question.accepted)
    known, everywhere = lines_of(*vouched_for), set.intersection(*map(lines_of, vouched_for))
    lines = cache(lines_of)

    def patch(before: str | None, after: str | None) -> tuple[set[str], set[str]]:
        return lines(after) - lines(before), lines(before) - lines(after)

    def was_merged(added: set[str], removed: set[str]) -> bool:
        """A squashed branch stays fetched, though a trusted branch has made the same change."""
        steps = (patch(older, newer) for newer, older in pairwise(history.trusted()))
        return any(added <= step_added and removed <= step_removed for step_added, step_removed in steps)

    own = [(commit.time, *patch(commit.before, commit.after)) for commit in history.own]
    for commit in _alone_and_with_earlier_ones(history.fetched):
        added, removed = patch(commit.before, commit.after)
        new = added.difference(known, *(own_added for time, own_added, _ in own if time < commit.time))
        lost = (removed & everywhere).difference(*(own_removed for time, _, own_removed in own if time < commit.time))
        if commit.is_in_head:
            is_found = bool(new & now or lost - now)
        elif new:
            is_found = added <= now and not removed & now and not was_merged(added, removed)
        else:
            is_found = bool(lost) and now == (earlier - removed) | added
        if is_found:
            return commit
    return None


def _alone_and_with_earlier_ones(fetched: Sequence[FileCommit]) -> Iterator[FileCommit]:
    """A later commit may undo part of an earlier one, so that a copy of both has the whole change of neither."""
    by_text = {commit.after: commit for commit in fetched if commit.after is not None}
    for commit in (commit for commit in fetched if commit.after is not None):
        first: FileCommit | None = commit
        for _ in range(1 if commit.is_in_head else _MOST_COMMITS_IN_A_ROW):
            if first is None:
                break
            yield commit._replace(before=first.before)
            first = by_text.get(first.before) if first.before is not None else None


def _difference(commit: FileCommit, question: Question, history: FileHistory) -> Foreign:
    now, earlier = lines_of(question.text), lines_of(question.earlier)
    fetched = lines_of(*(one.after for one in history.fetched))
    added = (now & fetched) - earlier - lines_of(history.base, *history.tips)
    removed = (earlier - now - lines_of(commit.after)) & lines_of(history.base, commit.before)
    if history.is_converted:
        added = now - earlier - lines_of(history.base, *history.tips)
    theirs_alone = removed - _removed_by_the_user(history, added, removed)
    return Foreign(commit.id, frozenset(added), frozenset(theirs_alone if added or theirs_alone else removed))


def _removed_by_the_user(history: FileHistory, added: set[str], removed: set[str]) -> set[str]:
    """The user may go back to a commit in which they have removed the same line, other than by copying this change."""
    found = set[str]()
    for commit in history.own:
        before, after = lines_of(commit.before), lines_of(commit.after)
        if not (added <= after and removed <= before - after):
            found |= before - after
    return found
