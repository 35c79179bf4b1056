"""The limit on requests a minute."""

import time

from limits import RateLimitItemPerMinute
from limits.aio.storage import MemoryStorage
from limits.aio.strategies import MovingWindowRateLimiter

from tabyard.core.errors import ErrorCode

RATE_LIMITED = ErrorCode("rate_limited", 429, "The key made too many requests in a minute.", retryable=True)


class RateLimit:
    def __init__(self, per_minute: int) -> None:
        self._limit = RateLimitItemPerMinute(per_minute)
        self._limiter = MovingWindowRateLimiter(MemoryStorage())

    async def count(self, key_id: str) -> None:
        """A refused request is not counted, so waiting as told always works."""
        if await self._limiter.hit(self._limit, key_id):
            return
        window = await self._limiter.get_window_stats(self._limit, key_id)
        raise RATE_LIMITED(
            f"A key and its child keys may make {self._limit.amount} requests a minute (--rate-limit).",
            retry_after=window.reset_time - time.time(),
        )
