"""Sending requests, and reading streams of events."""

import itertools
import json
from asyncio import sleep
from collections.abc import AsyncGenerator, Mapping
from typing import Any

import httpx2

from tabyard.client._wire import answer_of, backoff, pause_before_retry, refusal, request_options, silence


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
        idempotency_key: str | None = None,
    ) -> Any:
        return answer_of(self.url, await self._send(method, path, body, query, idempotency_key))

    async def text(self, path: str, query: Mapping[str, Any]) -> str:
        response = await self._send("GET", path, None, query, None)
        if not response.is_success:
            raise refusal(self.url, response)
        return response.text

    async def _send(
        self,
        method: str,
        path: str,
        body: Mapping[str, Any] | None,
        query: Mapping[str, Any] | None,
        idempotency_key: str | None,
    ) -> httpx2.Response:
        """A request that got no answer may have been carried out, so it is repeated only with a key."""
        options = request_options(query, body, idempotency_key)
        for attempt in itertools.count():
            try:
                response = await self.http.request(method, path, **options)
            except httpx2.RequestError as error:
                if idempotency_key is None or attempt >= self.max_retries:
                    raise silence(self.url, error) from error
                await sleep(backoff(attempt))
                continue
            pause = pause_before_retry(self.url, response, attempt)
            if pause is None or attempt >= self.max_retries:
                break
            await sleep(pause)
        return response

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
