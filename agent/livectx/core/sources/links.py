"""Telling whether a link in a project would take a write out of it. Git's own folders count as outside."""

import os
from pathlib import Path

from livectx.core import git
from livectx.text.paths import is_within


def leaves_project(path: str | Path, root: str) -> bool:
    """Whether the way to an absolute path has a link that is in the project, and ends outside it."""
    links = (step for step in (Path(path), *Path(path).parents) if os.path.islink(step))
    through_link = any(is_within(os.path.realpath(link.parent), root) for link in links)
    return through_link and not _is_inside(os.path.realpath(path), root)


def _is_inside(real_path: str, root: str) -> bool:
    # On macOS, `.GIT` names the same folder.
    if not is_within(real_path, root) or ".git" in real_path[len(root) :].lower().split("/"):
        return False
    # `.git` may be a file or a link that names another folder of the project.
    repository = git.repository(root)
    return not (repository and is_within(repository, root) and is_within(real_path, repository))
