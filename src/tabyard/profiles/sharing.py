"""The profile's side of sharing: it takes a session's changes, and answers with those of the others."""

import time
from collections.abc import Collection, Mapping
from dataclasses import dataclass

import structlog

from tabyard.core.entries import Edit, News, in_scope, is_cookie
from tabyard.core.errors import TabyardError
from tabyard.core.ids import now
from tabyard.core.merging import winners
from tabyard.profiles.browser_kind import BrowserKind
from tabyard.profiles.changes import Changes
from tabyard.profiles.model import Profile
from tabyard.profiles.records import Records
from tabyard.profiles.site_kind import SiteKind
from tabyard.profiles.versions import Versions

log = structlog.get_logger()

_CHANGES_KEPT = 1000
_VERSION_PAUSE_SECONDS = 5
"""A sign-out deletes its cookies over several responses, and only the state before the first is wanted."""


@dataclass
class Sharer:
    """A session's standing with its profile, for as long as it has one browser."""

    session_id: str
    project_id: str
    profile_id: str
    number: int | None
    """The last change that it has had. None until it has taken the whole state."""
    has_contributed: bool = False
    deleted_cookie_at: float = -_VERSION_PAUSE_SECONDS


class SharedProfiles:
    def __init__(
        self, records: Records, changes: Changes, versions: Versions, sites: SiteKind, browsers: BrowserKind
    ) -> None:
        self._records = records
        self._changes = changes
        self._versions = versions
        self._sites = sites
        self._browsers = browsers

    async def profile_of(self, sharer: Sharer) -> Profile:
        return await self._records.get(sharer.project_id, sharer.profile_id)

    async def last_changes(self, profile_ids: Collection[str]) -> dict[str, int]:
        return await self._records.change_numbers(profile_ids)

    async def exchange(self, sharer: Sharer, edits: Mapping[str, Edit]) -> News:
        """Edits that were made on a state which has since been replaced, as by a restore, are dropped."""
        profile, had = await self.profile_of(sharer), sharer.number
        warnings: list[str] = []
        if edits and had is not None and had >= profile.replaced_number:
            await self._keep_version(profile, sharer, edits)
            profile, warnings = await self._merge(profile, sharer, edits, had)
        if had is None or had < profile.replaced_number:
            if profile.kind == "browser":
                return await self._browsers.whole(profile)
            return News(
                profile.saved_number, await self._sites.entries(profile), profile.scope, is_whole=True
            )
        entries = await self._changes.since(profile, had)
        others = {
            key: value for key, value in entries.items() if key not in edits or edits[key].value != value
        }
        return News(profile.change_number, others, profile.scope, warnings=warnings)

    async def _merge(
        self, profile: Profile, sharer: Sharer, edits: Mapping[str, Edit], had: int
    ) -> tuple[Profile, list[str]]:
        if profile.change_number - profile.saved_number >= _CHANGES_KEPT:
            await self._browsers.with_changes_saved(profile)
        sealed = await self._changes.seal(profile, edits)
        async with self._records.changing(profile.project_id, profile.id) as change:
            profile = change.profile
            if had < profile.replaced_number:
                return profile, []
            won = winners(edits, await self._changes.stamps(change, sealed), had)
            won = {key: edit for key, edit in won.items() if in_scope(key, profile.scope)}
            if not won:
                return profile, []
            taken, refusal = await (self._sites if profile.kind == "site" else self._browsers).take(
                change, won
            )
            warnings = [f"Some changes were not shared. {refusal}"] if refusal else []
            if warnings:
                await change.set(warnings=warnings)
            if taken:
                number = profile.change_number + 1
                await self._changes.add(change, number, taken, sealed)
                await change.set(
                    change_number=number,
                    saved_number=number if profile.kind == "site" else profile.saved_number,
                    saved_at=now(),
                    used_at=now(),
                    source_session_id=sharer.session_id,
                )
                old = min(number - _CHANGES_KEPT, profile.saved_number)
                if old - profile.replaced_number >= _CHANGES_KEPT:
                    await self._changes.forget_up_to(change, old)
        sharer.has_contributed |= not all(edit.is_weak for edit in taken.values())
        return change.profile, warnings

    async def _keep_version(self, profile: Profile, sharer: Sharer, edits: Mapping[str, Edit]) -> None:
        """Before a session's first change, and before one that may be a sign-out."""
        is_due = not (sharer.has_contributed or all(edit.is_weak for edit in edits.values()))
        deletes_cookie = any(is_cookie(key) and edit.value is None for key, edit in edits.items())
        if deletes_cookie and time.monotonic() - sharer.deleted_cookie_at >= _VERSION_PAUSE_SECONDS:
            is_due, sharer.deleted_cookie_at = True, time.monotonic()
        if not (is_due and profile.saved_at):
            return
        try:
            await self._browsers.with_changes_saved(profile)
            async with self._records.changing(profile.project_id, profile.id) as change:
                await self._versions.store(change, keep=True)
                await change.revise()
        except TabyardError as error:  # The others need the change more than the profile needs a version.
            log.warning("no version of the profile kept", profile=profile.id, reason=error.message)
