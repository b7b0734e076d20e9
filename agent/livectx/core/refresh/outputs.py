"""A project's output file and mirrors: what has been written, what went wrong, and when to try again."""

import math
import os
import time
from functools import partial
from pathlib import Path

from livectx.core.clients import NATIVE_NAMES
from livectx.core.project.worker import ProjectWorker
from livectx.core.refresh.mirrors import Plan, sync_mirrors
from livectx.core.rules.document import is_as_written, is_generated, is_untouched, render_document
from livectx.core.rules.model import RuleSet
from livectx.core.sources.links import leaves_project
from livectx.core.sources.scan import shown_path
from livectx.core.store.projects import MIRRORS
from livectx.plumbing.atomic import bytes_if_present, free_name, replace_if_unchanged, write_atomically
from livectx.plumbing.errors import LivectxError, Problem
from livectx.plumbing.retries import Backoff
from livectx.plumbing.workers import SerialWorker
from livectx.text.markdown import with_line_feeds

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


def write_output(output: str, root: str, rule_set: RuleSet) -> Path | None:
    """Bring the file up to date, harming nothing of the user's. If a hand edit was set aside, return where it went."""
    path = Path(os.path.realpath(output))
    if leaves_project(output, root):
        raise LivectxError("a link leads it out of the project or into `.git`; remove the link or name another output")
    if not os.path.isdir(root):
        raise LivectxError("the project's folder does not exist")
    if os.path.lexists(path) and not path.is_file():
        raise LivectxError("something that is not a regular file is in its place")
    try:
        return _replace(path, render_document(rule_set), root)
    except OSError as error:
        raise LivectxError(error.strerror) from None


def _replace(path: Path, document: str, root: str) -> Path | None:
    before, aside, after = bytes_if_present(path), None, document.encode()
    if before == after:
        return None
    if before is not None and not is_as_written(before):
        present = with_line_feeds(before.decode("utf-8-sig", errors="replace"))
        if present == document:
            return None
        if path.name in NATIVE_NAMES and not is_generated(present):
            raise LivectxError("that file is a source of rules; name another output")
        if present and not is_untouched(present):
            # The name does not end in `.md`, so that no client takes the copy for a rule.
            write_atomically(aside := free_name(path, "edited"), before, root=root)
    try:
        replace_if_unchanged(path, before, after, root=root)
    except OSError:
        # The edit is still in its place, and each further attempt would leave one more copy.
        if aside:
            aside.unlink()
        raise
    return aside
