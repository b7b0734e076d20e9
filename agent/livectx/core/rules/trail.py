"""The paths that a session has been to."""

from collections.abc import Callable, Iterable
from functools import lru_cache

from livectx.core.rules.globs import Scope
from livectx.core.rules.masking import masked_for_scopes

_MOST_PATHS = 2000


class Trail:
    """A trail holds the paths that a session has touched. It is immutable, and caches which scopes they match."""

    def __init__(self, paths: Iterable[str] = ()) -> None:
        self.paths = tuple(paths)
        self._tried: dict[Scope, int] = {}
        self._first_matches: dict[Scope, str] = {}

    def meets(self, scope: Scope) -> bool:
        if scope not in self._first_matches and (tried := self._tried.get(scope, 0)) < len(self.paths):
            if witness := next(filter(scope.matches, self.paths[tried:]), None):
                self._first_matches[scope] = witness
            self._tried[scope] = len(self.paths)
        return scope in self._first_matches

    def witness(self, scope: Scope) -> str | None:
        """The first path that is in the scope."""
        return self._first_matches[scope] if self.meets(scope) else None

    def shortened(self, scopes: Iterable[Scope]) -> "Trail":
        """A long trail forgets its old paths, except for one in each of the scopes that it has met."""
        if len(self.paths) <= _MOST_PATHS + len(self._first_matches):
            return self
        first_matches = {scope: path for scope in scopes if (path := self.witness(scope))} | self._first_matches
        shorter = Trail(dict.fromkeys((*first_matches.values(), *self.paths[-_MOST_PATHS // 2 :])))
        shorter._first_matches = first_matches
        return shorter

    def with_named(self, words: Iterable[str], existing_part: Callable[[str], str], scopes: Iterable[Scope]) -> "Trail":
        """Add the words that are paths on the disk. Any other may be a secret, and is added only masked."""
        parts = {word: existing_part(word) for word in words if word not in self.paths}
        trail = self.extended(word for word, part in parts.items() if part == word)
        if unknown := [word for word, part in parts.items() if part != word]:
            distinct = frozenset(scopes)
            for word in unknown:
                if not all(map(trail.meets, _scopes_of(word, distinct))):
                    unmet = (scope for scope in distinct if not trail.meets(scope))
                    trail = trail.extended([masked_for_scopes(word, parts[word], unmet)])
        return trail

    def extended(self, paths: Iterable[str]) -> "Trail":
        new = [path for path in dict.fromkeys(paths) if path not in self.paths]
        if not new:
            return self
        longer = Trail((*self.paths, *new))
        longer._tried, longer._first_matches = dict(self._tried), dict(self._first_matches)
        return longer


# The hooks before and after a call name the same words.
@lru_cache(maxsize=32)
def _scopes_of(path: str, scopes: frozenset[Scope]) -> list[Scope]:
    return [scope for scope in scopes if scope.matches(path)]
