"""The folders in which a session works, and so those in which a nested file may apply to it."""

import os
from collections.abc import Iterable
from dataclasses import replace

from livectx.clients.events import HookEvent, Moment
from livectx.clients.mentions import PathFinder
from livectx.project.settings import ProjectSettings
from livectx.sessions.state import Session
from livectx.text.paths import folders_down_to, is_within


def with_working_folders(
    event: HookEvent, session: Session, finder: PathFinder, settings: ProjectSettings
) -> HookEvent:
    """Add the folders in which the event's calls run to the paths that it names.

    Codex gives a command's `workdir` as the event's own folder. Only shared files are worth a search for a `cd`.
    """
    if not event.calls or (finder.real_cwd == session.launch.folder and not settings.bounds.shared):
        return event
    folders = [finder.real_cwd]
    if settings.bounds.shared:
        folders += (folder for call in event.calls for folder in finder.working_folders(call.given))
    new = [one for one in folders if is_within(one, session.project) and not is_within(session.launch.folder, one)]
    return replace(event, named=(*event.named, *new)) if new else event


def folders_to_search(
    event: HookEvent, session: Session, settings: ProjectSettings, opened_earlier: Iterable[str] | None = None
) -> set[str]:
    """Return those that may hold a nested file which is new. Its guards hold before the client has loaded it.

    `opened_earlier` is given if events of the session may have been missed.
    """
    coming = (*event.named, f"{event.cwd}/") if event.moment is Moment.BEFORE_TOOL else ()
    paths, top = (*event.opened, *coming, *(opened_earlier or ())), session.launch.folder
    if settings.bounds.shared:
        # A shared file comes for any path that is named, which may be its folder itself, anywhere in the project.
        touched = () if opened_earlier is None else session.touched.paths
        paths = (*paths, *(f"{path}/" for path in (*event.named, *event.perhaps_opened, *touched)))
        top = session.project
    parents = {os.path.dirname(path) for path in paths if is_within(path, top) and path != top}
    return {folder for parent in parents for folder in folders_down_to(parent, top)}
