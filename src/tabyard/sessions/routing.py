"""Works out where a session's traffic may go, from its own options and its project's."""

import contextlib
from collections.abc import AsyncIterator

from tabyard.accounts.callers import Caller
from tabyard.accounts.projects import Projects
from tabyard.core.errors import NOT_AVAILABLE, TabyardError
from tabyard.core.spec import BrowserSpec, ManagedProxy, Proxy
from tabyard.core.traffic import Route
from tabyard.egress.network import UNREACHABLE, Network
from tabyard.egress.outlet import Outlet
from tabyard.egress.proxies import INVALID_PROXY
from tabyard.sessions.model import Session
from tabyard.sessions.traffic import TrafficLog


class Routing:
    def __init__(self, network: Network, projects: Projects, traffic: TrafficLog) -> None:
        self._network = network
        self._projects = projects
        self._traffic = traffic

    async def of(self, session: Session) -> Route:
        return await self._route(session.project_id, session.spec)

    async def check_proxy(self, caller: Caller, proxy: Proxy | ManagedProxy | None, param: str) -> None:
        if isinstance(proxy, ManagedProxy):
            await self._check_managed(caller, proxy)
        elif proxy:
            try:
                addresses = await self._network.permitted(proxy.host, proxy.port)
                outlet = Outlet(self._network, await self._route(caller.project_id, BrowserSpec()))
                if refusal := outlet.proxy_refusal(proxy, addresses):
                    raise refusal
            except TabyardError as error:
                # A name that does not resolve now may do so later, and each connection is judged anyway.
                if error.kind is not UNREACHABLE:
                    message = f"{param} is at an address that browsers may not reach. {error.message}"
                    raise INVALID_PROXY(message, param=param) from None

    @contextlib.asynccontextmanager
    async def outlet(self, project_id: str, session: Session | None = None) -> AsyncIterator[Outlet]:
        """For what the server fetches on a project's behalf, or on one of its sessions'."""
        outlet = Outlet(
            self._network, await self._route(project_id, session.spec if session else BrowserSpec())
        )
        try:
            yield outlet
        finally:
            await outlet.close()
            if session and (traffic := outlet.tally.take()):
                await self._traffic.record({session.id: traffic})

    async def _route(self, project_id: str, spec: BrowserSpec) -> Route:
        return Route.of(spec, (await self._projects.get(project_id)).egress)

    async def _check_managed(self, caller: Caller, proxy: ManagedProxy) -> None:
        upstream = self._network.managed
        if not upstream.exists:
            why = "this server's operator has configured no managed proxy"
        elif not (await self._projects.organisation(caller)).managed_proxy:
            why = "this server's operator has not switched the managed proxy on for your organisation"
        elif proxy.country and not upstream.has_countries:
            why = "this server's managed proxy offers no choice of country"
        else:
            return
        raise NOT_AVAILABLE(f"useProxy is not available: {why}.", param="useProxy")
