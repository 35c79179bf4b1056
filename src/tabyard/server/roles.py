"""Joins this process to the others on its database, if there are any, in the role that it was given."""

import asyncio
import contextlib
from collections.abc import AsyncIterator
from dataclasses import dataclass
from typing import TYPE_CHECKING

from tabyard.core.errors import SetupError
from tabyard.core.settings import Settings
from tabyard.hosts.local import LocalHost
from tabyard.sessions.lifecycle import Lifecycle
from tabyard.sessions.manager import SessionManager
from tabyard.sessions.records import Records
from tabyard.store.database import Database

if TYPE_CHECKING:
    from tabyard.cluster.membership import Membership
    from tabyard.cluster.nodes import Cluster
    from tabyard.cluster.reaper import Reaper


@dataclass(frozen=True)
class ClusterParts:
    nodes: "Cluster"
    reaper: "Reaper"
    membership: "Membership | None"
    """None on a gateway."""


@contextlib.asynccontextmanager
async def join_cluster(
    database: Database,
    records: Records,
    host: LocalHost | None,
    manager: SessionManager,
    lifecycle: Lifecycle,
    settings: Settings,
    own_url: str | None,
) -> AsyncIterator[ClusterParts]:
    # One machine need not pay for these imports.
    from tabyard.cluster.membership import Membership
    from tabyard.cluster.nodes import Cluster
    from tabyard.cluster.reaper import Reaper
    from tabyard.cluster.registry import Registry
    from tabyard.cluster.remote import cluster_tls

    try:
        tls = await asyncio.to_thread(cluster_tls, settings)
    except OSError as error:
        raise SetupError(f"--cluster-ca cannot be read as a PEM certificate: {error.strerror}.") from None
    registry, membership = Registry(database), None
    nodes = Cluster(registry, manager, records, tls, settings)
    async with contextlib.AsyncExitStack() as stack:
        stack.push_async_callback(nodes.close)
        if host:
            # Its own connections, so that a queue for some row cannot cost this node its lease.
            leases = Registry(await stack.enter_async_context(Database.open(settings.database)))
            membership = Membership(
                leases, records, host, own_url if settings.cluster_secret else None, settings.slots
            )
            await membership.join()
            stack.push_async_callback(membership.leave)
        yield ClusterParts(nodes, Reaper(registry, manager, lifecycle), membership)
