"""What both kinds of profile share: being attached to a session, saved, let go of and deleted."""

import contextlib
from collections.abc import Iterator
from datetime import timedelta
from typing import IO

import structlog

from tabyard.accounts.callers import Caller, Scope
from tabyard.core.errors import INVALID_REQUEST, NOT_FOUND, ErrorCode, TabyardError
from tabyard.core.ids import now
from tabyard.core.settings import Settings
from tabyard.core.spec import BrowserSpec
from tabyard.core.states import EndReason
from tabyard.profiles.browser_kind import BrowserKind
from tabyard.profiles.model import Attachment, Perform, Profile, ProfileDefaults, ProfileState, StartingPoint
from tabyard.profiles.records import Change, Records, check_revision, new_profile
from tabyard.profiles.site_kind import SiteKind, check_holder, check_idle, check_site
from tabyard.store.blobs import Blobs
from tabyard.store.database import Database
from tabyard.store.keyring import Keyring
from tabyard.store.loose import LooseBlobs

log = structlog.get_logger()

PROFILE_NOT_READY = ErrorCode(
    "profile_not_ready", 409, "The browser profile has no saved state to start from."
)
SAVE_FAILED = ErrorCode("save_failed", 409, "The profile could not be saved, and keeps its last good state.")
_DETACH_TIME = timedelta(seconds=30)
"""How long a session that has ended may take to let go of its profile."""
_UNSEEN = "The server stopped before the session could let go of the profile."


class Profiles:
    def __init__(self, database: Database, blobs: Blobs, keyring: Keyring, settings: Settings) -> None:
        self._records = Records(database, settings.max_profiles)
        self._loose = LooseBlobs(database, blobs)
        self._browsers = BrowserKind(self._records, blobs, self._loose, settings)
        self._retention = timedelta(seconds=settings.profile_retention_seconds)
        self.sites = SiteKind(self._records, keyring, settings)

    async def get(self, caller: Caller, profile_id: str) -> Profile:
        return await self._records.get(caller.project_id, profile_id)

    async def of_project(self, caller: Caller) -> list[Profile]:
        return await self._records.of_project(caller.project_id)

    async def defaults(self, caller: Caller, profile_id: str | None) -> ProfileDefaults:
        return (await self.get(caller, profile_id)).defaults if profile_id else ProfileDefaults()

    async def store_upload(
        self, caller: Caller, profile_id: str | None, archive: IO[bytes], defaults: ProfileDefaults
    ) -> Profile:
        """Make a browser profile of an uploaded archive, or replace one's state with it."""
        return await self._browsers.store_upload(caller.project_id, profile_id, archive, defaults)

    async def delete(self, caller: Caller, profile_id: str, revision: int | None) -> None:
        async with self._records.changing(caller.project_id, profile_id) as change:
            profile = change.profile
            if profile.kind == "site":
                caller.require(Scope.ADMIN)
                if revision is None:
                    raise INVALID_REQUEST("revision is required to delete a site profile.", param="revision")
                check_idle(profile, revision)
            else:
                caller.require(Scope.WRITE)
                check_revision(profile, revision)
            keys = await self._drop(change)
        await self._loose.delete(keys)

    async def attach(
        self, caller: Caller, session_id: str, profile_id: str | None, persist: bool, spec: BrowserSpec
    ) -> Attachment:
        """With no `profile_id`, this makes a browser profile for the session to save to."""
        if profile_id:
            async with self._records.changing(caller.project_id, profile_id) as change:
                profile = await _take(change, session_id)
        else:
            defaults = ProfileDefaults(
                dimensions=None if spec.mobile else spec.dimensions, user_agent=spec.user_agent
            )
            ties = {"holder_id": session_id, "source_session_id": session_id}
            profile = await self._records.add(
                new_profile(caller.project_id, "browser", defaults=defaults, **ties)
            )
        saves_back = persist or profile.kind == "site"
        return Attachment(
            profile_id=profile.id, project_id=profile.project_id, kind=profile.kind, saves_back=saves_back
        )

    async def starting_point(self, attachment: Attachment) -> StartingPoint:
        profile = await self._records.get(attachment.project_id, attachment.profile_id)
        if profile.kind == "site":
            return StartingPoint(context=await self.sites.state(profile))
        return StartingPoint(saved=profile.saved)

    async def check_may_save(self, caller: Caller, profile_id: str, revision: int, session_id: str) -> None:
        """Whether a caller may ask that session to save now."""
        profile = await self.get(caller, profile_id)
        check_site(profile)
        check_revision(profile, revision)
        check_holder(profile, session_id)

    async def save(self, attachment: Attachment, session_id: str, perform: Perform) -> bool:
        """Never raises, since the session must end or sleep regardless. A failure is noted on the profile."""
        try:
            profile = await self._records.get(attachment.project_id, attachment.profile_id)
            await (self.sites if profile.kind == "site" else self._browsers).save(
                profile, session_id, perform
            )
            return True
        except TabyardError as error:
            reason = error.message
            log.warning("profile not saved", profile=attachment.profile_id, session=session_id, reason=reason)
        except Exception:
            reason = "The save failed. The server's log has the details."
            log.exception("profile not saved", profile=attachment.profile_id, session=session_id)
        try:
            await self._note_failure(attachment, reason)
        except Exception:
            log.exception("failed save not recorded", profile=attachment.profile_id)
        return False

    async def detach(
        self, attachment: Attachment, session_id: str, *, lost: str | None = None, started: bool = True
    ) -> None:
        """`lost` is why there was no last save. A session that never `started` leaves no trace."""
        with _unless_deleted():
            async with self._records.changing(attachment.project_id, attachment.profile_id) as change:
                if change.profile.holder_id == session_id:
                    await _let_go(change, lost, started=started)
                elif lost and attachment.kind == "browser":
                    await change.set(fault=ProfileState.SAVE_FAILED, error=lost)

    async def free_abandoned(self, grace: timedelta = _DETACH_TIME) -> None:
        """Free what a crash left held."""
        for profile in await self._records.abandoned_before(now() - grace):
            with _unless_deleted():
                async with self._records.changing(profile.project_id, profile.id) as change:
                    if change.profile.holder_id == profile.holder_id:
                        holder = await change.holder()
                        lost = None if holder and holder.profile_sync == "saved" else _UNSEEN
                        await _let_go(change, lost, started=holder is not None)

    async def sweep(self) -> None:
        """Also deletes browser profiles that have gone unused."""
        await self.free_abandoned()
        for profile in await self._records.unused_since(now() - self._retention):
            with _unless_deleted():
                async with self._records.changing(profile.project_id, profile.id) as change:
                    keys = await self._drop(change) if change.profile.used_at == profile.used_at else []
                await self._loose.delete(keys)

    async def _note_failure(self, attachment: Attachment, reason: str) -> None:
        with _unless_deleted():
            async with self._records.changing(attachment.project_id, attachment.profile_id) as change:
                await change.set(fault=ProfileState.SAVE_FAILED, error=reason)

    async def _drop(self, change: Change) -> list[str]:
        await change.delete()
        return await self._browsers.drop(change)


async def _take(change: Change, session_id: str) -> Profile:
    profile = change.profile
    if profile.status != "READY":
        why = profile.error or "It is saved when its session is released."
        raise PROFILE_NOT_READY(f"Profile {profile.id} is {profile.status}, not READY. {why}")
    if profile.kind == "browser":
        return await change.set(used_at=now())
    # A holder that has ended has made its last save, even if it has yet to let go.
    if (holder := await change.holder()) and holder.ended_at is None:
        check_idle(profile, None)
    return await change.set(used_at=now(), holder_id=session_id)


async def _let_go(change: Change, lost: str | None, *, started: bool) -> None:
    holder = await change.holder()
    profile = await change.set(holder_id=None)
    if not started:
        if profile.status != "READY":
            await change.delete()
    elif lost:
        unseen = lost == _UNSEEN or (holder and holder.end_reason == EndReason.NODE_LOST)
        fault = ProfileState.CLEANUP_FAILED if unseen and profile.kind == "site" else ProfileState.SAVE_FAILED
        await change.set(fault=fault, error=lost)
    elif profile.status == "UPLOADING":
        await change.set(fault=ProfileState.SAVE_FAILED, error="The session ended before it could be saved.")


@contextlib.contextmanager
def _unless_deleted() -> Iterator[None]:
    try:
        yield
    except TabyardError as error:
        if error.kind is not NOT_FOUND:
            raise
