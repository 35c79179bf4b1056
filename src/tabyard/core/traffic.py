"""The types for a browser's network route, and for the traffic counted on it."""

from datetime import datetime
from typing import Literal

from tabyard.core.spec import BrowserSpec, ManagedProxy, Message, Proxy, Rules

MAX_LOGGED_HOSTS = 500
Refuser = Literal["server", "project", "session", "blockHosts", "blockAds", "optimizeBandwidth"]


class Route(Message):
    proxy: Proxy | ManagedProxy | None = None
    rules: dict[Refuser, Rules] = {}  # noqa: RUF012
    """Each set must let a connection through."""
    ca_certificates: tuple[str, ...] = ()
    """Trusted for an https proxy, beside the system's."""

    @classmethod
    def of(cls, spec: BrowserSpec, project_rules: Rules | None) -> "Route":
        blocked = tuple(rule for host in spec.blocking.hosts for rule in (host, f"*.{host}"))
        sets: dict[Refuser, Rules | None] = {
            "project": project_rules,
            "session": spec.egress,
            "blockHosts": Rules(deny=blocked) if blocked else None,
        }
        rules = {owner: each for owner, each in sets.items() if each}
        return cls(proxy=spec.proxy, rules=rules, ca_certificates=spec.ca_certificates)


class HostTraffic(Message):
    host: str
    port: int
    connections: int = 0
    bytes_sent: int = 0
    bytes_received: int = 0
    refused: int = 0
    failed: int = 0
    refused_by: Refuser | None = None
    rule: str | None = None
    reason: str | None = None
    """Why the latest refusal or failure happened."""
    last_at: datetime

    def then(self, later: "HostTraffic") -> "HostTraffic":
        counts = ("connections", "bytes_sent", "bytes_received", "refused", "failed")
        sums = {name: getattr(self, name) + getattr(later, name) for name in counts}
        return (later if later.reason else self).model_copy(update=sums | {"last_at": later.last_at})


class Traffic(Message):
    """Bytes are counted both ways. What went through a proxy is part of `egress_bytes` too."""

    egress_bytes: int = 0
    proxy_bytes: int = 0
    managed_proxy_bytes: int = 0
    hosts: tuple[HostTraffic, ...] = ()

    def then(self, later: "Traffic") -> "Traffic":
        hosts = {(each.host, each.port): each for each in self.hosts}
        for each in later.hosts:
            earlier = hosts.get(place := (each.host, each.port))
            hosts[place] = earlier.then(each) if earlier else each
        newest = sorted(hosts.values(), key=lambda each: each.last_at, reverse=True)
        return Traffic(
            egress_bytes=self.egress_bytes + later.egress_bytes,
            proxy_bytes=self.proxy_bytes + later.proxy_bytes,
            managed_proxy_bytes=self.managed_proxy_bytes + later.managed_proxy_bytes,
            hosts=tuple(newest[:MAX_LOGGED_HOSTS]),
        )
