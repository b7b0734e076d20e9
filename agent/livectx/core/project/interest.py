"""Which changes on disk may matter to a project's rules."""

import os
from typing import NamedTuple, Self

from livectx.core.clients import MARKERS
from livectx.core.sources.disk import Disk
from livectx.text.paths import folders_down_to


class Interest(NamedTuple):
    """The folders that a scan looked into, and the names in them that it looked for."""

    folders: frozenset[str] = frozenset()
    names: frozenset[str] = frozenset()
    listed: frozenset[str] = frozenset()
    """The folders in which every name matters."""
    paths: frozenset[str] = frozenset()
    """Every file and folder that it looked at, present or not."""

    @classmethod
    def of(cls, disk: Disk) -> Self:
        paths = (*disk.probes, *disk.targets)
        folders = {path.rpartition("/")[0] or "/" for path in paths} | disk.listed
        names = {path.rpartition("/")[2] for path in paths}
        names.update(os.path.basename(above) for folder in folders for above in folders_down_to(folder))
        return cls(
            frozenset(folders), frozenset(names) | MARKERS, frozenset(disk.listed), frozenset((*paths, *disk.listed))
        )

    def covers(self, path: str) -> bool:
        # By name, since a folder that is reached through a link may report under either path.
        folder, _, name = path.rpartition("/")
        return name in self.names or folder in self.listed
