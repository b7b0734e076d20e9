"""Which project a session is in. It changes only with a worktree, or when the project's folder goes."""

import os
import time
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace

from livectx.core import git
from livectx.core.clients.events import HookEvent, Moment
from livectx.core.delivery.hook import HookRequest
from livectx.core.project.places import folder_id
from livectx.core.rules.model import Launch
from livectx.core.sessions.state import Anchor, Session
from livectx.core.sessions.transitions import forked
from livectx.core.sources.disk import is_unicode, printable
from livectx.plumbing.errors import Problem
from livectx.text.paths import folders_down_to, is_within


class UnusableFolderError(Exception):
    """A session was started in a folder that cannot be served. The argument is the problem."""


def begins_session(event: HookEvent) -> bool:
    """Whether an event of an unknown session is worth following.

    An agent that never started and has no type is the client's own summariser.
    """
    is_summariser = bool(event.agent) and not event.agent_type and event.moment is not Moment.START
    return event.moment is not Moment.END and not is_summariser


def new_session(request: HookRequest, parent: Session | None) -> Session:
    client, event = request.client, request.event
    if parent and event.agent:
        root, launch = parent.project, parent.launch
    elif is_unicode(folder := os.path.realpath(event.folder)):
        root, launch = (
            git.project_root(folder),
            Launch(client.name, folder, client.settings_folder(request.environment), event.launch_extras),
        )
    else:
        raise UnusableFolderError(Problem(printable(folder), "is not served, since its name is not UTF-8"))
    session = Session(request.key, root, launch, _anchor(root), event.agent_type, began_at=time.time())
    return forked(session, parent) if parent and event.is_fork else session


def follow_worktree(session: Session, cwd: str) -> Session:
    """A `cd` changes nothing, unless it enters another worktree of the same repository."""
    if not os.path.isdir(session.project):
        return session
    if not session.anchor.folder_id:
        session = replace(session, anchor=_anchor(session.project))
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
    if around_cwd and git.repository(around_cwd) == session.anchor.repository:
        yield around_cwd
    # A worktree that was removed leaves its repository behind.
    if os.path.basename(session.anchor.repository) == ".git" and os.path.isdir(session.anchor.repository):
        yield os.path.dirname(session.anchor.repository)
    # A client may go on reporting the old name of a folder that was renamed.
    nearby = folders_down_to(cwd)
    with suppress(OSError), os.scandir(os.path.dirname(session.project)) as entries:
        nearby += [entry.path for entry in entries if entry.is_dir(follow_symlinks=False)]
    known = session.anchor.folder_id
    yield from (folder for folder in nearby if known and folder_id(folder) == known)
    yield around_cwd


def _moved(session: Session, root: str) -> Session:
    folder = os.path.normpath(os.path.join(root, os.path.relpath(session.launch.folder, session.project)))
    reached = session.context.reached

    def moved(paths: Sequence[str]) -> list[str]:
        return [root + path[len(session.project) :] for path in paths if is_within(path, session.project)]

    return replace(
        session,
        project=root,
        launch=session.launch._replace(folder=folder if os.path.isdir(folder) else root),
        touched=session.touched.extended(moved(session.touched.paths)),
        context=replace(session.context, reached=reached.extended(moved(reached.paths))),
        anchor=_anchor(root),
    )


def _anchor(root: str) -> Anchor:
    return Anchor(folder_id(root), git.repository(root) or "")
