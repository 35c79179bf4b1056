"""Sessions through a gateway and a node, and placement in a large cluster."""

import asyncio
import contextlib
import dataclasses
import random
import secrets
import tempfile
import time
from collections.abc import Awaitable, Callable
from pathlib import Path

import psutil
from sqlalchemy import text

from benchmarks import gateway, sessions
from benchmarks.bench import WARM, Bench, Ratio
from tabyard.accounts.service import Accounts
from tabyard.cluster.registry import Registry
from tabyard.core.ids import new_uuid, now
from tabyard.core.settings import Settings
from tabyard.core.spec import BrowserSpec, Kind
from tabyard.core.states import State
from tabyard.core.traffic import HostTraffic, Traffic
from tabyard.sessions.model import Api, Options, Session
from tabyard.sessions.network import TrafficLog
from tabyard.sessions.records import Records
from tabyard.store.blobs import Blobs
from tabyard.store.database import Database
from tabyard.store.engines import make_engine
from tabyard.store.keyring import Keyring
from tabyard.store.unreferenced import UnreferencedBlobs
from tests.support.cluster import MASTER_KEY, clustered
from tests.support.postgres import running_postgres
from tests.support.server import SERVE

_DURABLE = ("shared_buffers=512MB", "max_wal_size=4GB", "unix_socket_directories=")
_NODES, _SLOTS, _LIVE_A_NODE, _ROWS, _ORGANISATIONS = 1000, 120, 100, 1_000_000, 1000
_CALLERS, _SECONDS, _POLLING_NODES = 8, 5, 100
_FILL = f"""
INSERT INTO organisations (id, name, limits, managed_proxy, created_at)
    SELECT 'o' || n, 'o' || n, '{{}}', false, now() FROM generate_series(0, {_ORGANISATIONS - 1}) n;
INSERT INTO projects (id, organisation_id, name, created_at)
    SELECT id, id, 'p', now()
    FROM organisations WHERE id ~ '^o[0-9]';
INSERT INTO nodes SELECT 'n' || n, '', 'headless', n % 3, true, false, now() + '2 days', 2
    FROM generate_series(0, {_NODES - 1}) n;
SET session_replication_role = replica;
INSERT INTO sessions (id, organisation_id, project_id, key_id, face, state, version, spec, options, metadata,
        link_salt, node_id, awake_ms, billed_by_time, egress_bytes, proxy_bytes, warnings, last_active_at,
        created_at)
    SELECT lpad(n::text, 36, '0'), 'o' || n % {_ORGANISATIONS}, 'o' || n % {_ORGANISATIONS},
        (SELECT id FROM keys), 'steel', CASE WHEN live THEN 'awake' ELSE 'ended' END,
        1, '{{}}', '{{}}', '{{}}', '', CASE WHEN live THEN 'n' || n / {_LIVE_A_NODE} END,
        0, true, 0, 0, '[]', now(), now()
    FROM generate_series(0, {_ROWS - 1}) n, LATERAL (SELECT n < {_NODES * _LIVE_A_NODE} AS live) kind;
INSERT INTO slots (node_id, session_id) SELECT node_id, id FROM sessions WHERE node_id IS NOT NULL;
INSERT INTO slots (node_id) SELECT id FROM nodes, generate_series(1, {_SLOTS - _LIVE_A_NODE});
ANALYZE
"""


async def cluster(bench: Bench) -> list[Ratio | str]:
    with (
        running_postgres(*_DURABLE) as postgres,
        tempfile.TemporaryDirectory() as folder,
        clustered(Path(folder), postgres.new_database(), command=SERVE, warm=WARM) as machines,
    ):
        front, _ = machines.start("gateway", "node")
        async with front.http() as http:
            through = dataclasses.replace(bench, server=front, http=http)
            measured = [(await sessions.start(through))[0], (await gateway.cdp(through))[0]]
    return [
        dataclasses.replace(
            ratio, work=f"{ratio.work.partition(';')[0]}, through gateway and node", target=target
        )
        for ratio, target in zip(measured, (0.3, 1.5), strict=True)
        if isinstance(ratio, Ratio)
    ]


async def placement(_bench: Bench) -> list[Ratio | str]:
    """The real queries of a create and of a node's jobs. The nodes are only rows."""
    with running_postgres(*_DURABLE) as postgres:
        url = postgres.new_database()
        settings = Settings(database_url=url, master_key=MASTER_KEY, max_sessions=_ROWS, api_key=None)
        async with Database.open(url) as database:
            accounts, keyring = Accounts(database, settings), await Keyring.open(database, settings)
            caller = await accounts.authenticate(await accounts.bootstrap() or "")
            await _fill(url)
            registry, unreferenced = Registry(database), UnreferencedBlobs(database, Blobs(settings, keyring))

            def node(node_id: str = "") -> Records:
                records = Records(database, unreferenced, keyring, settings)
                records.node_id = node_id or f"n{random.randrange(_NODES)}"
                return records

            async def place() -> None:
                records = node((await registry.candidates(Kind.HEADLESS))[0].id)
                admitted = [_session(caller.key_id, records.node_id)]
                await records.admit(admitted)
                await records.move(admitted[0], State.AWAKE, "It was started.")

            async def count_traffic() -> None:
                session_id = f"{random.randrange(_NODES * _LIVE_A_NODE):036}"
                hosts = tuple(HostTraffic(host=f"{n}.test", port=443, last_at=now()) for n in range(10))
                log = TrafficLog(database, keyring, host=None)
                await log.record(session_id, Traffic(egress_bytes=1000, hosts=hosts))

            polling = [node() for _ in range(_POLLING_NODES)]
            for records in polling:
                await records.watched()

            async def poll() -> None:
                records = random.choice(polling)
                await records.watched()
                await records.overdue()

            jobs: dict[str, Callable[[], Awaitable[object]]] = {
                "A placement": place,
                "Renewing a lease": lambda: registry.renew(node().node_id, warm=1, draining=False),
                "A node's poll of its 100 sessions": poll,
                "Marking them as seen": lambda: random.choice(polling).mark_seen(),
                "Counting a session's traffic": count_traffic,
            }
            return [f"{name}: {await _rate(job, postgres.pid)}." for name, job in jobs.items()]


async def _fill(url: str) -> None:
    engine = make_engine(url, patient=True)
    async with engine.connect() as connection:
        for statement in _FILL.split(";"):
            await connection.execute(text(statement))
    await engine.dispose()


def _session(key_id: str, node_id: str) -> Session:
    owner = f"o{random.randrange(_ORGANISATIONS)}"
    identity = (new_uuid(), owner, owner, key_id, Api.STEEL, State.STARTING, 0)
    asked = (BrowserSpec(), Options(timeout_ms=300_000), {}, secrets.token_hex(16), now(), now())
    return Session(*identity, *asked, node_id=node_id)


async def _rate(job: Callable[[], Awaitable[object]], database_pid: int) -> str:
    def database_seconds() -> float:
        total = 0.0
        for process in psutil.Process(database_pid).children():
            with contextlib.suppress(psutil.NoSuchProcess):
                total += sum(process.cpu_times()[:2])
        return total + sum(psutil.Process(database_pid).cpu_times()[:4])

    async def repeat() -> int:
        done = 0
        while time.monotonic() < began + _SECONDS:
            await job()
            done += 1
        return done

    began, used = time.monotonic(), database_seconds()
    done = sum(await asyncio.gather(*(repeat() for _ in range(_CALLERS))))
    rate, cost = done / (time.monotonic() - began), (database_seconds() - used) / done * 1000
    return f"{rate:.0f} a second from one process, at {cost:.2f} ms of the database's CPU each"
