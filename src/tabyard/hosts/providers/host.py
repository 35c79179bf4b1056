"""The host for browsers at providers. Their records are in the database, so they outlast this process."""

import asyncio
import dataclasses
import json
import time
from collections.abc import Mapping
from typing import Any

from websockets.frames import CloseCode

from tabyard.cdp import CdpClosed
from tabyard.core.errors import SESSION_ENDED
from tabyard.core.providers import ProviderAccount, ProviderOrder, ProviderPlace
from tabyard.core.settings import Settings
from tabyard.core.states import EndReason
from tabyard.core.tasks import Tasks
from tabyard.hosts.link import MAX_LINKS, ChromeLink, too_many_connections
from tabyard.hosts.protocol import BrowserGone, Command, Link, Mode, R, Site, Started, StartOrder
from tabyard.hosts.providers.adapter import CREATE_SECONDS, Asked
from tabyard.hosts.providers.api import CALL_SECONDS, PROVIDER_FAILED, ProviderError
from tabyard.hosts.providers.attachment import Attachment, dial_link
from tabyard.hosts.providers.catalog import ADAPTERS, Adapters
from tabyard.hosts.providers.rentals import Rental, Rentals
from tabyard.hosts.providers.returns import ending_of, give_back
from tabyard.hosts.providers.steel import Steel
from tabyard.store.blobs import Blobs

_RELEASE_WAIT_SECONDS = 5


class ProviderHost:
    def __init__(self, rentals: Rentals, adapters: Adapters, blobs: Blobs, settings: Settings) -> None:
        self._rentals = rentals
        self._adapters = adapters
        self._blobs = blobs
        self._settings = settings
        self._attachments: dict[str, Attachment] = {}
        self._attaching: dict[str, asyncio.Task[Attachment]] = {}
        self._links: dict[ChromeLink, str] = {}
        self._tasks = Tasks()

    async def start(self, order: StartOrder) -> Started:
        assert order.provider
        # The create runs on if the caller leaves, since only its answer names the browser that must go.
        return await self._tasks.finish(self._rent(order.session_id, order.provider))

    async def stop(self, session_id: str, reason: str) -> None:
        await self.drop(session_id, reason)
        if (rental := await self._rentals.of(session_id)) and rental.remote:
            await asyncio.wait([self._tasks.spawn(self.give_back(rental))], timeout=_RELEASE_WAIT_SECONDS)
        elif rental:
            await self._rentals.give_up(rental, 1)

    async def perform(self, session_id: str, command: Command[R]) -> R:
        attachment = await self._attachment(session_id)
        site = Site(
            attachment.pages,
            self._blobs,
            attachment.touch,
            lambda: Mode.RUNNING if attachment.is_open else None,
        )
        attachment.touch()
        try:
            return await command.run(site)
        except CdpClosed:
            if attachment.is_open:
                raise
            if not await self._rentals.of(session_id):
                raise SESSION_ENDED(f"Session {session_id} ended during the call.") from None
            await self._rentals.hasten(session_id)
            raise PROVIDER_FAILED("The provider dropped the connection to its browser.") from None
        finally:
            attachment.touch()

    async def open_link(self, session_id: str) -> Link:
        _, url = await self._socket_url(session_id)
        if list(self._links.values()).count(session_id) >= MAX_LINKS:
            raise too_many_connections()

        def closed(link: ChromeLink) -> None:
            del self._links[link]
            if link.was_dropped:
                self._tasks.spawn(self._rentals.hasten(session_id))

        upstream = await dial_link(self._adapters.network, url)
        link = ChromeLink(upstream, None, ping_seconds=self._settings.ping_seconds, on_close=closed)
        self._links[link] = session_id
        return link

    async def drop(self, session_id: str, reason: str) -> None:
        """Close this process's connections to a browser."""
        for link, owner in tuple(self._links.items()):
            if owner == session_id:
                link.close(CloseCode.GOING_AWAY, reason)
        if attachment := self._attachments.pop(session_id, None):
            await attachment.close()

    def idle_seconds(self) -> dict[str, float]:
        """For each session that this process is connected to."""
        idle = {
            session_id: time.monotonic() - each.last_used for session_id, each in self._attachments.items()
        }
        for link, session_id in self._links.items():
            idle[session_id] = min(idle.get(session_id, link.quiet_seconds), link.quiet_seconds)
        return idle

    async def claim_due(self) -> list[Rental]:
        return await self._rentals.claim_due(self._settings.provider_check_seconds)

    async def ending(self, rental: Rental) -> EndReason | None:
        async with self._adapters.use(rental.account) as adapter:
            return await ending_of(adapter, rental.remote.id) if rental.remote else None

    async def give_back(self, rental: Rental) -> None:
        await give_back(rental, self._rentals, self._adapters)

    async def context(self, session_id: str) -> str:
        rental = await self._rental(session_id)
        async with self._adapters.use(rental.account) as adapter:
            if not (isinstance(adapter, Steel) and rental.remote):
                raise adapter.lacks("context")
            return await asyncio.to_thread(json.dumps, await adapter.context(rental.remote.id))

    async def quick_action(self, account: ProviderAccount, action: str, body: Mapping[str, Any]) -> Any:
        async with self._adapters.use(account) as adapter:
            if not isinstance(adapter, Steel):
                raise adapter.lacks(
                    f"/v1/{action}", "tabyard.provider", 'Add "tabyard": {"provider": "tabyard"}.'
                )
            return await adapter.quick_action(action, dict(body))

    async def close(self) -> None:
        """The browsers go on, and the next server finds them."""
        for session_id in self.idle_seconds():
            await self.drop(session_id, "The server is stopping. Connect again.")
        await self._tasks.drain(timeout=_RELEASE_WAIT_SECONDS)
        await self._adapters.close()

    async def _rent(self, session_id: str, order: ProviderOrder) -> Started:
        account, asked = order.account, Asked(order)
        ADAPTERS[account.kind].check(order)
        rental = await self._rentals.begin(session_id, account, CREATE_SECONDS + 2 * CALL_SECONDS)
        try:
            async with self._adapters.use(account, [asked.credentials.get("password", "")]) as adapter:
                remote = await adapter.create(asked, rental.label)
        except ProviderError as error:
            is_clean = error.is_definite and not error.left_something
            await (self._rentals.forget(rental) if is_clean else self._rentals.give_up(rental, 1))
            raise
        rental = dataclasses.replace(rental, remote=remote)
        await self._rentals.answered(rental, self._settings.provider_check_seconds)
        if (current := await self._rentals.of(session_id)) is None or current.label != rental.label:
            await self.give_back(rental)  # Its caller has left.
        place = ProviderPlace(
            name=account.name,
            kind=account.kind,
            session_id=remote.id,
            watch_url=remote.watch_url,
            control_url=None if asked.view_only else remote.control_url,
        )
        return Started(
            user_agent=order.options.get("userAgent"), provider=place, dimensions=remote.dimensions
        )

    async def _rental(self, session_id: str) -> Rental:
        if (rental := await self._rentals.of(session_id)) and rental.remote:
            return rental
        raise BrowserGone

    async def _socket_url(self, session_id: str) -> tuple[Rental, str]:
        rental = await self._rental(session_id)
        assert rental.remote
        async with self._adapters.use(rental.account) as adapter:
            return rental, await adapter.socket_url(rental.remote)

    async def _attachment(self, session_id: str) -> Attachment:
        if (known := self._attachments.get(session_id)) and known.is_open:
            return known
        if session_id not in self._attaching:
            self._attaching[session_id] = asyncio.create_task(self._attach(session_id))
        return await asyncio.shield(self._attaching[session_id])

    async def _attach(self, session_id: str) -> Attachment:
        try:
            if dropped := self._attachments.pop(session_id, None):
                await dropped.close()
            rental, url = await self._socket_url(session_id)
            attachment = Attachment()
            await attachment.open(self._adapters.network, url, await self._rentals.count_attachment(rental))
            self._attachments[session_id] = attachment
            return attachment
        finally:
            del self._attaching[session_id]
