"""Timelines: what happened in a session."""

from asyncio import sleep
from collections.abc import AsyncIterator, Sequence
from datetime import datetime
from typing import Literal

from tabyard.client._async.link import AsyncLink
from tabyard.client._wire import segment
from tabyard.client.types import TimelineEvent

_PAGE = 1000
_WAIT_SECONDS = 20
_PAUSE_SECONDS = 0.5


class AsyncTimelines:
    """`session_id` is also a browser's `id`, and a run's `browser_id`."""

    def __init__(self, link: AsyncLink) -> None:
        self._link = link

    async def events(
        self,
        session_id: str,
        *,
        kind: str | Sequence[str] | None = None,
        level: Literal["debug", "info", "warning", "error"] | None = None,
        since: datetime | None = None,
        until: datetime | None = None,
        text: str | None = None,
        cursor: str | None = None,
        follow: bool = False,
    ) -> AsyncIterator[TimelineEvent]:
        """Oldest first, after the event whose `id` is `cursor`. `follow` goes on until the session ends."""
        patience = (self._link.http.timeout.read or 2 * _WAIT_SECONDS) / 2
        query = {
            "kind": kind,
            "level": level,
            "since": since and since.astimezone().isoformat(),
            "until": until and until.astimezone().isoformat(),
            "text": text,
            "limit": _PAGE,
            "wait": min(patience, _WAIT_SECONDS) if follow else 0,
        }
        while True:
            page = await self._link.call("GET", _path(session_id), query=query | {"cursor": cursor})
            for event in page["events"]:
                yield event
            cursor = page.get("nextCursor")
            if page["hasMore"]:
                continue
            if page["ended"] or not follow:
                return
            await sleep(_PAUSE_SECONDS)  # Or a page that never rests would use up the key's rate limit.

    async def export(
        self,
        session_id: str,
        format: Literal["har", "markdown", "playwright-python", "playwright-typescript"],
    ) -> str:
        return await self._link.text(f"{_path(session_id)}/export", {"format": format})


def _path(session_id: str) -> str:
    return f"/v1/sessions/{segment(session_id)}/timeline"
