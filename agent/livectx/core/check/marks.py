"""The part of `livectx check` that is about the marks in one file."""

import os
from collections.abc import Callable, Iterator, Sequence
from itertools import islice

from livectx.core.guards.guard import Guard
from livectx.core.guards.in_force import GuardSet
from livectx.core.guards.scope import matches_globs
from livectx.core.rules.front_matter import read_front_matter
from livectx.core.rules.lint import Remark
from livectx.core.rules.marks import lines_in_file
from livectx.core.rules.model import Rule
from livectx.core.sources import tree
from livectx.text.measure import one_line

_MOST_NEAR_NAMES = 5
_SHORT_NAME = 4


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
        for glob in guard.mark.patterns if guard.mark.trigger in ("edit", "read") else guard.mark.places:
            if near := _near_glob(guard, glob, root, files):
                unmatched = f"no file in the project matches the mark's `{one_line(glob, 60)}`"
                yield Remark(guard.line, "glob", f"{unmatched}, which may be meant as `{one_line(near, 60)}`")


def _near_glob(guard: Guard, glob: str, root: str, files: Callable[[], Sequence[str]]) -> str | None:
    """A glob may well be for files that are yet to be made. It is a typo only if a like name would make it match."""

    def matches(one: str) -> bool:
        return any(matches_globs(guard, (one,), path, root, os.path.expanduser("~")) for path in files())

    parts = glob.split("/")
    if glob.startswith(("!", "~/")) or not tree.UNLISTED.isdisjoint(parts) or matches(glob):
        return None
    names = {name for path in files() for name in path.removeprefix(root).split("/")}
    for at, part in ((at, part) for at, part in enumerate(parts) if part not in names and "*" not in part):
        for name in islice((name for name in sorted(names) if _is_one_slip_apart(part, name)), _MOST_NEAR_NAMES):
            if matches(near := "/".join((*parts[:at], name, *parts[at + 1 :]))):
                return near
    return None


def _is_one_slip_apart(one: str, other: str) -> bool:
    """One letter is added, left out or wrong, or two are swapped. Among short names, only the last says anything."""
    if abs(len(one) - len(other)) > 1:
        return False
    was, now = one, other
    while was and now and was[0] == now[0]:
        was, now = was[1:], now[1:]
    while was and now and was[-1] == now[-1]:
        was, now = was[:-1], now[:-1]
    return (len(was) == 2 and was == now[::-1]) or (max(len(was), len(now)) == 1 and len(one) > _SHORT_NAME)
