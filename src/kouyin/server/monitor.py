"""What an operator sees: metrics for Prometheus, and a log if they ask for one."""

from collections.abc import Mapping
from contextlib import suppress
from datetime import UTC, datetime
from functools import partial
from typing import Any

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector

from kouyin.result import to_json
from kouyin.server.capacity import Capacity

_DELAYS = (0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60)
# Neither a file's name nor a message, which may quote what a client sent.
_LOGGED = ("id", "status", "reason", "accent", "confidence", "speech_seconds")
_LOADS = {
    "clients": ("taken", "Uploads in progress, and live calls."),
    "capacity": ("places", "How many clients may be in progress."),
    "queue": ("waiting", "Clients whose audio is waiting for a thread."),
}


class Monitor:
    def __init__(self, capacities: Mapping[str, Capacity], *, log: bool) -> None:
        self.registry, self._log = CollectorRegistry(), log
        self._results = Counter(
            "kouyin_results",
            "Results and refusals. A call counts once, when it ends.",
            ["route", "status", "reason"],
            registry=self.registry,
        )
        self.calls = Counter(
            "kouyin_calls", "Calls that have ended.", ["platform"], registry=self.registry
        )
        self.abandoned = Counter(
            "kouyin_abandoned_uploads", "Uploads whose client left.", registry=self.registry
        )
        self.delay = Histogram(
            "kouyin_delay_seconds",
            "From the arrival of audio to its result, or to a call's update.",
            ["route"],
            buckets=_DELAYS,
            registry=self.registry,
        )
        for name, (attribute, meaning) in _LOADS.items():
            gauge = Gauge(f"kouyin_{name}", meaning, ["kind"], registry=self.registry)
            for kind, capacity in capacities.items():
                gauge.labels(kind).set_function(partial(getattr, capacity, attribute))
        ProcessCollector(registry=self.registry)

    def record(self, route: str, result: Mapping[str, Any]) -> None:
        self._results.labels(route, result["status"], result["reason"] or "").inc()
        if self._log:
            when = datetime.now(UTC).isoformat(timespec="milliseconds")
            facts = {name: result[name] for name in _LOGGED if name in result}
            with suppress(OSError):  # a full disk must not cost a caller their answer
                print(to_json({"time": when, "route": route} | facts), flush=True)
