"""The client itself."""

from collections.abc import Callable, Mapping
from typing import Any, Self, Unpack

import httpx2

from tabyard.client._async.browsers import AsyncBrowsers, AsyncTools
from tabyard.client._async.identities import AsyncCredentials, AsyncProfiles
from tabyard.client._async.link import AsyncLink
from tabyard.client._async.projects import AsyncProjects
from tabyard.client._async.runs import AsyncRuns
from tabyard.client._async.timelines import AsyncTimelines
from tabyard.client._bridge.bridge import Bridge
from tabyard.client._transport import Transport
from tabyard.client._wire import DEFAULT_TIMEOUT, chosen_key, chosen_url, http_options
from tabyard.client.types import Run, RunHandoff, RunOptions, RunStep


class AsyncTabyard:
    """By default it reads TABYARD_API_KEY and TABYARD_URL. `project` is for the operator's key."""

    def __init__(
        self,
        api_key: str | None = None,
        *,
        base_url: str | None = None,
        project: str | None = None,
        timeout: float = DEFAULT_TIMEOUT,
        max_retries: int = 2,
    ) -> None:
        url, key = chosen_url(base_url), chosen_key(api_key)
        http = httpx2.AsyncClient(**http_options(url, key, project, timeout))
        self._connect = lambda: Transport(url, key, project)
        self._link = AsyncLink(url, http, max_retries)
        self.browsers = AsyncBrowsers(self._link)
        self.profiles = AsyncProfiles(self._link)
        self.credentials = AsyncCredentials(self._link)
        self.projects = AsyncProjects(self._link)
        self.tools = AsyncTools(self._link)
        self.runs = AsyncRuns(self._link)
        self.timelines = AsyncTimelines(self._link)

    async def run(
        self,
        task: str,
        *,
        on_step: Callable[[RunStep], object] | None = None,
        on_handoff: Callable[[RunHandoff], object] | None = None,
        **options: Unpack[RunOptions],
    ) -> Run:
        """Has the agent carry out a task, and returns the run once it has ended, however it ended."""
        started = await self.runs.create(task, **options)
        return await self.runs.wait(started["id"], on_step=on_step, on_handoff=on_handoff)

    def bridge(self, session: str | None = None, **options: Any) -> Bridge:
        """A local CDP address for a session or a named browser, at which local files work.

        Without a session, it makes one with the options of `POST /v1/sessions`, and releases it afterwards.
        """
        return Bridge(self._connect, session, options)

    async def request(
        self,
        method: str,
        path: str,
        *,
        body: Mapping[str, Any] | None = None,
        query: Mapping[str, Any] | None = None,
    ) -> Any:
        """Calls any JSON route, such as one that has no method here."""
        if not path.startswith("/"):  # A whole address would be sent the key.
            raise ValueError("path must begin with a slash, like /v1/sessions.")
        return await self._link.call(method, path, body, query)

    async def close(self) -> None:
        await self._link.http.aclose()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()
