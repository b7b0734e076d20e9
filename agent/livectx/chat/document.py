"""One chat as it is stored, and every change to it. It is given a way to read, and only collects its writes."""

import json
import os
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal, NamedTuple, Self

from livectx.chat import codec
from livectx.chat.errors import TooLargeError, UnknownActionError
from livectx.chat.extraction import CodeBlock, extract_code_and_symbols
from livectx.chat.records import Action, Chat, Message, TokenCounter
from livectx.chat.references import FileReference, extract_file_references
from livectx.chat.stores import FORMAT, HEAD, Read
from livectx.chat.validation import KB, MOST_STATE_BYTES, checked_text, compact
from livectx.plumbing.errors import NewerFormatError

EXPIRED = "This conversation was idle for a while, so it has started afresh."
DEGRADED = "Earlier messages cannot be remembered just now."

MOST_MESSAGES = 50
# Folding several at once spares a summariser that calls a model.
_LEFT_AFTER_FOLDING = 40
_MOST_ACTIONS = 100
_MOST_REFERENCES = 10_000
_MOST_BLOCKS = 200
_MOST_CODE_BYTES = 1024 * KB
_PARTS: dict[str, Any] = {"actions": [], "files": [], "symbols": [], "code": [], "summary": None}


@dataclass(frozen=True)
class Analysed:
    """This is a message with what it refers to, worked out before the chat is locked."""

    message: Message
    files: list[FileReference]
    symbols: list[str]
    blocks: list[CodeBlock]

    @classmethod
    def of(cls, message: Message, count_tokens: TokenCounter) -> Self:
        text = message["content"]
        files, (blocks, symbols) = extract_file_references(text), extract_code_and_symbols(text, count_tokens)
        if len(paths := {file.path for file in files}) == 1:
            blocks = [replace(block, file=block.file or min(paths)) for block in blocks]
        return cls(message, files, symbols, blocks)


class Fold(NamedTuple):
    """A fold holds the oldest messages of a chat, which are to be replaced by a summary."""

    chat_id: str
    first: int
    messages: list[Message]
    earlier: str


class Document:
    """One stored chat during one call. It reads fields as needed, and collects its writes in `written`."""

    def __init__(self, read: Read, *, marked: bool = False, degraded: bool = False) -> None:
        stored = read([HEAD, *_PARTS])
        self.found, self.degraded = HEAD in stored, degraded
        self.written: dict[str, str | None] = {}
        self._read, self._stored = read, stored
        expired = marked and not self.found
        notice = DEGRADED if degraded else EXPIRED if expired else None
        self._standing: dict[str, Any] = {"expired": expired, "notice": notice, "degraded": degraded}
        if self.found:
            self._head = read_head(stored[HEAD])
        else:
            self._head = {
                "format": FORMAT,
                "id": os.urandom(8).hex(),
                "state": {},
                "count": 0,
                "folded": 0,
                "sizes": {},
            }
            self._set_head()

    @property
    def chat(self) -> Chat:
        summary = self._part("summary")
        return Chat(
            state=self._head["state"],
            pending_actions=[codec.decode_action(fields) for fields in self._part("actions")],
            referenced_files=[codec.decode_file(fields) for fields in self._part("files")],
            symbols=self._part("symbols"),
            code_blocks=[codec.decode_code_block(fields) for fields in self._part("code")],
            summary=summary and _summary_text(summary),
            message_count=self._head["count"],
            **self._standing,
        )

    def recent_messages(self, most: int | None = None) -> list[Message]:
        """Those that are not folded, oldest first."""
        names = [_field(n) for n in range(self._head["folded"] + 1, self._head["count"] + 1)[:most]]
        stored = self._read(names)
        return [json.loads(stored[name]) for name in names if name in stored]

    def update_state(self, changes: dict[str, Any]) -> Chat:
        state = {key: value for key, value in (self._head["state"] | changes).items() if value is not None}
        checked_text(compact(state), "The state", MOST_STATE_BYTES)
        self._set_head(state=state)
        return self.chat

    def add_message(self, new: Analysed) -> Chat:
        number = self._head["count"] + 1
        self._set(_field(number), new.message)
        self._set_head(count=number)
        if new.files:
            files = (*map(tuple, self._part("files")), *map(codec.encode_file, new.files))
            self._set("files", _latest(files))
        if new.symbols:
            self._set("symbols", _latest([*self._part("symbols"), *new.symbols]))
        if new.blocks:
            blocks = (codec.encode_code_block(replace(block, message=number)) for block in new.blocks[-_MOST_BLOCKS:])
            self._set("code", _newest_code([*self._part("code"), *blocks]))
        return self.chat

    def due_fold(self) -> Fold | None:
        held = self._head["count"] - self._head["folded"]
        if held <= MOST_MESSAGES:
            return None
        earlier = (self._part("summary") or {}).get("text", "")
        return Fold(
            self._head["id"], self._head["folded"] + 1, self.recent_messages(held - _LEFT_AFTER_FOLDING), earlier
        )

    def fold(self, fold: Fold, text: str, files: Sequence[str], symbols: Sequence[str]) -> Chat:
        """Does nothing if another caller was quicker, or the chat has started afresh meanwhile."""
        if (self._head["id"], self._head["folded"] + 1) != (fold.chat_id, fold.first):
            return self.chat
        before = self._part("summary") or {"files": [], "symbols": []}
        named = {"files": _latest([*before["files"], *files]), "symbols": _latest([*before["symbols"], *symbols])}
        self._set("summary", {"text": text} | named)
        for number in range(fold.first, fold.first + len(fold.messages)):
            self.written[_field(number)] = None
            del self._head["sizes"][_field(number)]
        self._set_head(folded=self._head["folded"] + len(fold.messages))
        return self.chat

    def add_action(self, action: Action) -> Action:
        pending = self._part("actions")
        if len(pending) >= _MOST_ACTIONS:
            raise TooLargeError(f"The limit of {_MOST_ACTIONS} pending actions is reached; confirm or cancel some.")
        self._set("actions", [*pending, codec.encode_action(action)])
        return replace(action, status="unknown" if self.degraded else "pending", **self._standing)

    def take_action(self, action_id: str, status: Literal["confirmed", "cancelled"]) -> Action:
        if self.degraded:
            return Action(action_id, "", {}, "unknown", **self._standing)
        pending = self._part("actions")
        for fields in pending:
            if (action := codec.decode_action(fields)).id == action_id:
                self._set("actions", [other for other in pending if other is not fields])
                return replace(action, status=status)
        raise UnknownActionError(f"No such action is pending. {self._standing['notice'] or ''}".strip())

    def _part(self, name: str) -> Any:
        text = self.written.get(name) or self._stored.get(name)
        return _PARTS[name] if text is None else json.loads(text)

    def _set(self, name: str, value: object) -> None:
        self.written[name] = text = compact(value)
        self._set_head(sizes=self._head["sizes"] | {name: len(text.encode())})

    def _set_head(self, **changes: object) -> None:
        self._head |= changes
        self.written[HEAD] = compact(self._head)


def read_head(text: str) -> dict[str, Any]:
    head: dict[str, Any] = json.loads(text)
    if head["format"] > FORMAT:
        raise NewerFormatError("That chat", head["format"], FORMAT)
    return head


def _field(number: int) -> str:
    return f"message {number}"


def _latest(values: Iterable[Any]) -> list[Any]:
    """Each once, where it last came."""
    return list(dict.fromkeys(reversed(list(values))))[:_MOST_REFERENCES][::-1]


def _newest_code(blocks: list[dict[str, Any]]) -> list[dict[str, Any]]:
    kept: dict[str, dict[str, Any]] = {}
    room = _MOST_CODE_BYTES
    for block in reversed(blocks):
        if len(kept) < _MOST_BLOCKS and block["code"] not in kept and (size := len(block["code"].encode())) <= room:
            kept[block["code"]], room = block, room - size
    return list(kept.values())[::-1]


def _summary_text(summary: dict[str, Any]) -> str:
    named = (f"{kind.capitalize()}: {', '.join(summary[kind])}" for kind in ("files", "symbols") if summary[kind])
    return "\n".join((*named, summary["text"])).strip()
