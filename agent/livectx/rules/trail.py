"""The paths that a session has been to."""

from collections.abc import Iterable

from livectx.rules.globs import Scope

_MOST_PATHS = 2000


class Trail:
    """Immutable, but it remembers its answers, so that each path is tried against each scope once."""

    def __init__(self, paths: Iterable[str] = ()) -> None:
        self.paths = tuple(paths)
        self._tried: dict[Scope, int] = {}
        self._witnesses: dict[Scope, str] = {}

    def meets(self, scope: Scope) -> bool:
        if scope not in self._witnesses and (tried := self._tried.get(scope, 0)) < len(self.paths):
            if witness := next(filter(scope.matches, self.paths[tried:]), None):
                self._witnesses[scope] = witness
            self._tried[scope] = len(self.paths)
        return scope in self._witnesses

    def witness(self, scope: Scope) -> str | None:
        """The first path that is in the scope."""
        return self._witnesses[scope] if self.meets(scope) else None

    def shortened(self, scopes: Iterable[Scope]) -> "Trail":
        """A long trail forgets its old paths, except for one in each of the scopes that it has met."""
        if len(self.paths) <= _MOST_PATHS + len(self._witnesses):
            return self
        witnesses = {scope: path for scope in scopes if (path := self.witness(scope))} | self._witnesses
        shorter = Trail(dict.fromkeys((*witnesses.values(), *self.paths[-_MOST_PATHS // 2 :])))
        shorter._witnesses = witnesses
        return shorter

    def extended(self, paths: Iterable[str]) -> "Trail":
        new = [path for path in dict.fromkeys(paths) if path not in self.paths]
        if not new:
            return self
        longer = Trail((*self.paths, *new))
        longer._tried, longer._witnesses = dict(self._tried), dict(self._witnesses)
        return longer
