"""Keeps this machine's browsers in step with the profiles that they share."""

import asyncio
import contextlib
from collections.abc import AsyncIterator
from dataclasses import dataclass, field

import structlog

from tabyard.browser.shared_login import SharedLogin
from tabyard.core.entries import Share
from tabyard.core.errors import NOT_FOUND, TabyardError
from tabyard.core.tasks import Tasks
from tabyard.profiles.model import SharedSave
from tabyard.profiles.sharing import SharedProfiles, Sharer

log = structlog.get_logger()

_POLL_SECONDS = 0.2
_REST_SECONDS = 0.01
_RETRY_SECONDS = 1
_STORAGE_SECONDS = 2
"""How long a wake or a call waits for localStorage. A client that pauses new tabs can hold that up."""
_STORAGE_AT_START_SECONDS = 30


@dataclass
class _Link:
    sharer: Sharer
    login: SharedLogin
    is_behind: bool = False
    is_deleted: bool = False
    warnings: dict[str, None] = field(default_factory=dict)
    due: asyncio.Event = field(default_factory=asyncio.Event)
    one_at_a_time: asyncio.Lock = field(default_factory=asyncio.Lock)


class Sharing:
    """Each method does nothing for a session that shares no profile."""

    def __init__(self, profiles: SharedProfiles) -> None:
        self._profiles = profiles
        self._links: dict[str, _Link] = {}
        self._tasks = Tasks()

    async def join(self, project_id: str, session_id: str, share: Share, login: SharedLogin) -> None:
        """For a browser that has shown no page yet. It shares until it is destroyed."""
        link = _Link(Sharer(session_id, project_id, share.profile_id, share.number), login)
        try:
            profile = await self._profiles.profile_of(link.sharer)
        except TabyardError as error:
            if error.kind is NOT_FOUND:  # Deleted while the session was hibernated.
                return
            raise
        login.on_change = link.due.set
        await login.start(profile.scope, offers_cookies=profile.is_bare_upload)
        try:
            await self._exchange(link, ask=True)
            await login.finish_writing(_STORAGE_AT_START_SECONDS)
        except BaseException:
            await login.close()
            raise
        self._links[session_id] = link
        self._tasks.spawn(self._keep_in_step(link))

    async def catch_up(self, session_id: str) -> None:
        """A sleeper's pages stay frozen until it has the others' cookies, or a timer could send an old one.

        It never raises: the next exchange meets the same fault, and logs it.
        """
        if link := self._links.get(session_id):
            with contextlib.suppress(TabyardError):
                async with link.login.freezer.running_without_pages():
                    await self._exchange(link, ask=True)
                await link.login.finish_writing(_STORAGE_SECONDS)

    @contextlib.asynccontextmanager
    async def around(self, session_id: str, drives_page: bool) -> AsyncIterator[None]:
        """An agent acts on the latest state, and what it changed is in the profile once it has its answer."""
        if not (drives_page and session_id in self._links):
            yield
            return
        await self.catch_up(session_id)
        yield
        await self.catch_up(session_id)

    async def send_all(self, session_id: str) -> SharedSave:
        """When this returns, the profile has every change that the browser has made."""
        if not (link := self._links.get(session_id)):
            return SharedSave()
        with link.login.freezer.running():
            await self._exchange(link, ask=True, thorough=True)
        return SharedSave(link.sharer.has_contributed, [*link.warnings, *link.login.left_out()])

    def wrote_databases(self, session_id: str) -> bool:
        """Since its browser started, or its profile was last saved."""
        return session_id in self._links and self._links[session_id].login.wrote_databases

    def note_saved(self, session_id: str) -> None:
        if link := self._links.get(session_id):
            link.login.wrote_databases = False

    async def notice_changes(self) -> None:
        """Finds those that were made on other machines, or by a restore or an import."""
        if shared := {link.sharer.profile_id for link in self._links.values()}:
            for profile_id, number in (await self._profiles.last_changes(shared)).items():
                self._tell(profile_id, number)

    async def close(self) -> None:
        await self._tasks.cancel()

    async def _keep_in_step(self, link: _Link) -> None:
        session_id, login = link.sharer.session_id, link.login
        try:
            while not (login.is_closed or link.is_deleted):
                with contextlib.suppress(TimeoutError):
                    await asyncio.wait_for(link.due.wait(), _POLL_SECONDS)
                link.due.clear()
                try:
                    if not login.freezer.is_asleep:
                        await self._exchange(link)
                    await asyncio.sleep(_REST_SECONDS)
                except Exception as error:
                    if not login.is_closed:
                        cause = error.message if isinstance(error, TabyardError) else type(error).__name__
                        log.warning("profile not in step", session=session_id, reason=cause)
                        await asyncio.sleep(_RETRY_SECONDS)
        finally:
            if self._links.get(session_id) is link:
                del self._links[session_id]
            await login.close()

    async def _exchange(self, link: _Link, *, ask: bool = False, thorough: bool = False) -> None:
        async with link.one_at_a_time:
            origins = link.login.origins
            await self._exchange_once(link, ask=ask, thorough=thorough)
            if link.login.origins != origins:  # What has come into scope is still unsent.
                await self._exchange_once(link, ask=False, thorough=thorough)

    async def _exchange_once(self, link: _Link, *, ask: bool, thorough: bool) -> None:
        edits = await link.login.changes(thorough=thorough)
        if not (edits or ask or link.is_behind):
            return
        link.is_behind = False
        try:
            news = await self._profiles.exchange(link.sharer, edits)
        except TabyardError as error:
            if error.kind is not NOT_FOUND:
                raise
            link.is_deleted = True
            return
        self._tell(link.sharer.profile_id, news.number, but=link)
        await link.login.apply(edits, news)
        link.sharer.number = news.number
        link.warnings |= dict.fromkeys(news.warnings)

    def _tell(self, profile_id: str, number: int, but: _Link | None = None) -> None:
        for link in self._links.values():
            if (
                link.sharer.profile_id == profile_id
                and (link.sharer.number or 0) < number
                and link is not but
            ):
                link.is_behind = True
                link.due.set()
