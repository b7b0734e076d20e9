"""Following the files that a client says it has loaded, where livectx's own search did not find them."""

from collections.abc import Mapping
from dataclasses import replace

from livectx.core.clients import CLIENTS
from livectx.core.project.project import Project
from livectx.core.rules.items import Item, some_version
from livectx.core.rules.marks import without_marks
from livectx.core.rules.model import MIRROR, Rule
from livectx.core.sessions.state import Session
from livectx.core.sources.scan import shown_path
from livectx.text.blocks import split_blocks
from livectx.text.imports import find_imports, without_import_lines
from livectx.text.limits import PastLimitError
from livectx.text.paths import is_within

_MOST_EXTRAS = 50


def with_reported_files(session: Session, loaded: Mapping[str, str], started_in: str, project: Project) -> Session:
    """`loaded` has the text of each file as the client loaded it, which may have been edited since."""
    if not loaded or session.context.without_native:
        return session
    loaded = {_where_it_is_now(path, started_in, session): text for path, text in loaded.items()}
    launch, context, rule_set = session.launch, session.context, project.rule_set
    found = {path for rule in rule_set.disk.native[launch] if not rule.scope for path in (rule.path, rule.real_path)}
    unknown = (path for path in loaded if path not in found and not project.settings.excludes(path))
    # One that has only left the rules since, as by an import that was taken out, is known from the start.
    new = {path: key for path in unknown if (key := shown_path(path, project.root)) not in context.baseline}
    extras = {path: extra for path in new if (extra := CLIENTS[launch.client].loader.extra_for(path, launch))}
    if not set(extras.values()).difference(launch.extras):
        return session
    launch = launch._replace(extras=tuple(dict.fromkeys((*launch.extras, *extras.values())))[:_MOST_EXTRAS])
    rule_set = project.read(launch)
    rules = {rule.origin: rule for rule in rule_set.disk.native[launch] if rule.kind is not MIRROR}
    held = {
        key: _as_loaded(key, loaded[path], rules.get(key))
        for path, key in new.items()
        if path in extras or key in rules
    }
    context = replace(context, ledger={**context.ledger, **held}, baseline={**context.baseline, **held})
    return replace(session, launch=launch, context=context)


def _where_it_is_now(path: str, started_in: str, session: Session) -> str:
    """Since the client loaded a file, its project may have been renamed, or the session may have entered a worktree."""
    first_root = started_in.removesuffix(session.launch.folder.removeprefix(session.project))
    has_moved = is_within(path, first_root) and not is_within(path, session.project)
    return session.project + path.removeprefix(first_root) if has_moved else path


def _as_loaded(key: str, text: str, rule: Rule | None) -> Item:
    if rule is None:
        return some_version(key)
    now = "\n".join(block.text for block in rule.blocks)
    imports = tuple(word for word in find_imports(text) if f"@{word}" not in now)
    try:
        return rule.item.with_blocks(split_blocks(without_import_lines(without_marks(text), imports)))
    except PastLimitError:
        return some_version(key)
