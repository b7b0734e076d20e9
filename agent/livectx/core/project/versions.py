"""Comparing rule sets, and serving an earlier one in place of what is on disk."""

import difflib
from collections.abc import Callable, Collection, Iterable
from dataclasses import replace
from typing import Any

from livectx.core.delta.delta import delta
from livectx.core.delta.pieces import render
from livectx.core.rules.model import MIRROR, Pause, Rule, RuleSet, changed_origins
from livectx.text.controls import escaped_line
from livectx.text.measure import estimate_tokens

_MOST_DIFF_WORK = 10_000_000


def cost(before: RuleSet, after: RuleSet, changed: Collection[str]) -> int:
    """The tokens that it takes to bring a session which holds all of one to the other."""
    ledger, view = ({r.origin: r.item for r in one.rules if r.origin in changed} for one in (before, after))
    return estimate_tokens(render(delta(view, ledger).pieces))


def compare(before: RuleSet, after: RuleSet) -> dict[str, Any]:
    old, new = ({rule.origin: rule for rule in one.rules} for one in (before, after))
    changes, changed = [], changed_origins(before.hashes, after.hashes)
    for origin in changed:
        was, now = old.get(origin), new.get(origin)
        source, target = f"a/{origin}" if was else "/dev/null", f"b/{origin}" if now else "/dev/null"
        lines = _diff(_lines(was), _lines(now), source, target)
        changes.append(
            {
                "origin": origin,
                "change": "edited" if was and now else "added" if now else "removed",
                "tokens": (now.tokens if now else 0) - (was.tokens if was else 0),
                "diff": "".join(f"{line}\n" for line in lines),
            }
        )
    return {
        "from": before.version,
        "to": after.version,
        "tokens": after.tokens - before.tokens,
        "cost": cost(before, after, set(changed)),
        "changes": changes,
        "text": "".join(str(change["diff"]) for change in changes),
    }


def text_diff(origin: str, before: str | None, after: str | None) -> str:
    """Return the unified diff of two texts of one rule. None stands for a rule that is not there."""
    was, now = (text.removesuffix("\n").split("\n") if text else [] for text in (before, after))
    source, target = "/dev/null" if before is None else f"a/{origin}", "/dev/null" if after is None else f"b/{origin}"
    return "".join(f"{line}\n" for line in _diff(was, now, escaped_line(source), escaped_line(target)))


def paused_at(paused: RuleSet, current: RuleSet, pause: Pause, predates: Callable[[Rule], bool]) -> RuleSet:
    """The paused rules, for every launch that there is now. `current` is what would be in force without the pause.

    A file that `predates` the paused version and is not in it had only not been found yet, so it stays.
    """
    if pause.state == "rolled-back":
        paused = _with_own_files_of(current, paused)
    earlier = {rule.origin: rule for own in paused.native.values() for rule in own if rule.kind is not MIRROR}
    now = {rule.origin for own in current.native.values() for rule in own}
    native, spared = {}, set[str]()
    for launch, own in current.native.items():
        unseen = [r for r in own if r.origin not in earlier and not (r.kind is MIRROR or r.imported) and predates(r)]
        spared.update(rule.origin for rule in unseen)
        if launch in paused.native:
            native[launch] = (*paused.native[launch], *unseen)
            continue
        # A new launch: its files as they are scoped now, with their paused texts, and those that have gone since.
        same_client = [rule for one, rules in paused.native.items() if one.client == launch.client for rule in rules]
        texts = earlier | {rule.origin: rule for rule in same_client if rule.kind is not MIRROR}
        texts |= {rule.origin: rule for rule in own if pause.state == "rolled-back" and _is_own_file(rule)}
        kept = (_with_text_of(was, rule) for rule in own if (was := texts.get(rule.origin)))
        gone = {rule.origin: rule for rule in same_client if rule.origin not in now and rule.kind is not MIRROR}
        native[launch] = (*kept, *gone.values(), *(rule for rule in unseen if rule.origin not in texts))
    known = {origin: value for origin, value in current.disk.hashes.items() if origin in spared}
    pause = pause._replace(disk_hashes={**pause.disk_hashes, **known})
    served = RuleSet(native, paused.managed, current.problems, pause, current.disk, paused)
    return replace(served, held_changes=current.held_changes, main_work_tree=current.main_work_tree)


def _with_own_files_of(current: RuleSet, paused: RuleSet) -> RuleSet:
    """A rollback is of one project, and the user's own files are for all of them."""

    def mixed(old: Iterable[Rule], new: Iterable[Rule]) -> tuple[Rule, ...]:
        return (*filter(_is_own_file, new), *(rule for rule in old if not _is_own_file(rule)))

    native = {launch: mixed(rules, current.native.get(launch, ())) for launch, rules in paused.native.items()}
    return RuleSet(native, mixed(paused.managed, current.managed))


def _is_own_file(rule: Rule) -> bool:
    return rule.personal and rule.path is not None


def _with_text_of(source: Rule, rule: Rule) -> Rule:
    return replace(
        rule, text=source.text, blocks=source.blocks, mark_lines=source.mark_lines, file_text=source.file_text
    )


def _diff(was: list[str], now: list[str], source: str, target: str) -> Iterable[str]:
    old, new = set(was), set(now)
    gone, added = [f"-{line}" for line in was if line not in new], [f"+{line}" for line in now if line not in old]
    if (len(gone) + len(added) + 1) * max(len(was), len(now)) < _MOST_DIFF_WORK:
        return difflib.unified_diff(was, now, source, target, lineterm="")
    # Lining the two up would take minutes.
    return [f"--- {source}", f"+++ {target}", "@@ too many changes to show in place @@", *gone, *added]


def _lines(rule: Rule | None) -> list[str]:
    if rule is None:
        return []
    settings = {
        "name": rule.name,
        "description": rule.description,
        "authority": rule.authority,
        "priority": rule.priority,
        "for": rule.scope_words,
        "clients": "" if rule.native else ", ".join(rule.clients),
    }
    # One line, so that a change of settings alone shows too.
    summary = "; ".join(f"{key}: {value}" for key, value in settings.items() if value != "")
    return [f"({summary})", *rule.text.strip("\n").split("\n")]
