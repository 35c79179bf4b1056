"""Builds the server's parts from the bottom up, and takes them down in the opposite order."""

import asyncio
import contextlib
from collections.abc import AsyncIterator, Callable
from contextlib import AbstractAsyncContextManager
from datetime import timedelta

from tabyard.accounts.members import Members
from tabyard.accounts.providers import Providers
from tabyard.accounts.service import Accounts
from tabyard.api.services import Services
from tabyard.browser.launcher import Launcher
from tabyard.browser.pool import Pool
from tabyard.core.jobs import Supervisor
from tabyard.core.settings import Role, Settings
from tabyard.credentials.service import Credentials
from tabyard.egress.network import Network
from tabyard.erasing.retention import Retention
from tabyard.erasing.service import Eraser
from tabyard.extensions.service import Extensions
from tabyard.files.service import Files
from tabyard.hosts.local import LocalHost
from tabyard.hosts.null import NullHost
from tabyard.hosts.providers.catalog import Adapters
from tabyard.hosts.providers.host import ProviderHost
from tabyard.hosts.providers.sessions import ProviderSessions
from tabyard.profiles.service import Profiles
from tabyard.recordings.service import Recordings
from tabyard.runs.service import Runs
from tabyard.server.jobs import list_jobs
from tabyard.server.locking import locked
from tabyard.server.roles import join_cluster
from tabyard.sessions.budget_stops import BudgetStops
from tabyard.sessions.callbacks import SessionCallbacks
from tabyard.sessions.credentials import SessionCredentials
from tabyard.sessions.handoffs import Handoffs
from tabyard.sessions.idempotency import Idempotency
from tabyard.sessions.lifecycle import Lifecycle
from tabyard.sessions.locks import DistributedLocks
from tabyard.sessions.manager import SessionManager
from tabyard.sessions.monitor import Monitor
from tabyard.sessions.network import Routing, TrafficLog
from tabyard.sessions.placement import OneMachine
from tabyard.sessions.records import Records, no_capacity
from tabyard.sessions.saving import Saver
from tabyard.sessions.search import SessionSearch
from tabyard.sessions.service import Sessions
from tabyard.sessions.starting import Starter
from tabyard.store.blobs import Blobs
from tabyard.store.database import Database
from tabyard.store.keyring import Keyring
from tabyard.store.tables.sessions import ONLY_NODE
from tabyard.store.unreferenced import UnreferencedBlobs
from tabyard.timelines.reading import TimelineReader
from tabyard.tools.leases import Leases
from tabyard.tools.results import Results
from tabyard.tools.service import Tools
from tabyard.usage.service import Usage
from tabyard.videos.service import Videos


@contextlib.asynccontextmanager
async def open_local_host(settings: Settings, network: Network, blobs: Blobs) -> AsyncIterator[LocalHost]:
    async with Launcher.open(settings, network) as launcher, Pool.open(launcher, settings) as pool:
        host = LocalHost(pool, blobs, settings, network.descriptors)
        try:
            yield host
        finally:
            await host.close()


@contextlib.asynccontextmanager
async def open_services(
    settings: Settings,
    own_url: str | None = None,
    open_host: Callable[[Settings, Network, Blobs], AbstractAsyncContextManager[LocalHost]] = open_local_host,
) -> AsyncIterator[Services]:
    async with contextlib.AsyncExitStack() as stack:
        stack.enter_context(locked(settings.data_dir))
        database = await stack.enter_async_context(Database.open(settings.database))
        keyring = await Keyring.open(database, settings)
        blobs = Blobs(settings, keyring)
        network = Network(settings)
        files = Files(database, blobs, keyring, settings)
        accounts = Accounts(database, settings)
        stack.push_async_callback(accounts.keys.use.close)
        usage = Usage(database, accounts.audit)
        credentials = Credentials(database, keyring, accounts.audit, settings)
        members = Members(database, keyring, accounts, settings)
        recordings = Recordings(database, blobs, keyring, settings)
        videos = Videos(database, blobs, keyring, settings)
        extensions = Extensions(database, blobs, accounts.audit)
        profiles = Profiles(database, blobs, keyring, settings)

        local = None
        if settings.role is not Role.GATEWAY:
            local = await stack.enter_async_context(open_host(settings, network, blobs))
        host = local or NullHost()

        adapters = Adapters(network)
        providers = Providers(database, keyring, accounts, adapters)
        unreferenced = UnreferencedBlobs(database, blobs)
        records = Records(database, unreferenced, keyring, settings)
        stack.push_async_callback(records.timelines.close)
        provider_host = ProviderHost(
            ProviderSessions(database, keyring), adapters, blobs, settings, records.timeline_by_id
        )
        stack.push_async_callback(provider_host.close)
        traffic = TrafficLog(database, keyring, host)
        stack.push_async_callback(traffic.close)
        routing = Routing(network, accounts.projects, traffic, host)
        saver = Saver(host, unreferenced, profiles, settings)
        stack.push_async_callback(saver.sharing.close)
        lifecycle = Lifecycle(records, host, provider_host, saver, files, profiles, traffic)
        stack.push_async_callback(lifecycle.tasks.drain, timeout=10)
        logins = SessionCredentials(credentials, records, host)
        starter = Starter(records, lifecycle, files, profiles, routing, logins, extensions)
        manager = SessionManager(records, lifecycle, starter)
        monitor = Monitor(records, manager, lifecycle, starter, provider_host)
        budget_stops = BudgetStops(usage.budgets, records, manager, lifecycle, settings)
        if local:
            local.callbacks = SessionCallbacks(manager, lifecycle, files, recordings, videos, records.losses)

        cluster = None
        if database.is_shared:
            cluster = await stack.enter_async_context(
                join_cluster(database, records, local, manager, lifecycle, settings, own_url)
            )
        else:
            records.node_id = ONLY_NODE
            await monitor.settle_after_crash()
            await records.offer_slots(settings.slots)
            await profiles.free_abandoned(grace=timedelta())  # No other process can be about to let go.
        nodes = cluster.nodes if cluster else OneMachine(manager, host)
        sessions = Sessions(
            records,
            manager,
            nodes,
            DistributedLocks(database),
            routing,
            traffic,
            TimelineReader(database, keyring, settings),
            accounts.projects,
            providers,
            profiles,
            keyring,
            settings,
        )
        stack.push_async_callback(sessions.close)
        credentials.on_change(sessions.apply_credentials)
        accounts.on_revoke(sessions.key_revoked)
        accounts.link_holders.on_withdraw(sessions.connections.cut_links_of)
        accounts.revocations.on_shared_links(sessions.replace_shared_links)
        leases, results = Leases(database, keyring, settings), Results(database, blobs, settings)
        handoffs = Handoffs(database, keyring, sessions, settings)
        idempotency = Idempotency(database, keyring, settings)
        stack.push_async_callback(idempotency.close)
        tools = Tools(sessions, leases, results, handoffs, files, usage.ledger, idempotency, settings)
        runs = Runs(database, keyring, sessions, profiles, credentials, handoffs, tools, settings)

        eraser = Eraser(database, unreferenced, accounts, sessions, profiles, extensions)
        stack.push_async_callback(eraser.close)
        retention = Retention(database, eraser, settings)

        async def warm() -> int:
            await records.disk.require_room()
            network.descriptors.require_room()
            if settings.role is not Role.NODE:
                return await nodes.warm()
            if local is None or local.is_fenced or records.draining:
                raise no_capacity()
            return (await local.report()).warm

        async def drain() -> None:
            await runs.close()
            await asyncio.gather(manager.drain(), nodes.drain())

        jobs = Supervisor()
        services = Services(
            settings=settings,
            accounts=accounts,
            sessions=sessions,
            files=files,
            profiles=profiles,
            tools=tools,
            handoffs=handoffs,
            search=SessionSearch(database, traffic),
            recordings=recordings,
            videos=videos,
            extensions=extensions,
            eraser=eraser,
            members=members,
            usage=usage,
            manager=manager,
            losses=records.losses,
            jobs=jobs,
            warm=warm,
            credentials=credentials,
            runs=runs,
            providers=providers,
            provider_host=provider_host,
            drain=drain,
            idempotency=idempotency,
        )
        await runs.sweep()  # Those of an earlier process are over before the first request.
        jobs.start(
            list_jobs(
                services,
                records,
                monitor,
                budget_stops,
                traffic,
                saver.sharing,
                unreferenced,
                retention,
                cluster,
            )
        )
        stack.push_async_callback(jobs.stop)
        stack.push_async_callback(drain)  # While the jobs still renew this node's lease.
        yield services
