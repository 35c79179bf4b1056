"""The whole server inside the test's process, by default on a `FakeHost`, with jobs that run when told."""

import asyncio
import contextlib
import functools
import gc
import inspect
from datetime import timedelta
from unittest import mock

import httpx2
from sqlalchemy import select, update

from tabyard.api.app import create_app
from tabyard.core.actions import Click
from tabyard.core.ids import now
from tabyard.core.settings import Settings
from tabyard.core.spec import BrowserSpec, Kind
from tabyard.core.states import State
from tabyard.hosts.commands.agent import Act
from tabyard.hosts.protocol import Mode
from tabyard.server import wiring
from tabyard.sessions.gates import FINISH_SECONDS
from tabyard.sessions.model import LIVE, Api, Options, SessionRequest
from tabyard.store.tables.files import loose_blobs
from tabyard.store.tables.sessions import sessions
from tests.support.fake_host import FakeHost, Points
from tests.support.server import DEFAULTS
from tests.support.waiting import PATIENCE

_QUIET_TURNS = 30


@contextlib.asynccontextmanager
async def in_process(folder, open_host=FakeHost.open, **settings):
    jobs, list_jobs = {}, wiring.list_jobs

    def keep_jobs(*parts):
        jobs.update({job.name: job for job in list_jobs(*parts)})
        return []

    settings = Settings(**DEFAULTS | {"data_dir": folder, "slots": 50} | settings)
    async with contextlib.AsyncExitStack() as stack:
        with mock.patch.object(wiring, "list_jobs", keep_jobs):
            services = await stack.enter_async_context(wiring.open_services(settings, open_host=open_host))
        await services.accounts.bootstrap()
        yield InProcess(services, await services.accounts.authenticate(DEFAULTS["api_key"]), jobs)


def clicks(*selectors):
    return Act(actions=[Click(selector=each) for each in selectors], dialog_seconds=0)


class InProcess:
    """To the host's `points` it adds "write", which comes before each transaction."""

    extra_routers = ()

    def __init__(self, services, caller, jobs):
        self.services, self.caller, self.jobs = services, caller, jobs
        self.sessions = services.sessions
        self.lifecycle = services.manager._lifecycle
        self.records = services.manager._records
        self.database = self.records._database
        self.blobs = self.records._unreferenced._blobs
        self.host, self.gates = self.lifecycle.host, self.lifecycle.gates
        self.points = getattr(self.host, "points", Points())
        self._waits_for_io = 0
        self._watch_io()

    @functools.cached_property
    def app(self):
        return create_app(self.services, *self.extra_routers)

    @functools.cached_property
    def http(self):
        transport, headers = httpx2.ASGITransport(self.app), {"steel-api-key": DEFAULTS["api_key"]}
        return httpx2.AsyncClient(transport=transport, base_url="http://tabyard", headers=headers)

    async def create(self, state=State.AWAKE, api=Api.STEEL, **options):
        request = SessionRequest(
            api, BrowserSpec(kind=Kind.SHELL), Options(**{"timeout_ms": 600_000} | options)
        )
        session = await self.sessions.create(self.caller, request)
        moves = {
            State.ASLEEP: self.sessions.sleep,
            State.HIBERNATED: self.sessions.hibernate,
            State.ENDED: self.sessions.release,
        }
        return await moves[state](session) if state in moves else session

    async def state(self, session):
        return (await self.records.get(session.id)).state

    async def set_columns(self, session_id, **values):
        same = update(sessions).where(sessions.c.id == session_id)
        async with self.database.transaction(lock=None) as transaction:
            await transaction.execute(same.values(version=sessions.c.version + 1, **values))

    async def pass_deadline(self, session_id):
        await self.set_columns(session_id, deadline=now() - timedelta(milliseconds=1))

    async def run_job(self, name="session_deadlines"):
        await self.jobs[name].step()
        await self.settle()

    async def settle(self):
        """Returns once every task is done, or waits for a hold, a lock or a timer."""
        quiet = 0
        async with asyncio.timeout(PATIENCE):
            while quiet < _QUIET_TURNS:
                await asyncio.sleep(0.001 if self._waits_for_io else 0)
                quiet = 0 if self._waits_for_io else quiet + 1

    async def assert_rows_match_browsers(self):
        unended = await self.database.rows(select(sessions).where(sessions.c.ended_at.is_(None)))
        modes = {State.AWAKE: Mode.RUNNING, State.ASLEEP: Mode.FROZEN}
        live = {row.id: modes[row.state] for row in unended if row.state in LIVE}
        assert {row.state for row in unended} <= {*LIVE, State.HIBERNATED}
        assert {name: each.mode() for name, each in self.host.browsers.items()} == live
        assert (await self.records.slot_use())[0] == len(live)
        assert {name for name in self.gates.session_ids() if self.gates.of(name).host} <= {
            name for name, mode in live.items() if mode is Mode.RUNNING
        }

    async def end_all(self):
        """Releases every session, and checks that no browser, slot, blob or gate is left."""
        self.points.clear()
        self.gates.finish_seconds = FINISH_SECONDS
        for row in await self.database.rows(select(sessions.c.id).where(sessions.c.ended_at.is_(None))):
            await self.sessions.release(await self.records.get(row.id))
        await self.settle()
        assert (self.host.browsers, (await self.records.slot_use())[0]) == ({}, 0)
        stored = {key async for key in self.blobs.keys()}  # noqa: SIM118
        if stored:  # After a failed write, the sweep has a record of what is left.
            assert stored <= {row.key for row in await self.database.rows(select(loose_blobs))}
            await self.records._unreferenced.delete(sorted(stored))
        if any(self.gates.of(name).is_busy or self.gates.of(name).host for name in self.gates.session_ids()):
            gc.collect()
            assert self.gates.session_ids() == []

    def _watch_io(self):
        @contextlib.contextmanager
        def counted():
            self._waits_for_io += 1
            try:
                yield
            finally:
                self._waits_for_io -= 1

        def watch(owner, name):
            plain = getattr(owner, name)

            async def call(*arguments, **parameters):
                with counted():
                    return await plain(*arguments, **parameters)

            async def stream(*arguments):
                with counted():
                    async for each in plain(*arguments):
                        yield each

            setattr(owner, name, stream if inspect.isasyncgenfunction(plain) else call)

        @contextlib.asynccontextmanager
        async def transaction(plain=self.database.transaction, **options):
            await self.points.reach("write")
            with counted():
                async with plain(**options) as connection:
                    yield connection

        self.database.transaction = transaction
        watch(self.database, "rows")
        watch(self.records.disk, "look")
        for name in ("put", "get", "delete", "has_room"):
            watch(self.blobs, name)
