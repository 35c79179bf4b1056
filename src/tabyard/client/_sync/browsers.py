# scripts/clients writes this file from _async/browsers.py.
"""Browsers, and the tools that look at and act on pages."""

from collections.abc import Iterator, Mapping
from typing import Any, Literal, Self, Unpack, cast

from tabyard.client._sync.link import Link
from tabyard.client._wire import ApiError, segment
from tabyard.client.types import (
    BrowserChanges,
    BrowserInfo,
    BrowserSessionCall,
    ErasedSession,
    NewBrowser,
    ReadResultCall,
    ScrapeCall,
    ScrapeWithActionsCall,
    ToolResult,
    VideoDetails,
)


class Browser(dict[str, Any]):
    """The server's last answer about a browser, which each method renews. Leaving a `with` stops it."""

    def __init__(self, link: Link, answer: Mapping[str, Any]) -> None:
        super().__init__(answer)
        self._link = link

    @property
    def info(self) -> BrowserInfo:
        """The same fields, with their types."""
        return cast(BrowserInfo, self)

    def ready(self) -> Self:
        """Returns once the browser is awake, waking it if need be. One that has ended is an error."""
        state = (self.refresh())["state"]
        if state in ("stopped", "failed"):
            raise ApiError(f"The browser has ended ({self['end_reason']}).", code="session_ended")
        if state != "awake":
            self._link.call("POST", f"/v1/sessions/{self['id']}/resume")
            self.refresh()
        return self

    def refresh(self) -> Self:
        return self._renew("GET")

    def sleep(self) -> Self:
        return self._renew("POST", "/sleep")

    def rotate_url(self) -> Self:
        return self._renew("POST", "/rotate-url")

    def stop(self, *, save_profile: bool = True) -> Self:
        return self._renew("DELETE", _saving(save_profile))

    def _renew(self, method: str, action: str = "") -> Self:
        self.update(self._link.call(method, _path(self["id"]) + action))
        return self

    def __repr__(self) -> str:
        # Its addresses let anyone in, so they stay out of logs.
        return f"<Browser {self['id']} {self['state']}>"

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()


class Browsers:
    """`browser` is an ID or a name."""

    def __init__(self, link: Link) -> None:
        self._link = link

    def create(self, options: NewBrowser | None = None) -> Browser:
        """Starts a browser, or wakes the one of that name."""
        return Browser(self._link, self._link.call("POST", "/v1/browsers", options or {}))

    def get(self, browser: str) -> Browser:
        return Browser(self._link, self._link.call("GET", _path(browser)))

    def update(self, browser: str, changes: BrowserChanges) -> Browser:
        return Browser(self._link, self._link.call("PATCH", _path(browser), changes))

    def stop(self, browser: str, *, save_profile: bool = True) -> Browser:
        return Browser(self._link, self._link.call("DELETE", _path(browser) + _saving(save_profile)))

    def erase(self, session_id: str) -> ErasedSession:
        """Deletes an ended session with all that it left. It has no name by then, so give its ID."""
        return cast(ErasedSession, self._link.call("DELETE", f"/v1/sessions/{segment(session_id)}"))

    def video(self, browser: str) -> VideoDetails:
        """For a browser that was made with `video`. Its `url` is the MP4, and needs no key."""
        path = f"/v1/sessions/{(self.get(browser))['id']}/video-details"
        return cast(VideoDetails, self._link.call("GET", path))

    def list(
        self,
        *,
        state: Literal["awake", "asleep", "hibernated", "stopped", "failed"] | None = None,
        name: str | None = None,
        metadata: Mapping[str, str] | None = None,
        page_size: int | None = None,
    ) -> Iterator[Browser]:
        """Newest first. By default, all that have not ended."""
        query = {"state": state, "name": name, "limit": page_size}
        query |= {f"metadata[{key}]": value for key, value in (metadata or {}).items()}
        for answer in self._link.every("/v1/browsers", query):
            yield Browser(self._link, answer)


class Tools:
    """An action that fails is no error: the result's `data` has `success: false` and a fresh snapshot."""

    def __init__(self, link: Link) -> None:
        self._link = link

    def call(
        self, tool: str, arguments: Mapping[str, Any], *, idempotency_key: str | None = None
    ) -> ToolResult:
        """With a key the server acts at most once, so a call that got no answer is sent again."""
        path = f"/api/v1/tools/{segment(tool)}"
        return cast(ToolResult, self._link.call("POST", path, arguments, None, idempotency_key))

    def browser_session(
        self, *, idempotency_key: str | None = None, **arguments: Unpack[BrowserSessionCall]
    ) -> ToolResult:
        return self.call("browser_session", arguments, idempotency_key=idempotency_key)

    def scrape(self, *, idempotency_key: str | None = None, **arguments: Unpack[ScrapeCall]) -> ToolResult:
        return self.call("scrape", arguments, idempotency_key=idempotency_key)

    def scrape_with_actions(
        self, *, idempotency_key: str | None = None, **arguments: Unpack[ScrapeWithActionsCall]
    ) -> ToolResult:
        return self.call("scrape_with_actions", arguments, idempotency_key=idempotency_key)

    def read_result(
        self, *, idempotency_key: str | None = None, **arguments: Unpack[ReadResultCall]
    ) -> ToolResult:
        return self.call("read_result", arguments, idempotency_key=idempotency_key)


def _saving(save_profile: bool) -> str:
    return "" if save_profile else "?save_profile=false"


def _path(browser: str) -> str:
    return f"/v1/browsers/{segment(browser)}"
