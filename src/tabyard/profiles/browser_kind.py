"""Saves and loads browser profiles, whose state is a pair of blobs that each save replaces."""

import asyncio
import contextlib
import secrets
import sys
import tempfile
from collections.abc import AsyncIterator, Mapping
from datetime import datetime
from typing import IO, Any

from tabyard.browser.state.summary import Summary, load_summary, store_summary
from tabyard.core.entries import Edit, News, entries_of, is_cookie, with_entries
from tabyard.core.errors import INVALID_REQUEST, STORE_UNAVAILABLE
from tabyard.core.saved import SavedState, SaveOutcome, SaveRequest
from tabyard.core.settings import MB, Settings
from tabyard.core.tasks import uninterrupted
from tabyard.hosts.commands.state import SaveState
from tabyard.profiles.changes import Changes
from tabyard.profiles.model import (
    Attachment,
    Counts,
    LeftOut,
    Perform,
    Profile,
    ProfileDefaults,
    SaveResult,
    SharedSave,
)
from tabyard.profiles.records import Change, Records, new_profile
from tabyard.profiles.uploads import repack
from tabyard.profiles.versions import Versions
from tabyard.store.archives import store_compressed
from tabyard.store.blobs import Blobs
from tabyard.store.unreferenced import UnreferencedBlobs

UPLOAD_WHILE_SHARED = "A running browser cannot take uploaded user data, so stop them first."
_ATTEMPTS = 5
_DATABASES_REPLACED = (
    "IndexedDB cannot be merged. This session's has replaced what the profile had gained since the session "
    "started, which is kept as a version."
)
_NEWER_REPLACED = (
    "This save failed at first, and has now replaced a state that was saved meanwhile, which is kept as a "
    "version."
)


class BrowserKind:
    def __init__(
        self,
        records: Records,
        versions: Versions,
        changes: Changes,
        blobs: Blobs,
        unreferenced: UnreferencedBlobs,
        settings: Settings,
    ) -> None:
        self._records = records
        self._versions = versions
        self._changes = changes
        self._blobs = blobs
        self._unreferenced = unreferenced
        self._settings = settings

    async def save(
        self, profile: Profile, session_id: str, perform: Perform, first_tried_at: datetime | None
    ) -> list[str]:
        """Replaces the whole state. Returns what was left out, or overtaken by an attempt that came late."""
        await self.with_changes_saved(profile)
        async with self._state_of(profile, perform) as outcome:
            state = _columns(outcome.saved, outcome.cookie_count)
            async with self._records.changing(profile.project_id, profile.id) as change:
                warnings, saved_at = list(outcome.warnings), change.profile.saved_at
                if first_tried_at and saved_at and saved_at > first_tried_at:
                    warnings.append(_NEWER_REPLACED)
                await self._versions.replace(change, session_id, **state)
                await change.note_left_out(LeftOut(warnings))
        return warnings

    async def save_shared(
        self, profile: Profile, attachment: Attachment, session_id: str, perform: Perform, done: SharedSave
    ) -> SaveResult:
        """Chrome's files cannot be merged, so they are those of the last session that wrote to IndexedDB."""
        profile = await self.with_changes_saved(profile)
        if not attachment.wrote_databases and profile.saved:
            async with self._records.changing(profile.project_id, profile.id) as change:
                await change.mark_shared_save(session_id, done, LeftOut(done.warnings))
            return SaveResult(attachment, done.warnings)
        async with (
            self._state_of(profile, perform) as outcome,
            self._records.changing(profile.project_id, profile.id) as change,
        ):
            before = change.profile.saved or SavedState()
            warnings = list(dict.fromkeys([*done.warnings, *outcome.warnings]))
            if before.archive_key != attachment.archive_key:
                warnings.append(_DATABASES_REPLACED)
            summary = (
                before.model_dump(include={"summary_key", "summary_bytes"}) if before.summary_key else {}
            )
            saved = outcome.saved.model_copy(update=summary)
            await self._versions.store(change, keep=True, **_columns(saved))
            await change.mark_saved(session_id)
            await change.note_left_out(LeftOut(warnings))
        now_saved = {"archive_key": saved.archive_key, "wrote_databases": False}
        return SaveResult(attachment.model_copy(update=now_saved), warnings)

    async def take(self, change: Change, edits: Mapping[str, Edit]) -> tuple[Mapping[str, Edit], str | None]:
        """The shared changes that fit, and why the rest do not. Chrome itself bounds the cookies."""
        items = {key for key, edit in edits.items() if edit.value and not is_cookie(key)}
        limit = self._settings.max_profile_mb
        if items:
            size = change.profile.size_bytes + await self._changes.unsaved_bytes(change)
            if size + sum(len(key) + len(edits[key].value or "") for key in items) > limit * MB:
                fitting = {key: edit for key, edit in edits.items() if key not in items}
                return fitting, f"localStorage would take the profile past {limit} MB."
        return edits, None

    async def whole(self, profile: Profile) -> News:
        profile = await self.with_changes_saved(profile)
        summary = await self._summary(profile.saved)
        entries = await asyncio.to_thread(entries_of, summary.cookies, summary.local_storage)
        return News(profile.saved_number, entries, is_whole=True, areas=set(summary.local_storage))

    async def with_changes_saved(self, profile: Profile) -> Profile:
        """The profile once its blobs include the shared changes. To write them each time would be slow."""
        wanted = profile.change_number
        for _ in range(_ATTEMPTS):
            if profile.saved_number >= wanted:
                return profile
            entries = await self._changes.since(profile, profile.saved_number)
            before = await self._summary(profile.saved)
            summary = Summary(
                *await asyncio.to_thread(with_entries, before.cookies, before.local_storage, entries)
            )
            async with self._new_key(profile, "summary") as key:
                part = {
                    "summary_key": key,
                    "summary_bytes": await store_summary(self._blobs, key, summary, sys.maxsize),
                }
                async with self._records.changing(profile.project_id, profile.id) as change:
                    if change.profile.saved_number == profile.saved_number:
                        saved = (change.profile.saved or SavedState()).model_copy(update=part)
                        state = _columns(saved, len(summary.cookies)) | {
                            "saved_number": profile.change_number
                        }
                        await self._versions.store(change, keep=False, **state)
            profile = change.profile
        raise STORE_UNAVAILABLE("The profile keeps changing. Try again.", retry_after=1)

    async def store_upload(
        self, project_id: str, profile_id: str | None, upload: IO[bytes], defaults: ProfileDefaults
    ) -> Profile:
        if profile_id is None:
            # Storing the archive makes this the first revision.
            profile = new_profile(project_id, "browser", revision=0)
            storing = self._records.adding(profile)
        else:
            profile = await self._records.get(project_id, profile_id)
            storing = self._records.changing(project_id, profile_id)
        if profile.kind != "browser":
            raise INVALID_REQUEST("A site profile takes no user data. Import a storage state into it.")
        await self.with_changes_saved(profile)
        async with self._new_key(profile, "archive") as key:
            saved = SavedState(archive_key=key, archive_bytes=await self._store(key, upload), user_data=True)
            async with storing as change:
                await change.require_unshared(UPLOAD_WHILE_SHARED)
                given = {name: value for name, value in defaults if value is not None}
                await change.set(defaults=change.profile.defaults.model_copy(update=given))
                return await self._versions.replace(change, None, counts=None, **_columns(saved))

    @contextlib.asynccontextmanager
    async def _state_of(self, profile: Profile, perform: Perform) -> AsyncIterator[SaveOutcome]:
        """The blobs are deleted afterwards, unless the profile has come to refer to them."""
        async with self._new_key(profile, "summary") as summary, self._new_key(profile, "archive") as archive:
            limit = self._settings.max_profile_mb * MB
            request = SaveRequest(
                summary_key=summary, archive_key=archive, max_bytes=limit, user_data=True, tabs=False
            )
            yield await perform(SaveState(request=request))

    async def _summary(self, saved: SavedState | None) -> Summary:
        return (
            await load_summary(self._blobs, saved.summary_key) if saved and saved.summary_key else Summary()
        )

    async def _store(self, key: str, upload: IO[bytes]) -> int:
        limit = self._settings.max_profile_mb * MB
        with await asyncio.to_thread(tempfile.TemporaryFile) as tar:
            await uninterrupted(lambda: repack(upload, tar, limit))
            return await store_compressed(self._blobs, key, tar, limit)

    @contextlib.asynccontextmanager
    async def _new_key(self, profile: Profile, part: str) -> AsyncIterator[str]:
        key = f"{profile.blob_stem}{secrets.token_hex(8)}.{part}"
        await self._unreferenced.announce(key)
        try:
            yield key
        finally:
            await self._unreferenced.discard(key)


def _columns(saved: SavedState, cookies: int | None = None) -> dict[str, Any]:
    counted = {} if cookies is None else {"counts": Counts(cookies=cookies)}
    return {"saved": saved, "size_bytes": saved.summary_bytes + saved.archive_bytes, **counted}
