"""What the configuration means for one project."""

import os
from dataclasses import dataclass, replace
from typing import Self

from livectx.core.clients import MARKERS
from livectx.core.project.configured import configured_projects
from livectx.core.settings.config import Config, ProjectConfig
from livectx.core.settings.exclusion import is_excluded
from livectx.core.sources.folders import MANAGED_MARKER
from livectx.core.sources.scan import Bounds


@dataclass(frozen=True)
class ProjectSettings:
    bounds: Bounds
    output: str | None = None
    exclude: tuple[str, ...] = ()
    off: frozenset[str] = frozenset()
    mirrors: tuple[str, ...] = ()
    review: str = "foreign"
    trusted_branches: tuple[str, ...] = ()
    is_worktree: bool = False
    """Whether its output and mirrors are those of another work tree's entry, which has `worktrees: true`."""

    @classmethod
    def of(cls, entry: ProjectConfig | None, config: Config, off: frozenset[str]) -> Self:
        """`entry` is the project's own under `projects`, as `resolve_entry` gives it. This does not use the disk."""
        review = config.review, config.trusted_branches
        if entry is None:
            return cls(Bounds(config.allow_outside, shared=config.share), None, config.exclude, off, (), *review)
        output = entry.output and os.path.normpath(os.path.join(entry.path, os.path.expanduser(entry.output)))
        bounds = Bounds(config.allow_outside, (output,) if output else (), entry.id, config.share)
        return cls(bounds, output, config.exclude, off, entry.mirrors, *review)

    @classmethod
    def find(cls, root: str, config: Config, off: frozenset[str]) -> Self:
        """This looks at the folder of every configured project, so the daemon does not use it."""
        return cls.of(configured_projects(config).get(root), config, off)

    def with_output(self, output: str | None) -> Self:
        """Write another output, and no mirrors. The configured output is still no source."""
        outputs = (*self.bounds.outputs, *filter(None, [output]))
        return replace(self, output=output, mirrors=(), bounds=replace(self.bounds, outputs=outputs))

    @property
    def markers(self) -> frozenset[str]:
        """The names by which a folder may hold rule files."""
        return MARKERS.union(self.bounds.shared, [MANAGED_MARKER])

    def excludes(self, folder: str) -> bool:
        return is_excluded(folder, self.exclude, self.off)
