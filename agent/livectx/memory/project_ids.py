"""The id of the project in a folder, and the ids that it has had before.

Notes are never moved to a new id, since other clones may still go by the old one. They are looked up under all.

An id counts as an earlier one if this very repository was seen with it, or if its first note was written in this
folder, on this machine, after the repository was made. So another project that is cloned into the same place starts
with no notes, while one that is made there with `git init` has those that were stored under the folder's path.
"""

import os
from pathlib import Path

from livectx.core import git
from livectx.core.project import recorded_ids
from livectx.core.sources.qdrant.layouts import project_ids
from livectx.memory.projects import Past, ProjectRef, derived_id


def project_at(root: str, own_id: str | None, data: Path | None = None) -> ProjectRef:
    """Clones share it by their remote, and worktrees also where there is none.

    With livectx's `data` folder, the id is recorded there, so that it is still known once it has changed.
    """
    first, remotes = _first_folder(root), list(git.remote_urls(git.config_file(root)))
    repo_id = project_ids(first, next(iter(remotes), None), own_id)[0]
    earlier = {project_ids(first, remote)[0] for remote in remotes}
    # Notes under the path of a clone are from whatever was there before it.
    if not (remotes and git.was_cloned(root)):
        earlier |= {project_ids(folder, None)[0] for folder in (first, git.main_work_tree(root) or root)}
    if data:
        earlier |= recorded_ids.add(data, root, {repo_id, *earlier})
    past = Past(tuple(sorted(earlier - {repo_id})), (first, root, *git.other_work_trees(root)), git.made_at(root))
    shown = os.fsencode(first).decode(errors="replace")
    name = _bare_name(shown) if first == git.bare_repository(root) else os.path.basename(shown)
    return ProjectRef(derived_id("repository", repo_id), name or shown, repo_id, shown, past)


def _first_folder(root: str) -> str:
    """The one folder that stands for all the work trees of a repository."""
    if shared := git.jj_repository(root):
        return shared.removesuffix("/.jj/repo")
    return git.main_work_tree(root) or git.bare_repository(root) or root


def _bare_name(repository: str) -> str:
    """Both `shop.git` and `shop/.bare` are called `shop`."""
    above, name = os.path.split(repository)
    return os.path.basename(above) if name.startswith(".") else name.removesuffix(".git")
