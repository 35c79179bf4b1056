"""What is kept of one request, and how its outcome is put into words."""

import contextlib
import re
import time
from collections.abc import Mapping
from http import HTTPStatus

from tabyard.cdp import Json
from tabyard.core.errors import TabyardError
from tabyard.core.timeline import EventLevel
from tabyard.page.navigation import Explain, endpoint_of
from tabyard.page.tabs import Target
from tabyard.page.timeline.buffer import Event
from tabyard.page.timeline.notes import MAX_URL, cut, place_of, short

MAX_BODY = 32_000
_MAX_WORD = 100
_MAX_HEADER = 500
# Any other may be a site's own way to carry a token.
_KEPT_HEADERS = frozenset(
    {"accept", "access-control-allow-origin", "cache-control", "content-encoding", "content-length"}
    | {"content-type", "location", "origin", "retry-after", "server", "x-request-id"}
)
_WITH_BODIES = ("Document", "Fetch", "XHR")
_TEXT = re.compile(r"text/|json|xml|urlencoded")
_RELAYS_OWN = (HTTPStatus.FORBIDDEN, HTTPStatus.BAD_GATEWAY)


class Request:
    def __init__(self, target: Target, event: Json, *, with_body: bool) -> None:
        sent = event["request"]
        self.id: str = event["requestId"]
        self.target = target
        self.details: Json = {
            "method": cut(sent["method"], _MAX_WORD),
            "url": cut(sent["url"], MAX_URL),
            "type": event.get("type"),
            "request_headers": _kept(sent["headers"]),
        }
        if with_body and "postData" in sent:
            self.details["request_body"] = cut(sent["postData"], MAX_BODY)
        self._place = place_of(target, event.get("frameId"))
        self._loader_id = event.get("loaderId")
        self.heard_at = time.time()
        self._began: float | None = event.get("timestamp")
        self._seconds: float | None = None
        self._is_cancelled = False

    @property
    def is_http_error(self) -> bool:
        return bool(self.details.get("status", 0) >= HTTPStatus.BAD_REQUEST)

    @property
    def has_text(self) -> bool:
        return self.details["type"] in _WITH_BODIES and bool(
            _TEXT.search(self.details.get("mime_type") or "")
        )

    def outlasts(self, new_loader_id: str) -> bool:
        """Whether its end is still to be expected once its tab shows a new document."""
        is_next_page = self.details["type"] == "Document" and "source" not in self._place
        return self._loader_id == new_loader_id or (is_next_page and "status" not in self.details)

    def answer(self, response: Json) -> None:
        self.details |= {
            "status": response["status"],
            "status_text": cut(response["statusText"], _MAX_WORD) or None,
            "mime_type": cut(response.get("mimeType", ""), _MAX_WORD) or None,
            "protocol": response.get("protocol"),
            "from_cache": response.get("fromDiskCache") or response.get("fromPrefetchCache") or None,
            "response_headers": _kept(response["headers"]),
        }

    def end(self, timestamp: float, size: float | None = None) -> None:
        if self._began:
            self._seconds = max(timestamp - self._began, 0)
        if size is not None and size >= 0:
            self.details["size"] = int(size)

    def fail(self, event: Json) -> None:
        self.end(event["timestamp"])
        self._is_cancelled = bool(event.get("canceled"))
        cause = event.get("corsErrorStatus", {}).get("corsError") or event.get("blockedReason")
        failure = event["errorText"] or "blocked"
        # Chrome gives up the body of a download, of a 204 and of an empty error, which all had their answer.
        if not ("status" in self.details and (self._is_cancelled or self.is_http_error)):
            self.details["failure"] = cut(f"{failure} ({cause})" if cause else failure, _MAX_HEADER)

    def verdict(
        self, explain: Explain, blocked: Mapping[str, str], unfinished: str | None
    ) -> tuple[EventLevel, str]:
        level, outcome = self._outcome(explain, blocked, unfinished)
        if self.details["type"] == "Other" and self.details["url"].endswith("/favicon.ico"):
            level = EventLevel.DEBUG  # Chrome's own guess, which no page asked for.
        return level, f"{self.details['method']} {short(self.details['url'])} {outcome}"

    def fields(self) -> Event:
        """Its time counts from when its start was heard, which is in order with the input that caused it."""
        seconds = max(time.time() - self.heard_at, 0) if self._seconds is None else self._seconds
        timing = {"time": self.heard_at + seconds, "duration_ms": round(seconds * 1000, 1)}
        return {**self._place, **timing, "request": self.details}

    def _outcome(
        self, explain: Explain, blocked: Mapping[str, str], unfinished: str | None
    ) -> tuple[EventLevel, str]:
        details = self.details
        status, failure = details.get("status"), details.get("failure")
        may_be_blocked = failure and ("BLOCKED_BY_CLIENT" in failure or details["type"] == "WebSocket")
        if may_be_blocked and (reason := blocked.get(details["url"])):
            details["refusal"] = reason
            return EventLevel.INFO, f"was refused: {reason}"
        if self._is_cancelled and not status:
            return EventLevel.INFO, "was cancelled"
        if (status in _RELAYS_OWN or (failure and not status)) and (cause := self._cause(explain)):
            if cause.kind.status == HTTPStatus.FORBIDDEN:
                details["refusal"] = cause.message
                return EventLevel.ERROR, f"was refused: {cause.message}"
            return EventLevel.ERROR, f"failed: {cause.message}"
        if failure:
            return EventLevel.ERROR, f"failed: {failure}"
        if status:
            return EventLevel.ERROR if self.is_http_error else EventLevel.INFO, f"answered {status}"
        details["failure"] = "unanswered"
        return EventLevel.WARNING, f"had no answer {unfinished}"

    def _cause(self, explain: Explain) -> TabyardError | None:
        with contextlib.suppress(ValueError):
            return explain(*endpoint_of(re.sub("^ws", "http", self.details["url"])))
        return None


def _kept(headers: Mapping[str, str]) -> dict[str, str] | None:
    return {
        lowered: cut(value, _MAX_HEADER)
        for name, value in headers.items()
        if (lowered := name.lower()) in _KEPT_HEADERS
    } or None
