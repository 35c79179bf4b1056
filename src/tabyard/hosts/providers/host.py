"""The host for browsers at providers. Their records are in the database, so they outlast this process."""

import asyncio
import contextlib
import dataclasses
import json
import time
from collections.abc import Mapping
from typing import Any

from websockets.frames import CloseCode

from tabyard.cdp import CdpClosed, CdpError
from tabyard.core.errors import SESSION_ENDED, TabyardError
from tabyard.core.providers import ProviderAccount, ProviderPlace, ProviderRequest
from tabyard.core.settings import Settings
from tabyard.core.states import EndReason
from tabyard.core.tasks import Tasks
from tabyard.hosts.link import MAX_LINKS, ChromeLink, too_many_connections
from tabyard.hosts.protocol import (
    BrowserGone,
    Command,
    CommandContext,
    Interruption,
    Link,
    Mode,
    R,
    Started,
    StartRequest,
    run_command,
)
from tabyard.hosts.providers.adapter import CREATE_SECONDS, Asked
from tabyard.hosts.providers.api import CALL_SECONDS, PROVIDER_FAILED, ProviderError
from tabyard.hosts.providers.attachment import Attachment, dial_link
from tabyard.hosts.providers.catalog import ADAPTERS, Adapters
from tabyard.hosts.providers.listeners import Listeners, TimelineOf
from tabyard.hosts.providers.sessions import ProviderSession, ProviderSessions, ending_of, release
from tabyard.hosts.providers.steel import Steel
from tabyard.page.timeline.buffer import TimelineBuffer
from tabyard.store.blobs import Blobs

_RELEASE_WAIT_SECONDS = 5
_LAST_EVENTS_SECONDS = 2


class ProviderHost:
    def __init__(
        self,
        sessions: ProviderSessions,
        adapters: Adapters,
        blobs: Blobs,
        settings: Settings,
        timeline_of: TimelineOf,
    ) -> None:
        self._sessions = sessions
        self._listeners = Listeners(sessions, timeline_of)
        self._adapters = adapters
        self._blobs = blobs
        self._settings = settings
        self._attachments: dict[str, Attachment] = {}
        self._attaching: dict[str, asyncio.Task[Attachment]] = {}
        self._links: dict[ChromeLink, str] = {}
        self._dialling: list[str] = []
        self._tasks = Tasks()

    async def start(self, request: StartRequest, timeline: TimelineBuffer | None = None) -> Started:
        assert request.provider
        # The create runs on if the caller leaves, since only its answer names the browser that must go.
        return await self._tasks.finish(self._create(request.session_id, request.provider))

    async def stop(self, session_id: str, reason: str) -> None:
        await self.drop(session_id, reason)
        if (session := await self._sessions.of(session_id)) and session.remote:
            await asyncio.wait([self._tasks.spawn(self.release(session))], timeout=_RELEASE_WAIT_SECONDS)
        elif session:
            await self._sessions.give_up(session, 1)

    async def perform(
        self, session_id: str, command: Command[R], interruption: Interruption | None = None
    ) -> R:
        interruption = interruption or Interruption()
        attachment = await interruption.race(lambda: self._attachment(session_id))
        attachment.has_run_commands = True
        context = CommandContext(
            attachment.pages,
            self._blobs,
            attachment.touch,
            lambda: Mode.RUNNING if attachment.is_open else None,
            interruption,
        )
        attachment.touch()
        try:
            return await run_command(command, context)
        except CdpClosed:
            if attachment.is_open:
                raise
            if not await self._sessions.of(session_id):
                raise SESSION_ENDED(f"Session {session_id} ended during the call.") from None
            raise PROVIDER_FAILED("The provider dropped the connection to its browser.") from None
        finally:
            attachment.touch()
            if not attachment.is_open:  # Its session may have ended there.
                self._tasks.spawn(self._sessions.hasten(session_id))

    async def open_link(self, session_id: str) -> Link:
        _, url = await self._socket_url(session_id)
        if list(self._links.values()).count(session_id) >= MAX_LINKS:
            raise too_many_connections()

        def closed(link: ChromeLink) -> None:
            del self._links[link]
            if link.was_dropped:
                self._tasks.spawn(self._sessions.hasten(session_id))
            self._tasks.spawn(self._detach_if_unneeded(session_id))

        def overhear(message: bytes) -> None:
            if attachment := self._attachments.get(session_id):
                attachment.pages.timeline.actors.client_sent(message)

        self._dialling.append(session_id)
        try:
            if await self._listeners.timeline_of(session_id):
                await self._attach_for_timeline(session_id)
            upstream = await dial_link(self._adapters.network, url)
        except BaseException:
            self._tasks.spawn(self._detach_if_unneeded(session_id))
            raise
        finally:
            self._dialling.remove(session_id)
        link = ChromeLink(
            upstream, None, ping_seconds=self._settings.ping_seconds, on_close=closed, overhear=overhear
        )
        self._links[link] = session_id
        return link

    async def drop(self, session_id: str, reason: str) -> None:
        """Close this process's connections to a browser."""
        for link, owner in tuple(self._links.items()):
            if owner == session_id:
                link.close(CloseCode.GOING_AWAY, reason)
        await self._detach(session_id)

    async def keep_listening(self, session_id: str) -> None:
        """Call this every second or so, for each session that this process is connected to."""
        if (attachment := self._attachments.get(session_id)) is None or attachment.timeline is None:
            return
        if attachment.is_open:
            await self._listeners.claim(session_id, attachment)
        elif session_id in self._links.values():  # A provider may close a connection that is silent.
            await self._attach_for_timeline(session_id)

    def idle_seconds(self) -> dict[str, float]:
        """For each session that this process is connected to."""
        idle = {
            session_id: time.monotonic() - each.last_used for session_id, each in self._attachments.items()
        }
        for link, session_id in self._links.items():
            idle[session_id] = min(idle.get(session_id, link.quiet_seconds), link.quiet_seconds)
        return idle

    async def claim_due(self) -> list[ProviderSession]:
        return await self._sessions.claim_due(self._settings.provider_check_seconds)

    async def ending(self, session: ProviderSession) -> EndReason | None:
        async with self._adapters.use(session.account) as adapter:
            return await ending_of(adapter, session.remote.id) if session.remote else None

    async def release(self, session: ProviderSession) -> None:
        await release(session, self._sessions, self._adapters)

    async def context(self, session_id: str) -> str:
        session = await self._session(session_id)
        async with self._adapters.use(session.account) as adapter:
            if not (isinstance(adapter, Steel) and session.remote):
                raise adapter.lacks("context")
            return await asyncio.to_thread(json.dumps, await adapter.context(session.remote))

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

    async def _create(self, session_id: str, request: ProviderRequest) -> Started:
        account, asked = request.account, Asked(request)
        ADAPTERS[account.kind].check(request)
        session = await self._sessions.begin(session_id, account, CREATE_SECONDS + 2 * CALL_SECONDS)
        try:
            async with self._adapters.use(account, [asked.credentials.get("password", "")]) as adapter:
                remote = await adapter.create(asked, session.label)
        except ProviderError as error:
            is_clean = error.is_definite and not error.left_something
            await (self._sessions.forget(session) if is_clean else self._sessions.give_up(session, 1))
            raise
        session = dataclasses.replace(session, remote=remote)
        await self._sessions.answered(session, self._settings.provider_check_seconds)
        if (current := await self._sessions.of(session_id)) is None or current.label != session.label:
            await self.release(session)  # Its caller has left.
        place = ProviderPlace(
            name=account.name,
            kind=account.kind,
            session_id=remote.id,
            watch_url=remote.watch_url,
            control_url=None if asked.view_only else remote.control_url,
        )
        return Started(
            user_agent=request.options.get("userAgent"), provider=place, dimensions=remote.dimensions
        )

    async def _session(self, session_id: str) -> ProviderSession:
        if (session := await self._sessions.of(session_id)) and session.remote:
            return session
        raise BrowserGone

    async def _socket_url(self, session_id: str) -> tuple[ProviderSession, str]:
        session = await self._session(session_id)
        assert session.remote
        async with self._adapters.use(session.account) as adapter:
            return session, await adapter.socket_url(session.remote)

    async def _attach_for_timeline(self, session_id: str) -> None:
        """A client's work matters more than its record, so a failure is only noted."""
        try:
            await self._attachment(session_id)
        except TabyardError as error:
            if timeline := await self._listeners.timeline_of(session_id):
                timeline.note_gap(f"The browser's pages could not be followed. {error.message}")

    async def _detach_if_unneeded(self, session_id: str) -> None:
        """A provider may count a browser as in use while anything is connected to it."""
        if attachment := self._attachments.get(session_id):
            # Its answer comes after the last events of the client's work.
            with contextlib.suppress(CdpError):
                await attachment.pages.tabs.connection.browser.send(
                    "Browser.getVersion", timeout=_LAST_EVENTS_SECONDS
                )
            if not (
                attachment.has_run_commands
                or session_id in self._links.values()
                or session_id in self._dialling
            ):
                await self._detach(session_id)

    async def _detach(self, session_id: str) -> None:
        if attachment := self._attachments.pop(session_id, None):
            await attachment.close()
            if attachment.timeline:
                await self._listeners.leave(session_id)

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
            session, url = await self._socket_url(session_id)
            attachment = Attachment(await self._listeners.timeline_of(session_id))
            await attachment.open(self._adapters.network, url, await self._sessions.count_attachment(session))
            self._attachments[session_id] = attachment
            await self._listeners.claim(session_id, attachment)
            return attachment
        finally:
            del self._attaching[session_id]
