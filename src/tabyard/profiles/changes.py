"""Stores the last change to each entry of a shared profile, sealed, and numbered in the order of arrival."""

import asyncio
import json
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from typing import Any

from sqlalchemy import Row, delete, func, insert, select

from tabyard.core.entries import Edit, Entries
from tabyard.core.merging import Stamp
from tabyard.profiles.model import Profile
from tabyard.profiles.records import Change
from tabyard.store.database import Database
from tabyard.store.keyring import Keyring
from tabyard.store.rows import BATCH
from tabyard.store.sealing import DATA_DAMAGED
from tabyard.store.tables.profiles import profile_changes as changes

_FORMAT = b"\x01"


@dataclass(frozen=True)
class Sealed:
    digest: str
    """Stands for the key, which names a site."""
    entry: bytes = field(repr=False)


class Changes:
    def __init__(self, database: Database, keyring: Keyring) -> None:
        self._database = database
        self._keyring = keyring

    async def seal(self, profile: Profile, edits: Mapping[str, Edit]) -> dict[str, Sealed]:
        def seal(key: str) -> Sealed:
            digest = self._keyring.sign("profile entry", profile.id, key)
            text = _FORMAT + json.dumps([key, edits[key].value]).encode()
            return Sealed(digest, self._keyring.seal(text, _binding(profile, digest)))

        return await asyncio.to_thread(lambda: {key: seal(key) for key in edits})

    async def since(self, profile: Profile, number: int) -> Entries:
        """Up to the profile's last change as it was read."""
        if number >= profile.change_number:
            return {}
        later = _own(profile), changes.c.number > number, changes.c.number <= profile.change_number
        rows = await self._database.rows(select(changes.c.digest, changes.c.sealed).where(*later))
        return await asyncio.to_thread(lambda: dict(self._unseal(profile, row) for row in rows))

    async def stamps(self, change: Change, sealed: Mapping[str, Sealed]) -> dict[str, Stamp]:
        keys = {each.digest: key for key, each in sealed.items()}
        stamped = select(changes.c.digest, changes.c.number, changes.c.made_at_ms).where(_own(change.profile))
        return {
            keys[row.digest]: Stamp(row.number, row.made_at_ms)
            for digests in _batches(keys)
            for row in await change.transaction.execute(stamped.where(changes.c.digest.in_(digests)))
        }

    async def unsaved_bytes(self, change: Change) -> int:
        unsaved = _own(change.profile), changes.c.number > change.profile.saved_number
        return (
            await change.transaction.scalar(select(func.sum(func.length(changes.c.sealed))).where(*unsaved))
            or 0
        )

    async def add(
        self, change: Change, number: int, edits: Mapping[str, Edit], sealed: Mapping[str, Sealed]
    ) -> None:
        for digests in _batches([sealed[key].digest for key in edits]):
            await change.transaction.execute(
                delete(changes).where(_own(change.profile), changes.c.digest.in_(digests))
            )
        rows = [
            {"digest": sealed[key].digest, "made_at_ms": edit.made_at_ms, "sealed": sealed[key].entry}
            for key, edit in edits.items()
        ]
        await change.transaction.execute(
            insert(changes).values(profile_id=change.profile.id, number=number), rows
        )

    async def forget_up_to(self, change: Change, number: int) -> None:
        """A session that is further behind than this takes the whole state."""
        await change.transaction.execute(
            delete(changes).where(_own(change.profile), changes.c.number <= number)
        )
        await change.set(replaced_number=number)

    def _unseal(self, profile: Profile, row: Row[Any]) -> tuple[str, str | None]:
        stored = self._keyring.unseal(row.sealed, _binding(profile, row.digest))
        if not stored.startswith(_FORMAT):
            raise DATA_DAMAGED(
                f"Profile {profile.id} was changed by a newer Tabyard. Upgrade Tabyard to use it."
            )
        key, value = json.loads(stored.removeprefix(_FORMAT))
        return key, value


def _own(profile: Profile) -> Any:
    return changes.c.profile_id == profile.id


def _batches(digests: Collection[str]) -> list[list[str]]:
    listed = list(digests)
    return [listed[start : start + BATCH] for start in range(0, len(listed), BATCH)]


def _binding(profile: Profile, digest: str) -> str:
    return f"profiles/{profile.project_id}/{profile.id}/changes/{digest}"
