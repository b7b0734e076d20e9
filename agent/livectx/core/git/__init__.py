"""What git's own files say about a folder: its work tree, its repository and its remote. A workspace of jj counts too.

`commands.py` has all that takes more than those files.
"""

import glob
import os
import re
import subprocess
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from livectx.text.measure import digest
from livectx.text.paths import is_within


def work_tree(folder: str) -> str | None:
    """The git work tree around a real, absolute path."""
    while not _is_work_tree(folder):
        # `//` is its own parent too.
        if folder == os.path.dirname(folder):
            return None
        folder = os.path.dirname(folder)
    return folder


def project_root(folder: str | Path) -> str:
    real = os.path.realpath(folder)
    return _project_around(real) or real


def _project_around(folder: str) -> str | None:
    """A branch could commit a `.jj` folder, so inside a git work tree one counts only if that tree is the home."""
    tree = work_tree(folder)
    if tree and tree != os.path.realpath(os.path.expanduser("~")):
        return tree
    inner = (str(one) for one in (Path(folder), *Path(folder).parents) if is_within(str(one), tree or "/"))
    return next(filter(is_jj_workspace, inner), tree)


def is_jj_workspace(folder: str) -> bool:
    return os.path.exists(os.path.join(folder, ".jj", "repo"))


def jj_repository(root: str) -> str | None:
    """The folder that all the workspaces of a jj repository share. In an added workspace, a file names it."""
    if _is_work_tree(root) or not is_jj_workspace(root):
        return None
    return os.path.realpath(os.path.join(root, ".jj", first_line(f"{root}/.jj/repo") or "repo"))


def superprojects(root: str) -> tuple[str, ...]:
    """The work tree of which this one is a submodule, then the one of which that is a submodule, and so on."""
    outer = work_tree(os.path.dirname(root)) if root != "/" and _is_work_tree(root) else None
    if outer is None:
        return ()
    modules = os.path.join(os.path.realpath(own_folder(outer)), "modules")
    # A repository that was there before `git submodule add` keeps its own `.git` folder.
    is_submodule = is_within(os.path.realpath(own_folder(root)), modules) or os.path.relpath(root, outer) in (
        entry.partition("\n")[2]
        for entry in _from_config(f"{outer}/.gitmodules", "-z", "--get-regexp", r"^submodule\..*\.path$").split("\0")
    )
    return (outer, *superprojects(outer)) if is_submodule else ()


def is_other_repository(folder: str, root: str) -> bool:
    """Whether a folder is the top of a work tree, and not of one that belongs to the root's own repository."""
    return _is_work_tree(folder) and repository(folder) != repository(root)


def rules_root(path: str) -> str:
    """The project that a rule file or folder belongs to, also where there is no git to say."""
    folder = path if os.path.isdir(path) else os.path.dirname(path)
    return _project_around(folder) or re.sub(r"/\.(claude|livectx|cursor|github)(/.*)?$", "", folder) or "/"


def repository(root: str) -> str | None:
    """The folder that all the work trees of a repository share."""
    folder = own_folder(root)
    folder = os.path.join(folder, first_line(os.path.join(folder, "commondir")))
    return os.path.realpath(folder) if os.path.isdir(folder) else None


def own_folder(root: str) -> str:
    """Where git keeps what belongs to this work tree alone, such as its `HEAD`."""
    return os.path.join(root, first_line(os.path.join(root, ".git")).removeprefix("gitdir: ") or ".git")


def config_file(root: str) -> str:
    """Where the repository's remotes are, or would be after `git init`."""
    if shared := jj_repository(root):
        return os.path.realpath(os.path.join(shared, "store", first_line(f"{shared}/store/git_target"), "config"))
    return os.path.join(repository(root) or f"{root}/.git", "config")


def main_work_tree(root: str) -> str | None:
    shared = repository(root)
    if shared and os.path.basename(shared) == ".git" and os.path.dirname(shared) != root:
        return os.path.dirname(shared)
    return None


def bare_repository(root: str) -> str | None:
    """The repository of a work tree, if it has no main work tree."""
    if (shared := repository(root)) is None or shared == os.path.join(root, ".git"):
        return None
    answers = (_from_config(f"{shared}/{name}", "--type=bool", "core.bare") for name in ("config", "config.worktree"))
    return shared if "true" in answers else None


def worktree_records(repository_folder: str) -> list[str]:
    """The folders in which git keeps what it knows of each added worktree."""
    return sorted(glob.glob(os.path.join(glob.escape(repository_folder), "worktrees", "*"), include_hidden=True))


def other_work_trees(root: str) -> list[str]:
    """The repository's other work trees that are there. Git writes the index of a new one after its files."""
    if (shared := repository(root)) is None:
        return []
    found = {main_work_tree(root)}
    for record in worktree_records(shared):
        if (pointer := first_line(os.path.join(record, "gitdir"))) and os.path.exists(os.path.join(record, "index")):
            found.add(os.path.realpath(os.path.dirname(os.path.join(record, pointer))))
    # Another folder may have taken the place of one that was deleted.
    return sorted(folder for folder in found if folder and folder != root and repository(folder) == shared)


def remote_url(config: str) -> str | None:
    """The URL of `origin`, else `upstream`."""
    return next(remote_urls(config), None)


def remote_urls(config: str) -> Iterator[str]:
    return filter(None, (_from_config(config, "--get", f"remote.{remote}.url") for remote in ("origin", "upstream")))


def made_at(root: str) -> float | None:
    """When the repository was made or cloned on this machine. Git writes its `description` then, and never again."""
    try:
        return os.path.getmtime(os.path.join(os.path.dirname(config_file(root)), "description"))
    except OSError:
        return None


def identity(root: str) -> str | None:
    """A repository keeps this when it is moved within its file system, and a new one in its place has another."""
    with suppress(OSError):
        if (time := made_at(root)) is not None:
            return digest(str(os.stat(os.path.dirname(config_file(root))).st_ino), repr(time))
    return None


def was_cloned(root: str) -> bool:
    return "\tclone: " in first_line(os.path.join(os.path.dirname(config_file(root)), "logs", "HEAD"))


def _from_config(config: str, *question: str) -> str:
    """Only the one file is read, so nothing in it can run."""
    if not os.path.isfile(config):
        return ""
    command = ["git", "config", "--file", config, *question]
    try:
        found = subprocess.run(command, capture_output=True, text=True, errors="replace", cwd="/", timeout=5)
    except (OSError, subprocess.TimeoutExpired):
        return ""
    return found.stdout.strip()


def _is_work_tree(folder: str) -> bool:
    return os.path.exists(os.path.join(folder, ".git"))


def first_line(path: str) -> str:
    if not os.path.isfile(path):
        return ""
    try:
        with open(path, "rb") as file:
            return os.fsdecode(file.readline(4096)).strip().replace("\0", "")
    except OSError:
        return ""
