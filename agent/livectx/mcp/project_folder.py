"""Which folder the MCP server takes for its project."""

import os

from livectx.core.sources.git import work_tree
from livectx.plumbing.errors import LivectxError


def project_folder(given: str | None, started_in: str) -> str:
    """`given` is the value of `--project`, which a client may have left empty or with its variable unexpanded.

    A client that needs that option may start the server anywhere, so where it started counts only in a repository.
    """
    if given is None:
        return started_in
    if os.path.isabs(folder := os.path.expanduser(given)) and os.path.isdir(folder):
        return os.path.realpath(folder)
    if work_tree(started_in) not in (None, os.path.realpath(os.path.expanduser("~"))):
        return started_in
    raise LivectxError(
        f"livectx cannot tell which project this is, since `--project` is {given!r} and not a folder's absolute path. "
        "The user can open a folder in the editor, and restart the MCP server."
    )
