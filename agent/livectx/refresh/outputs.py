"""A project's output file and mirrors: what has been written, what went wrong, and when to try again."""

import math
import os
import time

from livectx.backoff import Backoff
from livectx.errors import LivectxError
from livectx.problems import Problem
from livectx.project.worker import ProjectWorker
from livectx.refresh.mirrors import sync_mirrors
from livectx.refresh.output_file import write_output
from livectx.rules.model import RuleSet
from livectx.sources.scan import shown_path

_FIRST_RETRY_SECONDS = 1
_LONGEST_RETRY_SECONDS = 60


class Outputs:
    """Has the project's worker write its files, and keeps the outcome on the event loop."""

    def __init__(self, worker: ProjectWorker) -> None:
        self.failure: Problem | None = None
        self.retry_at = -math.inf
        self.mirror_retry_at = math.inf
        self.news: dict[str, object] = {}
        """For the metadata of the next refresh."""
        self._worker = worker
        self._output_backoff = Backoff(_FIRST_RETRY_SECONDS, _LONGEST_RETRY_SECONDS)
        self._mirror_backoff = Backoff(_FIRST_RETRY_SECONDS, _LONGEST_RETRY_SECONDS)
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
            for copy in await self._worker.run_unless_stuck(lambda _: [c for c in copies if not os.path.exists(c)]):
                self._hand_edits.pop(copy, None)

    async def mirror(self, rule_set: RuleSet) -> None:
        self._mirrored = rule_set
        self._mirror_problems, failed = await self._worker.run(lambda project: sync_mirrors(project, rule_set.managed))
        if not failed:
            self.mirror_retry_at = math.inf
            self._mirror_backoff.reset()
        elif not time.monotonic() < self.mirror_retry_at < math.inf:
            self.mirror_retry_at = time.monotonic() + self._mirror_backoff.next_pause()

    async def write(self, rule_set: RuleSet) -> None:
        await self.mirror(rule_set)
        if output := self._worker.settings.output:
            name = shown_path(output, self._worker.root)
            try:
                aside = await self._worker.run(lambda project: write_output(output, project.root, rule_set))
            except LivectxError as error:
                self.failure = Problem(name, f"cannot be written: {error}")
                self.retry_at = time.monotonic() + self._output_backoff.next_pause()
                return
            if aside:
                self.news["edited_output_copied_to"] = str(aside)
                self._hand_edits[str(aside)] = Problem(name, f"was edited by hand; that is now in {aside.name}")
        self.failure = None
        self._output_backoff.reset()
