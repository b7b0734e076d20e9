"""Remembering the results of parsing from one scan to the next."""

from collections.abc import Callable, Hashable
from typing import Any, TypeVar

_T = TypeVar("_T")
_NOTHING: Any = object()


class Memo:
    """Keeps each result for as long as every scan asks for it, so that only an edited file is parsed again."""

    def __init__(self) -> None:
        self._old: dict[Hashable, Any] = {}
        self._new: dict[Hashable, Any] = {}
        self._kept: dict[Hashable, Any] = {}

    def __call__(self, function: Callable[..., _T], *arguments: Hashable) -> _T:
        key = (function, *arguments)
        result: _T = self._old.get(key, _NOTHING)
        if result is _NOTHING:
            result = self._new[key] if key in self._new else function(*arguments)
        self._new[key] = result
        return result

    def recall(self, key: Hashable) -> Any:
        """Return what `keep` was given in the last scan, or None."""
        if (found := self._old.get(key)) is not None:
            self._kept[key] = found
        return found

    def keep(self, key: Hashable, result: object) -> None:
        self._kept[key] = result

    def end_scan(self, *, forget: bool) -> None:
        self._old = ({} if forget else self._old) | self._new | self._kept
        self._new, self._kept = {}, {}

    def end_save(self) -> None:
        """Only a scan tells which results are still needed, so those of one save after another must not pile up."""
        self._old.update(self._kept)
        self._new, self._kept = {}, {}
