"""Why a change is held, in words for the user. Each completes "the change ..."."""

from livectx.core.review.git_commands import MOST_SECONDS
from livectx.text.hidden import Hidden

EVERY_CHANGE = "waits because `review` is `all` in the configuration"
ASSISTANTS_EDIT = "is an assistant's own edit, and removes or alters a guard or an absolute rule"
MOVED = "moves words to another file, whose change is held"


def with_own_edit(explanation: str) -> str:
    return f"{explanation}; your own edit to the file waits with it"


def foreign(commit: str, also: Hidden | None) -> str:
    if not commit:
        return f"could not be traced, since git took more than the limit of {MOST_SECONDS} s"
    origin = f"comes from the fetched commit {commit[:7]}, which is on no trusted branch"
    return f"{origin}, and {hidden(also)}" if also else origin


def hidden(found: Hidden) -> str:
    return f"brings hidden characters ({found.kind}, in line {found.line})"


def git_failure(cause: str) -> str:
    return f"could not say where a rule's change comes from ({cause}), so new changes are delivered without review"
