"""Browsers, and the tools that look at and act on pages."""

from collections.abc import AsyncIterator, Mapping
from typing import Any, Literal, Self, Unpack, cast

from tabyard.client._async.link import AsyncLink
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


class AsyncBrowser(dict[str, Any]):
    """The server's last answer about a browser, which each method renews. Leaving a `with` stops it."""

    def __init__(self, link: AsyncLink, answer: Mapping[str, Any]) -> None:
        super().__init__(answer)
        self._link = link

    @property
    def info(self) -> BrowserInfo:
        """The same fields, with their types."""
        return cast(BrowserInfo, self)

    async def ready(self) -> Self:
        """Returns once the browser is awake, waking it if need be. One that has ended is an error."""
        state = (await self.refresh())["state"]
        if state in ("stopped", "failed"):
            raise ApiError(f"The browser has ended ({self['end_reason']}).", code="session_ended")
        if state != "awake":
            await self._link.call("POST", f"/v1/sessions/{self['id']}/resume")
            await self.refresh()
        return self

    async def refresh(self) -> Self:
        return await self._renew("GET")

    async def sleep(self) -> Self:
        return await self._renew("POST", "/sleep")

    async def rotate_url(self) -> Self:
        return await self._renew("POST", "/rotate-url")

    async def stop(self, *, save_profile: bool = True) -> Self:
        return await self._renew("DELETE", _saving(save_profile))

    async def _renew(self, method: str, action: str = "") -> Self:
        self.update(await self._link.call(method, _path(self["id"]) + action))
        return self

    def __repr__(self) -> str:
        # Its addresses let anyone in, so they stay out of logs.
        return f"<Browser {self['id']} {self['state']}>"

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.stop()


class AsyncBrowsers:
    """`browser` is an ID or a name."""

    def __init__(self, link: AsyncLink) -> None:
        self._link = link

    async def create(self, options: NewBrowser | None = None) -> AsyncBrowser:
        """Starts a browser, or wakes the one of that name."""
        return AsyncBrowser(self._link, await self._link.call("POST", "/v1/browsers", options or {}))

    async def get(self, browser: str) -> AsyncBrowser:
        return AsyncBrowser(self._link, await self._link.call("GET", _path(browser)))

    async def update(self, browser: str, changes: BrowserChanges) -> AsyncBrowser:
        return AsyncBrowser(self._link, await self._link.call("PATCH", _path(browser), changes))

    async def stop(self, browser: str, *, save_profile: bool = True) -> AsyncBrowser:
        return AsyncBrowser(
            self._link, await self._link.call("DELETE", _path(browser) + _saving(save_profile))
        )

    async def erase(self, session_id: str) -> ErasedSession:
        """Deletes an ended session with all that it left. It has no name by then, so give its ID."""
        return cast(ErasedSession, await self._link.call("DELETE", f"/v1/sessions/{segment(session_id)}"))

    async def video(self, browser: str) -> VideoDetails:
        """For a browser that was made with `video`. Its `url` is the MP4, and needs no key."""
        path = f"/v1/sessions/{(await self.get(browser))['id']}/video-details"
        return cast(VideoDetails, await self._link.call("GET", path))

    async def list(
        self,
        *,
        state: Literal["awake", "asleep", "hibernated", "stopped", "failed"] | None = None,
        name: str | None = None,
        metadata: Mapping[str, str] | None = None,
        page_size: int | None = None,
    ) -> AsyncIterator[AsyncBrowser]:
        """Newest first. By default, all that have not ended."""
        query = {"state": state, "name": name, "limit": page_size}
        query |= {f"metadata[{key}]": value for key, value in (metadata or {}).items()}
        async for answer in self._link.every("/v1/browsers", query):
            yield AsyncBrowser(self._link, answer)


class AsyncTools:
    """An action that fails is no error: the result's `data` has `success: false` and a fresh snapshot."""

    def __init__(self, link: AsyncLink) -> None:
        self._link = link

    async def call(
        self, tool: str, arguments: Mapping[str, Any], *, idempotency_key: str | None = None
    ) -> ToolResult:
        """With a key the server acts at most once, so a call that got no answer is sent again."""
        path = f"/api/v1/tools/{segment(tool)}"
        return cast(ToolResult, await self._link.call("POST", path, arguments, None, idempotency_key))

    async def browser_session(
        self, *, idempotency_key: str | None = None, **arguments: Unpack[BrowserSessionCall]
    ) -> ToolResult:
        return await self.call("browser_session", arguments, idempotency_key=idempotency_key)

    async def scrape(
        self, *, idempotency_key: str | None = None, **arguments: Unpack[ScrapeCall]
    ) -> ToolResult:
        return await self.call("scrape", arguments, idempotency_key=idempotency_key)

    async def scrape_with_actions(
        self, *, idempotency_key: str | None = None, **arguments: Unpack[ScrapeWithActionsCall]
    ) -> ToolResult:
        return await self.call("scrape_with_actions", arguments, idempotency_key=idempotency_key)

    async def read_result(
        self, *, idempotency_key: str | None = None, **arguments: Unpack[ReadResultCall]
    ) -> ToolResult:
        return await self.call("read_result", arguments, idempotency_key=idempotency_key)


def _saving(save_profile: bool) -> str:
    return "" if save_profile else "?save_profile=false"


def _path(browser: str) -> str:
    return f"/v1/browsers/{segment(browser)}"
