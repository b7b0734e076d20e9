"""Following what each session works on, and handing that back after a compaction."""

import json
import os
import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING

from livectx.chat.extraction import defined_symbols, extract_file_references, extract_symbols
from livectx.chat.redaction import redact
from livectx.chat.working_set import Visit, WorkingSet, enclosing_symbols
from livectx.clients.calls import ToolCall, tool_calls
from livectx.clients.events import HookEvent, Moment
from livectx.clients.mentions import PathFinder, absolute
from livectx.clients.values import Json, text_at
from livectx.delivery.providers import provide_rules
from livectx.rules.items import Item
from livectx.rules.model import RuleSet
from livectx.store.session import Session, SessionKey
from livectx.text.blocks import split_blocks
from livectx.text.paths import is_within

if TYPE_CHECKING:
    from livectx.daemon.core import Daemon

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


class WorkingSets:
    """They stay in `state.db` beside their sessions, so that no hook ever waits for Redis."""

    def __init__(self, daemon: "Daemon") -> None:
        self._daemon = daemon

    def note(self, key: SessionKey, payload: Json, event: HookEvent) -> None:
        calls, prompt = list(islice(tool_calls(payload), _MOST_CALLS)), text_at(payload, "prompt")[:_MOST_CHARACTERS]
        if event.moment is Moment.START and not key.agent:
            with self._daemon.database.writing() as connection:
                connection.execute("DELETE FROM working_sets WHERE session = ?", (json.dumps(key),))
        if not self._daemon.config.chat.working_set or not (calls or prompt):
            return
        session = self._daemon.courier.session(key)
        if session is None or self._daemon.excludes(session.launch.folder):
            return

        def may_read(path: str) -> bool:
            return is_within(path, session.project) and not self._is_excluded(path)

        visited = (visit for call in calls for visit in _visited(call, event.cwd, may_read))
        visits = [visit for visit in (*_named(prompt, event.cwd), *visited) if may_read(visit.path)]
        visits = [own for visit in visits if (own := _from_root(visit, session.project))]
        symbols = self._symbols(prompt, calls, event.cwd)
        if visits or symbols:
            with self._daemon.database.writing() as connection:
                working = self._load(key).after(visits, symbols)
                connection.execute(
                    """INSERT INTO working_sets (session, content) VALUES (?, ?)
                    ON CONFLICT DO UPDATE SET content = excluded.content""",
                    (json.dumps(key), json.dumps([working.files, working.symbols])),
                )

    def provide(self, session: Session, rule_set: RuleSet) -> Iterable[Item]:
        """The working set as it was at the last compaction. What comes after, the session knows by itself."""
        if not session.compacted_at or not self._daemon.config.chat.working_set:
            return []
        if held := session.ledger.get(_KEY):
            return [held]
        statement = "SELECT words FROM working_sets WHERE session = ? AND compacted_at = ?"
        rows = self._daemon.database.query(statement, json.dumps(session.key), session.compacted_at)
        words = rows[0][0] if rows else self._settle(session, rule_set)
        # Rules come first when the budget is short, and then this, before any note.
        return [Item(_KEY, split_blocks(words), -1, announced=False, topic=_KEY)] if words else []

    def _is_excluded(self, path: str) -> bool:
        return self._daemon.excludes(path) or self._daemon.excludes(os.path.realpath(path))

    def _symbols(self, prompt: str, calls: list[ToolCall], cwd: str) -> list[str]:
        """Those named or searched for. A symbol that comes with a path in an excluded project may be from there."""
        symbols = extract_symbols(redact(_ASSIGNED.sub("", prompt)))
        if symbols and any(map(self._is_excluded, (cwd, *_finder(cwd).in_prose(prompt)))):
            symbols = []
        for call in calls:
            pattern = text_at(call.given, "pattern")
            is_symbol = _SEARCHED.fullmatch(pattern) and pattern == redact(pattern)
            if is_symbol and not any(map(self._is_excluded, _finder(cwd).in_path_arguments(call.given) or (cwd,))):
                symbols.append(pattern)
        return symbols

    def _settle(self, session: Session, rule_set: RuleSet) -> str:
        rules = sum(item.tokens for item in provide_rules(session, rule_set) if not item.native)
        left = self._daemon.config.budget.tokens_per_session - rules - _FRAMING_TOKENS
        working = self._load(session.key)
        paths = ((visit, os.path.join(session.project, visit.path)) for visit in working.files)
        files = tuple(visit for visit, path in paths if not self._is_excluded(path) and os.path.isfile(path))
        words = WorkingSet(files, working.symbols).words(min(left, _MOST_TOKENS))
        with self._daemon.database.writing() as connection:
            connection.execute(
                """INSERT INTO working_sets (session, compacted_at, words) VALUES (?, ?, ?)
                ON CONFLICT DO UPDATE SET compacted_at = excluded.compacted_at, words = excluded.words""",
                (json.dumps(session.key), session.compacted_at, words),
            )
        return words

    def _load(self, key: SessionKey) -> WorkingSet:
        rows = self._daemon.database.query("SELECT content FROM working_sets WHERE session = ?", json.dumps(key))
        files, symbols = json.loads(rows[0][0]) if rows else ((), ())
        return WorkingSet(
            tuple(Visit(path, edited, lines, tuple(own)) for path, edited, lines, own in files), tuple(symbols)
        )


def _named(prompt: str, cwd: str) -> Iterator[Visit]:
    for file in extract_file_references(prompt)[:_MOST_CALLS]:
        yield Visit(absolute(file.path, cwd), lines=file.lines)


def _visited(call: ToolCall, cwd: str, may_read: Callable[[str], bool]) -> Iterator[Visit]:
    if patched := _finder(cwd).patched_files(call.given):
        for path, patch in islice(patched.items(), _MOST_CALLS):
            added = [line[1:] for line in patch[:_MOST_CHARACTERS].split("\n") if line.startswith("+")]
            if may_read(path):
                yield _edited(path, "\n".join(added), max(added, key=len, default=""))
    elif _EDITING.fullmatch(call.name):
        edits = call.given.get("edits")
        for edit in edits[:_MOST_CALLS] if isinstance(edits, list) else [call.given]:
            texts = (text_at(edit, name) for name in _NEW_TEXT if isinstance(edit, dict))
            new = next(filter(None, texts), "")[:_MOST_CHARACTERS]
            yield from (
                _edited(path, new, new) for path in _finder(cwd).in_tool_input(call.given)[:1] if may_read(path)
            )
    else:
        first, length = call.given.get("offset"), call.given.get("limit")
        ranged = isinstance(first, int) and isinstance(length, int) and first > 0 and length > 0
        lines = f"{first}-{first + length - 1}" if ranged else ""  # type: ignore[operator]
        yield from (Visit(path, lines=lines) for path in _finder(cwd).in_tool_input(call.given)[:_MOST_CALLS])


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


def _finder(cwd: str) -> PathFinder:
    return PathFinder(cwd, "/")
