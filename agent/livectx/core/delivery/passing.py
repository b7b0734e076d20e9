"""The provider of passing instructions. They are no part of a rule set, so no pause, version or output has them."""

import os
import time
from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import lru_cache
from typing import Any, NamedTuple

from livectx.core import git
from livectx.core.corrections.passing import Audience, Instruction, PassingInstructions
from livectx.core.corrections.text import as_items
from livectx.core.rules.items import PASSING_KEY, Item
from livectx.core.rules.model import RuleSet
from livectx.core.services import Service
from livectx.core.sessions.state import Session
from livectx.plumbing.errors import LivectxError, Problem
from livectx.plumbing.home import Home
from livectx.text.blocks import split_blocks

# It is above that of any rule, so that they are not the ones left for the next answer.
_PRIORITY = 101
# A file that is younger may be replaced again without a change in its times, and inodes are reused.
_COARSEST_CLOCK_SECONDS = 2


class _LastLook(NamedTuple):
    at: float
    """When the look began, on the monotonic clock."""
    signature: tuple[int, ...] | None = None
    """While the file has this, it need not be read again."""
    instructions: tuple[Instruction, ...] = ()
    problem: Problem | None = None


class PassingProvider(Service):
    """Supplies them to sessions. While there is none and their file is unchanged, that costs a hook one `stat`."""

    name = "passing instructions"

    def __init__(self, home: Home, clock: Callable[[], float] = time.time) -> None:
        self._path, self._clock, self._stored = os.fspath(home.passing), clock, PassingInstructions(home, clock)
        self._last = _LastLook(-1.0)

    def provide(self, session: Session, rule_set: RuleSet, asked: float) -> Iterable[Item]:
        reading = self._read(asked)
        if reading.problem and not reading.instructions:
            # A failed read is not an empty one, also when there was no good read since the daemon started.
            return filter(None, [session.context.ledger.get(PASSING_KEY)])
        if not (instructions := self._in_force(reading)):
            return []
        audience = Audience(session.project, session.anchor.repository, git.identity(session.project) or "")
        if moved := [one for one in instructions if one.has_moved_to(audience)]:
            with suppress(LivectxError, OSError):
                self._stored.follow_move(audience)
        texts = tuple(one.text for one in instructions if one.reaches(audience) or one in moved)
        return [_item(texts)] if texts else []

    def problems(self) -> list[Problem]:
        return [problem] if (problem := self._last.problem) else []

    def status(self) -> dict[str, Any]:
        return {"passing": [one.described() for one in self._in_force(self._read(time.monotonic()))]}

    def _in_force(self, reading: _LastLook) -> list[Instruction]:
        return [one for one in reading.instructions if one.until > self._clock()]

    def _read(self, asked: float) -> _LastLook:
        """Workers call this side by side. Each reading is whole, so it does not matter whose is kept."""
        if (reading := self._last).at <= asked:
            reading = self._last = self._look(reading)
        return reading

    def _look(self, last: _LastLook) -> _LastLook:
        began = time.monotonic()
        try:
            found = os.stat(self._path)
            signature = found.st_ino, found.st_size, found.st_mtime_ns, found.st_ctime_ns
            if signature == last.signature:
                return last._replace(at=began)
            is_settled = time.time() - found.st_ctime > _COARSEST_CLOCK_SECONDS
            return _LastLook(began, signature if is_settled else None, tuple(self._stored.in_force()))
        except FileNotFoundError:
            return _LastLook(began)
        except (LivectxError, OSError) as error:
            return _LastLook(began, None, last.instructions, Problem(self.name, f"cannot be read: {error}"))


@lru_cache(maxsize=32)
def _item(texts: tuple[str, ...]) -> Item:
    blocks = split_blocks("\n".join(item for text in texts for item in as_items(text)))
    return Item(PASSING_KEY, blocks, _PRIORITY, budgeted=False, personal=True)
