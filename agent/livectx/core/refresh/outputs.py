"""A project's output file and mirrors: what has been written, what went wrong, and when to try again."""

import math
import os
import time
from functools import partial

from livectx.core.project.worker import ProjectWorker
from livectx.core.refresh.mirrors import Plan, sync_mirrors
from livectx.core.refresh.output_file import write_output
from livectx.core.rules.model import RuleSet
from livectx.core.sources.scan import shown_path
from livectx.core.store.projects import MIRRORS
from livectx.plumbing.errors import LivectxError, Problem
from livectx.plumbing.retries import Backoff
from livectx.plumbing.workers import SerialWorker

_PATIENCE_WITH_THE_DISK = 5


class Outputs:
    """Writes a project's files, and keeps the outcome on the event loop.

    It has a worker of its own, since a write waits for the disk, and the project's hooks must not wait with it.
    """

    def __init__(self, worker: ProjectWorker) -> None:
        self.failure: Problem | None = None
        self.retry_at = -math.inf
        self.mirror_retry_at = math.inf
        self.news: dict[str, object] = {}
        """For the metadata of the next refresh."""
        self.writer = SerialWorker("outputs", patience=_PATIENCE_WITH_THE_DISK)
        self._worker = worker
        self._output_backoff = Backoff(first=1, longest=60)
        self._mirror_backoff = Backoff(first=1, longest=60)
        self._hand_edits: dict[str, Problem] = {}
        self._mirrored: RuleSet | None = None
        self._mirror_problems: list[Problem] = []

    @property
    def problems(self) -> list[Problem]:
        return [*filter(None, [self.failure]), *self._hand_edits.values(), *self._mirror_problems]

    @property
    def mirrors_unchecked(self) -> bool:
        """A mirror that is edited or deleted changes no rule, but brings a new read.

        A program that closes a file brings none, so a mirror that could not be written is tried again in time.
        """
        if self.mirror_retry_at <= time.monotonic():
            return True
        return bool(self._worker.settings.mirrors) and self._worker.snapshot.rule_set is not self._mirrored

    async def check_hand_edits(self) -> None:
        """A hand edit stays a problem until the user has removed its copy."""
        if copies := list(self._hand_edits):
            for copy in await self.writer.run_unless_stuck(lambda: [c for c in copies if not os.path.exists(c)]):
                self._hand_edits.pop(copy, None)

    async def mirror(self, rule_set: RuleSet) -> None:
        self._mirrored = rule_set
        plan = await self._worker.run(Plan.of)
        failed = frozenset[str]()
        if not (plan.wanted or plan.former) or await self._is_removed_worktree():
            self._mirror_problems = []
        else:
            self._mirror_problems, failed = await self.writer.run(partial(sync_mirrors, plan, rule_set.managed))
            # A kind that could not be cleared away is remembered until it has been.
            await self._worker.run(lambda project: project.record.set(MIRRORS, plan.wanted | failed))
        if not failed:
            self.mirror_retry_at = math.inf
            self._mirror_backoff.reset()
        elif not time.monotonic() < self.mirror_retry_at < math.inf:
            self.mirror_retry_at = time.monotonic() + self._mirror_backoff.next_pause()

    async def write(self, rule_set: RuleSet) -> None:
        await self.mirror(rule_set)
        if (output := self._worker.settings.output) and not await self._is_removed_worktree():
            name = shown_path(output, self._worker.root)
            try:
                aside = await self.writer.run(partial(write_output, output, self._worker.root, rule_set))
            except LivectxError as error:
                self.failure = Problem(name, f"cannot be written: {error}")
                self.retry_at = time.monotonic() + self._output_backoff.next_pause()
                return
            if aside:
                self.news["edited_output_copied_to"] = str(aside)
                self._hand_edits[str(aside)] = Problem(name, f"was edited by hand; that is now in {aside.name}")
        self.failure = None
        self._output_backoff.reset()

    async def _is_removed_worktree(self) -> bool:
        link_to_git = os.path.join(self._worker.root, ".git")
        return self._worker.settings.is_worktree and not await self.writer.run(partial(os.path.exists, link_to_git))
