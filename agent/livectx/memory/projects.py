"""Which project a folder, or a name, stands for."""

import os
import sqlite3
from typing import NamedTuple

from livectx.errors import LivectxError
from livectx.memory.rows import Writer
from livectx.sources import git
from livectx.sources.qdrant.source import ids_of
from livectx.text.measure import digest

EVERY_PROJECT = "*"


class ProjectRef(NamedTuple):
    """This identifies one project in the memory."""

    id: int
    name: str
    repo_id: str | None = None
    location: str | None = None


def derived_id(*parts: str) -> int:
    """The same on every machine, and of at most 53 bits."""
    return int(digest(*parts), 16) >> 11


def project_at(root: str, own_id: str | None) -> ProjectRef:
    """Clones share it by their remote, and worktrees also where there is none."""
    first = git.main_work_tree(root) or root
    repo_id, shown = ids_of(first, own_id)[0], os.fsencode(first).decode(errors="replace")
    return ProjectRef(derived_id("repository", repo_id), os.path.basename(shown) or shown, repo_id, shown)


def project_named(connection: sqlite3.Connection, name: str | None, here: ProjectRef) -> ProjectRef:
    if not name or name in (here.name, str(here.id)):
        return here
    statement = "SELECT id, name FROM timeline_projects WHERE name = ?1 OR id = ?1 OR repo_id = ?1"
    found = connection.execute(statement, (name,)).fetchall()
    if len(found) > 1:
        raise LivectxError(
            f"Several projects are named {name!r}; give one id of {', '.join(str(p[0]) for p in found)}."
        )
    return ProjectRef(*found[0]) if found else ProjectRef(derived_id("name", name), name)


def nearby(column: str = "project_id") -> str:
    """A condition with one parameter, a project's id: it holds for all but what belongs to other repositories."""
    others = "SELECT id FROM timeline_projects WHERE repo_id IS NOT NULL AND id != ?"
    return f"({column} IS NULL OR {column} NOT IN ({others}))"


def ensure(writer: Writer, project: ProjectRef) -> int:
    row = {"id": project.id, "name": project.name, "repo_id": project.repo_id, "location": project.location}
    writer.put("timeline_projects", row, replacing=False)
    return project.id
