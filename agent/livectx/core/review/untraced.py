"""Which changes are the user's own where git is missing or refuses the repository. All the others wait."""

import os

from livectx.core import git
from livectx.core.review.assistant_calls import ChangeTime
from livectx.core.review.commits import USUAL_BRANCHES


def is_users_own(path: str, tree: str, reviewed_at: float, *, is_first_sight: bool) -> bool:
    """Some other git may still work there, as an editor's does, or the host's outside a container.

    `reviewed_at` is when the project was first read, or when the user last accepted a change.
    """
    folder = git.own_folder(tree)
    if is_first_sight and git.first_line(f"{folder}/HEAD").removeprefix("ref: refs/heads/") in USUAL_BRANCHES:
        return True
    try:
        # Every command that writes to the work tree makes a lock in that folder.
        git_ran_at = os.path.getmtime(folder)
    except OSError:
        return False
    return git_ran_at < min(reviewed_at, ChangeTime.of(path).made)
