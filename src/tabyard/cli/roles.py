"""How this process stands to the others on its database, if there are any."""

import asyncio
import contextlib
from collections.abc import AsyncIterator, Awaitable, Callable

from tabyard.accounts.service import Accounts
from tabyard.core.errors import SetupError
from tabyard.core.settings import Role, Settings
from tabyard.core.tasks import Tasks
from tabyard.hosts.local import LocalHost
from tabyard.sessions.fleet import Fleet, OneMachine
from tabyard.sessions.lifecycle import Lifecycle
from tabyard.sessions.records import Records, no_capacity
from tabyard.sessions.steward import Steward
from tabyard.sessions.upkeep import Upkeep
from tabyard.store.database import Database
from tabyard.store.tables.sessions import ONLY_NODE

_REFRESH_SECONDS = 1
_RECHECK_SECONDS = 0.5
_RECONCILE_SECONDS = 30


@contextlib.asynccontextmanager
async def join_fleet(
    database: Database,
    records: Records,
    host: LocalHost | None,
    lifecycle: Lifecycle,
    steward: Steward,
    upkeep: Upkeep,
    accounts: Accounts,
    settings: Settings,
    own_url: str | None,
) -> AsyncIterator[tuple[Fleet, Callable[[], Awaitable[int]]]]:
    """Yields the fleet, and this process's health check."""
    if host and not database.is_shared:
        records.node_id = ONLY_NODE
        await upkeep.settle_after_crash()
        await records.offer_slots(settings.slots)
        alone = OneMachine(steward, host)
        yield alone, alone.warm
        return
    # One machine need not pay for these imports.
    from tabyard.cluster.fleet import Cluster
    from tabyard.cluster.membership import RENEW_SECONDS, Membership
    from tabyard.cluster.reaper import REAP_SECONDS, Reaper
    from tabyard.cluster.registry import Registry
    from tabyard.cluster.remote import cluster_tls

    try:
        tls = await asyncio.to_thread(cluster_tls, settings)
    except OSError as error:
        raise SetupError(f"--cluster-ca cannot be read as a PEM certificate: {error.strerror}.") from None
    registry, chores = Registry(database), Tasks()
    cluster = Cluster(registry, steward, records, tls, settings)

    async def recheck() -> None:
        await accounts.recheck(steward.connections.authorities())
        await steward.recheck_addresses()

    async def own_warm() -> int:
        if host is None or host.is_fenced or records.draining:
            raise no_capacity()
        return (await host.report()).warm

    async with contextlib.AsyncExitStack() as stack:
        stack.push_async_callback(cluster.close)
        if host:
            # Its own connections, so that a queue for some row cannot cost this node its lease.
            leases = Registry(await stack.enter_async_context(Database.open(settings.database)))
            membership = Membership(
                leases, records, host, own_url if settings.cluster_secret else None, settings.slots
            )
            await membership.join()
            stack.push_async_callback(membership.leave)
            chores.repeat(membership.renew, RENEW_SECONDS)
            chores.repeat(steward.reconcile, _RECONCILE_SECONDS)
        stack.push_async_callback(chores.cancel)
        chores.repeat(recheck, _RECHECK_SECONDS)
        if settings.role is not Role.NODE:
            chores.repeat(cluster.refresh, _REFRESH_SECONDS)
            chores.repeat(Reaper(registry, records, lifecycle).step, REAP_SECONDS)
        yield cluster, own_warm if settings.role is Role.NODE else cluster.warm
