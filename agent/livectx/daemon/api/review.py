"""Routes that show what waits for review, and accept or reject it."""

from collections.abc import Callable
from typing import Annotated

from fastapi import APIRouter, Query, Response
from pydantic import Field

from livectx.core.corrections.proposals import Proposal, Proposals
from livectx.core.project.project import Project
from livectx.daemon.api.common import TheDaemon, in_project
from livectx.daemon.api.everyday import as_json
from livectx.daemon.api.history import ProjectRequest
from livectx.daemon.core import Daemon
from livectx.daemon.review_entries import PROPOSAL, ReviewEntry, entries_named, entries_of, still_waiting
from livectx.plumbing.errors import LivectxError
from livectx.text.json_text import Json

Ids = Annotated[list[str], Field(min_length=1)]

router = APIRouter()


class AcceptRequest(ProjectRequest):
    """This names a project, and entries by the starts of their ids. Without `ids` it means all that wait."""

    ids: Ids | None = None


class RejectRequest(ProjectRequest):
    """This names a project, and entries by the starts of their ids."""

    ids: Ids


@router.get("/v1/review")
async def review(daemon: TheDaemon, project: str, every: Annotated[bool, Query(alias="all")] = False) -> Response:
    """The held changes and proposals that wait, each with its diff. With `all`, the rejected changes too."""

    def report(found: Project) -> Json:
        entries = _read_entries(daemon, found)
        listed = entries if every else still_waiting(entries)
        return {
            "project": found.root,
            "entries": [entry.details() for entry in listed],
            "rejected": sum(entry.is_rejected for entry in entries),
        }

    return await as_json(await in_project(daemon, project, report))


@router.post("/v1/accept")
async def accept(daemon: TheDaemon, request: AcceptRequest) -> Response:
    """Let entries in. If an id names none, or several, nothing changes."""
    outcome = await _decide(daemon, request.project, request.ids, _accept)
    if outcome["entries"]:
        # Forced, so that outputs have followed by the time the user is told.
        await daemon.refresher.refresh([outcome["project"]], force=True)
    return await as_json(outcome)


@router.post("/v1/reject")
async def reject(daemon: TheDaemon, request: RejectRequest) -> Response:
    """Stop asking about entries. A rejected change stays held, and a rejected proposal is deleted."""
    return await as_json(await _decide(daemon, request.project, request.ids, _reject))


@router.post("/v1/proposed", status_code=204)
async def proposed(daemon: TheDaemon, request: ProjectRequest) -> None:
    """Say that a proposal was stored for a project, so that it is announced."""
    await daemon.ready.wait()
    await daemon.registry.open(await daemon.registry.root_of(request.project))
    await daemon.review.read_proposals()


async def _decide(
    daemon: Daemon,
    folder: str,
    ids: list[str] | None,
    decision: Callable[[Project, Proposals, list[ReviewEntry]], None],
) -> Json:
    # In one job, so that no read comes between finding the entries and deciding on them.
    def decide(project: Project) -> Json:
        entries = _read_entries(daemon, project)
        chosen = still_waiting(entries) if ids is None else entries_named(entries, ids)
        decision(project, daemon.review.proposals, chosen)
        held = {change.origin for change in project.rule_set.held_changes}
        return {
            "project": project.root,
            "state": project.rule_set.state,
            "version": project.rule_set.version,
            "entries": [entry.summary() | {"still_held": entry.origin in held} for entry in chosen],
            "waiting": len(project.rule_set.waiting) + len(_proposals_of(daemon, project)),
        }

    try:
        return await in_project(daemon, folder, decide)
    finally:
        await daemon.review.read_proposals()


def _read_entries(daemon: Daemon, project: Project) -> list[ReviewEntry]:
    return entries_of(project.read_for_review(), _proposals_of(daemon, project))


def _proposals_of(daemon: Daemon, project: Project) -> list[Proposal]:
    return [proposal for proposal in daemon.review.proposals_on_disk() if proposal.root == project.root]


def _accept(project: Project, proposals: Proposals, chosen: list[ReviewEntry]) -> None:
    # The held changes come first, since one of them may be to the file that a proposal is added to.
    accepted = [change.id for change in project.accept([entry.id for entry in chosen if entry.reason != PROPOSAL])]
    for entry in (entry for entry in chosen if entry.reason == PROPOSAL):
        project.read()
        try:
            path = proposals.accept(project.root, entry.id)
        except (LivectxError, OSError) as error:
            why = f"{entry.origin} cannot be written ({error.strerror})." if isinstance(error, OSError) else error
            others = f", after {', '.join(accepted)} had been" if accepted else ""
            raise LivectxError(f"The proposal {entry.id} could not be accepted{others}: {why}") from None
        project.accept_file(path)
        accepted.append(entry.id)


def _reject(project: Project, proposals: Proposals, chosen: list[ReviewEntry]) -> None:
    project.reject([entry.id for entry in chosen if entry.reason != PROPOSAL])
    for entry in chosen:
        if entry.reason == PROPOSAL:
            proposals.reject(project.root, entry.id)
