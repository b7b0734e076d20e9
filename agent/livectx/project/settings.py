"""What the configuration means for one project."""

import os
from dataclasses import dataclass, replace
from typing import Self

from livectx.config import Config, ProjectConfig, is_excluded
from livectx.home import Home
from livectx.sources import git
from livectx.sources.files import Bounds
from livectx.sources.followed import followed_in


@dataclass(frozen=True)
class ProjectSettings:
    bounds: Bounds
    output: str | None = None
    id: str | None = None
    exclude: tuple[str, ...] = ()
    off: frozenset[str] = frozenset()
    mirrors: tuple[str, ...] = ()

    @classmethod
    def of(cls, root: str, home: Home, config: Config, off: frozenset[str]) -> Self:
        entry, output = configured_projects(config).get(root), None
        if entry and entry.output:
            output = os.path.normpath(os.path.join(entry.path, os.path.expanduser(entry.output)))
        outputs, followed = (output,) if output else (), tuple(followed_in(home, config.follow))
        bounds = Bounds(os.path.realpath(home.path) + "/rules", config.allow_outside, outputs, followed)
        return cls(bounds, output, entry.id if entry else None, config.exclude, off, entry.mirrors if entry else ())

    def with_output(self, output: str | None) -> Self:
        """Write another output, and no mirrors. The configured output is still no source."""
        outputs = (*self.bounds.outputs, *filter(None, [output]))
        return replace(self, output=output, mirrors=(), bounds=replace(self.bounds, outputs=outputs))

    def excludes(self, folder: str) -> bool:
        return is_excluded(folder, self.exclude, self.off)


def configured_projects(config: Config) -> dict[str, ProjectConfig]:
    return {git.project_root(entry.path): entry for entry in config.projects}
