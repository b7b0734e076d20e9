"""What a project takes over from other folders: the one that it was moved from, and its other work trees."""

import os
from collections.abc import Iterator

from livectx.core import git
from livectx.core.review.review import ReviewSetup
from livectx.core.store.database import Database
from livectx.core.store.moves import bring_here, roots_known_as
from livectx.core.store.projects import NESTED, ProjectRecord
from livectx.text.measure import digest
from livectx.text.paths import folders_below


def identity_of(root: str) -> str:
    """A work tree keeps this when it is moved within its file system. It is empty without git."""
    repository = git.identity(root) if git.work_tree(root) == root else None
    return f"{repository}/{os.path.basename(git.own_folder(root))}:{os.stat(root).st_ino}" if repository else ""


def origin_of(root: str) -> str:
    """The clones of one remote share this. A URL may hold a password, so it is hashed."""
    return digest(git.remote_url(git.config_file(root)) or repr(git.made_at(root)))


def folder_id(folder: str) -> str:
    """Any folder keeps this when it is renamed. It is empty for one that is not there."""
    try:
        status = os.stat(folder)
    except OSError:
        return ""
    return f"{status.st_dev}:{status.st_ino}"


def follow_move(database: Database, root: str, review: ReviewSetup | None) -> None:
    """If the project was moved here, bring along what is stored about it."""
    follow_repository(database, root, review)
    known = roots_known_as(database, identity) if (identity := identity_of(root)) else []
    # A folder that is mounted in two places has not moved.
    if known and identity not in map(identity_of, known):
        bring_here(database, identity, root, review.move_proposals if review else lambda old, new: None)
        if review:
            review.forget_decisions(f"{root}/.git")


def follow_repository(database: Database, root: str, review: ReviewSetup | None) -> None:
    """A worktree shares its repository's decisions, which move with the main work tree."""
    if (main := git.main_work_tree(root)) and not git.main_work_tree(main):
        follow_move(database, main, review)


def nested_in_other_work_trees(database: Database, root: str) -> Iterator[str]:
    """The folders that hold native files there, as they are named here."""
    for other in git.other_work_trees(root):
        nested = ProjectRecord(database, other).get(NESTED)
        yield from (root + folder.removeprefix(other) for folder in folders_below(other, nested))
