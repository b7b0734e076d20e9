"""Whether a file's text has a change in it that is not the user's or the team's. Pure.

It goes by statements and not by `HEAD`, since a squash or a `git checkout BRANCH -- .` leaves no trace there.

1. A statement is *vouched for* if it is in force, trusted or accepted, or if a commit made here had it first.
2. A text has a change in it if it has a statement that the change added, or lacks one that the change removed, and
   nothing vouches for that.
3. If the change is neither checked out nor already held, that may be chance, so a good part of it must be there.
"""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from difflib import get_close_matches
from typing import NamedTuple

from livectx.core.review.statements import StatementChange, statements, together, traces
from livectx.plumbing.cached import cached_property

_LIKENESS_WHEN_AT_HAND, _LIKENESS = 0.75, 0.9
_PAST_CHANCE = 25
"""So many characters of statements are not the same by chance."""
_MOST_COMPARED, _LONGEST_COMPARED = 100, 300


class Trusted(NamedTuple):
    """A file's texts on the trusted branches."""

    base: str | None
    """Where `HEAD` left them."""
    tips: tuple[str | None, ...]


@dataclass(frozen=True)
class Evidence:
    """What is known of a repository. Without git, that is only what review remembers."""

    suspect: Sequence[StatementChange] = ()
    """The changes of fetched commits that are on no trusted branch, and those that have been held."""
    accepted: StatementChange = field(default_factory=StatementChange)
    own: Sequence[StatementChange] = ()
    trusted: Mapping[str, Trusted] = field(default_factory=dict)

    @cached_property
    def trusted_anywhere(self) -> frozenset[str]:
        return traces(*(text for one in self.trusted.values() for text in (one.base, *one.tips)))

    @cached_property
    def all_suspect(self) -> StatementChange:
        return together(self.suspect)


class Question(NamedTuple):
    """A file's text in force, and its text on disk."""

    name: str
    earlier: str | None
    text: str | None
    was_in_force: bool = False
    """Whether this same text has been in force before."""
    held: StatementChange | None = None
    """What was found in the text that is already held for this file."""


class Suspect(NamedTuple):
    """The part of a text that must wait, and the statements that the user has added or removed beside it."""

    change: StatementChange
    own: frozenset[str] = frozenset()


def find_suspect(question: Question, evidence: Evidence, once_trusted: frozenset[str] = frozenset()) -> Suspect | None:
    """`once_trusted` vouches only against changes that are not checked out, since a branch may bring old words back."""
    name, text, trusted = question.name, question.text, evidence.trusted.get(question.name)
    trusted_texts = (trusted.base, *trusted.tips) if trusted else ()
    if text is not None and text.strip() in (one and one.strip() for one in trusted_texts):
        return None
    now, known = traces(text), traces(question.earlier, *trusted_texts) | evidence.accepted.added
    fresh = frozenset[str]() if question.was_in_force else now - known
    here = [*filter(None, [question.held]), *(one for one in evidence.suspect if one.name == name)]
    taken_back = together(one for one in here if not one.added).removed
    found = list[StatementChange]()
    for change in (*here, *_from_other_files(question, fresh, evidence)):
        is_at_hand = (change.is_in_head and change.name == name) or (
            change is question.held and not question.was_in_force
        )
        own = _own_part(change, question, evidence)
        new = change.added - known - own.added
        new -= frozenset() if change.is_in_head else once_trusted
        new -= frozenset() if change.name == name else evidence.trusted_anywhere
        likeness = _LIKENESS_WHEN_AT_HAND if is_at_hand else _LIKENESS
        added = (new & fresh) | _reworded(new - now, fresh - new - own.added, known - now, likeness)
        removed = _removable(change, question, evidence) - own.removed - evidence.accepted.removed
        if is_at_hand:
            is_there = bool(added or removed - now)
        elif added:
            is_there = is_good_part(added, new - taken_back)
        else:
            is_there = bool(removed) and removed.isdisjoint(now) and new <= taken_back | now
        if is_there:
            found.append(change._replace(name=name, added=added, removed=removed - now))
    if not found:
        return None
    is_in_head = all(one.is_in_head for one in found if one.added)
    whole, theirs = together(found), evidence.all_suspect
    kept = statements(question.earlier) & (statements(trusted.base) if trusted else known)
    beside = ((fresh & statements(text)) - whole.added - theirs.added) | (kept - now - whole.removed - theirs.removed)
    first = next((one for one in found if not one.is_assistants), found[0])
    return Suspect(first._replace(added=whole.added, removed=whole.removed, is_in_head=is_in_head), beside)


def is_good_part(part: Iterable[str], whole: Iterable[str]) -> bool:
    """Whether two texts that have these statements in common are unlikely to have them by chance."""
    return sum(map(len, part)) >= min(_PAST_CHANCE, sum(map(len, whole)) / 2)


def _from_other_files(question: Question, fresh: frozenset[str], evidence: Evidence) -> list[StatementChange]:
    """Return the changes whose words may have been moved here. Only a new file is searched for reworded ones."""
    others = [one for one in evidence.suspect if one.name != question.name] if fresh else []
    compared = 0
    if others and question.earlier is None:
        unexplained = (fresh & statements(question.text)) - evidence.trusted_anywhere - evidence.all_suspect.added
        compared = _MOST_COMPARED if unexplained else 0
    others.sort(key=lambda one: not one.is_in_head)
    return [one for at, one in enumerate(others) if at < compared or not fresh.isdisjoint(one.added)]


def _own_part(change: StatementChange, question: Question, evidence: Evidence) -> StatementChange:
    """Return what commits made here did by themselves. A later one may be a copy of the change, as after a squash."""
    earlier = together(one for one in evidence.own if one.time < change.time)
    if change.is_in_head or change.is_assistants:
        return earlier
    unlike = (one for one in evidence.own if question.was_in_force or (change.added and not change.added & one.added))
    return earlier._replace(removed=earlier.removed | together(one for one in unlike if one.is_in_head).removed)


def _removable(change: StatementChange, question: Question, evidence: Evidence) -> frozenset[str]:
    """Return what a change removed, of what the file would have without it. An older branch may never have had it."""
    if change.name != question.name:
        return frozenset()
    in_force = statements(change.before if question.earlier is None else question.earlier)
    if (trusted := evidence.trusted.get(question.name)) is None:
        return change.removed & in_force
    base, tips = statements(trusted.base), statements(*trusted.tips)
    # After a rebase, the commits that were made here are no longer in `HEAD`, though their words are.
    expected = (base & tips) | together(one for one in evidence.own if one.is_in_head or change.is_in_head).added
    return change.removed & (expected | (in_force - (base ^ tips)) if change.is_assistants else expected)


def _reworded(theirs: Iterable[str], fresh: Iterable[str], replaced: Iterable[str], likeness: float) -> frozenset[str]:
    """Return those of `theirs` that a fresh statement holds or is closest to, as after a mended typo."""
    by_start = {one[:_LONGEST_COMPARED]: one for one in theirs if not one.startswith("\0")}
    if not by_start:
        return frozenset()
    found, others = set[str](), [one[:_LONGEST_COMPARED] for one in replaced]
    for one in sorted(fresh)[:_MOST_COMPARED]:
        inside = (start for start in by_start if len(start) >= _PAST_CHANCE and start in one)
        found.update(start for start in inside if not any(start in other for other in others))
        if close := get_close_matches(one[:_LONGEST_COMPARED], by_start, 1, likeness):
            found.update(get_close_matches(one[:_LONGEST_COMPARED], [*close, *others], 1, likeness))
    return frozenset(by_start[start] for start in found if start in by_start)
