"""Counts a session's traffic until it is collected."""

from collections import Counter
from typing import Any

from tabyard.core.ids import now
from tabyard.core.traffic import MAX_LOGGED_HOSTS, HostTraffic, Refuser, Traffic
from tabyard.egress.destinations import Destination


class TrafficCounts:
    def __init__(self) -> None:
        self._totals: Counter[str] = Counter()
        self._counts: dict[Destination, Counter[str]] = {}
        self._troubles: dict[Destination, dict[str, Any]] = {}

    def connected(self, destination: Destination) -> None:
        self._of(destination)["connections"] += 1

    def carried(self, destination: Destination, totals: tuple[str, ...], sent: int, received: int) -> None:
        counts = self._of(destination)
        counts["bytes_sent"] += sent
        counts["bytes_received"] += received
        for total in totals:
            self._totals[total] += sent + received

    def refused(self, destination: Destination, by: Refuser, rule: str | None, reason: str) -> None:
        self._of(destination)["refused"] += 1
        self._troubles[destination] = {"refused_by": by, "rule": rule, "reason": reason}

    def failed(self, destination: Destination, reason: str) -> None:
        self._of(destination)["failed"] += 1
        self._troubles[destination] = {"reason": reason}

    def take(self) -> Traffic | None:
        """What has happened since the last call, if anything has."""
        if not self._counts:
            return None
        hosts = [
            {"host": host, "port": port, "last_at": now(), **counts, **self._troubles.get((host, port), {})}
            for (host, port), counts in self._counts.items()
        ]
        taken = Traffic(hosts=tuple(map(HostTraffic.model_validate, hosts)), **self._totals)
        self._totals, self._counts, self._troubles = Counter(), {}, {}
        return taken

    def _of(self, destination: Destination) -> Counter[str]:
        if (counts := self._counts.get(destination)) is None:
            if len(self._counts) >= MAX_LOGGED_HOSTS:
                oldest = next(iter(self._counts))
                del self._counts[oldest]
                self._troubles.pop(oldest, None)
            counts = self._counts[destination] = Counter()
        return counts
