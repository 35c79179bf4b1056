# scripts/clients writes this file from _async/link.py.
"""Sending requests, and reading streams of events."""

import itertools
import json
from collections.abc import Generator, Mapping
from time import sleep
from typing import Any

import httpx2

from tabyard.client._wire import answer_of, pause_before_retry, refusal, request_options, silence


class Link:
    def __init__(self, url: str, http: httpx2.Client, max_retries: int) -> None:
        self.url = url
        self.http = http
        self.max_retries = max_retries

    def call(
        self,
        method: str,
        path: str,
        body: Mapping[str, Any] | None = None,
        query: Mapping[str, Any] | None = None,
    ) -> Any:
        """Only a refusal is repeated. A request that got no answer may have been carried out."""
        for attempt in itertools.count():
            try:
                response = self.http.request(method, path, **request_options(query, body))
            except httpx2.RequestError as error:
                raise silence(self.url, error) from error
            pause = pause_before_retry(self.url, response, attempt)
            if pause is None or attempt >= self.max_retries:
                break
            sleep(pause)
        return answer_of(self.url, response)

    def every(self, path: str, query: Mapping[str, Any]) -> Generator[Any, None]:
        """The items of a list, whose pages are fetched as they are reached."""
        cursor = None
        while True:
            page = self.call("GET", path, query={**query, "cursor": cursor})
            yield from page["data"]
            if not (cursor := page["next_cursor"]):
                return

    def events(self, path: str) -> Generator[tuple[str, Any], None]:
        try:
            with self.http.stream("GET", path, headers={"Accept": "text/event-stream"}) as response:
                if not response.is_success:
                    response.read()
                    raise refusal(self.url, response)
                for event in httpx2.EventSource(response):
                    if event.data:
                        yield event.event, json.loads(event.data)
        except httpx2.RequestError as error:
            raise silence(self.url, error) from error
