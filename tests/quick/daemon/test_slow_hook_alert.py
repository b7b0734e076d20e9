"""When slow hooks raise an alert."""

import pytest

from livectx.daemon.alerts import HookTimes


@pytest.mark.parametrize(("quick", "slow", "alert"), [(0, 2, False), (0, 3, True), (57, 3, True), (100, 3, False)])
def test_the_alert_needs_several_slow_hooks_and_lapses(quick, slow, alert):
    times = HookTimes()
    for seconds in [0.002] * quick + [0.9] * slow:
        times.add(seconds, 6000)
    assert (bool(times.problem(6000)), times.problem(6300)) == (alert, None)
    assert [(minute["minutes_ago"], minute["count"]) for minute in times.by_minute(6120)] == [(2, quick + slow)]
    assert times.by_minute(9600) == []
