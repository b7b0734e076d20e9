"""The guards of a rule set, and the marks in it that guard nothing."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cache
from typing import NamedTuple
from weakref import WeakKeyDictionary, WeakValueDictionary

from livectx.core.guards.built_in import built_in_rule
from livectx.core.guards.guard import Guard
from livectx.core.guards.mark_syntax import Mark
from livectx.core.guards.triggers import read_mark
from livectx.core.rules.globs import Scope
from livectx.core.rules.marks import MOST_MARKS
from livectx.core.rules.model import MIRROR, Launch, Rule, RuleSet, describe_scope
from livectx.plumbing.cached import cached_property
from livectx.plumbing.errors import Problem
from livectx.text.paths import is_within

_PAST_LIMIT = f"is past the limit of {MOST_MARKS:,} marks in a project, so it and later ones cannot be relied on"


class FaultyMark(NamedTuple):
    """A mark that guards nothing. The fault completes "the mark ..."."""

    rule: Rule
    line: int
    fault: str

    @property
    def message(self) -> str:
        return f"the mark {self.fault}"

    @property
    def problem(self) -> Problem:
        return Problem(f"{self.rule.origin}:{self.line}", self.message)


class GuardSet:
    def __init__(self, rules: Iterable[Rule], more: Sequence[Guard] = (), main_work_tree: str | None = None) -> None:
        # The user's own come first, so that no project can push them past the limit.
        self.rules = sorted(rules, key=lambda rule: not rule.personal)
        self.main_work_tree = main_work_tree
        found = [*read_guards(self.rules), *more]
        found = _without_copies(found, main_work_tree) if main_work_tree else found
        self.faulty = [one for one in found if isinstance(one, FaultyMark)]
        self.guards = [one for one in found if isinstance(one, Guard) and one.mark.trigger]
        self.repeated = [one for one in found if isinstance(one, Guard) and not one.mark.trigger]
        """The marks that only ask for their block to be repeated."""

    @cached_property
    def enforced(self) -> Sequence[Guard]:
        """Its guards, and those that are built in."""
        return [*_built_in_guards(), *self.guards]

    @cached_property
    def without_daemon(self) -> "GuardSet":
        """Those that judge a call by itself. The others need all the session's events, which only the daemon sees."""
        return GuardSet((), [guard for guard in self.guards if guard.mark.strength in ("deny", "ask")])

    @cached_property
    def on_stop(self) -> Sequence[Guard]:
        return [guard for guard in self.guards if guard.mark.trigger == "stop"]

    @cached_property
    def by_requirement(self) -> Mapping[str, Guard]:
        """One guard for each thing that is required."""
        return {guard.requirement: guard for guard in self.guards if guard.mark.required}

    @cached_property
    def marks(self) -> Mapping[str, str]:
        """The file of each mark. One that only moves to another file of the same scope is the same mark."""
        return {" for ".join(filter(None, (f"`{one.mark}`", one.rule.scope_words))): one.origin for one in self.guards}

    @cached_property
    def absolute_rules(self) -> Sequence[Rule]:
        return [rule for rule in self.rules if rule.authority == "absolute"]


_SETS: WeakKeyDictionary[RuleSet, dict[tuple[Launch | None, frozenset[str]], GuardSet]] = WeakKeyDictionary()
# By rule and by the number of the mark. A rule that a save has left alone keeps its guards in the next set.
_GUARDS: WeakValueDictionary[tuple[Rule, int], Guard] = WeakValueDictionary()


def guard_set(rule_set: RuleSet, launch: Launch | None = None, skills: frozenset[str] = frozenset()) -> GuardSet:
    """Return the guards for the sessions of one launch that hold those skills, or without one all of the project's."""
    known = _SETS.setdefault(rule_set, {})
    if (launch, skills) not in known:
        rules = _rules_for(rule_set, launch) if launch else rule_set.rules
        held = {rule.real_path: rule for origin, rule in rule_set.skills.items() if origin in skills or not launch}
        # A skill may also be imported by a native file.
        for rule in rules if held else ():
            held.pop(rule.real_path, None)
        known[launch, skills] = GuardSet((*rules, *held.values()), (), rule_set.main_work_tree)
    return known[launch, skills]


def all_guards(rule_set: RuleSet) -> Sequence[Guard]:
    return guard_set(rule_set).guards


def read_guards(rules: Iterable[Rule]) -> Iterator[Guard | FaultyMark]:
    room = MOST_MARKS
    for rule in (rule for rule in rules if rule.marked.marks):
        occurrences = Counter[Mark]()
        for number, (line, words, block, fault) in enumerate(rule.marked.marks):
            if (room := room - 1) < 0:
                yield FaultyMark(rule, line, _PAST_LIMIT)
                return
            known = _GUARDS.get((rule, number))
            if isinstance(mark := known.mark if known else fault or read_mark(words), str):
                yield FaultyMark(rule, line, f"{mark}, so it guards nothing" if ";" not in mark else mark)
            else:
                occurrences[mark] += 1
                yield known or _GUARDS.setdefault((rule, number), Guard(rule, line, mark, block, occurrences[mark]))


def _without_copies(found: list[Guard | FaultyMark], main_work_tree: str) -> list[Guard | FaultyMark]:
    """A guard of the main work tree adds nothing to the same guard in the worktree's own files."""

    def is_outer(rule: Rule) -> bool:
        is_outside_project = rule.origin.startswith(("/", "~"))
        return is_outside_project and not rule.personal and is_within(rule.path or "", main_work_tree)

    def terms(guard: Guard) -> object:
        return guard.mark, guard.rule.globs, guard.rule.scope is None

    own = {terms(one) for one in found if isinstance(one, Guard) and not is_outer(one.rule)}
    return [one for one in found if not (isinstance(one, Guard) and is_outer(one.rule) and terms(one) in own)]


@cache
def _built_in_guards() -> list[Guard]:
    return [one for one in read_guards([built_in_rule()]) if isinstance(one, Guard)]


def _rules_for(rule_set: RuleSet, launch: Launch) -> list[Rule]:
    """A refusal quotes its rule, so the project's files hold in every client. The user's own are for their client."""
    found = {rule.file: rule for rule in rule_set.native.get(launch, ()) if rule.kind is not MIRROR}
    for rule in rule_set.managed:
        if rule.is_for(launch.client):
            found.setdefault(rule.file, rule)
    managed = {rule.real_path for rule in rule_set.managed}
    launches = sorted(rule_set.native, key=lambda other: len(other.folder))
    marked = [(other, rule) for other in launches for rule in rule_set.native[other] if rule.marked.marks]
    for other, rule in marked:
        if not (rule.personal or rule.real_path in managed or rule.file in found):
            # What only a session in a subfolder loads at its start is for that folder.
            is_of_folder = rule.scope is None and other.folder not in (launches[0].folder, launch.folder)
            found[rule.file] = _for_folder(rule, other.folder, launches[0].folder) if is_of_folder else rule
    return list(found.values())


def _for_folder(rule: Rule, folder: str, root: str) -> Rule:
    return replace(rule, scope=Scope(folder), scope_words=describe_scope(folder.removeprefix(f"{root}/"), ()))
