"""What git says about a folder: its work tree, its repository and its remote."""

import glob
import os
import re
import subprocess
from pathlib import Path


def work_tree(folder: str) -> str | None:
    """The git work tree around a real, absolute path."""
    while not _is_work_tree(folder):
        if folder == "/":
            return None
        folder = os.path.dirname(folder)
    return folder


def project_root(folder: str | Path) -> str:
    real = os.path.realpath(folder)
    return work_tree(real) or real


def rules_root(path: str) -> str:
    """The project that a rule file or folder belongs to, also where there is no git to say."""
    folder = path if os.path.isdir(path) else os.path.dirname(path)
    return work_tree(folder) or re.sub(r"/\.(claude|livectx|cursor|github)(/.*)?$", "", folder) or "/"


def repository(root: str) -> str | None:
    """The folder that all the work trees of a repository share."""
    folder = own_folder(root)
    folder = os.path.join(folder, _first_line(os.path.join(folder, "commondir")))
    return os.path.realpath(folder) if os.path.isdir(folder) else None


def own_folder(root: str) -> str:
    """Where git keeps what belongs to this work tree alone, such as its `HEAD`."""
    return os.path.join(root, _first_line(os.path.join(root, ".git")).removeprefix("gitdir: ") or ".git")


def config_file(root: str) -> str:
    """Where the repository's remotes are, or would be after `git init`."""
    return os.path.join(repository(root) or f"{root}/.git", "config")


def main_work_tree(root: str) -> str | None:
    shared = repository(root)
    if shared and os.path.basename(shared) == ".git" and os.path.dirname(shared) != root:
        return os.path.dirname(shared)
    return None


def worktree_records(repository_folder: str) -> list[str]:
    """The folders in which git keeps what it knows of each added worktree."""
    return sorted(glob.glob(os.path.join(glob.escape(repository_folder), "worktrees", "*"), include_hidden=True))


def other_work_trees(root: str) -> list[str]:
    """The repository's other work trees that are there. Git writes the index of a new one after its files."""
    if (shared := repository(root)) is None:
        return []
    found = {main_work_tree(root)}
    for record in worktree_records(shared):
        if (pointer := _first_line(os.path.join(record, "gitdir"))) and os.path.exists(os.path.join(record, "index")):
            found.add(os.path.realpath(os.path.dirname(os.path.join(record, pointer))))
    # Another folder may have taken the place of one that was deleted.
    return sorted(folder for folder in found if folder and folder != root and repository(folder) == shared)


def remote_url(config: str) -> str | None:
    """The URL of `origin`, else `upstream`. Only the one file is read, so nothing in it can run."""
    if not os.path.isfile(config):
        return None
    for remote in ("origin", "upstream"):
        command = ["git", "config", "--file", config, "--get", f"remote.{remote}.url"]
        try:
            found = subprocess.run(command, capture_output=True, text=True, errors="replace", cwd="/", timeout=5)
        except (OSError, subprocess.TimeoutExpired):
            return None
        if url := found.stdout.strip():
            return url
    return None


def _is_work_tree(folder: str) -> bool:
    return os.path.exists(os.path.join(folder, ".git"))


def _first_line(path: str) -> str:
    if not os.path.isfile(path):
        return ""
    try:
        with open(path, "rb") as file:
            return os.fsdecode(file.readline(4096)).strip().replace("\0", "")
    except OSError:
        return ""
