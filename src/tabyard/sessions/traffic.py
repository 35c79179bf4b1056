"""Moves the host's counts of traffic into the database."""

import asyncio
from collections.abc import Mapping

from sqlalchemy import delete, insert, select, update
from sqlalchemy.ext.asyncio import AsyncConnection

from tabyard.core.tasks import Tasks
from tabyard.core.traffic import Traffic
from tabyard.hosts.protocol import Machine
from tabyard.sessions.model import Face
from tabyard.store.database import Database
from tabyard.store.keyring import Keyring
from tabyard.store.tables.sessions import session_hosts, sessions
from tabyard.usage.ledger import charge
from tabyard.usage.meters import Account, Meter

COLLECT_SECONDS = 5


class TrafficLog:
    def __init__(self, database: Database, keyring: Keyring, host: Machine) -> None:
        self._database = database
        self._keyring = keyring
        self._host = host
        self._unwritten: dict[str, Traffic] = {}
        self._writing = asyncio.Lock()
        self._tasks = Tasks()

    async def collect(self, session_id: str | None = None) -> None:
        await self.record(await self._host.take_traffic(session_id))

    async def record(self, taken: Mapping[str, Traffic]) -> None:
        """What cannot be written now is kept for the next call."""
        self._keep(taken)
        if self._unwritten or self._writing.locked():
            await self._tasks.finish(self._write())

    async def of(self, session_id: str) -> Traffic:
        row = await self._database.row(select(session_hosts).where(session_hosts.c.session_id == session_id))
        return self._unsealed(row and row.sealed, session_id)

    def _keep(self, taken: Mapping[str, Traffic]) -> None:
        for session_id, traffic in taken.items():
            self._unwritten[session_id] = self._unwritten.get(session_id, Traffic()).then(traffic)

    async def _write(self) -> None:
        async with self._writing:
            for session_id in tuple(self._unwritten):
                traffic = self._unwritten.pop(session_id)
                try:
                    # One at a time, so that two machines never lock ledger rows in opposite orders.
                    async with self._database.transaction(alone=False) as transaction:
                        await self._add(transaction, session_id, traffic)
                except BaseException:
                    self._keep({session_id: traffic})
                    raise

    async def _add(self, transaction: AsyncConnection, session_id: str, traffic: Traffic) -> None:
        # Not a change of version: counting must never make a step of the lifecycle fail.
        counted = await transaction.execute(
            update(sessions)
            .where(sessions.c.id == session_id)
            .values(
                egress_bytes=sessions.c.egress_bytes + traffic.egress_bytes,
                proxy_bytes=sessions.c.proxy_bytes + traffic.proxy_bytes,
            )
            .returning(sessions.c.organisation_id, sessions.c.project_id, sessions.c.key_id, sessions.c.face)
        )
        if (row := counted.first()) is None:
            return
        listed = row.face != Face.QUICK
        account = Account(row.organisation_id, row.project_id, row.key_id, session_id if listed else None)
        used = {
            Meter.EGRESS_BYTES: traffic.egress_bytes,
            Meter.MANAGED_PROXY_BYTES: traffic.managed_proxy_bytes,
        }
        await charge(transaction, account, used)
        if not listed:
            return
        earlier = await transaction.scalar(
            delete(session_hosts)
            .where(session_hosts.c.session_id == session_id)
            .returning(session_hosts.c.sealed)
        )
        whole = self._unsealed(earlier, session_id).then(traffic).model_dump_json().encode()
        sealed = self._keyring.seal(whole, _binding(session_id))
        await transaction.execute(insert(session_hosts).values(session_id=session_id, sealed=sealed))

    def _unsealed(self, sealed: bytes | None, session_id: str) -> Traffic:
        return (
            Traffic.model_validate_json(self._keyring.unseal(sealed, _binding(session_id)))
            if sealed
            else Traffic()
        )


def _binding(session_id: str) -> str:
    return f"sessions/{session_id}/hosts"
