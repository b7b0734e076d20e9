"""Whether a text comes from commits that were fetched and are on no trusted branch. Pure.

It goes by content and not by `HEAD`, since a squash or a `git checkout BRANCH -- .` leaves no trace there.
Every text here is `comparable`, and None stands for a file that is not there.
"""

from collections.abc import Callable, Collection, Sequence
from typing import NamedTuple

from livectx.review.texts import lines_of


class FileCommit(NamedTuple):
    """What one commit does to a file."""

    id: str
    time: float
    before: str | None
    after: str | None
    is_in_head: bool = False
    """Whether it is part of what is checked out, or of a merge that is under way."""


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


class Foreign(NamedTuple):
    """The part of a change that comes from a fetched commit."""

    commit: str
    added: frozenset[str]
    removed: frozenset[str]

    def remains_in(self, text: str | None) -> bool:
        """A change that only reordered lines cannot be told from its absence, so it always remains."""
        lines = lines_of(text)
        return bool(self.added & lines or self.removed - lines) or not (self.added or self.removed)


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
    if not (found or (question.held and question.held.remains_in(text))):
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


def _decides(commit: FileCommit, text: str | None) -> bool:
    return commit.after == text and (commit.is_in_head or text is None)


def _same_text(question: Question, history: FileHistory) -> FileCommit | None:
    def is_copy_of_own(commit: FileCommit) -> bool:
        return any(own.after == commit.after and own.time < commit.time for own in history.own)

    found = [commit for commit in history.fetched if commit.after == question.text and not is_copy_of_own(commit)]
    if in_head := next((commit for commit in found if commit.is_in_head), None):
        return in_head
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
    own = [(commit.time, *_patch(commit)) for commit in history.own]
    for commit in (commit for commit in history.fetched if commit.after is not None):
        added, removed = _patch(commit)
        new = added.difference(known, *(own_added for time, own_added, _ in own if time < commit.time))
        lost = (removed & everywhere).difference(*(own_removed for time, _, own_removed in own if time < commit.time))
        if commit.is_in_head:
            is_found = bool(new & now or lost - now)
        elif new:
            is_found = added <= now and not removed & now
        else:
            is_found = bool(lost) and now == (earlier - removed) | added
        if is_found:
            return commit
    return None


def _patch(commit: FileCommit) -> tuple[set[str], set[str]]:
    before, after = lines_of(commit.before), lines_of(commit.after)
    return after - before, before - after


def _difference(commit: FileCommit, question: Question, history: FileHistory) -> Foreign:
    now, earlier = lines_of(question.text), lines_of(question.earlier)
    fetched = lines_of(*(one.after for one in history.fetched))
    added = (now & fetched) - earlier - lines_of(history.base, *history.tips)
    removed = (earlier - now - lines_of(commit.after)) & lines_of(history.base, commit.before)
    return Foreign(commit.id, frozenset(added), frozenset(removed))
