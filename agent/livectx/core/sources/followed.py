"""Rules from a followed repository: the copy that projects read, which a fetch replaces as a whole."""

import os
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple, Self

from livectx.core.rules.model import FOLLOWED_PREFIX
from livectx.core.settings.config import FollowConfig
from livectx.plumbing.errors import NewerFormatError
from livectx.plumbing.home import Home, read_versioned, write_versioned
from livectx.text.measure import digest

_FORMAT = 1


class Followed(NamedTuple):
    """This describes one followed repository, and where its copy is kept."""

    url: str
    ref: str
    path: str
    name: str
    """What its rules' origins begin with. Never a part of the URL that could hold a password."""
    folder: Path

    @property
    def copy(self) -> Path:
        return self.folder / "rules.json"

    @property
    def repository(self) -> Path:
        return self.folder / "objects.git"


@dataclass(frozen=True)
class Fetched:
    """This holds the rule files of a followed repository at one commit."""

    commit: str = ""
    texts: dict[str, str] = field(default_factory=dict)
    """By their paths in the followed folder."""
    faults: dict[str, str] = field(default_factory=dict)

    def save(self, path: Path) -> None:
        write_versioned(path, _FORMAT, {"commit": self.commit, "texts": self.texts, "faults": self.faults})

    @classmethod
    def load(cls, path: Path) -> Self:
        """The next fetch makes a missing or damaged one anew."""
        try:
            content = read_versioned(path, _FORMAT)
            # An earlier release stored a README as a rule.
            texts, faults = (
                {path: text for path, text in dict(content[key]).items() if not is_readme(path)}
                for key in ("texts", "faults")
            )
            return cls(commit=content["commit"], texts=texts, faults=faults)
        except NewerFormatError as error:
            return cls(faults={"": str(error)})
        except (OSError, ValueError, KeyError, TypeError):
            return cls()


def is_readme(path: str) -> bool:
    """Such a file tells people about the rules, and is none itself."""
    return os.path.basename(path).lower() == "readme.md"


def followed_in(home: Home, entries: Iterable[FollowConfig]) -> Iterator[Followed]:
    names = set[str]()
    for entry in dict.fromkeys(entries):
        # Without the ref, so that the last good rules stay while a new ref cannot be fetched.
        key = digest(entry.url, entry.path)
        last = re.split(r"[/:@]", entry.url.partition("?")[0].rstrip("/").removesuffix(".git").rstrip("/"))[-1]
        name = FOLLOWED_PREFIX + re.sub(r"[^\w.-]", "-", last)
        name = f"{name}-{key[:6]}" if name in names else name
        names.add(name)
        yield Followed(entry.url, entry.ref, entry.path, name, Path(os.path.realpath(home.followed), key))
