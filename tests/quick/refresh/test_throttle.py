import math
from itertools import pairwise

import pytest
from hypothesis import given
from hypothesis import strategies as st

from livectx import RefreshThrottleConfig
from livectx.core.refresh.throttle import Throttle


def refreshes(edits, config):
    throttle, starts = Throttle(config), []
    for edit in [*edits, math.inf]:
        if (due := throttle.due_at()) <= edit and due < math.inf:
            starts.append(due)
            throttle.refreshed(due)
            throttle.settled()
        throttle.edited(edit)
    return starts


@pytest.mark.parametrize(
    ("edits", "expected"),
    [([0], [2]), ([0, 1, 2.5], [4.5]), ([0, 1, 2, 3, 4, 4.5, 6], [5, 10]), ([0, 2.5], [2, 7])],
)
def test_the_default_times(edits, expected):
    assert refreshes(edits, RefreshThrottleConfig()) == expected


@given(
    st.lists(st.integers(0, 300), min_size=1, max_size=60).map(sorted),
    st.builds(RefreshThrottleConfig, st.integers(0, 5), st.integers(0, 5), st.integers(0, 20), st.integers(1, 5)),
)
def test_the_limits_hold_and_no_edit_is_dropped(edits, config):
    starts = refreshes(edits, config)
    assert starts[-1] >= edits[-1]
    assert all(b - a >= config.min_refresh_interval_seconds for a, b in pairwise(starts))
    assert all(sum(t <= other < t + 60 for other in starts) <= config.max_refresh_rate_per_minute for t in starts)
    assert starts[0] <= edits[0] + config.debounce_seconds + config.change_aggregation_window_seconds


@pytest.mark.parametrize("wrong", [{"debounce_seconds": -1}, {"max_refresh_rate_per_minute": 0}])
def test_a_wrong_setting_is_named(wrong):
    with pytest.raises(ValueError, match=next(iter(wrong))):
        RefreshThrottleConfig(**wrong)
