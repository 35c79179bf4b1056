"""Replaces a profile's state, keeps the states that it had before, and releases the blobs that none needs."""

from collections.abc import Iterable, Sequence
from datetime import timedelta
from typing import Any

from sqlalchemy import Row, Select, delete, insert, select, update
from sqlalchemy.ext.asyncio import AsyncConnection

from tabyard.core.errors import NOT_FOUND
from tabyard.core.ids import now
from tabyard.core.saved import SavedState
from tabyard.profiles.model import Counts, Profile, Version
from tabyard.profiles.records import Change
from tabyard.store.database import Database
from tabyard.store.tables.files import loose_blobs
from tabyard.store.tables.profiles import profile_changes, profile_versions, profiles
from tabyard.store.unreferenced import UnreferencedBlobs

_READING_TIME = timedelta(minutes=5)
"""How long released blobs stay, for sessions that are starting from them."""
_COPIED = ("saved_at", "source_session_id", "size_bytes", "counts", "saved", "sealed_state")


class Versions:
    def __init__(self, database: Database, unreferenced: UnreferencedBlobs, kept: int) -> None:
        self._database = database
        self._unreferenced = unreferenced
        self._kept = kept

    async def of(self, profile: Profile) -> list[Version]:
        """Newest first."""
        return [_version(row) for row in await self._database.rows(_of(profile))]

    async def replace(
        self, change: Change, session_id: str | None, *, keep: bool = True, **state: Any
    ) -> Profile:
        """Gives the profile a whole new state, which the sessions that share it take for their own."""
        await self.store(change, keep=keep, **state)
        await self.forget_changes(change)
        return await change.mark_saved(session_id)

    async def store(self, change: Change, *, keep: bool, **state: Any) -> None:
        """Sets columns of the profile's state. With `keep`, the state until now becomes a version."""
        profile, transaction = change.profile, change.transaction
        versions = await _all(transaction, profile)
        before = _keys([profile, *versions])
        if keep and profile.saved_at and not profile.is_empty and not _is_kept(profile, versions):
            columns = select(profiles.c.id, profiles.c.revision, *(profiles.c[name] for name in _COPIED))
            await transaction.execute(
                insert(profile_versions).from_select(
                    ["profile_id", "number", *_COPIED], columns.where(profiles.c.id == profile.id)
                )
            )
            versions = await _all(transaction, profile)
        if state:
            profile = await change.set(**state)
        kept = thinned(versions, profile.counts, self._kept)
        if len(kept) < len(versions):
            dropped = profile_versions.c.number.not_in([version.number for version in kept])
            await transaction.execute(delete(profile_versions).where(_own(profile), dropped))
        after = _keys([profile, *kept])
        for key in after - before:
            await self._unreferenced.claim(transaction, key)
        if released := sorted(before - after):
            await self._unreferenced.release(transaction, released)
            lingering = update(loose_blobs).where(loose_blobs.c.key.in_(released))
            await transaction.execute(lingering.values(delete_after=now() + _READING_TIME))

    async def forget_changes(self, change: Change) -> None:
        """The profile's own state is all that counts from now on."""
        profile = change.profile
        if profile.change_number > profile.replaced_number:
            await change.transaction.execute(
                delete(profile_changes).where(profile_changes.c.profile_id == profile.id)
            )
        number = profile.change_number + 1
        await change.set(change_number=number, saved_number=number, replaced_number=number)

    async def find(self, change: Change, number: int) -> Version:
        for version in await _all(change.transaction, change.profile):
            if version.number == number:
                return version
        raise NOT_FOUND(f"Profile {change.profile.id} has no version {number}. It keeps only its last few.")

    async def sealed_states(self, change: Change) -> dict[int, bytes]:
        """A site profile's, by number."""
        states = select(profile_versions.c.number, profile_versions.c.sealed_state)
        rows = await change.transaction.execute(states.where(_own(change.profile)))
        return {row.number: row.sealed_state for row in rows}

    async def rewrite(
        self, change: Change, number: int, sealed_state: bytes, counts: Counts, size_bytes: int
    ) -> None:
        this = update(profile_versions).where(_own(change.profile), profile_versions.c.number == number)
        await change.transaction.execute(
            this.values(sealed_state=sealed_state, counts=counts.model_dump(), size_bytes=size_bytes)
        )

    async def drop(self, change: Change) -> list[str]:
        """Deletes the profile. Returns the keys of its blobs, with those that linger from earlier saves."""
        profile, transaction = change.profile, change.transaction
        await self._unreferenced.release(
            transaction, sorted(_keys([profile, *await _all(transaction, profile)]))
        )
        await change.delete()
        # A blob that is still being written has a later date, and its writer discards it.
        released = select(loose_blobs.c.key).where(
            loose_blobs.c.key.startswith(profile.blob_stem, autoescape=True),
            loose_blobs.c.delete_after <= now() + _READING_TIME,
        )
        return list(await transaction.scalars(released))


def thinned(versions: Sequence[Version], present: Counts | None, kept: int) -> list[Version]:
    """The newest few, and the older one with most cookies for as long as it has more than the profile.

    So a job that has signed out cannot push the login out by saving again and again.
    """

    def cookies(counts: Counts | None) -> int:
        return counts.cookies if counts else 0

    fullest = max(versions, key=lambda version: cookies(version.counts), default=None)
    is_fuller = kept and fullest and cookies(fullest.counts) > cookies(present)
    return [each for index, each in enumerate(versions) if index < kept or (is_fuller and each is fullest)]


def _is_kept(profile: Profile, versions: Sequence[Version]) -> bool:
    return bool(versions) and (versions[0].saved_at, versions[0].saved) == (profile.saved_at, profile.saved)


def _keys(states: Iterable[Profile | Version]) -> set[str]:
    return {key for state in states if state.saved for key in state.saved.keys}


def _own(profile: Profile) -> Any:
    return profile_versions.c.profile_id == profile.id


def _of(profile: Profile) -> Select[Any]:
    columns = (profile_versions.c[name] for name in ("number", *_COPIED) if name != "sealed_state")
    return select(*columns).where(_own(profile)).order_by(profile_versions.c.number.desc())


async def _all(transaction: AsyncConnection, profile: Profile) -> list[Version]:
    return [_version(row) for row in await transaction.execute(_of(profile))]


def _version(row: Row[Any]) -> Version:
    typed: dict[str, Any] = {
        "saved": row.saved and SavedState.model_validate(row.saved),
        "counts": row.counts and Counts.model_validate(row.counts),
    }
    return Version(**(row._asdict() | typed))
