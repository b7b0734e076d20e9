"""Whether one changed file or stored rule is held, given all that is known of it. Pure.

What is checked out decides nothing: a file's statements are compared with those that fetched commits add and remove.
- Nobody is asked about a statement that is in force, trusted, accepted, or that the user committed first.
- Deleting a rule, putting a link in its place, going back to an old trusted text, or changing `claudeMdExcludes` or
  `context.fileName` is a change too.
- A file stays held through saves, renames, commits and the branch's deletion, while it has a statement much like one
  that the branch added, or lacks one that it removed.
- A hold takes no trusted rule away. With no earlier text, the user's last commit or else the merge-base gives it.
- What was in force before livectx had review counts as accepted.
"""

from collections.abc import Callable, Mapping
from typing import NamedTuple

from livectx.core.git.commands import MOST_SECONDS
from livectx.core.review.origins import Suspect, is_good_part
from livectx.core.review.records import Held, Records
from livectx.core.review.statements import StatementChange, change_between, statements
from livectx.core.review.texts import is_file, is_same, shown_text, text_of
from livectx.core.sources.disk import Content
from livectx.text.hidden import Hidden, newly_hidden

# Why a change is held, in words for the user. Each completes "the change ...".
_EVERY_CHANGE = "waits because `review` is `all` in the configuration"
_ASSISTANTS_EDIT = "is an assistant's own edit, and removes or alters a guard or an absolute rule"
MOVED = "moves words to another file, whose change is held"


class ReviewFacts(NamedTuple):
    key: str
    content: Content | None
    in_force: Content | None
    stand_in: Content | None
    """The text that stays in force if this one is held."""
    was_held: Held | None
    finding: Suspect | None
    git_failure: str
    """Why git could not be asked, or an empty string."""
    is_first_sight: bool
    """Whether it is unknown only because no scan had come to it, and is as it was when review began."""
    is_accepted: bool
    was_in_force: bool
    is_saved_by_assistant: bool
    may_weaken: Callable[[], bool]
    """Says whether it may cost a guard or an absolute rule. That compares whole rule sets, so it is asked last."""


def verdicts(changed: Mapping[str, ReviewFacts], mode: str, records: Records) -> dict[str, Held | None]:
    """A file whose words have moved to a held one waits with it, or they would be in force nowhere."""
    found = {key: None if mode == "none" else _verdict(facts, mode) for key, facts in changed.items()}
    free = (one for key, one in changed.items() if is_file(key) and not found[key])
    if mode == "none" or not (records.held or any(found.values())):
        return found
    if not (losses := {one.key: lost for one in free if (lost := _change(one.stand_in, one.content).removed)}):
        return found
    stand_ins = records.in_force | {key: one.stand_in for key, one in changed.items()}
    holds = ((key, held) for key, held in (records.held | found).items() if held and is_file(key))
    reasons = {word: held.reason for key, held in holds for word in _change(stand_ins.get(key), held.content).added}
    for key, lost in losses.items():
        if (moved := reasons.keys() & lost) and is_good_part(moved, lost):
            found[key] = Held(changed[key].content, reasons[min(moved)], MOVED)
    return found


def assistants_hold(name: str, before: Content | None, after: Content | None, head_log: int) -> Held:
    """Whatever else the assistant wrote, its edit is put back once the words that it removed are."""
    change = change_between(name, text_of(before), text_of(after))
    added = frozenset[str]() if change.removed else change.added
    change = change._replace(added=added, is_assistants=True, before=text_of(before))
    return Held(after, "assistant-edit", _ASSISTANTS_EDIT, change, head_log=head_log)


def _verdict(facts: ReviewFacts, mode: str) -> Held | None:
    content, finding = facts.content, facts.finding
    if not (content or facts.stand_in):
        return None
    hidden = newly_hidden(shown_text(facts.key, facts.in_force) or "", shown_text(facts.key, content) or "")
    # What the user has accepted is no part of a finding, unless git has named no commit.
    if finding and not finding.change.is_assistants and (finding.change.commit or not facts.is_accepted):
        return Held(content, "foreign", _why_foreign(finding.change.commit, facts.git_failure, hidden), *finding)
    if facts.is_accepted:
        return None
    if held := _still_the_assistants(facts):
        return held
    if hidden and not facts.was_in_force:
        return Held(content, "hidden-characters", _why_hidden(hidden), own=_own_edits(facts))
    return Held(content, "review-all", _EVERY_CHANGE) if mode == "all" and not facts.is_first_sight else None


def _still_the_assistants(facts: ReviewFacts) -> Held | None:
    """Return the hold on an edit that was found earlier, in this worktree or in another."""
    held = facts.was_held if facts.was_held and facts.was_held.reason == "assistant-edit" else None
    if held and held.change and is_same(facts.content, held.content):
        return held
    if not (facts.finding and facts.may_weaken()):
        return None
    head_log, change = (held.head_log, held.change) if held and held.change else (None, facts.finding.change)
    return Held(facts.content, "assistant-edit", _ASSISTANTS_EDIT, change, _own_edits(facts), head_log)


def _own_edits(facts: ReviewFacts) -> frozenset[str]:
    """Return the statements that the user's saves have changed since the file was first held."""
    if (held := facts.was_held) is None or not is_file(facts.key):
        return frozenset()
    saved = statements(text_of(held.content)) ^ statements(text_of(facts.content))
    return held.own if facts.is_saved_by_assistant else held.own ^ saved


def _change(before: Content | None, after: Content | None) -> StatementChange:
    return change_between("", text_of(before), text_of(after))


def _why_foreign(commit: str, git_failure: str, also: Hidden | None) -> str:
    cause = git_failure or f"git took more than the limit of {MOST_SECONDS} s"
    fetched = f"comes from the fetched commit {commit[:7]}, which is on no trusted branch"
    origin = fetched if commit else f"could not be traced ({cause})"
    return f"{origin}, and {_why_hidden(also)}" if also else origin


def _why_hidden(found: Hidden) -> str:
    return f"brings hidden characters ({found.kind}, in line {found.line})"
