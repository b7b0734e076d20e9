"""The folders in which a session works, and so those in which a nested file may apply to it."""

from collections.abc import Iterable
from dataclasses import replace

from livectx.clients.events import HookEvent
from livectx.clients.mentions import PathFinder
from livectx.sessions.state import Session
from livectx.text.paths import folders_down_to, is_within


def with_working_folders(event: HookEvent, session: Session, finder: PathFinder) -> HookEvent:
    """Add the folders in which the event's calls run to the paths that it names.

    Codex gives a command's `workdir` as the event's own folder.
    """
    folders = (finder.real_cwd, *(folder for call in event.calls for folder in finder.working_folders(call.given)))
    new = [one for one in folders if is_within(one, session.project) and not is_within(session.launch.folder, one)]
    return replace(event, named=(*event.named, *dict.fromkeys(new))) if new else event


def folders_to_search(event: HookEvent, session: Session, opened_earlier: Iterable[str] | None = None) -> set[str]:
    """Return those that may hold a rule file which is new. Its guards hold before the client has loaded it.

    `opened_earlier` is given if events of the session may have been missed.
    """
    earlier = () if opened_earlier is None else (*opened_earlier, *session.touched.paths)
    # A path that is named may itself be a folder.
    paths, top = (*event.opened, *event.named, *event.perhaps_opened, *earlier), session.project
    return {folder for path in paths if is_within(path, top) for folder in folders_down_to(path, top)}
