"""Shared files: those that `share` names, which livectx gives to every client that does not load them by itself.

What a client loads by itself, directly, through a link or import, or as a copy, is left to it. Clients that follow no
imports are sent those of a shared file that they load. A mirror's block is left out, and so are files in folders of
dependencies, such as `node_modules` and `.venv`.
"""

import os
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from livectx.core.clients.native_files import Files, Loader, NativeFile
from livectx.core.rules.model import Launch
from livectx.text.imports import find_text_imports
from livectx.text.paths import folders_below, folders_down_to

# What a dependency's authors tell their own assistants is no rule of the project.
_INSTALLED_PACKAGES = frozenset({"node_modules", "bower_components", "site-packages", ".venv"})


@dataclass(frozen=True)
class SharedLoader(Loader):
    """Finds the shared files for one client, and follows their imports in the same way for all."""

    markers = ()
    names: tuple[str, ...]
    client_loader: Loader

    def native_files(self, launch: Launch, root: str, nested: Iterable[str], files: Files) -> Iterator[NativeFile]:
        """Those from the project's top down to the launch folder always apply, and any other in its own folder."""
        above = folders_down_to(launch.folder, root)
        others = (
            folder
            for folder in folders_below(root, nested)
            if folder not in above and _INSTALLED_PACKAGES.isdisjoint(folder[len(root) :].split("/"))
        )
        for folder in (*above, *others):
            for name in dict.fromkeys(self.names):
                if files.exists(path := os.path.join(folder, name)):
                    path = self.client_loader.in_place_of(path, files)
                yield NativeFile(path, folder, None if folder in above else folder, shared=True)

    def imports(self, text: str) -> tuple[str, ...]:
        return find_text_imports(text)

    def loads(self, file: NativeFile, real_path: str, launch: Launch) -> bool:
        return False
