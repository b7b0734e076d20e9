"""Adding up the sizes of a project's rules, so that many rules, each within a limit, stay bounded together.

Native rules use up the amounts first. An unchanged rule that is in force stays until the project is at twice an
amount, or the daemon restarts. Refused files take memory too, so past 64 MB of files, or 32 MB of large ones, further
ones are named and not read, and keep no last good text. That text survives a restart only for a rule file, and for a
rule in Qdrant that by itself has too many lines or patterns.
"""

from collections.abc import Hashable, Iterable, Mapping

from livectx.text.limits import Limit, PastLimitError


class ProjectLimitError(PastLimitError):
    """A rule is within its own limits, but the rules that were read before it have left too little room."""


class LimitCounter:
    """Counts, during one scan, how much of one limit the rules of a project have taken.

    Large rules share half of it, so that they never crowd out ordinary ones. What had room in the scan before may
    stay up to twice the limit, so that a rule in force is not lost when one that is read earlier grows.
    """

    def __init__(self, limit: Limit, taken_before: Mapping[Hashable, tuple[int, ...]]) -> None:
        self.taken: dict[Hashable, tuple[int, ...]] = {}
        self.has_refused = False
        self._limit, self._taken_before = limit, taken_before
        self._by_all = self._by_large = 0

    def take(self, owner: Hashable, amount: int) -> None:
        """Count an amount, or raise `PastLimitError`. An owner that asks for the same again is counted once."""
        if not amount or amount in self.taken.get(owner, ()):
            return
        limit = self._limit
        # Every scan comes here several times for each rule, so the usual case is kept short.
        if amount > limit.ordinary or self._by_all + amount > limit.project:
            had_room = amount in self._taken_before.get(owner, ())
            self._check(amount, limit.project * 2 if had_room else limit.project)
        if amount > limit.ordinary:
            self._by_large += amount
        self._by_all += amount
        self.taken[owner] = (*self.taken.get(owner, ()), amount)

    def give_back(self, owners: Iterable[Hashable]) -> None:
        """Free the room of files that were saved. What they take next must fit the limit, whatever had room before."""
        # A copy, since a scan that has to follow after all goes by what was taken before.
        self.taken, self._taken_before = dict(self.taken), {}
        freed = [amount for owner in owners for amount in self.taken.pop(owner, ())]
        self._by_all -= sum(freed)
        self._by_large -= sum(amount for amount in freed if amount > self._limit.ordinary)

    def _check(self, amount: int, most: int) -> None:
        limit = self._limit
        limit.check(amount)
        if amount > limit.ordinary and self._by_large + amount > most // 2:
            passed = f"{limit.project // 2:,} {limit.unit} for a project's large rules"
        elif self._by_all + amount > most:
            passed = f"{limit.project:,} {limit.unit} for a project"
        else:
            return
        self.has_refused = True
        raise ProjectLimitError(f"is past the limit of {passed}")
