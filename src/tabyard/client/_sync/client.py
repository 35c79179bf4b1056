# scripts/clients writes this file from _async/client.py.
"""The client itself."""

from collections.abc import Callable, Mapping
from typing import Any, Self, Unpack

import httpx2

from tabyard.client._bridge.bridge import Bridge
from tabyard.client._sync.browsers import Browsers, Tools
from tabyard.client._sync.identities import Credentials, Profiles
from tabyard.client._sync.link import Link
from tabyard.client._sync.projects import Projects
from tabyard.client._sync.runs import Runs
from tabyard.client._sync.timelines import Timelines
from tabyard.client._transport import Transport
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
        url, key = chosen_url(base_url), chosen_key(api_key)
        http = httpx2.Client(**http_options(url, key, project, timeout))
        self._connect = lambda: Transport(url, key, project)
        self._link = Link(url, http, max_retries)
        self.browsers = Browsers(self._link)
        self.profiles = Profiles(self._link)
        self.credentials = Credentials(self._link)
        self.projects = Projects(self._link)
        self.tools = Tools(self._link)
        self.runs = Runs(self._link)
        self.timelines = Timelines(self._link)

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

    def bridge(self, session: str | None = None, **options: Any) -> Bridge:
        """A local CDP address for a session or a named browser, at which local files work.

        Without a session, it makes one with the options of `POST /v1/sessions`, and releases it afterwards.
        """
        return Bridge(self._connect, session, options)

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
