"""Hooks that come together share one check of the files. No hook can arrange these orders, so they use `Project`."""

import time

from livectx.core.project.project import LONGEST_WAIT_SECONDS, Project
from livectx.core.project.settings import ProjectSettings
from livectx.core.sources.scan import Bounds
from livectx.core.store.database import Database
from support.waiting import until


def test_a_read_that_was_kept_waiting_does_not_share_a_check_that_gave_up_early(box):
    box.write("CLAUDE.md", "Use tabs.")
    settings = ProjectSettings(Bounds())
    project = Project(str(box.project), settings, [], Database())
    assert project.read().rules[0].text == "Use tabs."
    earlier = time.monotonic()
    until(lambda: time.monotonic() > earlier + LONGEST_WAIT_SECONDS)
    box.write("CLAUDE.md", "")
    later = time.monotonic()
    # The earlier hook's time is up, so it leaves the emptied file for a save in progress.
    project.read(asked=earlier)
    until(lambda: time.monotonic() > later + LONGEST_WAIT_SECONDS)
    assert not any(rule.text for rule in project.read(asked=later).rules)
