"""Knowing what waits for review in the projects that are served, and announcing when that changes."""

import asyncio
from collections.abc import Callable

from livectx.core.corrections.proposals import Proposal, Proposals
from livectx.core.services import Service
from livectx.daemon.announcer import Announcer
from livectx.daemon.registry import Registry
from livectx.daemon.review_entries import ReviewEntry, entries_of, still_waiting
from livectx.plumbing.errors import LivectxError, Problem
from livectx.plumbing.grouping import grouped
from livectx.plumbing.home import Home


class ReviewService(Service):
    """Held changes come with each project's snapshot. Proposals are on disk, so it keeps them as last read."""

    name = "review"

    def __init__(self, home: Home, registry: Registry, announcer: Announcer, on_problems: Callable[[], None]) -> None:
        self.proposals = Proposals(home)
        self._registry, self._announcer, self._on_problems = registry, announcer, on_problems
        self._proposed: dict[str, list[Proposal]] = {}
        self._announced: dict[str, dict[str, ReviewEntry]] = {}
        self._problems: list[Problem] = []
        self._reading = asyncio.Lock()

    async def run(self) -> None:
        await self.read_proposals()
        await asyncio.gather(*map(self._registry.open_if_wanted, self._proposed))

    def problems(self) -> list[Problem]:
        return self._problems

    def proposals_on_disk(self) -> list[Proposal]:
        """This is for any thread but the event loop's. A damaged file is a problem, and held changes still show."""
        before = self._problems
        try:
            found, self._problems = self.proposals.all_waiting(), []
        except (LivectxError, OSError) as error:
            found, self._problems = [], [Problem("proposals", str(error))]
        if self._problems != before:
            self._on_problems()
        return found

    async def read_proposals(self) -> None:
        async with self._reading:
            self._proposed = grouped(await asyncio.to_thread(self.proposals_on_disk), lambda one: one.root)
        self.announce_changes()

    def entries(self, root: str) -> list[ReviewEntry]:
        """Return a project's entries as last read, or none if it is not served."""
        served = self._registry.find(root)
        return entries_of(served.worker.snapshot.rule_set, self._proposed.get(root, ())) if served else []

    def waiting(self, root: str) -> list[ReviewEntry]:
        return still_waiting(self.entries(root))

    def announce_changes(self) -> None:
        """A project that is let go is forgotten without an event, since what waits in it goes on waiting."""
        earlier = self._announced
        self._announced = {root: {one.id: one for one in self.waiting(root)} for root in self._registry.served}
        for root, now in self._announced.items():
            before = earlier.get(root, {})
            if now.keys() != before.keys():
                began = [entry for entry in now.values() if entry.id not in before]
                ended = [entry for entry in before.values() if entry.id not in now]
                self._announcer.review_changed(root, began, ended, len(now))
