"""Rules that assistants have proposed. Each waits in the home, and reaches no session, until the user accepts it."""

import os
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from livectx.core.corrections.remembering import is_remembered, remember, remembered_file
from livectx.core.corrections.text import checked_text
from livectx.plumbing.errors import LivectxError
from livectx.plumbing.home import Home, read_versioned, write_versioned
from livectx.plumbing.locks import locked
from livectx.text.controls import escaped_line
from livectx.text.measure import digest, one_line

MOST_CHARACTERS = 2000
MOST_IN_PROJECT = 20
MOST_IN_ALL = 200
_MOST_REJECTED = 1000
_FORMAT = 1


class Proposal(NamedTuple):
    id: str
    root: str
    text: str
    time: float
    client: str
    """The name that the assistant gave itself, which may be empty."""


class SettledError(LivectxError):
    """The text is not proposed, because the user has already accepted or rejected it."""


@dataclass
class _Stored:
    waiting: list[Proposal] = field(default_factory=list)
    rejected: list[str] = field(default_factory=list)
    """Their ids, the latest last."""


class Proposals:
    """The proposals of one home. Each call uses the disk, and several processes may call at once."""

    def __init__(self, home: Home, clock: Callable[[], float] = time.time) -> None:
        self._home, self._clock = home, clock
        self._rejected: list[Proposal] = []

    def add(self, root: str, text: str, client: str = "") -> Proposal:
        """The same text twice is one proposal. Raises `SettledError` for one that is rejected or remembered."""
        text = checked_text(text, MOST_CHARACTERS)
        new = Proposal(digest(root, text)[:8], root, text, self._clock(), one_line(escaped_line(client), 60))
        if is_remembered(text, root):
            raise SettledError("This rule is already remembered in this project, so nothing was proposed.")
        with self._changing() as stored:
            if new.id in stored.rejected:
                raise SettledError("The user has rejected this text, so it was not proposed again.")
            if same := next((one for one in stored.waiting if one.id == new.id), None):
                return same
            if len(stored.waiting) >= MOST_IN_ALL:
                # Nobody can review the proposals of a worktree that has been removed.
                stored.waiting = [one for one in stored.waiting if os.path.isdir(one.root)]
            _check_room(stored.waiting, root)
            stored.waiting.append(new)
        return new

    def waiting(self, root: str) -> list[Proposal]:
        return [proposal for proposal in self.all_waiting() if proposal.root == root]

    def all_waiting(self) -> list[Proposal]:
        """The oldest comes first."""
        return self._read().waiting

    def accept(self, root: str, id: str) -> Path:
        """Remember it, and return the file. If that fails, it goes on waiting."""
        with self._changing() as stored:
            proposal = _find(stored.waiting, root, id)
            remember(self._home, proposal.text, remembered_file(root), root)
            stored.waiting.remove(proposal)
        return remembered_file(root)

    def reject(self, root: str, id: str) -> None:
        with self._changing() as stored:
            stored.waiting.remove(proposal := _find(stored.waiting, root, id))
            stored.rejected = [*stored.rejected, id][-_MOST_REJECTED:]
        self._rejected = [*self._rejected, proposal][-MOST_IN_PROJECT:]

    def move(self, old: str, new: str) -> None:
        """Give those of a moved project its new root. A damaged file or a full disk is reported elsewhere."""
        with suppress(LivectxError, OSError):
            if self.waiting(old):
                with self._changing() as stored:
                    stored.waiting = [one._replace(root=new) if one.root == old else one for one in stored.waiting]

    def rejected_lately(self) -> list[Proposal]:
        """Only this object remembers their texts, since the disk keeps nothing of a rejected one but its id."""
        return self._rejected

    def restore(self, root: str, id: str) -> None:
        """Have one of `rejected_lately` wait again."""
        with self._changing() as stored:
            proposal = _find(self._rejected, root, id)
            _check_room(stored.waiting, root)
            stored.waiting.append(proposal)
            stored.rejected = [one for one in stored.rejected if one != id]
        self._rejected = [one for one in self._rejected if one != proposal]

    @contextmanager
    def _changing(self) -> Iterator[_Stored]:
        self._home.create()
        with locked(self._home.proposals.with_suffix(".lock")):
            yield (stored := self._read())
            waiting = [
                {"id": one.id, "root": one.root, "text": one.text, "time": one.time, "client": one.client}
                for one in stored.waiting
            ]
            write_versioned(self._home.proposals, _FORMAT, {"waiting": waiting, "rejected": stored.rejected})

    def _read(self) -> _Stored:
        try:
            content = read_versioned(self._home.proposals, _FORMAT)
            waiting = [
                Proposal(str(one["id"]), str(one["root"]), str(one["text"]), float(one["time"]), str(one["client"]))
                for one in content["waiting"]
            ]
            return _Stored(waiting, list(content["rejected"]))
        except FileNotFoundError:
            return _Stored()
        except (ValueError, KeyError, TypeError) as error:
            raise LivectxError(f"{self._home.proposals} is damaged; delete it to drop its proposals.") from error


def _check_room(waiting: list[Proposal], root: str) -> None:
    next_step = "the user must first accept or reject some, which `livectx review` lists"
    if sum(one.root == root for one in waiting) >= MOST_IN_PROJECT:
        raise LivectxError(f"This project has reached the limit of {MOST_IN_PROJECT} waiting proposals; {next_step}.")
    if len(waiting) >= MOST_IN_ALL:
        raise LivectxError(f"All projects together have reached the limit of {MOST_IN_ALL} proposals; {next_step}.")


def _find(waiting: list[Proposal], root: str, id: str) -> Proposal:
    if found := next((one for one in waiting if (one.root, one.id) == (root, id)), None):
        return found
    raise LivectxError(f"No proposal {escaped_line(id)} waits in {root}; `livectx review` lists those that do.")
