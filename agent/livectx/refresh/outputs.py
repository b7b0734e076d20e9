"""A project's output file and mirrors: what has been written, what went wrong, and when to try again."""

import asyncio
import math
import os
import time

from livectx.errors import LivectxError
from livectx.problems import Problem
from livectx.project.project import Project
from livectx.refresh.mirrors import sync_mirrors
from livectx.refresh.output_file import write_output
from livectx.rules.model import RuleSet
from livectx.sources.files import shown_path

_RETRY_SECONDS = (1, 2, 5, 15, 60)


class Outputs:
    def __init__(self, project: Project) -> None:
        self.failure: Problem | None = None
        self.retry_at = -math.inf
        self.mirror_retry_at = math.inf
        self.news: dict[str, object] = {}
        """For the metadata of the next refresh."""
        self._project, self._failures = project, 0
        self._hand_edits: dict[str, Problem] = {}
        self._mirrored: RuleSet | None = None
        self._mirror_problems: list[Problem] = []
        self._mirror_failures = 0

    @property
    def problems(self) -> list[Problem]:
        # A hand edit stays a problem until its copy has been dealt with.
        edits = (problem for copy, problem in self._hand_edits.items() if os.path.exists(copy))
        return [*filter(None, [self.failure]), *edits, *self._mirror_problems]

    @property
    def mirrors_unchecked(self) -> bool:
        """A mirror that is edited or deleted changes no rule, but brings a new read.

        A program that closes a file brings none, so a mirror that could not be written is tried again in time.
        """
        if self.mirror_retry_at <= time.monotonic():
            return True
        return bool(self._project.settings.mirrors) and self._project.rule_set is not self._mirrored

    async def mirror(self, rule_set: RuleSet) -> None:
        self._mirrored = rule_set
        self._mirror_problems, failed = await asyncio.to_thread(sync_mirrors, self._project, rule_set.managed)
        if not failed:
            self.mirror_retry_at, self._mirror_failures = math.inf, 0
        elif not time.monotonic() < self.mirror_retry_at < math.inf:
            self.mirror_retry_at = _next_attempt(self._mirror_failures)
            self._mirror_failures += 1

    async def write(self, rule_set: RuleSet) -> None:
        await self.mirror(rule_set)
        if output := self._project.settings.output:
            name = shown_path(output, self._project.root)
            try:
                aside = await asyncio.to_thread(write_output, output, self._project.root, rule_set)
            except LivectxError as error:
                self.failure = Problem(name, f"cannot be written: {error}")
                self.retry_at = _next_attempt(self._failures)
                self._failures += 1
                return
            if aside:
                self.news["edited_output_copied_to"] = str(aside)
                self._hand_edits[str(aside)] = Problem(name, f"was edited by hand; that is now in {aside.name}")
        self.failure, self._failures = None, 0


def _next_attempt(earlier_failures: int) -> float:
    return time.monotonic() + _RETRY_SECONDS[min(earlier_failures, len(_RETRY_SECONDS) - 1)]
