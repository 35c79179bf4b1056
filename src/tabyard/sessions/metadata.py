"""The index of sessions' metadata, which has a row for each key and value.

A session's row keeps the text that was indexed. Release 0.1.0 writes no index while a cluster is upgraded, so
a search also reads the few rows whose metadata differs from that text.
"""

import hashlib
import json
from collections.abc import Mapping

from sqlalchemy import ColumnElement, delete, func, insert, literal, select, union_all, update
from sqlalchemy.ext.asyncio import AsyncConnection

from tabyard.sessions.model import Session
from tabyard.store.tables.sessions import session_metadata as index

_COUNTED_AT_MOST = 1000


async def reindex(transaction: AsyncConnection, before: Session | None, after: Session) -> None:
    """Call it in the transaction that adds or changes a session. One without metadata costs nothing."""
    own, ended = index.c.session_id == after.id, after.ended_at is not None
    if before and before.metadata is after.metadata:
        if after.metadata and ended and not before.ended_at:
            await transaction.execute(update(index).where(own).values(ended=True))
        return
    if before:
        await transaction.execute(delete(index).where(own))
    if digests := _digests(after.project_id, after.metadata):
        entry = {"session_id": after.id, "ended": ended, "created_at": after.created_at}
        await transaction.execute(insert(index), [entry | {"digest": digest} for digest in digests])


def has_rarest(project_id: str, wanted: Mapping[str, str]) -> ColumnElement[bool]:
    """Picks the index's rows for whichever of the wanted pairs the fewest sessions have."""
    digests = _digests(project_id, wanted)
    if len(digests) == 1:
        return index.c.digest == digests[0]
    same = index.alias()
    # The order keeps PostgreSQL to the index, which it would leave for a pair that is common.
    some = select(same.c.digest).order_by(same.c.ended, same.c.created_at).limit(_COUNTED_AT_MOST)
    counts = union_all(
        *(
            select(literal(digest).label("digest"), func.count().label("sessions")).select_from(
                some.where(same.c.digest == digest).subquery()
            )
            for digest in digests
        )
    ).subquery()
    return index.c.digest == select(counts.c.digest).order_by(counts.c.sessions).limit(1).scalar_subquery()


def _digests(project_id: str, metadata: Mapping[str, str]) -> list[str]:
    """A value may be longer than PostgreSQL can index."""
    pairs = (json.dumps([project_id, *pair]).encode() for pair in metadata.items())
    return [hashlib.sha256(pair).hexdigest()[:32] for pair in pairs]
