"""Following what each session works on, and handing that back after a compaction."""

import os
import re
import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import islice
from pathlib import Path

from livectx.chat.extraction import extract_symbols
from livectx.chat.references import extract_file_references
from livectx.chat.symbols import defined_symbols
from livectx.chat.working_set import Visit, WorkingSet, enclosing_symbols, stands_in
from livectx.core.clients.actions import ToolCall
from livectx.core.clients.events import Moment
from livectx.core.clients.mentions import PathFinder
from livectx.core.clients.values import text_at
from livectx.core.delivery.hook import Hook
from livectx.core.delivery.views import provide_rules
from livectx.core.project.settings import ProjectSettings
from livectx.core.rules.items import Item
from livectx.core.rules.model import RuleSet
from livectx.core.services import Service
from livectx.core.sessions.state import Session, SessionKey
from livectx.core.settings.config import Config
from livectx.core.store.database import Database
from livectx.daemon.observers.working_set_store import WorkingSetStore
from livectx.text.blocks import split_blocks
from livectx.text.paths import is_within
from livectx.text.redaction import redact

_KEY = "working set"
_MOST_TOKENS = 600
_FRAMING_TOKENS = 30
# This runs inside the hook, so it looks at only so much.
_MOST_CHARACTERS = 8_000
_MOST_FILE_BYTES = 256 * 1024
_MOST_CALLS = 20
_MOST_NAMES = 50
_MOST_SESSIONS = 2000
_EDITING = re.compile(r"(?i)(multi|notebook)?edit|write(_file)?|replace|create|apply_patch")
_NEW_TEXT = ("new_string", "newString", "new_str", "content", "file_text", "new_source")
_SEARCHED = re.compile(r"[A-Za-z_]\w*(?:_|[a-z][A-Z])\w*")
_PLAIN_PATH = re.compile(r"[^`<>]+")


class WorkingSets(Service):
    name = "working set"
    sees_skipped_subagents = False

    def __init__(self, config: Config, database: Database, settings_of: Callable[[str], ProjectSettings]) -> None:
        self._config, self._settings_of = config, settings_of
        self._store = WorkingSetStore(database)
        self._names, self._lock = dict[SessionKey, list[str]](), threading.Lock()
        """What each session has named or searched for. Any of it may be a password, so it stays in memory."""

    async def configure(self, config: Config) -> None:
        self._config = config

    def observe(self, hook: Hook) -> None:
        event, session, finder = hook.event, hook.session, hook.finder
        if event.moment is Moment.START and event.reset and not event.agent:
            self._store.clear(session.key)
            self._take_names(session.key)
        calls = () if event.moment is Moment.BEFORE_TOOL else event.calls[:_MOST_CALLS]
        prompt = event.prompt[:_MOST_CHARACTERS]
        if not self._config.chat.working_set or not (calls or prompt):
            return

        def may_read(path: str) -> bool:
            excludes = hook.project.settings.excludes
            return is_within(path, session.project) and not (excludes(path) or excludes(finder.real_path(path)))

        visited = (visit for call in calls for visit in _visited(call, finder, may_read))
        visits = [visit for visit in (*_named(prompt, finder), *visited) if may_read(visit.path)]
        visits = [own for visit in visits if (own := _from_root(visit, session.project))]
        if visits:
            self._store.add(session.key, visits, ())
        patterns = (text_at(call.given, "pattern") for call in calls)
        if names := [*extract_symbols(prompt), *filter(_SEARCHED.fullmatch, patterns)]:
            self._add_names(session.key, names)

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
        files = tuple(filter(is_there, working.files))
        if symbols := _standing_in(self._take_names(session.key), files, root):
            self._store.add(session.key, (), symbols)
        return WorkingSet(files, working.after((), symbols).symbols).words(min(left, _MOST_TOKENS))

    def _add_names(self, key: SessionKey, names: Sequence[str]) -> None:
        with self._lock:
            self._names[key] = list(dict.fromkeys((*names, *self._names.pop(key, ()))))[:_MOST_NAMES]
            if len(self._names) > _MOST_SESSIONS:
                del self._names[next(iter(self._names))]

    def _take_names(self, key: SessionKey) -> list[str]:
        with self._lock:
            return self._names.pop(key, [])


def _standing_in(names: Sequence[str], files: Iterable[Visit], root: str) -> list[str]:
    if not names:
        return []
    paths = (os.path.realpath(os.path.join(root, visit.path)) for visit in files)
    code = "\n".join(_text_of(path) for path in paths if is_within(path, root))
    return [name for name in names if stands_in(name, code) and name == redact(name)]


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
    code = _text_of(path)
    # The edit may have failed.
    written = (symbol for symbol in defined_symbols(new) if symbol in code)
    return Visit(path, edited=True, symbols=(*written, *enclosing_symbols(code, landmark)))


def _text_of(path: str) -> str:
    with suppress(OSError):
        if os.path.isfile(path) and os.path.getsize(path) <= _MOST_FILE_BYTES:
            return Path(path).read_text(encoding="utf-8-sig", errors="replace")
    return ""


def _from_root(visit: Visit, root: str) -> Visit | None:
    if not os.path.isfile(visit.path):
        return None
    path = os.path.relpath(visit.path, root)
    return visit._replace(path=path) if path.isprintable() and _PLAIN_PATH.fullmatch(path) else None
