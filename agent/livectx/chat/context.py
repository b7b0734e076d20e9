"""Choosing what of a chat goes to a model, within a token limit. Pure."""

import re
from bisect import bisect_right
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cache

from livectx.chat.errors import ChatError
from livectx.chat.extraction import CodeBlock
from livectx.chat.records import Chat, Context, Message, TokenBudget, TokenCounter
from livectx.chat.validation import compact

# What chat APIs add around each message.
_MESSAGE_TOKENS = 4
_LEAST_LIMIT = 8
_LEAST_PART = 100
_CUT = " […] "
_SUMMARY, _CODE = "A summary of the conversation so far:", "Code from earlier in the conversation:"


def calculate_token_budget(token_limit: int, *, has_summary: bool = False) -> TokenBudget:
    """The shares of a limit. They add up to it."""
    system, summary, code = (token_limit * share // 100 for share in ((20, 10, 30) if has_summary else (20, 0, 35)))
    return TokenBudget(system, summary, code, token_limit - system - summary - code)


def prioritize_context_items(
    blocks: Iterable[CodeBlock], token_limit: int | None = None, *, current_file: str | None = None
) -> list[CodeBlock]:
    """The blocks, best first: of the current file, of other files, newer, larger. Each fits whole or is left out."""

    def rank(block: CodeBlock) -> tuple[int, int, int]:
        place = 2 if block.file is None else 0 if current_file and _same_file(block.file, current_file) else 1
        return place, -block.message, -block.tokens

    chosen, used = [], 0
    for block in sorted(blocks, key=rank):
        if token_limit is None or used + block.tokens <= token_limit:
            chosen.append(block)
            used += block.tokens
    return chosen


@dataclass(frozen=True)
class Request:
    token_limit: int
    system_prompt: str
    rules: Sequence[str]
    current_file: str | None

    def __post_init__(self) -> None:
        if self.token_limit < _LEAST_LIMIT:
            raise ChatError(f"`token_limit` must be at least {_LEAST_LIMIT}.")


def build_context(chat: Chat, recent: Sequence[Message], request: Request, count_tokens: TokenCounter) -> Context:
    count, limit = cache(count_tokens), request.token_limit
    chooser, room = _Chooser(chat, recent[:-1], request, count), limit
    latest = list(recent[-1:])
    if _cost(latest, count) > limit:
        # It is cut anyway, so it must not push the system prompt out.
        left = limit - chooser.fill_system(calculate_token_budget(limit).system) - _MESSAGE_TOKENS
        latest = [latest[0] | {"content": _cut(latest[0]["content"], left, count)}]
    while True:
        messages = chooser.choose(room, _cost(latest, count)) + latest
        # A caller's counter need not add up over parts, so only the whole can be trusted.
        if (tokens := _cost(messages, count)) <= limit or messages == latest:
            budget = calculate_token_budget(limit, has_summary=bool(chat.summary))
            return Context(messages, tokens, budget, expired=chat.expired, notice=chat.notice, degraded=chat.degraded)
        room -= max(tokens - limit, limit - room)


class _Chooser:
    """Each of the four shares of a context has a method that fills it and returns the cost."""

    def __init__(self, chat: Chat, earlier: Sequence[Message], request: Request, count: TokenCounter) -> None:
        self._chat, self._earlier, self._request, self._count = chat, earlier, request, count
        self._system: list[str] = []
        self._summary: list[str] = []
        self._code: list[str] = []
        self._kept = 0

    def choose(self, limit: int, latest: int) -> list[Message]:
        budget = calculate_token_budget(limit, has_summary=bool(self._chat.summary))
        shares: dict[Callable[[int], int], int] = {
            self.fill_system: budget.system,
            self._fill_messages: budget.messages - latest,
            self._fill_summary: budget.summary,
            self._fill_code: budget.code,
        }
        spare, used = limit - latest, {}
        for fill, share in shares.items():
            used[fill] = fill(min(share, spare))
            spare -= used[fill]
        # What a share left goes to the others, in the same order.
        for fill in shares:
            spare += used[fill] - fill(used[fill] + spare)
        # Users wrote the summary and the code, so those do not get the system's voice.
        parts = (("system", self._system), ("user", self._summary), ("user", self._code))
        added = [{"role": role, "content": "\n\n".join(texts)} for role, texts in parts if texts]
        return [*added, *self._part_of_next(spare), *self._earlier[len(self._earlier) - self._kept :]]

    def _part_of_next(self, allowance: int) -> list[Message]:
        """What fits of the newest message that was left out. Its code goes whole, or not at all."""
        if self._kept == len(self._earlier) or allowance < _LEAST_PART:
            return []
        message, number = self._earlier[-self._kept - 1], self._chat.message_count - self._kept - 1
        text = message["content"]
        for block in self._chat.code_blocks:
            text = text.replace(block.code, _CUT.strip()) if block.message == number and block.code else text
        return [message | {"content": _cut(text, allowance - _MESSAGE_TOKENS, self._count)}]

    def fill_system(self, allowance: int) -> int:
        chat, room = self._chat, allowance - _MESSAGE_TOKENS
        pending = [{"name": action.name, "arguments": action.arguments} for action in chat.pending_actions]
        data = (("The conversation's state", chat.state), ("Waiting for confirmation", pending))
        facts = [f"{name}, as JSON: {compact(value)}" for name, value in data if value]
        prompt = self._request.system_prompt
        if self._count(prompt) > room:
            # It is cut anyway, so a small state still gets its place.
            needed = sum(self._count(f"\n\n{text}") for text in facts)
            prompt = _cut(prompt, room - needed if needed <= room // 4 else room, self._count)
        self._system = [prompt] if prompt else []
        room -= self._count(prompt) if prompt else 0
        for text in (*facts, *self._request.rules):
            if (cost := self._count(f"\n\n{text}")) <= room:
                self._system.append(text)
                room -= cost
        return allowance - room if self._system else 0

    def _fill_messages(self, allowance: int) -> int:
        self._kept = used = 0
        for message in reversed(self._earlier):
            if used + (cost := _cost([message], self._count)) > allowance:
                break
            self._kept, used = self._kept + 1, used + cost
        return used

    def _fill_summary(self, allowance: int) -> int:
        framing = _MESSAGE_TOKENS + self._count(f"{_SUMMARY}\n\n")
        text = _cut(self._chat.summary or "", allowance - framing, self._count)
        self._summary = [_SUMMARY, text] if text else []
        return framing + self._count(text) if text else 0

    def _fill_code(self, allowance: int) -> int:
        framing, first_kept = _MESSAGE_TOKENS + self._count(_CODE), self._chat.message_count - self._kept
        absent = (block for block in self._chat.code_blocks if block.message < first_kept)
        priced = (replace(block, tokens=self._count(f"\n\n{_fenced(block)}")) for block in absent)
        chosen = prioritize_context_items(priced, allowance - framing, current_file=self._request.current_file)
        self._code = [_CODE, *map(_fenced, chosen)] if chosen else []
        return framing + sum(block.tokens for block in chosen) if chosen else 0


def _cost(messages: Iterable[Message], count: TokenCounter) -> int:
    return sum(count(message["content"]) + _MESSAGE_TOKENS for message in messages)


def _cut(text: str, tokens: int, count: TokenCounter) -> str:
    """Its middle goes, since a question may stand before what it quotes or after."""
    if tokens <= 0:
        return ""
    if count(text) <= tokens:
        return text

    def keeping(length: int) -> str:
        tail = length // 3
        return text[: length - tail] + _CUT + text[-tail:] if length > 40 else text[:length]

    most = tokens
    while most < len(text) and count(keeping(most)) <= tokens:
        most *= 2
    length = bisect_right(range(1, min(most, len(text))), tokens, key=lambda length: count(keeping(length)))
    return keeping(length)


def _fenced(block: CodeBlock) -> str:
    fence = "`" * max(3, max(map(len, re.findall("`+", block.code)), default=0) + 1)
    caption = f"From {block.file}:\n" if block.file else ""
    return f"{caption}{fence}{block.language.replace('`', '')}\n{block.code}\n{fence}"


def _same_file(one: str, other: str) -> bool:
    shorter, longer = sorted(("/" + p.replace("\\", "/").removeprefix("./").lstrip("/") for p in (one, other)), key=len)
    return longer.endswith(shorter)
