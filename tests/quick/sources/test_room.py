"""The sum over a project's rules."""

from contextlib import suppress

from hypothesis import given
from hypothesis import strategies as st

from livectx.core.sources.limits import LimitCounter
from livectx.text.limits import Limit, PastLimitError

LIMIT = Limit("things", ordinary=5, rule=20, project=100)
SCANS = st.lists(st.dictionaries(st.integers(0, 40), st.integers(1, 25), min_size=10), min_size=1, max_size=6)


def scanned(amounts, before=()):
    room = LimitCounter(LIMIT, {owner: (amount,) for owner, amount in before})
    for owner, amount in sorted(amounts.items()):
        with suppress(PastLimitError):
            room.take(owner, amount)
    return {(owner, amount) for owner, (amount,) in room.taken.items()}


@given(SCANS)
def test_the_sum_is_within_the_limit_at_first_and_never_past_twice_that(scans):
    taken = ()
    for amounts in scans:
        most = 2 * LIMIT.project if taken else LIMIT.project
        taken = scanned(amounts, taken)
        assert sum(amount for _, amount in taken) <= most
        assert all(amount <= LIMIT.rule for _, amount in taken)


def test_large_rules_leave_half_for_ordinary_ones():
    taken = scanned(dict.fromkeys(range(30), 10) | dict.fromkeys(range(30, 45), 5))
    assert sorted(owner for owner, _ in taken) == [*range(5), *range(30, 40)]


def test_rules_in_force_stay_when_earlier_ones_take_their_room():
    before = scanned(later := dict.fromkeys(range(50, 70), 5))
    assert before < scanned(dict.fromkeys(range(50), 5) | later, before)


def test_a_file_that_several_clients_read_counts_once():
    room = LimitCounter(LIMIT, {})
    for owner in ["AGENTS.md"] * 6 + ["CLAUDE.md"]:
        room.take(owner, 20)
    assert room.taken == {"AGENTS.md": (20,), "CLAUDE.md": (20,)}
