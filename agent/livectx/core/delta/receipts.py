"""The one-line notes that the user sees, and the model does not."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence

from livectx.core.delta.pieces import Piece
from livectx.core.delta.wording import names
from livectx.plumbing.errors import Problem
from livectx.text.controls import escaped_line
from livectx.text.measure import clip


def receipt(pieces: Sequence[Piece], over_budget: int) -> str:
    """Such as `CLAUDE.md +2 -1`, for two blocks that came and one that went."""
    came, went = Counter[str](), Counter[str]()
    labels = {piece.item.key: piece.item.label for piece in pieces if piece.item.label}
    for piece in pieces:
        came[piece.item.key] += 1 if piece.text else 0
        went[piece.item.key] += len(piece.removes)
    entries = [
        labels.get(key) or key + (f" +{came[key]}" if came[key] else "") + (f" -{went[key]}" if went[key] else "")
        for key in sorted(came)
    ]
    notes = [names(entries)] if entries else []
    if over_budget:
        notes.append(f"{over_budget} held back by the token budget")
    return "; ".join(notes)


def commit_notes(changed: Iterable[str], commits: Mapping[str, str]) -> list[str]:
    """For a receipt: the commit of each followed repository that it has news of."""
    sources = {key.partition("/")[0] for key in changed}
    return [f"{name} at {commit[:7]}" for name, commit in commits.items() if name in sources]


def pause_notice(state: str, version: str, edited: Sequence[str]) -> str:
    where = f"{'paused at' if state == 'paused' else 'rolled back to'} {version}"
    return f"rules are {where}, so changes to {names(edited)} are held back until `livectx resume`"


def review_notice(waiting: Sequence[str], taken_back: Sequence[str], edited: Sequence[str]) -> str:
    notice = f"changes to {names(waiting)} wait for review, and are not in force; run `livectx review`"
    if edited:
        notice = f"your own edit to {names(edited)} waits too, since {notice}"
    if not taken_back:
        return notice
    return f"the assistant loaded {names(taken_back)} by itself, and was given the earlier text; {notice}"


def unreadable_notice(problems: Sequence[Problem]) -> str:
    files, cause = names([problem.source for problem in problems]), clip(escaped_line(problems[0].message), 160)
    return f"cannot read {files} ({cause}), so changes there are not delivered; `livectx check` says more"


def protected_notice(problems: Sequence[Problem]) -> str:
    """The message is given whole, since it ends with the cure."""
    return f"{names([problem.source for problem in problems])}: {escaped_line(problems[0].message)}"


def refused_notice(reason: str) -> str:
    return f"the configuration is refused: {escaped_line(reason)}"


def stuck_notice(folder: str) -> str:
    return (
        f"livectx: {escaped_line(folder)} is not answering, so its rule changes are not being delivered, "
        "and its guards are not in force. Check its file system."
    )
