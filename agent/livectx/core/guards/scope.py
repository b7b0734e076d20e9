"""Whether a path, a folder or a branch is one that a guard is about."""

from collections.abc import Callable, Sequence
from functools import lru_cache

from livectx.core.guards.guard import Guard, Surroundings
from livectx.core.rules.globs import Scope
from livectx.core.rules.marks import MOST_MARKS
from livectx.text.paths import is_within
from livectx.text.shell.invocations import fits


def concerns_file(guard: Guard, globs: tuple[str, ...], path: str, around: Surroundings) -> bool:
    """Without globs, any file that is the guard's business will do. A glob may name a path anywhere."""
    is_in_its_folder = guard.folder is not None and guard.folder != around.root and is_within(path, guard.folder)
    seen = around.in_project(path) or (path if globs or guard.rule.personal or is_in_its_folder else None)
    if not seen or (guard.rule.scope and not guard.rule.scope.matches(seen)):
        return False
    return not globs or matches_globs(guard, globs, seen, around.root, around.user_home)


def is_on_branch(guard: Guard, branch: Callable[[], str]) -> bool:
    return not guard.mark.branches or any(fits(pattern, branch()) for pattern in guard.mark.branches)


def matches_globs(guard: Guard, globs: tuple[str, ...], path: str, root: str, user_home: str) -> bool:
    """As in a rule's own globs, the last one that matches decides, and one that begins with `!` excludes."""
    return _matches_globs(globs, guard.folder, path, root, user_home)


# Guards often share their globs, and a session edits the same files again.
@lru_cache(maxsize=MOST_MARKS)
def _matches_globs(globs: tuple[str, ...], own_folder: str | None, path: str, root: str, user_home: str) -> bool:
    is_inside = is_within(path, root)
    for glob in reversed(globs):
        readings = _readings(glob.removeprefix("!"), own_folder, root, user_home, is_inside=is_inside)
        if any(scope.matches(path) for scope in readings):
            return not glob.startswith("!")
    return False


@lru_cache(maxsize=2 * MOST_MARKS)
def _readings(glob: str, own_folder: str | None, root: str, user_home: str, *, is_inside: bool) -> Sequence[Scope]:
    """A glob counts from the project, and from the folder that the guard's file is for. It may also be absolute."""
    for name, folder in (("~", user_home), (root, root), (user_home, user_home)):
        if glob.startswith(f"{name}/"):
            return [Scope(folder, (glob.removeprefix(name),))]
    if not is_inside:
        return [Scope("/", (glob,))] if glob.startswith("/") else []
    is_related = own_folder and (is_within(own_folder, root) or is_within(root, own_folder))
    folders = {root, own_folder if own_folder and is_related else root}
    return [Scope(folder, (glob,)) for folder in folders]
