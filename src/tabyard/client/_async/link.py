"""Sending requests, and reading streams of events."""

import itertools
import json
from asyncio import sleep
from collections.abc import AsyncGenerator, Mapping
from typing import Any

import httpx2

from tabyard.client._wire import answer_of, pause_before_retry, refusal, request_options, silence


class AsyncLink:
    def __init__(self, url: str, http: httpx2.AsyncClient, max_retries: int) -> None:
        self.url = url
        self.http = http
        self.max_retries = max_retries

    async def call(
        self,
        method: str,
        path: str,
        body: Mapping[str, Any] | None = None,
        query: Mapping[str, Any] | None = None,
    ) -> Any:
        """Only a refusal is repeated. A request that got no answer may have been carried out."""
        for attempt in itertools.count():
            try:
                response = await self.http.request(method, path, **request_options(query, body))
            except httpx2.RequestError as error:
                raise silence(self.url, error) from error
            pause = pause_before_retry(self.url, response, attempt)
            if pause is None or attempt >= self.max_retries:
                break
            await sleep(pause)
        return answer_of(self.url, response)

    async def every(self, path: str, query: Mapping[str, Any]) -> AsyncGenerator[Any, None]:
        """The items of a list, whose pages are fetched as they are reached."""
        cursor = None
        while True:
            page = await self.call("GET", path, query={**query, "cursor": cursor})
            for item in page["data"]:
                yield item
            if not (cursor := page["next_cursor"]):
                return

    async def events(self, path: str) -> AsyncGenerator[tuple[str, Any], None]:
        try:
            async with self.http.stream("GET", path, headers={"Accept": "text/event-stream"}) as response:
                if not response.is_success:
                    await response.aread()
                    raise refusal(self.url, response)
                async for event in httpx2.EventSource(response):
                    if event.data:
                        yield event.event, json.loads(event.data)
        except httpx2.RequestError as error:
            raise silence(self.url, error) from error
