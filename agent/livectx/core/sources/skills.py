"""Skills: where their files are, and reading those that a session has loaded. No other skill is ever looked at."""

import glob
import os
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial

from livectx.core.rules.model import SKILL_FILE, Rule
from livectx.core.sources.building import RuleLocation, skill_rule
from livectx.core.sources.disk import Content
from livectx.core.sources.scan import MadeRule, Scan
from livectx.text.paths import is_within

# Such as `.claude/skills`, `.agents/skills` or `.config/opencode/skills`.
_IN_SKILLS_FOLDER = re.compile(r"(?P<owner>.*)/\.[^/]+(?:/[^/]+)?/skills/.+")


def is_installed_skill(path: str, root: str, settings: str) -> bool:
    """Whether it is a skill of the project's or the user's, and not just some file of that name."""
    if os.path.basename(path) != SKILL_FILE:
        return False
    if _is_personal(path, root, [settings]):
        return True
    if (found := _IN_SKILLS_FOLDER.fullmatch(path)) is None:
        return False
    owner = found["owner"] or "/"
    return is_within(owner, root) or is_within(root, owner) or owner == os.path.expanduser("~")


def skills_in(folder: str) -> Iterator[str]:
    """Yield the paths of the skills that a folder has for any client, or as a plugin."""
    for pattern in (".*/skills/*", ".*/skills/*/*", "skills/*"):
        yield from glob.iglob(f"{glob.escape(folder)}/{pattern}/{SKILL_FILE}")


def read_skills(
    scan: Scan, origins: Iterable[str], settings_folders: Sequence[str], excludes: Callable[[str], bool]
) -> Iterator[Rule]:
    for origin in origins:
        path = os.path.join(scan.root, os.path.expanduser(origin) if origin.startswith("~/") else origin)
        if excludes(path):
            continue
        personal = _is_personal(path, scan.root, settings_folders)
        content = scan.read(path, None if personal else _owner(path), followed=True)
        parse = partial(_parse, origin, path, personal)
        if content and (rule := parse(scan, content)):
            scan.follow(path, MadeRule(rule, parse))
            yield rule


def _owner(path: str) -> str:
    found = _IN_SKILLS_FOLDER.fullmatch(path)
    return found["owner"] or "/" if found else os.path.dirname(path)


def _parse(origin: str, path: str, personal: bool, scan: Scan, content: Content) -> Rule | None:
    def parse(text: str) -> Rule:
        place = RuleLocation(origin, path, content.real_path, personal)
        return scan.memo(skill_rule, place, text, content.current and text is content.text)

    return scan.parsed(path, content.text, parse, reader="skills")


def _is_personal(path: str, root: str, settings_folders: Sequence[str]) -> bool:
    """A client may keep worktrees in its own folder, and their files are the project's."""
    folders = (*settings_folders, os.path.expanduser("~/.agents"))
    return any(is_within(path, folder) and not is_within(root, folder) for folder in folders)
