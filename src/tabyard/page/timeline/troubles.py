"""Gathers the uncaught errors and failed requests that follow an action, for its result."""

import time

from tabyard.core.timeline import EventKind
from tabyard.page.logins.secrets import Secrets
from tabyard.page.tabs import Tab
from tabyard.page.timeline.buffer import Event
from tabyard.page.timeline.notes import cut, short

_SHOWN = 2
_MAX_KEPT = 200
_MAX_LINE = 240
_TELLING = ("Fetch", "XHR", "Document", "WebSocket")


class Troubles:
    def __init__(self, tab: Tab, secrets: Secrets) -> None:
        self._tab = tab
        self._secrets = secrets
        self._events: list[Event] = []

    def hear(self, event: Event) -> None:
        is_wanted = event["kind"] in (EventKind.EXCEPTION, EventKind.REQUEST, EventKind.CRASH)
        if is_wanted and event.get("tab_id") == self._tab.id and len(self._events) < _MAX_KEPT:
            self._events.append(event | {"time": time.time()})

    def lines(self) -> list[str]:
        """The most telling first."""
        events = [each for each in self._events if not _is_plain_navigation(each)]
        if not events:
            return []
        # A missing image must not push out the call that failed.
        events.sort(key=lambda each: "request" in each and each["request"]["type"] not in _TELLING)
        distinct = {line: each | {"text": line} for each in events if (line := self._line(each))}
        masked = self._secrets.masker().events([*distinct.values()][:_SHOWN])
        lines = [cut(each["text"], _MAX_LINE).encode(errors="replace").decode() for each in masked]
        if more := len(distinct) - len(lines):
            lines[-1] += f" (and {more} more)"
        return lines

    def _line(self, event: Event) -> str:
        text: str = event["text"]
        if "request" not in event:
            return text
        # A query is long, and is where tokens travel.
        url = event["request"]["url"]
        scheme, _, rest = url.partition("?")[0].partition("://")
        host, _, path = rest.partition("/")
        host = host.rpartition("@")[2]
        is_own_site = self._tab.url.startswith(f"{scheme}://{host}/")
        return text.replace(short(url), f"/{path}" if is_own_site else f"{scheme}://{host}/{path}", 1)


def _is_plain_navigation(event: Event) -> bool:
    """The action's own status or error tells of that."""
    request = event.get("request", {})
    return (request.get("type"), request.get("method")) == ("Document", "GET") and "source" not in event
