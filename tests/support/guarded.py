"""The guards' step for one session in the project `/p`, whose files are in memory."""

import posixpath

from livectx.core.clients.actions import Action, Edit, Result
from livectx.core.clients.events import HookEvent, Moment
from livectx.core.clients.mentions import PathFinder
from livectx.core.clients.tools import changes_by, path_in, with_script
from livectx.core.guards.in_force import GuardSet
from livectx.core.guards.record import Record
from livectx.core.guards.step import GuardState, Situation, step
from livectx.core.guards.work import Work
from livectx.core.rules.marks import without_marks
from livectx.core.rules.model import Rule
from livectx.text.blocks import split_blocks
from livectx.text.paths import is_within


class _Finder(PathFinder):
    def absolute(self, word, folder=None):
        return posixpath.normpath(posixpath.join(folder or self.cwd, word.replace("~", "/u")))

    def real_path(self, path):
        return path


class Guarded:
    root, user_home, branch = "/p", "/u", "main"

    def __init__(self, text, **settings):
        self.guards = GuardSet([Rule("a.md", "a", text, split_blocks(without_marks(text)), **settings)])
        self.record, self.work, self.files, self.finder = Record(), Work(), {}, _Finder("/p", "/p")

    def path_in(self, folder, word):
        return path_in(folder, word, self.finder)

    def in_project(self, path):
        return path if is_within(path, self.root) else None

    def work_tree_of(self, path):
        return self.root if is_within(path, self.root) else None

    def branch_at(self, path):
        return self.branch

    def is_ignored(self, path):
        return path.endswith(".log")

    def signature_of(self, path):
        return self.files.get(path)

    def text_of(self, path):
        return self.files.get(path, "")

    def is_late(self):
        return False

    def action(self, script="", *edits, result=Result.NOT_RUN_YET):
        action = Action("", result, changes=changes_by(edits, self.finder))
        return with_script(action, script, self.finder, "/p") if script else action

    def happen(self, moment, *actions, **fields):
        """The reason for a refusal, or an empty string."""
        event = HookEvent(moment, "", "s", "/p", "/p", actions=actions, **fields)
        situation = Situation(self.guards, self, self.record.compacted_at)
        (self.record, self.work), verdict = step(GuardState(self.record, self.work), event, situation)
        if moment is not Moment.STEP:
            self.verdict = verdict
        return verdict.reason

    def act(self, script="", *edits, result=Result.SUCCEEDED, output=""):
        """The reason why the call was refused, or an empty string once it has run."""
        refusal = self.happen(Moment.BEFORE_TOOL, self.action(script, *edits))
        return refusal or self.happen(Moment.STEP, self.action(script, *edits, result=result)._replace(output=output))

    def edit(self, path="a.py", old=None, new="x"):
        return self.act("", Edit(self.finder.absolute(path), old, new))

    def prompt(self, text="Go on."):
        self.happen(Moment.PROMPT, prompt=text)

    def stop(self, *, is_continued=False):
        return self.happen(Moment.TURN_END, is_continued=is_continued)
