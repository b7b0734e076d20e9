"""The part of `livectx check` that is about the marks in one file."""

import os
from collections.abc import Callable, Iterator, Sequence

from livectx.core.guards.guard import Guard
from livectx.core.guards.in_force import GuardSet
from livectx.core.guards.scope import matches_globs
from livectx.core.rules.front_matter import read_front_matter
from livectx.core.rules.lint import Remark
from livectx.core.rules.marks import lines_in_file
from livectx.core.rules.model import Rule
from livectx.core.sources import tree
from livectx.text.measure import one_line
from livectx.text.paths import is_within


def guards_of_file(path: str, whole_text: str, *, personal: bool) -> GuardSet:
    """Return the guards that a file would have as a rule. Raises `PastLimitError` for a text that is too large."""
    text = read_front_matter(whole_text)[1]
    lines, real_path = lines_in_file(text, whole_text), os.path.realpath(path)
    return GuardSet([Rule(path, path, text, (), path, real_path, personal=personal, mark_lines=lines)])


def mark_remarks(guards: GuardSet, path: str, root: str, files: Callable[[], Sequence[str]]) -> Iterator[Remark]:
    """Yield those on the marks of one file. `files` gives the project's, and is called only if a mark has a glob."""
    real_path = os.path.realpath(path)
    yield from (Remark(one.line, "mark", one.message) for one in guards.faulty if one.rule.real_path == real_path)
    for guard in guards.guards:
        if guard.rule.real_path != real_path or guard.rule.personal:
            continue
        if idle := [f"`{one_line(glob, 60)}`" for glob in _unmatched_globs(guard, root, files())]:
            yield Remark(guard.line, "glob", f"no file in the project matches the mark's {', '.join(idle)}")


def _unmatched_globs(guard: Guard, root: str, files: Sequence[str]) -> Iterator[str]:
    user_home = os.path.expanduser("~")
    for glob in guard.mark.patterns if guard.mark.trigger == "edit" else guard.mark.places:
        is_outside = glob.startswith(("/", "~/")) and not is_within(os.path.expanduser(glob), root)
        if is_outside or glob.startswith("!") or not tree.UNLISTED.isdisjoint(glob.split("/")):
            continue
        if not any(matches_globs(guard, (glob,), path, root, user_home) for path in files):
            yield glob
