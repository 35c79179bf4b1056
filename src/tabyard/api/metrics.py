"""Collects the Prometheus metrics that /metrics reports."""

import contextlib
from collections.abc import Iterator

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector, generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from tabyard.api.services import Services
from tabyard.core.errors import TabyardError
from tabyard.core.jobs import Supervisor
from tabyard.core.settings import Role
from tabyard.core.states import State

_SECONDS = (0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60)


class _JobCollector(Collector):
    def __init__(self, jobs: Supervisor) -> None:
        self._jobs = jobs

    def collect(self) -> Iterator[Metric]:
        succeeded = GaugeMetricFamily(
            "tabyard_job_last_success_timestamp_seconds", "When a job last ran to its end.", labels=["name"]
        )
        failed = CounterMetricFamily("tabyard_job_failures", "Runs that failed or overran.", labels=["name"])
        skipped = CounterMetricFamily(
            "tabyard_job_item_failures", "Items that a job went past.", labels=["name"]
        )
        for name, status in self._jobs.statuses.items():
            succeeded.add_metric([name], status.last_success)
            failed.add_metric([name], status.failures)
            skipped.add_metric([name], status.item_failures)
        yield from (succeeded, failed, skipped)


class Metrics:
    def __init__(self, jobs: Supervisor) -> None:
        self._registry = registry = CollectorRegistry()
        ProcessCollector(registry=registry)
        registry.register(_JobCollector(jobs))
        self._requests = Counter(
            "tabyard_requests", "Requests answered.", ["method", "route", "status"], registry=registry
        )
        self._latency = Histogram(
            "tabyard_request_duration_seconds",
            "Time until an answer began.",
            ["method", "route"],
            buckets=_SECONDS,
            registry=registry,
        )
        self._sessions = Gauge("tabyard_sessions", "Sessions in each state.", ["state"], registry=registry)
        self._slots = Gauge("tabyard_slots", "Browsers that there is room for.", registry=registry)
        self._slots_used = Gauge("tabyard_slots_used", "Slots that hold a browser.", registry=registry)
        self._parked = Gauge("tabyard_parked_browsers", "Browsers ready for a session.", registry=registry)

    def record(self, method: str, route: str, status: int, seconds: float) -> None:
        self._requests.labels(method, route, status).inc()
        self._latency.labels(method, route).observe(seconds)

    async def render(self, services: Services) -> bytes:
        with contextlib.suppress(TabyardError):  # In an outage, the jobs' figures matter most.
            if services.settings.role is not Role.NODE:
                counts = await services.sessions.counts_by_state()
                for state in State:
                    self._sessions.labels(state).set(counts.get(state, 0))
            taken, total = await services.sessions.slot_use()
            self._slots.set(total)
            self._slots_used.set(taken)
        self._parked.set(0)
        with contextlib.suppress(TabyardError):
            self._parked.set(await services.warm())
        return generate_latest(self._registry)
