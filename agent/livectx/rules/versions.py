"""Comparing rule sets, and serving an earlier one in place of what is on disk."""

import difflib
from dataclasses import replace
from typing import Any

from livectx.rules.delta import delta
from livectx.rules.model import Hold, Launch, Rule, RuleSet, changed_origins
from livectx.rules.pieces import render
from livectx.text.measure import estimate_tokens


def cost(before: RuleSet, after: RuleSet) -> int:
    """The tokens that it takes to bring a session which holds all of one to the other."""
    changed = set(changed_origins(before.hashes, after.hashes))
    ledger, view = ({r.origin: r.item for r in one.rules if r.origin in changed} for one in (before, after))
    return estimate_tokens(render(piece for change in delta(view, ledger) for piece in change.pieces))


def compare(before: RuleSet, after: RuleSet) -> dict[str, Any]:
    old, new = ({rule.origin: rule for rule in one.rules} for one in (before, after))
    changes = []
    for origin in changed_origins(before.hashes, after.hashes):
        was, now = old.get(origin), new.get(origin)
        source, target = f"a/{origin}" if was else "/dev/null", f"b/{origin}" if now else "/dev/null"
        lines = difflib.unified_diff(_lines(was), _lines(now), source, target, lineterm="")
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
        "cost": cost(before, after),
        "changes": changes,
        "text": "".join(str(change["diff"]) for change in changes),
    }


def holding(held: RuleSet, disk: RuleSet, hold: Hold) -> RuleSet:
    """The held rules, for every launch that there is now."""
    native = {launch: held.native.get(launch) or _for_new_launch(held, disk, launch) for launch in disk.native}
    return RuleSet(native, held.managed, disk.problems, hold, disk, held)


def _for_new_launch(held: RuleSet, disk: RuleSet, launch: Launch) -> tuple[Rule, ...]:
    """Its files as they are scoped now, with their held texts, and those that have gone since."""
    if launch in held.native:
        return ()
    same_client = [rule for other, own in held.native.items() if other.client == launch.client for rule in own]
    earlier = {rule.origin: rule for rule in same_client if not rule.mirror}
    now = {rule.origin for own in disk.native.values() for rule in own}
    kept = [
        replace(rule, text=was.text, blocks=was.blocks) if (was := earlier.get(rule.origin)) else rule
        for rule in disk.native[launch]
        # The version knew nothing of another settings folder, so it cannot mean to remove its files.
        if rule.origin in earlier or (rule.personal and all(launch.settings != one.settings for one in held.native))
    ]
    return (*kept, *(rule for origin, rule in earlier.items() if origin not in now))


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
