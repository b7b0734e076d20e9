"""The figures in the Prometheus text format."""

from collections.abc import Iterator
from typing import Any, get_args

from prometheus_client import CONTENT_TYPE_LATEST, generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, HistogramMetricFamily, Metric
from prometheus_client.registry import Collector
from starlette.responses import Response

from livectx.core.delivery.guarding import GuardEvent
from livectx.core.guards.in_force import guard_set
from livectx.daemon.core import Daemon
from livectx.daemon.reports import health
from livectx.daemon.reports.status import status as status_of

_COUNTERS = {
    "refreshes": "Refreshes published.",
    "failed_refreshes": "Refreshes that failed.",
    "hooks": "Hooks received.",
    "deliveries": "Answers that a hook printed.",
    "delivered_tokens": "Estimated tokens in those answers.",
}


async def metrics(daemon: Daemon) -> Response:
    status, chats = await status_of(daemon), await health.chat_figures(daemon)
    outbox = (await daemon.team.report())["replication"]["outbox"]
    return Response(generate_latest(_Figures(daemon, status, chats, outbox)), media_type=CONTENT_TYPE_LATEST)


class _Figures(Collector):
    def __init__(self, daemon: Daemon, status: dict[str, Any], chats: dict[str, Any], outbox: int | None) -> None:
        self._daemon, self._status, self._chats, self._outbox = daemon, status, chats, outbox

    def collect(self) -> Iterator[Metric]:
        daemon, sessions = self._daemon, self._status["sessions"]
        daemon.alerts.review()
        waiting = sum(len(project["review"]) for project in self._status["projects"])
        gauges = {
            "projects": ("Projects being served.", len(self._status["projects"])),
            "sessions": ("Open sessions.", len(sessions)),
            "sessions_behind": ("Those that lack a change.", sum(not session["current"] for session in sessions)),
            "problems": ("Problems in status.", len(daemon.alerts.standing)),
            "review_waiting": ("Held changes and proposals that wait for review.", waiting),
            "mqtt_queued": ("Events that wait for the broker.", daemon.broker.queued),
            "outbox": ("Writes that wait for the team's log.", self._outbox),
            "chats_active": ("Live chats.", len(self._chats["chats"])),
            "chat_hit_ratio": ("The share of recent calls that found their chat.", self._chats["hit_rate"]),
            "chat_average_bytes": ("The average size of a live chat.", self._chats["average_bytes"]),
        }
        for name, about in _COUNTERS.items():
            yield CounterMetricFamily(f"livectx_{name}", about, health.counts(daemon).get(name, 0))
        for name, (about, value) in gauges.items():
            yield GaugeMetricFamily(f"livectx_{name}", about, value)
        up = GaugeMetricFamily("livectx_source_up", "Whether a source or a store works.", labels=["source"])
        for source in health.sources(daemon):
            if source.up is not None:
                up.add_metric([source.name], source.up)
        yield up
        yield from self._guards()
        times = daemon.alerts.hook_times
        yield HistogramMetricFamily(
            "livectx_hook_seconds", "Time to answer a hook.", times.buckets, times.total_seconds
        )

    def _guards(self) -> Iterator[Metric]:
        guards = GaugeMetricFamily("livectx_guards", "Guards in force in a project.", labels=["project"])
        for root, served in self._daemon.registry.served.items():
            guards.add_metric([root], len(guard_set(served.worker.snapshot.rule_set).guards))
        yield guards
        events = CounterMetricFamily("livectx_guard_events", "Guard events, by outcome.", labels=["outcome"])
        for outcome in get_args(GuardEvent):
            events.add_metric([outcome], self._daemon.announcer.guard_outcomes[outcome])
        yield events
