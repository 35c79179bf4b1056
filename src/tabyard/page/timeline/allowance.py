"""Limits how many of a browser's messages are read, since a page can cause any number."""

import time

_BYTES_A_MESSAGE = 4096


def weight(message: bytes) -> int:
    return 1 + len(message) // _BYTES_A_MESSAGE


class Allowance:
    """A token bucket. It belongs to a whole browser, so that more tabs or workers buy a page nothing."""

    def __init__(self, per_second: float, burst: float) -> None:
        self._per_second = per_second
        self._burst = self._left = burst
        self._at = time.monotonic()

    def take(self, amount: int = 1) -> bool:
        now = time.monotonic()
        self._left = min(self._burst, self._left + (now - self._at) * self._per_second)
        self._at = now
        if self._left < 1:
            return False
        self._left -= min(amount, self._left)
        return True
