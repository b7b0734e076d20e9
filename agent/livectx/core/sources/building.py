"""Making rules from the text of files. Pure, so that each result can be remembered by its arguments."""

import os
from dataclasses import replace
from typing import NamedTuple
from weakref import WeakValueDictionary

from livectx.core.rules.front_matter import FrontMatter
from livectx.core.rules.globs import Scope
from livectx.core.rules.marks import without_marks
from livectx.core.rules.mirrors import Copy
from livectx.core.rules.model import MIRROR, NATIVE, Kind, Loads, Rule, describe_scope
from livectx.text.blocks import split_blocks
from livectx.text.imports import without_import_lines

# Several clients read one file, and worktrees have the same ones. Rules of the same text share their blocks.
_RULES_BY_TEXT: WeakValueDictionary[str, Rule] = WeakValueDictionary()


class RuleLocation(NamedTuple):
    """A place says where a rule comes from."""

    origin: str
    path: str | None
    real_path: str | None
    personal: bool


class Loading(NamedTuple):
    """A loading says how a client comes by a native file."""

    client: str
    scope: Scope | None
    scope_words: str
    imported: bool
    loads: Loads
    current: bool
    kind: Kind


def managed_rule(place: RuleLocation, root: str, settings: FrontMatter, text: str, mark_lines: tuple[int, ...]) -> Rule:
    rule, given = _rule(place, settings, text, without_marks(text), mark_lines)
    if settings.globs:
        rule = replace(rule, scope=Scope(root, settings.globs), scope_words=describe_scope("", settings.globs))
    return _remembered(replace(rule, clients=settings.clients, other_front_matter=settings.others), given)


def native_rule(
    place: RuleLocation,
    loading: Loading,
    settings: FrontMatter,
    text: str,
    imports: tuple[str, ...],
    mark_lines: tuple[int, ...],
) -> Rule:
    rule, given = _rule(place, settings, text, without_import_lines(without_marks(text), imports), mark_lines)
    rule = replace(
        rule,
        clients=(loading.client,),
        scope=loading.scope,
        scope_words=loading.scope_words,
        kind=loading.kind,
        imported=loading.imported,
        loads=loading.loads,
        state="current" if loading.current else "last good",
    )
    return _remembered(rule, given)


def unreadable_rule(origin: str) -> Rule:
    return Rule(origin, origin, "", (), kind=NATIVE, loads="once", state="unreadable")


def mirror_rule(source: Rule | None, copy: Copy, path: str, loading: Loading) -> Rule:
    """What a client holds of a managed rule by loading its mirror, which may be behind it."""
    source = source or Rule(copy.source, copy.source, "", ())
    blocks = source.blocks
    if not source.on_request and copy.text.strip() != source.sent_text.strip():
        blocks = split_blocks(without_marks(copy.text))
    if not copy.untouched:
        # What a person added is theirs, and not for livectx to withdraw.
        own = {block.id for block in source.blocks}
        blocks = tuple(block for block in blocks if block.id in own)
    return replace(
        source,
        blocks=blocks,
        path=path,
        authority="absolute" if copy.absolute else "default",
        scope=loading.scope,
        scope_words=copy.scope_words,
        kind=MIRROR,
        loads=loading.loads,
    )


def pointer(name: str, description: str, file: str | None) -> str:
    """Return what a session is given of a rule that it reads only on request."""
    about = f": {' '.join(description.split())}" if description else ""
    where = file or "the output of `livectx show`"
    return f'The rule "{name}" is in {where}, to be read when it is relevant{about}'


def _rule(
    place: RuleLocation, settings: FrontMatter, text: str, given: str, mark_lines: tuple[int, ...]
) -> tuple[Rule, str]:
    """Also the text that its blocks come from."""
    name = settings.name or os.path.splitext(os.path.basename(place.origin))[0]
    if settings.on_request:
        given = pointer(name, settings.description, place.origin if place.path else None)
    same_text = _RULES_BY_TEXT.get(given)
    rule = Rule(
        place.origin,
        name,
        text,
        same_text.blocks if same_text else split_blocks(given),
        path=place.path,
        real_path=place.real_path,
        description=settings.description,
        authority=settings.authority,
        priority=settings.priority,
        personal=place.personal,
        on_request=settings.on_request,
        mark_lines=mark_lines,
    )
    return rule, given


def _remembered(rule: Rule, given: str) -> Rule:
    _RULES_BY_TEXT.setdefault(given, rule)
    return rule
