"""The asyncio client. After a change here, scripts/clients writes the blocking one in _sync from it."""

import inspect
from collections.abc import Callable
from typing import Any


async def called(callback: Callable[[Any], object], value: object) -> None:
    if inspect.isawaitable(outcome := callback(value)):
        await outcome
