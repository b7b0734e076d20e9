"""Adding shared files to a launch's native rules, so that no text is among them twice."""

from collections.abc import Iterable
from dataclasses import replace

from livectx.core.rules.globs import Scope
from livectx.core.rules.model import Rule
from livectx.text.paths import is_within


def with_shared(native: Iterable[Rule], shared: Iterable[Rule]) -> list[Rule]:
    """Return the native rules, and the shared ones that say something which those do not.

    A file that applies in several separate folders is there once for each. All of those are the same item, so a
    session is sent it for whichever folder it reaches first.
    """
    by_file = {rule.file: [rule] for rule in native}
    scopes_by_text: dict[str, list[Scope | None]] = {}
    for (rule,) in by_file.values():
        scopes_by_text.setdefault(rule.text, []).append(rule.scope)
    for rule in shared:
        same_file, scopes = by_file.get(rule.file, []), scopes_by_text.setdefault(rule.text, [])
        if any(_covers(scope, rule.scope) for scope in (*scopes, *(other.scope for other in same_file))):
            continue
        scopes.append(rule.scope)
        by_file[rule.file] = [*(other for other in same_file if not _covers(rule.scope, other.scope)), rule]
    return [rule for same_file in by_file.values() for rule in _as_one_item(same_file)]


def _covers(outer: Scope | None, inner: Scope | None) -> bool:
    if outer is None or inner is None:
        return outer is None
    return not outer.globs and is_within(inner.folder, outer.folder)


def _as_one_item(same_file: list[Rule]) -> list[Rule]:
    if len(same_file) == 1:
        return same_file
    first, words = same_file[0], ", ".join(rule.scope_words for rule in same_file)
    return [replace(first, scope=rule.scope, scope_words=words, kind=rule.kind, loads=rule.loads) for rule in same_file]
