"""The table of nodes. Leases are on the database's clock."""

from collections.abc import Collection
from dataclasses import dataclass

from sqlalchemy import delete, exists, func, insert, select, update

from tabyard.cluster.wire import PROTOCOL
from tabyard.core.spec import Kind
from tabyard.store.database import Database
from tabyard.store.tables.cluster import nodes
from tabyard.store.tables.columns import database_time
from tabyard.store.tables.sessions import slots

LEASE_SECONDS = 10
_CANDIDATES = 4
_TAKES_WORK = (nodes.c.lease_until > database_time()) & ~nodes.c.draining
# A node of the first release states no protocol.
_PROTOCOL = func.coalesce(nodes.c.protocol, 1)
_NODE = (nodes.c.id, nodes.c.url, _PROTOCOL.label("protocol"))
_ORPHANED = ~exists().where(nodes.c.id == slots.c.node_id)


@dataclass(frozen=True)
class Node:
    id: str
    url: str | None
    protocol: int = PROTOCOL


class Registry:
    def __init__(self, database: Database) -> None:
        self._database = database

    async def join(self, node: Node, kinds: Collection[Kind], slot_count: int) -> None:
        state = {"warm": 0, "has_room": True, "draining": False, "lease_until": database_time(LEASE_SECONDS)}
        async with self._database.transaction(lock=None) as transaction:
            await transaction.execute(
                insert(nodes).values(**vars(node), kinds=" ".join(sorted(kinds)), **state)
            )
            await transaction.execute(insert(slots), [{"node_id": node.id}] * slot_count)

    async def renew(self, node_id: str, *, warm: int, draining: bool) -> bool:
        """False if the node has been given up for lost."""
        has_room = exists().where(slots.c.node_id == node_id, slots.c.session_id.is_(None))
        state = {
            "warm": warm,
            "draining": draining,
            "has_room": has_room,
            "lease_until": database_time(LEASE_SECONDS),
        }
        return bool(
            await self._database.rows(
                update(nodes).where(nodes.c.id == node_id).values(state).returning(nodes.c.id)
            )
        )

    async def leave(self, node_id: str) -> None:
        async with self._database.transaction(lock=None) as transaction:
            await transaction.execute(delete(nodes).where(nodes.c.id == node_id))
            await transaction.execute(
                delete(slots).where(slots.c.node_id == node_id, slots.c.session_id.is_(None))
            )

    async def among(self, node_ids: Collection[str]) -> list[Node]:
        found = await self._database.rows(select(*_NODE).where(nodes.c.id.in_(node_ids)))
        return [Node(**row._asdict()) for row in found]

    async def candidates(self, kind: Kind) -> list[Node]:
        """What nodes say of themselves is a second old, so it only orders them. A node may still refuse."""
        # A later release knows every option that an earlier one does.
        order = (nodes.c.has_room.desc(), _PROTOCOL.desc(), (nodes.c.warm > 0).desc(), func.random())
        query = select(*_NODE).where(_TAKES_WORK, nodes.c.kinds.contains(kind.value))
        return [
            Node(**row._asdict())
            for row in await self._database.rows(query.order_by(*order).limit(_CANDIDATES))
        ]

    async def nearest(self, name: str) -> Node | None:
        """The same node for the same name, from any gateway. A node that joins takes over its share."""
        query = select(*_NODE).where(_TAKES_WORK).order_by(func.md5(nodes.c.id + name)).limit(1)
        row = await self._database.row(query)
        return Node(**row._asdict()) if row else None

    async def offer(self) -> tuple[frozenset[Kind], int]:
        """The kinds that some node starts, and the parked browsers of all."""
        rows = await self._database.rows(
            select(nodes.c.kinds, func.sum(nodes.c.warm).label("warm"))
            .where(_TAKES_WORK)
            .group_by(nodes.c.kinds)
        )
        return frozenset(kind for kind in Kind for row in rows if kind in row.kinds.split()), sum(
            row.warm for row in rows
        )

    async def give_up_lapsed(self) -> list[str]:
        lapsed = delete(nodes).where(nodes.c.lease_until < database_time())
        return [row.id for row in await self._database.rows(lapsed.returning(nodes.c.id))]

    async def orphans(self) -> list[str]:
        """The sessions of nodes that are gone. Their slots that are free by now go too."""
        await self._database.rows(
            delete(slots).where(_ORPHANED, slots.c.session_id.is_(None)).returning(slots.c.id)
        )
        return [
            row.session_id for row in await self._database.rows(select(slots.c.session_id).where(_ORPHANED))
        ]
