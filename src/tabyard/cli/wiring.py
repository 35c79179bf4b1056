"""Builds the server's parts from the bottom up, and takes them down in the opposite order."""

import contextlib
from collections.abc import AsyncIterator
from datetime import timedelta

from tabyard.accounts.members import Members
from tabyard.accounts.providers import Providers
from tabyard.accounts.service import Accounts
from tabyard.api.services import Services
from tabyard.browser.launcher import Launcher
from tabyard.browser.pool import Pool
from tabyard.cli.locking import locked
from tabyard.cli.roles import join_fleet
from tabyard.core.settings import Role, Settings
from tabyard.core.tasks import Tasks
from tabyard.credentials.service import Credentials
from tabyard.egress.network import Network
from tabyard.files.service import Files
from tabyard.hosts.absent import NoMachine
from tabyard.hosts.local import LocalHost
from tabyard.hosts.providers.catalog import Adapters
from tabyard.hosts.providers.host import ProviderHost
from tabyard.hosts.providers.rentals import Rentals
from tabyard.profiles.service import Profiles
from tabyard.recordings.service import Recordings
from tabyard.runs.service import Runs
from tabyard.sessions.claims import Claims
from tabyard.sessions.handoffs import Handoffs
from tabyard.sessions.idempotency import Idempotency
from tabyard.sessions.lifecycle import Lifecycle
from tabyard.sessions.logins import LoginSupply
from tabyard.sessions.owner import Owner
from tabyard.sessions.provider_watch import WATCH_SECONDS, ProviderWatch
from tabyard.sessions.records import Records
from tabyard.sessions.routing import Routing
from tabyard.sessions.saving import Saver
from tabyard.sessions.service import Sessions
from tabyard.sessions.starting import Starter
from tabyard.sessions.steward import Steward
from tabyard.sessions.traffic import COLLECT_SECONDS, TrafficLog
from tabyard.sessions.upkeep import UPKEEP_SECONDS, Upkeep
from tabyard.store.blobs import Blobs
from tabyard.store.database import Database
from tabyard.store.keyring import Keyring
from tabyard.store.loose import LooseBlobs
from tabyard.tools.leases import Leases
from tabyard.tools.results import Results
from tabyard.tools.service import Tools
from tabyard.usage.service import Usage

_SWEEP_SECONDS = 60
_RUN_SWEEP_SECONDS = 2


@contextlib.asynccontextmanager
async def open_services(settings: Settings, own_url: str | None = None) -> AsyncIterator[Services]:
    async with contextlib.AsyncExitStack() as stack:
        stack.enter_context(locked(settings.data_dir))
        database = await stack.enter_async_context(Database.open(settings.database))
        keyring = await Keyring.open(database, settings)
        blobs = Blobs(settings, keyring)
        network = Network(settings)
        files = Files(database, blobs, keyring, settings)
        accounts = Accounts(database, settings)
        usage = Usage(database, accounts.audit)
        credentials = Credentials(database, keyring, accounts.audit, settings)
        members = Members(database, keyring, accounts, settings)
        recordings = Recordings(database, blobs, keyring, settings)
        profiles = Profiles(database, blobs, keyring, settings)

        local = None
        if settings.role is not Role.GATEWAY:
            launcher = await stack.enter_async_context(Launcher.open(settings, network))
            local = LocalHost(await stack.enter_async_context(Pool.open(launcher, settings)), blobs, settings)
            stack.push_async_callback(local.close)
        host = local or NoMachine()

        adapters = Adapters(network)
        providers = Providers(database, keyring, accounts, adapters)
        provider_host = ProviderHost(Rentals(database, keyring), adapters, blobs, settings)
        stack.push_async_callback(provider_host.close)

        loose = LooseBlobs(database, blobs)
        records = Records(database, loose, keyring, settings)
        saver = Saver(host, loose, profiles, settings)
        traffic = TrafficLog(database, keyring, host)
        routing = Routing(network, accounts.projects, traffic)
        lifecycle = Lifecycle(records, host, provider_host, saver, files, profiles, traffic)
        stack.push_async_callback(lifecycle.tasks.drain, timeout=10)
        if local:
            local.owner = Owner(host, lifecycle, files, recordings)
        logins = LoginSupply(credentials, records, host)
        starter = Starter(records, host, lifecycle, saver, files, profiles, routing, logins)
        steward = Steward(records, host, lifecycle, starter, saver, routing)
        upkeep = Upkeep(records, host, lifecycle)
        fleet, warm = await stack.enter_async_context(
            join_fleet(database, records, local, lifecycle, steward, upkeep, accounts, settings, own_url)
        )
        if not database.is_shared:  # No other process can be about to let go of one.
            await profiles.free_abandoned(grace=timedelta())
        sessions = Sessions(
            records, steward, fleet, Claims(database), routing, traffic, providers, keyring, settings
        )
        credentials.on_change(sessions.apply_credentials)
        accounts.on_revoke(sessions.key_revoked)
        leases, results = Leases(database, keyring, settings), Results(database, blobs, settings)
        handoffs = Handoffs(database, keyring, sessions, settings)
        tools = Tools(sessions, profiles, leases, results, handoffs, usage.ledger, settings)
        runs = Runs(database, keyring, sessions, profiles, credentials, handoffs, tools, settings)

        stack.push_async_callback(upkeep.hibernate_all)

        await runs.sweep()
        stack.push_async_callback(runs.close)

        async def put_away() -> None:
            await runs.close()
            await upkeep.hibernate_all()

        chores = Tasks()
        stack.push_async_callback(chores.cancel)
        chores.repeat(upkeep.step, UPKEEP_SECONDS)
        chores.repeat(traffic.collect, COLLECT_SECONDS)
        chores.repeat(ProviderWatch(records, provider_host, lifecycle).step, WATCH_SECONDS)
        if settings.role is not Role.NODE:
            chores.repeat(runs.sweep, _RUN_SWEEP_SECONDS)
            for swept in (files, profiles, recordings, members, tools, handoffs):
                chores.repeat(swept.sweep, _SWEEP_SECONDS)
        yield Services(
            settings=settings,
            accounts=accounts,
            sessions=sessions,
            files=files,
            profiles=profiles,
            tools=tools,
            handoffs=handoffs,
            recordings=recordings,
            members=members,
            usage=usage,
            steward=steward,
            warm=warm,
            credentials=credentials,
            runs=runs,
            providers=providers,
            provider_host=provider_host,
            put_away=put_away,
            idempotency=Idempotency(database, keyring, settings),
        )
