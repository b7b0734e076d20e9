"""Comparing absolute paths as text, without looking at the disk."""

from collections.abc import Iterable


def is_within(path: str, folder: str) -> bool:
    return path == folder or path.startswith(folder.rstrip("/") + "/")


def folders_below(top: str, folders: Iterable[str]) -> list[str]:
    return [folder for folder in folders if folder != top and is_within(folder, top)]


def folders_down_to(folder: str, top: str = "/") -> list[str]:
    """Return `top`, each folder between, and `folder`."""
    chain = [folder]
    while chain[-1] not in (top, "/"):
        chain.append(chain[-1].rpartition("/")[0].rstrip("/") or "/")
    return chain[::-1]
