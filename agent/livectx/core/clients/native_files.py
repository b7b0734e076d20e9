"""The part of a client that says which files it loads by itself."""

import os
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import ClassVar, Protocol

from livectx.core.clients.values import Json
from livectx.core.rules.front_matter import FrontMatter
from livectx.core.rules.model import Launch


@dataclass(frozen=True)
class NativeFile:
    """A path at which a client looks for a file of rules, and how it would load that file."""

    path: str
    owner: str | None
    """The folder whose file it is, or None for the user's own. It decides how far links may reach."""
    nested_in: str | None = None
    """The folder that a session must touch for the file to load, unless it always loads."""
    glob_base: str | None = None
    """The folder that its globs count from, if it may have any."""
    live: bool = False
    displaced: bool = False
    """Whether the client would load it but for a mirror, so that livectx must send it."""
    importers: tuple[str, ...] = ()
    shared: bool = False
    """Whether it is read because of `share`, and not because the client looks for it."""


class Files(Protocol):
    """The disk, as a client's module sees it. Whatever is looked at is watched from then on."""

    def exists(self, path: str) -> bool: ...

    def first_of(self, folder: str, names: Iterable[str]) -> list[str]:
        """The path of the first of these names that the folder has, or nothing."""

    def holds_only_mirrors(self, path: str, owner: str) -> bool: ...

    def walk(self, folder: str, wanted: Callable[[str], bool], owner: str | None) -> Iterator[str]:
        """The files under a folder whose names are wanted, in a fixed order."""

    def settings(self, path: str) -> Json:
        """A JSON settings file; empty if there is none."""

    def is_work_tree(self, root: str) -> bool: ...

    def main_work_tree(self, root: str) -> str | None:
        """The repository's first work tree, if `root` is one that was added to it."""


class Loader(ABC):
    """Finds and reads native files in the way that a client does."""

    markers: ClassVar[tuple[str, ...]]
    """The names by which a folder may hold native files."""
    other_names: ClassVar[tuple[str, ...]] = ()
    """The names of files that it never loads below the launch folder. They are no reason to look into a folder."""
    globs_at_any_depth: ClassVar[bool] = False
    loads_scoped: ClassVar[bool] = True
    """Whether it can be counted on to load a nested file, or one with globs, when a tool opens a path in its scope."""
    native_cap: ClassVar[int | None] = None
    """The bytes after which it cuts a project's files off."""

    @abstractmethod
    def native_files(self, launch: Launch, root: str, nested: Iterable[str], files: Files) -> Iterator[NativeFile]:
        """The files that the client may load, in its order. `nested` is the folders that hold a marker."""

    def usual_extras(self) -> tuple[str, ...]:
        """The `extras` that the installed client will tell of, for reports that have no session to ask."""
        return ()

    def extra_for(self, path: str, launch: Launch) -> str | None:
        """What to add to the launch's `extras`, so that a file is found which the client says that it loaded."""
        return None

    def skips(self, launch: Launch, root: str, files: Files) -> Callable[[str], bool]:
        """Which paths the client's own settings keep it from loading."""
        return lambda path: False

    def in_place_of(self, path: str, files: Files) -> str:
        """The file that this client is to have instead of a shared one, which is usually that file itself."""
        return path

    def read(self, text: str, file: NativeFile) -> tuple[FrontMatter, str]:
        """A native file's settings, and its text without them."""
        return FrontMatter(), text

    def in_request(self, text: str) -> str:
        """What the client puts in a request of the text that `read` gives."""
        return text

    def imports(self, text: str) -> tuple[str, ...]:
        return ()

    def loads(self, file: NativeFile, real_path: str, launch: Launch) -> bool:
        """Whether the client can be counted on to load the file unasked. If not, livectx sends it."""
        return not file.displaced


def files_in(folders: Iterable[str], names: Sequence[str], *, nested: bool = False) -> Iterator[NativeFile]:
    """Those of each folder in turn. A nested file loads only once a session touches its folder."""
    for folder in folders:
        yield from (NativeFile(os.path.join(folder, name), folder, folder if nested else None) for name in names)


def is_markdown_name(name: str) -> bool:
    return name.endswith(".md")


def configured_names(settings_folders: Iterable[str], files: Files) -> list[str]:
    """The names in `context.fileName`, from the first of the folders whose `settings.json` has usable ones."""
    for folder in settings_folders:
        context = files.settings(f"{folder}/settings.json").get("context")
        given = context.get("fileName") if isinstance(context, dict) else None
        listed = given if isinstance(given, list) else [given]
        # A project's settings must not lead livectx to any file in the user's own folder.
        names = [name for name in listed if isinstance(name, str) and name.endswith(".md") and name.isprintable()]
        if names := [name for name in names if "/" not in name]:
            return list(dict.fromkeys(names))
    return []
