"""Attaches profiles of both kinds to sessions, and saves, releases and deletes them."""

import contextlib
from collections.abc import Awaitable, Callable, Iterator
from datetime import timedelta
from typing import IO, Any

import structlog

from tabyard.accounts.callers import Caller, Scope
from tabyard.cdp import CdpClosed
from tabyard.core.entries import ProfileMode
from tabyard.core.errors import CONFLICT, INVALID_REQUEST, NOT_FOUND, SESSION_ENDED, ErrorCode, TabyardError
from tabyard.core.ids import now
from tabyard.core.jobs import attempt
from tabyard.core.saved import STATE_TOO_LARGE
from tabyard.core.settings import Settings
from tabyard.core.spec import BrowserSpec
from tabyard.core.states import EndReason
from tabyard.profiles.browser_kind import UPLOAD_WHILE_SHARED, BrowserKind
from tabyard.profiles.changes import Changes
from tabyard.profiles.model import (
    Attachment,
    Perform,
    Profile,
    ProfileDefaults,
    ProfileState,
    SaveResult,
    SharedSave,
    StartingPoint,
    User,
    Version,
)
from tabyard.profiles.records import Change, Records, check_revision, new_profile
from tabyard.profiles.sharing import SharedProfiles
from tabyard.profiles.site_kind import Edit, SiteKind, check_holder, check_idle, check_site
from tabyard.profiles.versions import Versions
from tabyard.store.blobs import Blobs
from tabyard.store.database import Database
from tabyard.store.keyring import Keyring
from tabyard.store.unreferenced import UnreferencedBlobs

log = structlog.get_logger()

PROFILE_NOT_READY = ErrorCode(
    "profile_not_ready", 409, "The browser profile has no saved state to start from."
)
SAVE_FAILED = ErrorCode("save_failed", 409, "The profile could not be saved, and keeps its last good state.")
_DETACH_TIME = timedelta(seconds=30)
"""How long a session that has ended may take to let go of its profile."""
_LASTING = (STATE_TOO_LARGE, INVALID_REQUEST, NOT_FOUND, CONFLICT, SESSION_ENDED)
"""Refusals that another attempt at the same save would meet again."""
_UNSEEN = "The server stopped before the session could let go of the profile."


class Profiles:
    def __init__(self, database: Database, blobs: Blobs, keyring: Keyring, settings: Settings) -> None:
        self._records = Records(database, settings.max_profiles)
        self._unreferenced = UnreferencedBlobs(database, blobs)
        self._versions = Versions(database, self._unreferenced, settings.profile_versions)
        changes = Changes(database, keyring)
        self._browsers = BrowserKind(
            self._records, self._versions, changes, blobs, self._unreferenced, settings
        )
        self._retention = timedelta(seconds=settings.profile_retention_seconds)
        self.sites = SiteKind(self._records, self._versions, keyring, settings)
        self.shared = SharedProfiles(self._records, changes, self._versions, self.sites, self._browsers)

    async def get(self, caller: Caller, profile_id: str) -> Profile:
        return await self._records.get(caller.project_id, profile_id)

    async def of_project(self, caller: Caller) -> list[Profile]:
        return await self._records.of_project(caller.project_id)

    async def defaults(self, caller: Caller, profile_id: str | None) -> ProfileDefaults:
        return (await self.get(caller, profile_id)).defaults if profile_id else ProfileDefaults()

    async def users(self, caller: Caller, profile_id: str | None = None) -> list[User]:
        """The sessions that use one profile, or any of the project's."""
        return await self._records.users(caller.project_id, profile_id)

    async def mode_in_use(self, caller: Caller, profile_id: str) -> ProfileMode:
        """The mode in which a sign-in can join the sessions that use the profile now."""
        is_shared = any(user.attachment.shared for user in await self.users(caller, profile_id))
        return "shared" if is_shared else "default"

    async def edit(self, caller: Caller, profile_id: str, revision: int, edit: Edit) -> Profile:
        """Of a browser profile, only the name can change."""
        profile = await self.get(caller, profile_id)
        if profile.kind == "site" or not edit.name or edit != Edit(name=edit.name):
            return await self.sites.edit(caller.project_id, profile_id, revision, edit)
        async with self._records.changing(caller.project_id, profile_id) as change:
            check_revision(change.profile, revision)
            return await change.revise(name=edit.name)

    async def versions(self, profile: Profile) -> list[Version]:
        return await self._versions.of(profile)

    async def restore(self, caller: Caller, profile_id: str, number: int, revision: int | None) -> Profile:
        """The state until now becomes a version in its turn, so a restore can be undone."""
        await self._browsers.with_changes_saved(await self.get(caller, profile_id))
        async with self._records.changing(caller.project_id, profile_id) as change:
            check_revision(change.profile, revision)
            version = await self._versions.find(change, number)
            state: dict[str, Any] = {
                "saved": version.saved,
                "counts": version.counts,
                "size_bytes": version.size_bytes,
            }
            if version.saved is None:
                check_idle(change.profile, None)
                state["sealed_state"] = (await self._versions.sealed_states(change))[number]
            elif not version.saved.summary_key:
                await change.require_unshared(UPLOAD_WHILE_SHARED)
            return await self._versions.replace(change, None, **state)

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
                await change.require_unshared("Stop them first.")
            else:
                caller.require(Scope.WRITE)
                check_revision(profile, revision)
            keys = await self._versions.drop(change)
        await self._unreferenced.delete(keys)

    async def attach(
        self,
        caller: Caller,
        session_id: str,
        profile_id: str | None,
        persist: bool,
        spec: BrowserSpec,
        *,
        shared: bool = False,
    ) -> Attachment:
        """Attaches a profile to a session.

        With no `profile_id`, this makes a browser profile for the session to save to.
        """
        if profile_id:
            async with self._records.changing(caller.project_id, profile_id) as change:
                profile = await _take(change, session_id, shared=shared)
        else:
            defaults = ProfileDefaults(
                dimensions=None if spec.mobile else spec.dimensions, user_agent=spec.user_agent
            )
            ties = {"holder_id": session_id, "source_session_id": session_id}
            profile = await self._records.add(
                new_profile(caller.project_id, "browser", defaults=defaults, **ties)
            )
        saves_back = persist or shared or profile.kind == "site"
        return Attachment(
            profile_id=profile.id,
            project_id=profile.project_id,
            kind=profile.kind,
            saves_back=saves_back,
            shared=shared,
        )

    async def starting_point(self, attachment: Attachment) -> StartingPoint:
        profile = await self._records.get(attachment.project_id, attachment.profile_id)
        if profile.kind == "site":
            if attachment.shared:  # A holder that came at the same moment did not see this session.
                async with self._records.changing(profile.project_id, profile.id) as change:
                    await _require_unheld(change)
            return StartingPoint(context=await self.sites.state(profile), number=profile.saved_number)
        profile = await self._browsers.with_changes_saved(profile)
        return StartingPoint(saved=profile.saved, number=profile.saved_number)

    async def check_may_save(self, caller: Caller, profile_id: str, revision: int, session_id: str) -> None:
        """Whether a caller may ask that session to save now."""
        profile = await self.get(caller, profile_id)
        if any(
            user.id == session_id and user.attachment.shared for user in await self.users(caller, profile_id)
        ):
            return  # It replaces nothing, so no revision can be stale.
        check_site(profile)
        check_revision(profile, revision)
        check_holder(profile, session_id)

    async def save(
        self,
        attachment: Attachment,
        session_id: str,
        perform: Perform,
        send_all: Callable[[], Awaitable[SharedSave]],
    ) -> SaveResult:
        """Saves a session's state to its profile. It never raises: a failure is noted on the profile."""
        may_pass, saved = True, attachment.model_copy(update={"unsaved_since": None, "ending": None})
        try:
            done = await send_all() if attachment.shared else None
            profile = await self._records.get(attachment.project_id, attachment.profile_id)
            if done is None and profile.kind == "site":
                return SaveResult(saved, await self.sites.save(profile, session_id, perform))
            if done is None:
                warnings = await self._browsers.save(profile, session_id, perform, attachment.unsaved_since)
                return SaveResult(saved, warnings)
            if profile.kind == "site":
                return SaveResult(saved, await self.sites.save_shared(profile, session_id, perform, done))
            return await self._browsers.save_shared(profile, saved, session_id, perform, done)
        except TabyardError as error:
            reason, may_pass = error.message, not (error.kind in _LASTING or isinstance(error, CdpClosed))
            log.warning("profile not saved", profile=attachment.profile_id, session=session_id, reason=reason)
        except Exception:
            reason = "The save failed. The server's log has the details."
            log.exception("profile not saved", profile=attachment.profile_id, session=session_id)
        try:
            await self._note_failure(attachment, reason)
        except Exception:
            log.exception("failed save not recorded", profile=attachment.profile_id)
        unsaved = attachment.model_copy(update={"unsaved_since": attachment.unsaved_since or now()})
        return SaveResult(unsaved if may_pass else saved, error=reason)

    async def detach(
        self, attachment: Attachment, session_id: str, *, lost: str | None = None, started: bool = True
    ) -> None:
        """Detaches a profile from its session.

        `lost` is why there was no last save. A session that never `started` leaves no trace.
        """
        with _unless_deleted():
            async with self._records.changing(attachment.project_id, attachment.profile_id) as change:
                if change.profile.holder_id == session_id:
                    await _let_go(change, lost, started=started)
                elif lost and attachment.kind == "browser" and not attachment.shared:
                    await change.set(fault=ProfileState.SAVE_FAILED, error=lost)

    async def free_abandoned(self, grace: timedelta = _DETACH_TIME) -> None:
        """Free what a crash left held."""

        async def free(profile: Profile) -> None:
            with _unless_deleted():
                async with self._records.changing(profile.project_id, profile.id) as change:
                    if change.profile.holder_id == profile.holder_id:
                        holder = await change.holder()
                        lost = None if holder and holder.profile_sync == "saved" else _UNSEEN
                        await _let_go(change, lost, started=holder is not None)

        for profile in await self._records.abandoned_before(now() - grace):
            await attempt(profile.id, free(profile))

    async def sweep(self) -> None:
        """Frees abandoned profiles, and deletes browser profiles that have gone unused."""

        async def expire(profile: Profile) -> None:
            with _unless_deleted():
                async with self._records.changing(profile.project_id, profile.id) as change:
                    keys = (
                        await self._versions.drop(change) if change.profile.used_at == profile.used_at else []
                    )
                await self._unreferenced.delete(keys)

        await self.free_abandoned()
        for profile in await self._records.unused_since(now() - self._retention):
            await attempt(profile.id, expire(profile))

    async def _note_failure(self, attachment: Attachment, reason: str) -> None:
        with _unless_deleted():
            async with self._records.changing(attachment.project_id, attachment.profile_id) as change:
                await change.set(fault=ProfileState.SAVE_FAILED, error=reason)


async def _take(change: Change, session_id: str, *, shared: bool) -> Profile:
    profile = change.profile
    if profile.status != "READY":
        why = profile.error or "It is saved when its session is released."
        raise PROFILE_NOT_READY(f"Profile {profile.id} is {profile.status}, not READY. {why}")
    if profile.kind == "browser":
        return await change.set(used_at=now())
    await _require_unheld(change)
    if shared:
        return await change.set(used_at=now())
    await change.require_unshared('Start this one with the profile mode "shared" too, or stop them first.')
    return await change.set(used_at=now(), holder_id=session_id)


async def _require_unheld(change: Change) -> None:
    # A holder that has ended has made its last save, even if it has yet to let go.
    if change.profile.holder_id and (holder := await change.holder()) and holder.ended_at is None:
        check_idle(change.profile, None)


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
