"""Adding up the sizes of a project's rules, so that many rules, each within a limit, stay bounded together."""

from collections.abc import Collection, Hashable

from livectx.text.limits import Limit, PastLimitError


class ProjectLimitError(PastLimitError):
    """A rule is within its own limits, but the rules that were read before it have left too little room."""


class LimitCounter:
    """Counts, during one scan, how much of one limit the rules of a project have taken.

    Large rules share half of it, so that they never crowd out ordinary ones. What had room in the scan before may
    stay up to twice the limit, so that a rule in force is not lost when one that is read earlier grows.
    """

    def __init__(self, limit: Limit, taken_before: Collection[tuple[Hashable, int]]) -> None:
        self.taken: set[tuple[Hashable, int]] = set()
        self._limit, self._taken_before = limit, taken_before
        self._by_all = self._by_large = 0

    def take(self, owner: Hashable, amount: int) -> None:
        """Count an amount, or raise `PastLimitError`. An owner that asks for the same again is counted once."""
        if not amount or (claim := (owner, amount)) in self.taken:
            return
        limit = self._limit
        # Every scan comes here several times for each rule, so the usual case is kept short.
        if amount > limit.ordinary or self._by_all + amount > limit.project:
            self._check(amount, limit.project * 2 if claim in self._taken_before else limit.project)
        if amount > limit.ordinary:
            self._by_large += amount
        self._by_all += amount
        self.taken.add(claim)

    def _check(self, amount: int, most: int) -> None:
        limit = self._limit
        limit.check(amount)
        if amount > limit.ordinary and self._by_large + amount > most // 2:
            raise ProjectLimitError(
                f"is past the limit of {limit.project // 2:,} {limit.unit} for a project's large rules"
            )
        if self._by_all + amount > most:
            raise ProjectLimitError(f"is past the limit of {limit.project:,} {limit.unit} for a project")
