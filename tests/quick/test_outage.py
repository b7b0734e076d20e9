"""Which reason is shown while something keeps failing."""

from livectx.plumbing.retries import Outage


def test_the_reason_follows_the_latest_failure():
    outage = Outage()
    outage.note_failure("unreachable", 0)
    outage.note_failure("unreachable", 3600)
    outage.note_failure("refused", 3601)
    assert outage.reason == "refused"
    outage.end()
    assert outage.reason is None
    outage.note_failure("slow", 3601)
    assert outage.reason == "slow"


def test_reasons_that_take_turns_change_it_rarely_and_the_lasting_one_is_shown():
    outage, shown = Outage(), set()
    for second in range(3600):
        outage.note_failure(f"reason {second}", second)
        shown.add(outage.reason)
    assert len(shown) <= 20
    outage.note_failure("lasting", 3900)
    assert outage.reason == "lasting"
