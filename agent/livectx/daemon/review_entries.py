"""What waits for review, as the user is shown it, and which of it an id names. Pure."""

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

from livectx.core.corrections.proposals import Proposal
from livectx.core.project.versions import text_diff
from livectx.core.rules.model import RuleSet
from livectx.plumbing.errors import LivectxError
from livectx.text.measure import clip

PROPOSAL = "proposal"
_PROPOSALS_GO_TO = ".livectx/rules/remembered.md"


class ReviewEntry(NamedTuple):
    """An entry is a held change or a proposal. The user decides on both in the same way."""

    id: str
    origin: str
    reason: str
    explanation: str
    """It completes "the change ..."."""
    before: str | None
    after: str | None
    is_rejected: bool = False

    def summary(self) -> dict[str, Any]:
        """It has no rule text, so it may go into an event."""
        return {"id": self.id, "origin": self.origin, "reason": self.reason}

    def details(self) -> dict[str, Any]:
        diff = text_diff(self.origin, self.before, self.after)
        return self.summary() | {"explanation": self.explanation, "rejected": self.is_rejected, "diff": diff}


def entries_of(rule_set: RuleSet, proposals: Iterable[Proposal]) -> list[ReviewEntry]:
    """Return the held changes, rejected ones too, and then the proposals."""
    held = [
        ReviewEntry(one.id, one.origin, one.reason, one.explanation, one.before, one.after, one.is_rejected)
        for one in rule_set.held_changes
    ]
    return [*held, *map(entry_of_proposal, proposals)]


def still_waiting(entries: Iterable[ReviewEntry]) -> list[ReviewEntry]:
    return [entry for entry in entries if not entry.is_rejected]


def entries_named(entries: Sequence[ReviewEntry], starts: Iterable[str]) -> list[ReviewEntry]:
    """Return the entry that each start of an id names. Raises `LivectxError` if one names none, or several."""
    named = {}
    for start in starts:
        found = [entry for entry in entries if start and entry.id.startswith(start)]
        if not found:
            raise LivectxError(
                f"Nothing in this project has the id '{clip(start, 80)}', or its text has changed since; "
                "`livectx review` shows what waits now."
            )
        if len(found) > 1:
            raise LivectxError(f"{len(found):,} ids begin with '{start}'; give more of the one that you mean.")
        named[found[0].id] = found[0]
    return list(named.values())


def entry_of_proposal(proposal: Proposal) -> ReviewEntry:
    explanation = f"is a rule that {proposal.client or 'an assistant'} proposes to add"
    return ReviewEntry(proposal.id, _PROPOSALS_GO_TO, PROPOSAL, explanation, "", proposal.text)
