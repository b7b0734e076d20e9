"""Which work trees the entries under `projects` stand for."""

import os

from livectx.core import git
from livectx.core.settings.config import Config, ProjectConfig


def resolve_entry(entry: ProjectConfig) -> tuple[str, ProjectConfig]:
    """Return the root of a configured project, and its entry with the real path of its folder."""
    return git.project_root(entry.path), entry.model_copy(update={"path": os.path.realpath(entry.path)})


def worktree_entries(root: str, entry: ProjectConfig) -> dict[str, ProjectConfig]:
    """Return an entry for each other work tree of a resolved entry, if there is something to write in them."""
    if not entry.worktrees:
        return {}
    folder, output = os.path.relpath(entry.path, root), entry.output and os.path.expanduser(entry.output)
    # Several worktrees could take an output outside the project for the same file.
    if output and (os.path.isabs(output) or os.path.normpath(os.path.join(folder, output)).split("/")[0] == ".."):
        output = None
    return {
        other: entry.model_copy(update={"path": os.path.normpath(os.path.join(other, folder)), "output": output})
        for other in (git.other_work_trees(root) if output or entry.mirrors else ())
    }


def configured_projects(config: Config) -> dict[str, ProjectConfig]:
    named = dict(map(resolve_entry, config.projects))
    return {other: own for root, entry in named.items() for other, own in worktree_entries(root, entry).items()} | named
