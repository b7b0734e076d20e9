"""The followed repositories, as a source of rules."""

import asyncio
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from loguru import logger

from livectx.core.rules.model import FOLLOWED_PREFIX, MOST_RULES, Rule
from livectx.core.services import Health, Listeners, health_of
from livectx.core.settings.config import Config
from livectx.core.sources.building import RuleLocation
from livectx.core.sources.folders import rule_from_markdown
from livectx.core.sources.followed import Fetched, Followed, followed_in
from livectx.core.sources.scan import Scan
from livectx.core.sources.source import Source
from livectx.plumbing.errors import LivectxError, Problem
from livectx.plumbing.home import Home
from livectx.plumbing.tasks import wait_for_alarm

_PAUSE_SECONDS = 55


class FollowedSource(Source):
    """Keeps a copy of each followed repository's rules. Projects notice a new copy as they do any file."""

    name, prefix = "followed repositories", FOLLOWED_PREFIX

    def __init__(self, home: Home, config: Config) -> None:
        self.listeners = Listeners()
        self._home, self._followed = home, tuple(followed_in(home, config.follow))
        self._commits: dict[Followed, str] = {}
        self._failures: dict[Followed, Problem] = {}
        self._alarm = asyncio.Event()

    def revision(self) -> object:
        return self._followed

    def rules(self, scan: Scan) -> Iterator[Rule]:
        for followed in self._followed:
            copy = scan.memo(_copy, followed.copy, scan.disk.probe(str(followed.copy)))
            scan.commits[followed.name] = copy.commit
            for path, fault in copy.faults.items():
                scan.report(f"{followed.name}/{path}".rstrip("/"), fault)
            for path, text in copy.texts.items():
                if not scan.room:
                    scan.report(followed.name, f"is past the limit of {MOST_RULES:,} rules")
                    break
                scan.count(origin := f"{followed.name}/{path}")
                if rule := rule_from_markdown(scan, RuleLocation(origin, None, None, personal=True), text):
                    yield rule

    def commits(self) -> list[str]:
        return [self._commits.get(followed, "") for followed in self._followed]

    async def configure(self, config: Config) -> None:
        if (wanted := tuple(followed_in(self._home, config.follow))) != self._followed:
            self._followed = wanted
            self.listeners.tell()
            self.look_again()

    async def run(self) -> None:
        while True:
            await self.fetch_now()
            await wait_for_alarm(self._alarm, _PAUSE_SECONDS if self._followed else None)

    def look_again(self) -> None:
        self._alarm.set()

    async def fetch_now(self) -> None:
        before = (self.commits(), self.problems())
        await asyncio.gather(*map(self._fetch, self._followed))
        if before != (self.commits(), self.problems()):
            self.listeners.tell()

    def problems(self) -> list[Problem]:
        return [self._failures[followed] for followed in self._followed if followed in self._failures]

    def health(self) -> list[Health]:
        return [
            health_of(followed.name, followed in self._failures, commit and f"at {commit[:7]}", unwell="unreachable")
            for followed, commit in zip(self._followed, self.commits(), strict=True)
        ]

    def status(self) -> dict[str, Any]:
        return {"follow": [{"name": one.name, "commit": self._commits.get(one)} for one in self._followed]}

    async def _fetch(self, followed: Followed) -> None:
        from livectx.core.sources.git_fetch import fetch

        try:
            self._commits[followed] = (await fetch(followed)).commit
        except LivectxError as error:
            message = f"cannot be fetched ({error}); its last good rules stay in force"
            self._failures[followed] = Problem(followed.name, message)
        else:
            if self._failures.pop(followed, None):
                logger.info("{} can be fetched again", followed.name)


def _copy(path: Path, signature: object) -> Fetched:
    """The signature is only there to make a changed file a new call."""
    return Fetched.load(path)
