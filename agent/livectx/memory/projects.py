"""Which project a name stands for, and under which ids its notes are.

A project that was made by name or by an import belongs to no repository. It can be searched from all of them, and its
notes arrive unasked in none.
"""

import sqlite3
from typing import NamedTuple

from livectx.core import git
from livectx.memory.excluded import Exclusions
from livectx.memory.rows import Writer
from livectx.memory.schema import stamp
from livectx.plumbing.errors import LivectxError
from livectx.text.measure import digest
from livectx.text.paths import is_within

EVERY_PROJECT = "*"


class Past(NamedTuple):
    """What tells which other ids a project has had on this machine."""

    repo_ids: tuple[str, ...] = ()
    folders: tuple[str, ...] = ()
    """Where its repository and its work trees are."""
    made_at: float | None = None
    """When its repository was made."""


class ProjectRef(NamedTuple):
    id: int
    name: str
    repo_id: str | None = None
    location: str | None = None
    past: Past = Past()
    exclusions: Exclusions = Exclusions()
    """What is kept from whoever works in it."""


def derived_id(*parts: str) -> int:
    """The same on every machine, and of at most 53 bits."""
    return int(digest(*parts), 16) >> 11


def all_ids(connection: sqlite3.Connection, project: ProjectRef) -> list[int]:
    """The project's id, and then the earlier ones under which it may have notes."""
    statement = """SELECT id, repo_id, location, created_at,
            EXISTS (SELECT 1 FROM _lx_versions
                WHERE tbl = 'timeline_projects' AND key = json_array(p.id) AND NOT remote) AS is_from_here
        FROM timeline_projects p WHERE repo_id IS NOT NULL AND id != ? AND typeof(id) = 'integer'"""
    rows = connection.execute(statement, (project.id,)) if project.past.folders else ()
    earlier = [row["id"] for row in rows if _is_earlier(row, project.past)]
    # A fork counts the id of its upstream among its own, and that project may be excluded.
    hidden = hidden_from(connection, project) if earlier else ()
    return [project.id, *(number for number in earlier if number not in hidden)]


def hidden_from(connection: sqlite3.Connection, here: ProjectRef) -> frozenset[int]:
    """The excluded projects. Clones share one id, so a clone that is not excluded keeps all their notes."""
    return here.exclusions.project_ids(connection) - {here.id}


def _is_earlier(row: sqlite3.Row, past: Past) -> bool:
    location, is_by_path = str(row["location"]), str(row["repo_id"]).startswith("local_")
    if row["repo_id"] in past.repo_ids:
        # After a rename, another repository in the old place has that id.
        return not is_by_path or location in past.folders or not git.repository(location)
    # Another machine, or this one before the repository was made, may have had some other project at the same path.
    if not row["is_from_here"] or past.made_at is None:
        return False
    if str(row["created_at"]) < stamp(past.made_at):
        return False
    # Earlier versions took each subfolder of a jj workspace for a project.
    workspaces = (folder for folder in past.folders if is_within(location, folder) and git.jj_repository(folder))
    return location in past.folders or (is_by_path and any(git.project_root(location) == one for one in workspaces))


def project_named(connection: sqlite3.Connection, name: str | None, here: ProjectRef) -> ProjectRef:
    if not name or name in (here.name, str(here.id)):
        return here
    statement = "SELECT id, name FROM timeline_projects WHERE name = ?1 OR id = ?1 OR repo_id = ?1"
    found = connection.execute(statement, (name,)).fetchall()
    hidden = hidden_from(connection, here)
    if found and not (found := [row for row in found if row[0] not in hidden]):
        raise LivectxError(f"The project {name!r} is excluded from livectx, so its notes cannot be used.")
    if len(found) > 1:
        raise LivectxError(
            f"Several projects are named {name!r}; give one id of {', '.join(str(p[0]) for p in found)}."
        )
    return ProjectRef(*found[0]) if found else ProjectRef(derived_id("name", name), name)


def ensure(writer: Writer, project: ProjectRef) -> int:
    row = {"id": project.id, "name": project.name, "repo_id": project.repo_id, "location": project.location}
    writer.put("timeline_projects", row, replacing=False)
    return project.id
