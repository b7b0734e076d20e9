"""Passing instructions: what `livectx tell` says to sessions for a while. They are kept in the home."""

import re
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import NamedTuple, Self

from livectx.core import git
from livectx.core.corrections.text import as_items, checked_text
from livectx.core.rules.marks import read_marks
from livectx.plumbing.errors import ConfigError, LivectxError
from livectx.plumbing.home import Home, read_versioned, write_versioned
from livectx.plumbing.locks import locked
from livectx.text.controls import escaped_line
from livectx.text.measure import one_line, timestamp

MOST_CHARACTERS = 2000
MOST_IN_PLACE = 10
MOST_IN_ALL = 100
MOST_DAYS = 30
_FORMAT = 1
_SECONDS = {"s": 1, "m": 60, "h": 3600, "d": 86_400}
_DURATION = re.compile(r"([0-9]{1,12})([smhd])")


class Audience(NamedTuple):
    """An audience is the sessions of a project and of its repository's other worktrees."""

    root: str
    repository: str
    """It is empty without git."""
    identity: str = ""
    """The repository's, which outlasts a move."""

    @classmethod
    def of(cls, root: str) -> Self:
        return cls(root, git.repository(root) or "", git.identity(root) or "")

    def includes(self, other: Self) -> bool:
        """Another repository may have taken the path."""
        is_other = self.identity and other.identity and self.identity != other.identity
        return not is_other and (self.root == other.root or (self.repository == other.repository != ""))


class Instruction(NamedTuple):
    """A passing instruction. One without an audience is for every session."""

    text: str
    audience: Audience | None
    until: float

    def reaches(self, audience: Audience | None) -> bool:
        """None stands for any sessions at all."""
        return self.audience is None or audience is None or self.audience.includes(audience)

    def has_moved_to(self, audience: Audience) -> bool:
        was, identity = self.audience, audience.identity
        return bool(was and identity and was.identity == identity and not was.includes(audience))

    def described(self) -> dict[str, str | None]:
        return {"text": self.text, "project": self.audience and self.audience.root, "until": timestamp(self.until)}


def parse_duration(duration: str, most_days: int = MOST_DAYS) -> int:
    """Return the seconds in a duration such as `4h`. Raises `ConfigError`."""
    found = _DURATION.fullmatch(duration.strip().lower())
    if not found or not (seconds := int(found[1]) * _SECONDS[found[2]]):
        raise ConfigError(f"`{escaped_line(one_line(duration, 40))}` is no duration; give one like 30s, 10m, 4h or 2d.")
    if seconds > most_days * _SECONDS["d"]:
        raise ConfigError(f"The duration is past the limit of {most_days} days; use `livectx remember` for what lasts.")
    return seconds


class PassingInstructions:
    """The passing instructions of one home. Each call uses the disk, and several processes may call at once."""

    def __init__(self, home: Home, clock: Callable[[], float] = time.time) -> None:
        self._home, self._clock = home, clock

    def add(self, text: str, audience: Audience | None, seconds: float) -> Instruction:
        """Telling the same audience the same text again only sets its time anew."""
        new = Instruction(checked_text(text, MOST_CHARACTERS), audience, self._clock() + seconds)
        if any(read_marks(item).marks for item in as_items(new.text)):
            raise ConfigError("A passing instruction cannot hold a mark; leave it out, or use `livectx remember`.")
        with self._changing() as current:
            alike = [one for one in current if bool(one.audience) == bool(audience) and one.reaches(audience)]
            if same := next((one for one in alike if one.text == new.text), None):
                current[current.index(same)] = new
            elif len(alike) >= MOST_IN_PLACE or len(current) >= MOST_IN_ALL:
                limit = f"{MOST_IN_PLACE} for the same sessions and {MOST_IN_ALL} in all"
                raise LivectxError(f"Passing instructions are at their limit of {limit}; run `livectx tell --clear`.")
            else:
                current.append(new)
        return new

    def clear(self, audience: Audience | None, text: str | None = None) -> list[Instruction]:
        """End those that reach the audience, or without one all of them, and return them. A text picks one."""
        with self._changing() as current:
            ended = [one for one in current if one.reaches(audience)]
            if text is not None:
                ended = _named(ended, text)
            current[:] = [one for one in current if one not in ended]
        return ended

    def follow_move(self, audience: Audience) -> None:
        """Give the audience the instructions that its repository was given before it was moved."""
        with self._changing() as current:
            current[:] = [one._replace(audience=audience) if one.has_moved_to(audience) else one for one in current]

    def in_force(self, audience: Audience | None = None) -> list[Instruction]:
        """The oldest comes first."""
        try:
            stored = [
                Instruction(
                    str(one["text"]),
                    Audience(str(one["root"]), str(one["repository"]), str(one.get("identity", "")))
                    if one["root"]
                    else None,
                    float(one["until"]),
                )
                for one in read_versioned(self._home.passing, _FORMAT)["instructions"]
            ]
        except FileNotFoundError:
            return []
        except (ValueError, KeyError, TypeError) as error:
            raise LivectxError(f"{self._home.passing} is damaged; delete it and run `livectx tell` again.") from error
        return [one for one in stored if one.until > self._clock() and one.reaches(audience)]

    @contextmanager
    def _changing(self) -> Iterator[list[Instruction]]:
        self._home.create()
        with locked(self._home.passing.with_suffix(".lock")):
            yield (current := self.in_force())
            stored = [
                {"text": text, "root": root, "repository": repository, "identity": identity, "until": until}
                for text, audience, until in current
                for root, repository, identity in [audience or ("", "", "")]
            ]
            write_versioned(self._home.passing, _FORMAT, {"instructions": stored})


def _named(instructions: list[Instruction], text: str) -> list[Instruction]:
    """Those with this text, or else with the only text that it is a part of. Case and spacing do not count."""

    def plain(words: str) -> str:
        return " ".join(words.casefold().split())

    wanted = plain(text)
    found = [one for one in instructions if plain(one.text) == wanted]
    found = found or [one for one in instructions if wanted and wanted in plain(one.text)]
    if len({plain(one.text) for one in found}) != 1:
        cause = "Several passing instructions have" if found else "No passing instruction has"
        raise LivectxError(f"{cause} those words, so none was withdrawn; `livectx tell` lists them.")
    return found
