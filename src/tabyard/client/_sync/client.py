# scripts/clients writes this file from _async/client.py.
"""The client itself."""

from collections.abc import Callable, Mapping
from typing import Any, Self, Unpack

import httpx2

from tabyard.client._sync.browsers import Browsers, Tools
from tabyard.client._sync.identities import Credentials, Profiles
from tabyard.client._sync.link import Link
from tabyard.client._sync.runs import Runs
from tabyard.client._wire import DEFAULT_TIMEOUT, chosen_key, chosen_url, http_options
from tabyard.client.types import Run, RunHandoff, RunOptions, RunStep


class Tabyard:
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
        url = chosen_url(base_url)
        http = httpx2.Client(**http_options(url, chosen_key(api_key), project, timeout))
        self._link = Link(url, http, max_retries)
        self.browsers = Browsers(self._link)
        self.profiles = Profiles(self._link)
        self.credentials = Credentials(self._link)
        self.tools = Tools(self._link)
        self.runs = Runs(self._link)

    def run(
        self,
        task: str,
        *,
        on_step: Callable[[RunStep], object] | None = None,
        on_handoff: Callable[[RunHandoff], object] | None = None,
        **options: Unpack[RunOptions],
    ) -> Run:
        """Has the agent carry out a task, and returns the run once it has ended, however it ended."""
        started = self.runs.create(task, **options)
        return self.runs.wait(started["id"], on_step=on_step, on_handoff=on_handoff)

    def request(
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
        return self._link.call(method, path, body, query)

    def close(self) -> None:
        self._link.http.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
