"""What git says about a folder: its work tree, its repository and its remote."""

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
    folder = os.path.join(root, ".git")
    if pointer := _first_line(folder).removeprefix("gitdir: "):
        folder = os.path.join(root, pointer)
        folder = os.path.join(folder, _first_line(os.path.join(folder, "commondir")))
    return os.path.realpath(folder) if os.path.isdir(folder) else None


def config_file(root: str) -> str:
    """Where the repository's remotes are, or would be after `git init`."""
    return os.path.join(repository(root) or f"{root}/.git", "config")


def main_work_tree(root: str) -> str | None:
    shared = repository(root)
    if shared and os.path.basename(shared) == ".git" and os.path.dirname(shared) != root:
        return os.path.dirname(shared)
    return None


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
