"""Which project a session is in. It changes only with a worktree, or when the project's folder goes."""

import os
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace

from livectx.sources import git
from livectx.store.session import Session
from livectx.text.paths import folders_down_to, is_within


def with_identity(session: Session) -> Session:
    """The session, with what it takes to find its project again under another name."""
    return replace(session, folder_id=_folder_id(session.project), repository=git.repository(session.project) or "")


def follow_worktree(session: Session, cwd: str) -> Session:
    """A `cd` changes nothing, unless it enters another worktree of the same repository."""
    root = git.work_tree(cwd)
    if root is None or root == session.project:
        return session
    repository = git.repository(root)
    return _moved(session, root) if repository and repository == git.repository(session.project) else session


def follow_removal(session: Session, cwd: str) -> Session:
    """For a session whose project's folder is no longer there."""
    root = next((folder for folder in _successors(session, cwd) if folder and os.path.isdir(folder)), None)
    return _moved(session, root) if root else session


def _successors(session: Session, cwd: str) -> Iterator[str | None]:
    around_cwd = git.work_tree(cwd)
    if around_cwd and git.repository(around_cwd) == session.repository:
        yield around_cwd
    # A worktree that was removed leaves its repository behind.
    if os.path.basename(session.repository) == ".git" and os.path.isdir(session.repository):
        yield os.path.dirname(session.repository)
    # A client may go on reporting the old name of a folder that was renamed.
    nearby = folders_down_to(cwd)
    with suppress(OSError), os.scandir(os.path.dirname(session.project)) as entries:
        nearby += [entry.path for entry in entries if entry.is_dir(follow_symlinks=False)]
    yield from (folder for folder in nearby if session.folder_id and _folder_id(folder) == session.folder_id)
    yield around_cwd


def _moved(session: Session, root: str) -> Session:
    folder = os.path.normpath(os.path.join(root, os.path.relpath(session.launch.folder, session.project)))

    def moved(paths: Sequence[str]) -> list[str]:
        return [root + path[len(session.project) :] for path in paths if is_within(path, session.project)]

    arrived = replace(
        session,
        project=root,
        launch=session.launch._replace(folder=folder if os.path.isdir(folder) else root),
        touched=session.touched.extended(moved(session.touched.paths)),
        reached=session.reached.extended(moved(session.reached.paths)),
    )
    return with_identity(arrived)


def _folder_id(folder: str) -> str:
    try:
        status = os.stat(folder)
    except OSError:
        return ""
    return f"{status.st_dev}:{status.st_ino}"
