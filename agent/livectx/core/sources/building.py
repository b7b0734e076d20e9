"""Making rules from the text of files. Pure, so that each result can be remembered by its arguments."""

import os
from collections.abc import Collection
from dataclasses import replace
from typing import NamedTuple
from weakref import WeakValueDictionary

from livectx.core.clients.native_files import Loader, NativeFile
from livectx.core.rules.front_matter import FrontMatter, read_front_matter
from livectx.core.rules.globs import Scope
from livectx.core.rules.marks import lines_in_file, without_marks
from livectx.core.rules.mirrors import Copy, split_mirrors
from livectx.core.rules.model import MIRROR, NATIVE, SHARED, SKILL, Loads, Rule, describe_scope
from livectx.core.sources.disk import Content
from livectx.core.sources.scan import shown_path
from livectx.text.blocks import split_blocks
from livectx.text.controls import without_surrogates
from livectx.text.imports import without_import_lines
from livectx.text.limits import IMPORTS

# Several clients read one file, and worktrees have the same ones. Rules of the same text share their blocks.
_RULES_BY_TEXT: WeakValueDictionary[str, Rule] = WeakValueDictionary()


class RuleLocation(NamedTuple):
    origin: str
    path: str | None
    real_path: str | None
    personal: bool


class Loading(NamedTuple):
    """Where and when a client loads a mirror."""

    scope: Scope | None
    loads: Loads


class ParsedFile(NamedTuple):
    """What one client makes of a native file."""

    rule: Rule | None
    """None if the file holds only mirrors."""
    import_words: tuple[str, ...]
    """The words that may be imports. Only the disk can tell which of them are."""
    copies: tuple[tuple[Copy, Loading], ...]
    faults: tuple[str, ...]


def managed_rule(place: RuleLocation, root: str, settings: FrontMatter, text: str, mark_lines: tuple[int, ...]) -> Rule:
    rule, given = _rule(place, settings, text, without_marks(text), mark_lines)
    if settings.globs:
        rule = replace(rule, scope=Scope(root, settings.globs), scope_words=describe_scope("", settings.globs))
    return _remembered(replace(rule, clients=settings.clients, other_front_matter=settings.others), given)


def parse_native(
    client: str,
    loader: Loader,
    file: NativeFile,
    content: Content,
    root: str,
    is_loaded: bool,
    imports: Collection[str],
) -> ParsedFile:
    """`imports` are the words that are known to import a file."""
    copies, own_text = split_mirrors(content.text)
    settings, text = loader.read(own_text or content.text, file)
    text = text if own_text else ""
    IMPORTS.check(len(words := loader.imports(text)))
    folder = file.glob_base if settings.globs else file.nested_in
    scope = Scope(folder, settings.globs, loader.globs_at_any_depth) if folder else None
    loads: Loads = "live" if file.live else "once" if is_loaded and (not scope or loader.loads_scoped) else "never"
    mirrors = tuple((_without_surrogates(copy), Loading(scope, loads)) for copy in copies)
    if copies and not text.strip():
        return ParsedFile(None, words, mirrors, settings.faults)
    place = RuleLocation(shown_path(file.path, root), file.path, content.real_path, personal=file.owner is None)
    given = without_import_lines(without_marks(text), tuple(word for word in words if word in imports))
    rule, given = _rule(place, settings, text, given, lines_in_file(text, content.text))
    rule = replace(
        rule,
        clients=(client,),
        scope=scope,
        scope_words=describe_scope(shown_path(folder, root), settings.globs) if folder else "",
        kind=SHARED if file.shared else NATIVE,
        loads=loads,
        imported=bool(file.importers),
        state="current" if content.current else "last good",
        file_text=content.text,
    )
    return ParsedFile(_remembered(rule, given), words, mirrors, settings.faults)


def skill_rule(place: RuleLocation, file_text: str, is_current: bool) -> Rule:
    """Its front matter, with the description, is left to the client."""
    text, settings = read_front_matter(file_text)[1], FrontMatter(os.path.basename(os.path.dirname(place.origin)))
    rule, given = _rule(place, settings, text, without_marks(text), lines_in_file(text, file_text))
    rule = replace(rule, kind=SKILL, loads="once", state="current" if is_current else "last good", file_text=file_text)
    return _remembered(rule, given)


def _without_surrogates(copy: Copy) -> Copy:
    """A mirror's mark is JSON, whose escapes can stand for lone surrogates."""
    return copy._replace(source=without_surrogates(copy.source), scope_words=without_surrogates(copy.scope_words))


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
