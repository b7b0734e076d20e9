"""Where a rule file's imports and links may lead. A repository may come from anyone, so its files stay inside it."""

import os
from collections.abc import Callable, Iterable

from livectx.core import git
from livectx.text.paths import folders_down_to, is_within

_MARKDOWN = (".md", ".mdc", ".markdown", ".cursorrules")

AllowedFolders = tuple[str, ...] | None
"""The folders that a file must really lie in, or None for anywhere."""


def is_allowed(real_path: str, folders: AllowedFolders) -> bool:
    """A repository's `.git` is outside it, since its configuration may hold a password."""
    if folders is None:
        return True
    return any(is_within(real_path, top) and "/.git/" not in f"/{real_path[len(top) :].lower()}/" for top in folders)


class FolderFinder:
    """Finds them during one scan. An `owner` is the folder whose rule it is, or None for the user's own."""

    def __init__(self, root: str, allow_outside: tuple[str, ...], has_rules: Callable[[str], bool]) -> None:
        self._root, self._allow_outside, self._has_rules = root, allow_outside, has_rules
        self._home = os.path.realpath(os.path.expanduser("~"))
        self._tops: dict[tuple[str, ...], str | None] = {}

    def for_folder(self, owner: str | None, others: Iterable[str] = ()) -> AllowedFolders:
        """The innermost repository counts, among that of the owner and those of the other folders."""
        if owner is None:
            return None
        if (folders := (owner, *others)) not in self._tops:
            self._tops[folders] = self._innermost_repository(*folders)
        return (top, *self._allow_outside) if (top := self._tops[folders]) else None

    def for_file(self, owner: str | None, path: str, importers: Iterable[str]) -> AllowedFolders:
        allowed = self.for_folder(owner, (file.rpartition("/")[0] for file in (*importers, path)))
        if allowed or owner is None or is_within(self._home, owner):
            return allowed
        # A file above the root may be the user's or an archive's, so outside its folder it gets only Markdown.
        real_path = os.path.realpath(path)
        return (real_path,) if real_path.lower().endswith(_MARKDOWN) else (owner, *self._allow_outside)

    def _innermost_repository(self, owner: str, *others: str) -> str | None:
        top = self._root if is_within(owner, self._root) else None
        for tree in (git.work_tree(os.path.realpath(folder or "/")) for folder in (owner, *others)):
            if tree and (top is None or is_within(tree, top)):
                top = tree
        return self._project_of(owner) if top == self._root else top

    def _project_of(self, owner: str) -> str:
        """A root that is no repository may be a mere place, such as `~/Downloads`, with an unpacked archive in it.

        A folder's project is then the outermost one around it that has rules of its own. The home is never one.
        """
        root = self._root
        is_repository = git.work_tree(root) == root or git.is_jj_workspace(root)
        if not is_within(owner, root) or (is_repository and not is_within(self._home, root)):
            return root
        above = (folder for folder in folders_down_to(owner, root)[:-1] if not is_within(self._home, folder))
        return next(filter(self._has_rules, above), owner)
