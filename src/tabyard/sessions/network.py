"""Where a session's traffic may go, and the record of where it went."""

import asyncio
import contextlib
from collections import Counter
from collections.abc import AsyncIterator, Mapping

import structlog
from sqlalchemy import bindparam, delete, insert, select, update
from sqlalchemy.ext.asyncio import AsyncConnection

from tabyard.accounts.callers import Caller
from tabyard.accounts.projects import Projects
from tabyard.core.errors import NOT_AVAILABLE, STORE_UNAVAILABLE, TabyardError
from tabyard.core.jobs import attempt, postponed
from tabyard.core.spec import BrowserSpec, ManagedProxy, Proxy
from tabyard.core.tasks import Tasks
from tabyard.core.traffic import Route, Traffic
from tabyard.egress.network import UNREACHABLE, Network
from tabyard.egress.proxies import INVALID_PROXY
from tabyard.egress.session_network import SessionNetwork
from tabyard.hosts.commands.configure import Reroute
from tabyard.hosts.protocol import BrowserGone, BrowserHost
from tabyard.sessions.locks import Locks
from tabyard.sessions.model import Api, Session
from tabyard.store.database import Database
from tabyard.store.keyring import Keyring
from tabyard.store.tables.sessions import session_hosts, sessions
from tabyard.usage.ledger import charge
from tabyard.usage.meters import Account, Meter

log = structlog.get_logger()

_MOST_FAILURES = 10
_CLOSE_SECONDS = 5
_COUNT = (
    update(sessions)
    .where(sessions.c.id == bindparam("session"))
    .values(
        egress_bytes=sessions.c.egress_bytes + bindparam("egress"),
        proxy_bytes=sessions.c.proxy_bytes + bindparam("proxied"),
    )
    .returning(sessions.c.organisation_id, sessions.c.project_id, sessions.c.key_id, sessions.c.face)
)
_TAKE_HOSTS = (
    delete(session_hosts)
    .where(session_hosts.c.session_id == bindparam("session"))
    .returning(session_hosts.c.sealed)
)
_PUT_HOSTS = insert(session_hosts)


class TrafficLog:
    """Moves the host's counts into the database. What cannot be written now is kept for later."""

    def __init__(self, database: Database, keyring: Keyring, host: BrowserHost) -> None:
        self._database = database
        self._keyring = keyring
        self._host = host
        self._unwritten: dict[str, Traffic] = {}
        self._failures: Counter[str] = Counter()
        self._writing = Locks()
        self._tasks = Tasks()

    async def collect(self, session_id: str) -> None:
        self._keep(await self._host.take_traffic(session_id))
        await self._write(session_id)

    async def collect_all(self) -> None:
        self._keep(await self._host.take_traffic())
        for session_id in self._unwritten.keys() - postponed():
            await attempt(session_id, self._write(session_id))

    async def record(self, session_id: str, traffic: Traffic) -> None:
        """For traffic that the server made itself. It never fails the work that caused it."""
        self._keep({session_id: traffic})
        await attempt(session_id, self._write(session_id))

    async def close(self) -> None:
        await self._tasks.drain(_CLOSE_SECONDS)
        with contextlib.suppress(TimeoutError):
            await asyncio.wait_for(self.collect_all(), _CLOSE_SECONDS)
        await self._tasks.cancel()

    async def of(self, session_id: str) -> Traffic:
        row = await self._database.row(select(session_hosts).where(session_hosts.c.session_id == session_id))
        return self.unsealed(row and row.sealed, session_id)

    def _keep(self, taken: Mapping[str, Traffic]) -> None:
        for session_id, traffic in taken.items():
            self._unwritten[session_id] = self._unwritten.get(session_id, Traffic()).then(traffic)

    async def _write(self, session_id: str) -> None:
        async def write() -> None:
            async with self._writing.take(session_id):
                if (traffic := self._unwritten.pop(session_id, None)) is None:
                    return
                try:
                    # One session at a time, so that two machines never lock ledger rows in opposite orders.
                    async with self._database.transaction(lock=None) as transaction:
                        await self._add(transaction, session_id, traffic)
                except BaseException as error:
                    if self._may_pass(session_id, error):
                        self._keep({session_id: traffic})
                    raise
                self._failures.pop(session_id, None)

        if session_id in self._unwritten or self._writing.is_taken(session_id):
            await self._tasks.finish(write())

    def _may_pass(self, session_id: str, error: BaseException) -> bool:
        """An outage will. Traffic that keeps failing for another reason is dropped in the end."""
        if not (isinstance(error, TabyardError) and error.kind is STORE_UNAVAILABLE):
            self._failures[session_id] += 1
        if is_hopeless := self._failures[session_id] >= _MOST_FAILURES:
            log.error("traffic dropped, since it cannot be written", session=session_id)
            del self._failures[session_id]
        return not is_hopeless

    async def _add(self, transaction: AsyncConnection, session_id: str, traffic: Traffic) -> None:
        # Not a change of version: counting must never make a step of the lifecycle fail.
        more = {"session": session_id, "egress": traffic.egress_bytes, "proxied": traffic.proxy_bytes}
        counted = await transaction.execute(_COUNT, more)
        if (row := counted.first()) is None:
            return
        listed = row.face != Api.QUICK
        account = Account(row.organisation_id, row.project_id, row.key_id, session_id if listed else None)
        used = {
            Meter.EGRESS_BYTES: traffic.egress_bytes,
            Meter.MANAGED_PROXY_BYTES: traffic.managed_proxy_bytes,
        }
        await charge(transaction, account, used)
        if not listed:
            return
        sealed_earlier = await transaction.scalar(_TAKE_HOSTS, {"session": session_id})
        try:
            earlier = self.unsealed(sealed_earlier, session_id)
        except (TabyardError, ValueError):  # It must not keep the bytes from being charged.
            log.error("a session's list of hosts cannot be read, and starts afresh", session=session_id)
            earlier = Traffic()
        whole = earlier.then(traffic).model_dump_json().encode()
        sealed = self._keyring.seal(whole, _binding(session_id))
        await transaction.execute(_PUT_HOSTS, {"session_id": session_id, "sealed": sealed})

    def unsealed(self, sealed: bytes | None, session_id: str) -> Traffic:
        return (
            Traffic.model_validate_json(self._keyring.unseal(sealed, _binding(session_id)))
            if sealed
            else Traffic()
        )


def _binding(session_id: str) -> str:
    return f"sessions/{session_id}/hosts"


class Routing:
    """Works out where a session's traffic may go, from its own options and its project's."""

    def __init__(self, network: Network, projects: Projects, traffic: TrafficLog, host: BrowserHost) -> None:
        self._host = host
        self._network = network
        self._projects = projects
        self._traffic = traffic

    async def of(self, session: Session) -> Route:
        return await self._route(session.project_id, session.spec)

    async def refresh(self, session: Session) -> None:
        """Give its browser, if it has one here, the latest rules."""
        with contextlib.suppress(BrowserGone):
            await self._host.perform(session.id, Reroute(route=await self.of(session)))

    async def check_proxy(self, caller: Caller, proxy: Proxy | ManagedProxy | None, param: str) -> None:
        if isinstance(proxy, ManagedProxy):
            await self._check_managed(caller, proxy)
        elif proxy:
            try:
                addresses = await self._network.permitted(proxy.host, proxy.port)
                network = SessionNetwork(self._network, await self._route(caller.project_id, BrowserSpec()))
                if refusal := network.proxy_refusal(proxy, addresses):
                    raise refusal
            except TabyardError as error:
                # A name that does not resolve now may do so later, and each connection is judged anyway.
                if error.kind is not UNREACHABLE:
                    message = f"{param} is at an address that browsers may not reach. {error.message}"
                    raise INVALID_PROXY(message, param=param) from None

    @contextlib.asynccontextmanager
    async def session_network(
        self, project_id: str, session: Session | None = None
    ) -> AsyncIterator[SessionNetwork]:
        """For what the server fetches on a project's behalf, or on one of its sessions'."""
        network = SessionNetwork(
            self._network, await self._route(project_id, session.spec if session else BrowserSpec())
        )
        try:
            yield network
        finally:
            await network.close()
            if session and (traffic := network.counts.take()):
                await self._traffic.record(session.id, traffic)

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
