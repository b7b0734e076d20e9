"""The instruction files that a client works without, since they are another client's and are not shared."""

import os
from collections.abc import Container, Iterable, Iterator
from typing import NamedTuple

from livectx.core.rules.globs import Scope
from livectx.core.rules.model import MIRROR, Rule, RuleSet
from livectx.core.sessions.state import Session
from livectx.text.paths import is_within

_NAMES = ("AGENTS.md", "CLAUDE.md", "GEMINI.md")
"""Where a folder has several, the first is the one to share."""
_SETTINGS_FOLDERS = ("/.claude/", "/.cursor/", "/.github/")
_MOST_NAMED = 3

InstructionFiles = dict[str, dict[str, str | None]]
"""The real path of each instruction file of a project, by its folder and its name."""


class Unshared(NamedTuple):
    """The files of one name that one client's sessions lack."""

    client: str
    name: str
    files: list[str]

    @property
    def message(self) -> str:
        rest = len(self.files) - _MOST_NAMED
        files = ", ".join(self.files[:_MOST_NAMED]) + (f" and {rest:,} more" if rest > 0 else "")
        return f"{self.client} works here without {files}; run `livectx share {self.name}`"


def unshared_files(root: str, rule_set: RuleSet, sessions: Iterable[Session], shared: Container[str]) -> list[Unshared]:
    files = instruction_files(root, rule_set)
    lacked = {launch: list(lacked_files(root, files, native)) for launch, native in rule_set.native.items()}
    lacking: dict[tuple[str, str], set[str]] = {}
    for session in sessions:
        for folder, name in lacked.get(session.launch, ()):
            works_there = is_within(session.launch.folder, folder) or session.touched.meets(Scope(folder))
            if works_there and name not in shared:
                path = os.path.relpath(os.path.join(folder, name), root)
                lacking.setdefault((session.key.client, name), set()).add(path)
    return [Unshared(client, name, sorted(paths)) for (client, name), paths in sorted(lacking.items())]


def instruction_files(root: str, rule_set: RuleSet) -> InstructionFiles:
    found: InstructionFiles = {}
    for rule in (rule for own in rule_set.native.values() for rule in own):
        folder, name = os.path.split(rule.path or "")
        is_instruction_file = name in _NAMES and not (rule.personal or rule.kind is MIRROR or rule.imported)
        if is_instruction_file and is_within(folder, root) and not folder.endswith("/.claude") and rule.text.strip():
            found.setdefault(folder, {})[name] = rule.real_path
    return found


def lacked_files(root: str, files: InstructionFiles, native: Iterable[Rule]) -> Iterator[tuple[str, str]]:
    """Yield the folder and the name of each file that a launch with these native rules never gets.

    A folder in which the client has a file of its own lacks nothing, whatever else is in it.
    """
    own = [rule for rule in native if not (rule.personal or rule.kind is MIRROR)]
    real_paths = {rule.real_path for rule in own}
    served = {_folder_of(rule.path, root) for rule in own if rule.path and not rule.imported}
    for folder, by_name in files.items():
        if folder not in served and real_paths.isdisjoint(by_name.values()):
            yield folder, min(by_name, key=_NAMES.index)


def _folder_of(path: str, root: str) -> str:
    """Return the folder whose file it is. A worktree may itself lie in `.claude`, so only the inner part counts."""
    cuts = (at for name in _SETTINGS_FOLDERS if (at := path.find(name, len(root))) >= 0)
    return path[: min(cuts, default=path.rfind("/"))]
