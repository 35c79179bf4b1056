"""The limit on requests a minute."""

import time

from limits import RateLimitItemPerMinute
from limits.aio.storage import MemoryStorage
from limits.aio.strategies import MovingWindowRateLimiter

from tabyard.core.errors import ErrorCode

RATE_LIMITED = ErrorCode("rate_limited", 429, "The key made too many requests in a minute.", retryable=True)


class RateLimit:
    def __init__(self, per_minute: int) -> None:
        self._per_minute = per_minute
        self._limiter = MovingWindowRateLimiter(MemoryStorage())

    async def count(self, key_id: str, per_minute: int | None = None) -> None:
        """A refused request is not counted, so waiting as told always works."""
        limit = RateLimitItemPerMinute(per_minute or self._per_minute)
        if await self._limiter.hit(limit, key_id):
            return
        window = await self._limiter.get_window_stats(limit, key_id)
        raise RATE_LIMITED(
            f"A key and its child keys may make {limit.amount} requests a minute.",
            retry_after=window.reset_time - time.time(),
        )
