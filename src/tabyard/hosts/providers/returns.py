"""Ends browsers at their providers, and keeps trying until they have ended."""

from datetime import timedelta

import structlog

from tabyard.core.ids import now
from tabyard.core.states import EndReason
from tabyard.hosts.providers.adapter import Adapter
from tabyard.hosts.providers.api import ProviderError
from tabyard.hosts.providers.catalog import Adapters
from tabyard.hosts.providers.rentals import Rental, Rentals

log = structlog.get_logger()

_SEARCH_TIME = timedelta(minutes=10)
"""How long after an unanswered create its browser may still turn up."""
_LONGEST_PAUSE_SECONDS = 300


async def ending_of(adapter: Adapter, remote_id: str) -> EndReason | None:
    try:
        return await adapter.ending(remote_id)
    except ProviderError as error:
        if error.is_gone:
            return EndReason.USER_REQUESTED
        raise


async def give_back(rental: Rental, rentals: Rentals, adapters: Adapters) -> None:
    """One attempt. The next is booked first, so that neither a failure nor a crash loses it."""
    await rentals.give_up(rental, min(2 ** min(rental.attempts, 10), _LONGEST_PAUSE_SECONDS))
    try:
        async with adapters.use(rental.account) as adapter:
            found = [rental.remote.id] if rental.remote else await adapter.find(rental.label)
            for remote_id in found:
                await _release(adapter, remote_id)
            if rental.remote is None or rental.remote.proxy_id:
                await _tidy(adapter, rental)
            if not found and now() - rental.created_at < _SEARCH_TIME:
                return
    except ProviderError as error:
        log.warning("provider's browser not yet released", session=rental.session_id, reason=error.message)
        return
    await rentals.forget(rental)


async def _release(adapter: Adapter, remote_id: str) -> None:
    try:
        await adapter.release(remote_id)
    except ProviderError as error:
        # Some refuse to release what has already ended.
        if not (error.is_gone or (error.is_definite and await ending_of(adapter, remote_id))):
            raise


async def _tidy(adapter: Adapter, rental: Rental) -> None:
    try:
        await adapter.tidy(rental.label, rental.remote.proxy_id if rental.remote else None)
    except ProviderError as error:
        if not error.is_gone:
            raise
