"""Browser profiles, whose state is a pair of blobs that each save replaces."""

import asyncio
import contextlib
import secrets
import tempfile
from collections.abc import AsyncIterator
from datetime import timedelta
from typing import IO

import structlog
from sqlalchemy import select, update

from tabyard.core.errors import INVALID_REQUEST
from tabyard.core.ids import now
from tabyard.core.saved import SavedState, SaveOrder
from tabyard.core.settings import MB, Settings
from tabyard.core.tasks import uninterrupted
from tabyard.hosts.commands.state import SaveState
from tabyard.profiles.model import Perform, Profile, ProfileDefaults
from tabyard.profiles.records import Change, Records, new_profile
from tabyard.profiles.uploads import repack
from tabyard.store.archives import store_compressed
from tabyard.store.blobs import Blobs
from tabyard.store.loose import LooseBlobs
from tabyard.store.tables.files import loose_blobs

log = structlog.get_logger()

_READING_TIME = timedelta(minutes=5)
"""How long replaced blobs stay, for sessions that are starting from them."""


class BrowserKind:
    def __init__(self, records: Records, blobs: Blobs, loose: LooseBlobs, settings: Settings) -> None:
        self._records = records
        self._blobs = blobs
        self._loose = loose
        self._settings = settings

    async def save(self, profile: Profile, session_id: str, perform: Perform) -> None:
        async with self._new_key(profile, "summary") as summary, self._new_key(profile, "archive") as archive:
            limit = self._settings.max_profile_mb * MB
            order = SaveOrder(
                summary_key=summary, archive_key=archive, max_bytes=limit, user_data=True, tabs=False
            )
            outcome = await perform(SaveState(order=order))
            async with self._records.changing(profile.project_id, profile.id) as change:
                await self._replace(change, outcome.saved, session_id)
        if outcome.warnings:
            log.warning("profile saved in part", profile=profile.id, left_out=outcome.warnings)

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
        async with self._new_key(profile, "archive") as key:
            saved = SavedState(archive_key=key, archive_bytes=await self._store(key, upload), user_data=True)
            async with storing as change:
                given = {name: value for name, value in defaults if value is not None}
                await change.set(defaults=change.profile.defaults.model_copy(update=given))
                return await self._replace(change, saved, None)

    async def drop(self, change: Change) -> list[str]:
        """Release the profile's blobs. Returns their keys, with those of earlier saves that still linger."""
        profile = change.profile
        await self._loose.release(change.transaction, sorted(profile.saved.keys) if profile.saved else [])
        # A blob that is still being written has a later date, and its writer discards it.
        released = select(loose_blobs.c.key).where(
            loose_blobs.c.key.startswith(_stem(profile), autoescape=True),
            loose_blobs.c.delete_after <= now() + _READING_TIME,
        )
        return list(await change.transaction.scalars(released))

    async def _store(self, key: str, upload: IO[bytes]) -> int:
        limit = self._settings.max_profile_mb * MB
        with await asyncio.to_thread(tempfile.TemporaryFile) as tar:
            await uninterrupted(lambda: repack(upload, tar, limit))
            return await store_compressed(self._blobs, key, tar, limit)

    @contextlib.asynccontextmanager
    async def _new_key(self, profile: Profile, part: str) -> AsyncIterator[str]:
        key = f"{_stem(profile)}{secrets.token_hex(8)}.{part}"
        await self._loose.announce(key)
        try:
            yield key
        finally:
            await self._loose.discard(key)

    async def _replace(self, change: Change, saved: SavedState, session_id: str | None) -> Profile:
        for key in saved.keys:
            await self._loose.claim(change.transaction, key)
        if earlier := change.profile.saved:
            await self._loose.release(change.transaction, sorted(earlier.keys))
            lingering = update(loose_blobs).where(loose_blobs.c.key.in_(earlier.keys))
            await change.transaction.execute(lingering.values(delete_after=now() + _READING_TIME))
        size = saved.summary_bytes + saved.archive_bytes
        return await change.mark_saved(session_id, saved=saved, size_bytes=size)


def _stem(profile: Profile) -> str:
    return f"profiles/{profile.project_id}/{profile.id}-"
