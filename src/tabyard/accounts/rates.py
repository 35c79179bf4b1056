"""Enforces the limit on requests a minute."""

import time

from limits import RateLimitItemPerMinute
from limits.aio.storage import MemoryStorage
from limits.aio.strategies import MovingWindowRateLimiter
from sqlalchemy import case, extract, func
from sqlalchemy.dialects.postgresql import insert

from tabyard.core.errors import ErrorCode
from tabyard.store.database import Database
from tabyard.store.tables.cluster import rate_windows
from tabyard.store.tables.columns import database_time

RATE_LIMITED = ErrorCode("rate_limited", 429, "The key made too many requests in a minute.", retryable=True)


class RateLimit:
    def __init__(self, database: Database, per_minute: int) -> None:
        self._database = database
        self._per_minute = per_minute
        self._limiter = MovingWindowRateLimiter(MemoryStorage())

    async def count(self, key_id: str, per_minute: int | None = None) -> None:
        """A refused request never lengthens the wait, so waiting as told always works."""
        limit = per_minute or self._per_minute
        wait = await (self._count_shared if self._database.is_shared else self._count_here)(key_id, limit)
        if wait is not None:
            raise RATE_LIMITED(
                f"A key and its child keys may make {limit} requests a minute.", retry_after=wait
            )

    async def _count_here(self, key_id: str, per_minute: int) -> float | None:
        limit = RateLimitItemPerMinute(per_minute)
        if await self._limiter.hit(limit, key_id):
            return None
        return (await self._limiter.get_window_stats(limit, key_id)).reset_time - time.time()

    async def _count_shared(self, key_id: str, per_minute: int) -> float | None:
        """A minute begins with its first request, which takes one statement where a moving one takes four."""
        columns, fresh = rate_windows.c, {"ends_at": database_time(60), "requests": 1}
        is_over = columns.ends_at <= database_time()
        counted = {
            "ends_at": case((is_over, database_time(60)), else_=columns.ends_at),
            "requests": case((is_over, 1), else_=columns.requests + 1),
        }
        statement = insert(rate_windows).values(key_id=key_id, **fresh)
        statement = statement.on_conflict_do_update(index_elements=["key_id"], set_=counted)
        left = extract("epoch", columns.ends_at - database_time()).label("left")
        # A count is not worth waiting for the disk.
        hurried = func.set_config("synchronous_commit", "off", True)
        (row,) = await self._database.rows(statement.returning(columns.requests, left, hurried))
        return float(row.left) if row.requests > per_minute else None
