"""Following what each session works on, and handing that back after a compaction."""

import os
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import islice
from pathlib import Path

from livectx.chat.extraction import defined_symbols, extract_file_references, extract_symbols
from livectx.chat.redaction import redact
from livectx.chat.working_set import Visit, WorkingSet, enclosing_symbols
from livectx.clients.calls import ToolCall
from livectx.clients.events import HookEvent, Moment
from livectx.clients.mentions import PathFinder
from livectx.clients.values import text_at
from livectx.config import Config
from livectx.daemon.observers.resources import Resources
from livectx.daemon.observers.working_set_store import WorkingSetStore
from livectx.delivery.observers import Scene
from livectx.delivery.providers import provide_rules
from livectx.rules.items import Item
from livectx.rules.model import RuleSet
from livectx.services import Service
from livectx.sessions.state import Session
from livectx.text.blocks import split_blocks
from livectx.text.paths import is_within

_KEY = "working set"
_MOST_TOKENS = 600
_FRAMING_TOKENS = 30
# This runs inside the hook, so it looks at only so much.
_MOST_CHARACTERS = 8_000
_MOST_FILE_BYTES = 256 * 1024
_MOST_CALLS = 20
_EDITING = re.compile(r"(?i)(multi|notebook)?edit|write(_file)?|replace|create|apply_patch")
_NEW_TEXT = ("new_string", "newString", "new_str", "content", "file_text", "new_source")
_SEARCHED = re.compile(r"[A-Za-z_]\w*(?:_|[a-z][A-Z])\w*")
# A value, which may be a key, and no symbol.
_ASSIGNED = re.compile(r"(?i)(?:key|token|secret)\W{0,3}[:=]\s{0,3}\S+")
_PLAIN_PATH = re.compile(r"[^`<>]+")


class WorkingSets(Service):
    """Observes the files and symbols that each session works on, and provides them after a compaction."""

    name = "working set"
    sees_skipped_subagents = False

    def __init__(self, resources: Resources) -> None:
        self._config, self._settings_of = resources.config, resources.settings_of
        self._store = WorkingSetStore(resources.database)

    async def configure(self, config: Config) -> None:
        self._config = config

    def observe(self, event: HookEvent, scene: Scene) -> None:
        session, finder = scene.session, scene.finder
        if event.moment is Moment.START and event.reset and not event.agent:
            self._store.clear(session.key)
        calls = () if event.moment is Moment.BEFORE_TOOL else event.calls[:_MOST_CALLS]
        prompt = event.prompt[:_MOST_CHARACTERS]
        if not self._config.chat.working_set or not (calls or prompt):
            return

        def is_excluded(path: str) -> bool:
            return scene.settings.excludes(path) or scene.settings.excludes(finder.real_path(path))

        def may_read(path: str) -> bool:
            return is_within(path, session.project) and not is_excluded(path)

        visited = (visit for call in calls for visit in _visited(call, finder, may_read))
        visits = [visit for visit in (*_named(prompt, finder), *visited) if may_read(visit.path)]
        visits = [own for visit in visits if (own := _from_root(visit, session.project))]
        symbols = _symbols(prompt, calls, finder, is_excluded)
        if visits or symbols:
            self._store.add(session.key, visits, symbols)

    def provide(self, session: Session, rule_set: RuleSet, asked: float) -> Iterable[Item]:
        """Return the working set as it was at the last compaction. What comes after, the session knows by itself."""
        if not session.compacted_at or not self._config.chat.working_set:
            return []
        if held := session.context.ledger.get(_KEY):
            return [held]
        if (words := self._store.words(session.key, session.compacted_at)) is None:
            self._store.keep_words(session.key, session.compacted_at, words := self._words(session, rule_set))
        # Rules come first when the budget is short, and then this, before any note.
        return [Item(_KEY, split_blocks(words), -1, announced=False, topic=_KEY)] if words else []

    def _words(self, session: Session, rule_set: RuleSet) -> str:
        root, settings = session.project, self._settings_of(session.project)

        def is_there(visit: Visit) -> bool:
            path = os.path.join(root, visit.path)
            return not any(map(settings.excludes, (path, os.path.realpath(path)))) and os.path.isfile(path)

        rules = sum(item.tokens for item in provide_rules(session, rule_set) if not item.native)
        left = self._config.budget.tokens_per_session - rules - _FRAMING_TOKENS
        working = self._store.load(session.key)
        return WorkingSet(tuple(filter(is_there, working.files)), working.symbols).words(min(left, _MOST_TOKENS))


def _symbols(
    prompt: str, calls: Sequence[ToolCall], finder: PathFinder, is_excluded: Callable[[str], bool]
) -> list[str]:
    """Return those named or searched for. A symbol that comes with a path in an excluded project may be from there."""
    # Most prompts name no symbol, and need not be searched for secrets.
    symbols = extract_symbols(prompt) and extract_symbols(redact(_ASSIGNED.sub("", prompt)))
    if symbols and any(map(is_excluded, (finder.real_cwd, *finder.in_prose(prompt)))):
        symbols = []
    for call in calls:
        pattern = text_at(call.given, "pattern")
        is_symbol = _SEARCHED.fullmatch(pattern) and pattern == redact(pattern)
        if is_symbol and not any(map(is_excluded, finder.in_path_arguments(call.given) or (finder.real_cwd,))):
            symbols.append(pattern)
    return symbols


def _named(prompt: str, finder: PathFinder) -> Iterator[Visit]:
    for file in extract_file_references(prompt)[:_MOST_CALLS]:
        yield Visit(finder.absolute(file.path), lines=file.lines)


def _visited(call: ToolCall, finder: PathFinder, may_read: Callable[[str], bool]) -> Iterator[Visit]:
    if patched := finder.patched_files(call.given):
        for path, patch in islice(patched.items(), _MOST_CALLS):
            added = [line[1:] for line in patch[:_MOST_CHARACTERS].split("\n") if line.startswith("+")]
            if may_read(path):
                yield _edited(path, "\n".join(added), max(added, key=len, default=""))
    elif _EDITING.fullmatch(call.name):
        edits = call.given.get("edits")
        for edit in edits[:_MOST_CALLS] if isinstance(edits, list) else [call.given]:
            texts = (text_at(edit, name) for name in _NEW_TEXT if isinstance(edit, dict))
            new = next(filter(None, texts), "")[:_MOST_CHARACTERS]
            yield from (_edited(path, new, new) for path in finder.in_tool_input(call.given)[:1] if may_read(path))
    else:
        first, length = call.given.get("offset"), call.given.get("limit")
        ranged = isinstance(first, int) and isinstance(length, int) and first > 0 and length > 0
        lines = f"{first}-{first + length - 1}" if ranged else ""  # type: ignore[operator]
        yield from (Visit(path, lines=lines) for path in finder.in_tool_input(call.given)[:_MOST_CALLS])


def _edited(path: str, new: str, landmark: str) -> Visit:
    symbols = defined_symbols(new)
    with suppress(OSError):
        if os.path.isfile(path) and os.path.getsize(path) <= _MOST_FILE_BYTES:
            symbols += enclosing_symbols(Path(path).read_text(encoding="utf-8-sig", errors="replace"), landmark)
    return Visit(path, edited=True, symbols=tuple(symbols))


def _from_root(visit: Visit, root: str) -> Visit | None:
    if not os.path.isfile(visit.path):
        return None
    path = os.path.relpath(visit.path, root)
    return visit._replace(path=path) if path.isprintable() and _PLAIN_PATH.fullmatch(path) else None
