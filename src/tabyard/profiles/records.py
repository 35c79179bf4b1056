"""Reads and writes profiles' rows. A change reads its row and writes it back in one transaction."""

import contextlib
from collections.abc import AsyncIterator, Collection
from dataclasses import replace
from datetime import datetime
from typing import Any

from sqlalchemy import Row, Select, delete, func, insert, select, update
from sqlalchemy.ext.asyncio import AsyncConnection

from tabyard.core.errors import NOT_FOUND, ErrorCode
from tabyard.core.ids import new_uuid, now
from tabyard.core.jobs import readable
from tabyard.core.saved import SavedState
from tabyard.core.spec import Message
from tabyard.core.states import State
from tabyard.profiles.model import (
    Attachment,
    Counts,
    LeftOut,
    Profile,
    ProfileDefaults,
    ProfileKind,
    ProfileState,
    SharedSave,
    User,
)
from tabyard.store.database import Database
from tabyard.store.tables.credentials import credentials
from tabyard.store.tables.profiles import profiles
from tabyard.store.tables.sessions import sessions

PROFILE_BUSY = ErrorCode("profile_busy", 409, "A browser holds or shares the profile. Stop it first.")
TOO_MANY_PROFILES = ErrorCode("too_many_profiles", 409, "The project has as many profiles as it may.")
STALE_REVISION = ErrorCode("stale_revision", 409, "The profile has changed since that revision was read.")

_PROFILES = select(*(column for column in profiles.c if column is not profiles.c.sealed_state))


def new_profile(project_id: str, kind: ProfileKind, **fields: Any) -> Profile:
    moment = now()
    return Profile(
        new_uuid(), project_id, kind, created_at=moment, updated_at=moment, used_at=moment, **fields
    )


def check_revision(profile: Profile, revision: int | None) -> None:
    if revision not in (None, profile.revision):
        message = f"The profile is at revision {profile.revision}, not {revision}. Read it again first."
        raise STALE_REVISION(message, param="revision")


class Change:
    """One profile, which nobody else can alter until the transaction ends."""

    def __init__(self, transaction: AsyncConnection, profile: Profile) -> None:
        self.transaction = transaction
        self.profile = profile
        self._this = profiles.c.id == profile.id

    async def set(self, **fields: Any) -> Profile:
        await _check_credential(self.transaction, self.profile.project_id, fields.get("login_credential_id"))
        await self.transaction.execute(update(profiles).where(self._this).values(_columns(fields)))
        fields.pop("sealed_state", None)
        self.profile = replace(self.profile, **fields)
        return self.profile

    async def revise(self, **fields: Any) -> Profile:
        return await self.set(revision=self.profile.revision + 1, updated_at=now(), **fields)

    async def mark_saved(self, session_id: str | None) -> Profile:
        healthy: dict[str, Any] = {
            "fault": None,
            "error": None,
            "needs_auth": False,
            "warnings": [],
            "left_out_origins": [],
        }
        return await self.revise(saved_at=now(), used_at=now(), source_session_id=session_id, **healthy)

    async def mark_shared_save(self, session_id: str, done: SharedSave, left_out: LeftOut) -> None:
        """The changes are in already. A session that made none leaves the profile as it is."""
        if done.has_contributed or self.profile.fault:
            await self.mark_saved(session_id)
        await self.note_left_out(left_out)

    async def note_left_out(self, left_out: LeftOut) -> None:
        if left_out.warnings:
            await self.set(warnings=left_out.warnings, left_out_origins=left_out.origins)

    async def require_unshared(self, advice: str) -> None:
        rows = await self.transaction.execute(_users(self.profile.project_id, self.profile.id))
        if sharers := [user.id for user in map(_user, rows) if user.attachment.shared]:
            more = f" and {len(sharers) - 1} more share" if sharers[1:] else " shares"
            raise PROFILE_BUSY(f"The browser {sharers[0]}{more} this profile. {advice}")

    async def sealed_state(self) -> bytes | None:
        sealed: bytes | None = await self.transaction.scalar(
            select(profiles.c.sealed_state).where(self._this)
        )
        return sealed

    async def holder(self) -> Row[Any, Any, Any] | None:
        """How the holder ended, if it has. None if there is no such session."""
        ending = select(sessions.c.ended_at, sessions.c.end_reason, sessions.c.profile_sync)
        return (await self.transaction.execute(ending.where(sessions.c.id == self.profile.holder_id))).first()

    async def delete(self) -> None:
        await self.transaction.execute(delete(profiles).where(self._this))


class Records:
    def __init__(self, database: Database, max_profiles: int) -> None:
        self._database = database
        self._max_profiles = max_profiles

    async def get(self, project_id: str, profile_id: str) -> Profile:
        return _found(await self._database.row(_one(project_id, profile_id)), profile_id)

    async def of_project(self, project_id: str) -> list[Profile]:
        own = _PROFILES.where(profiles.c.project_id == project_id)
        return await self._all(own.order_by(profiles.c.created_at.desc(), profiles.c.id))

    async def users(self, project_id: str, profile_id: str | None) -> list[User]:
        """Of one profile, or of all the project's."""
        return [_user(row) for row in await self._database.rows(_users(project_id, profile_id))]

    async def change_numbers(self, profile_ids: Collection[str]) -> dict[str, int]:
        numbers = select(profiles.c.id, profiles.c.change_number).where(profiles.c.id.in_(profile_ids))
        return {row.id: row.change_number for row in await self._database.rows(numbers)}

    async def unused_since(self, moment: datetime) -> list[Profile]:
        idle = profiles.c.kind == "browser", profiles.c.used_at < moment, profiles.c.holder_id.is_(None)
        return await self._all(_PROFILES.where(*idle))

    async def abandoned_before(self, moment: datetime) -> list[Profile]:
        """Those whose holder had ended by then, or is gone."""
        lasting = select(sessions.c.id).where(
            sessions.c.id == profiles.c.holder_id,
            sessions.c.ended_at.is_(None) | (sessions.c.ended_at > moment),
        )
        return await self._all(_PROFILES.where(profiles.c.holder_id.is_not(None), ~lasting.exists()))

    async def sealed_state(self, profile_id: str) -> bytes | None:
        row = await self._database.row(select(profiles.c.sealed_state).where(profiles.c.id == profile_id))
        return row.sealed_state if row else None

    async def add(self, profile: Profile) -> Profile:
        async with self.adding(profile):
            return profile

    @contextlib.asynccontextmanager
    async def adding(self, profile: Profile) -> AsyncIterator[Change]:
        async with self._database.transaction(lock=f"profiles/{profile.project_id}") as transaction:
            count = select(func.count()).where(profiles.c.project_id == profile.project_id)
            if (await transaction.execute(count)).scalar_one() >= self._max_profiles:
                raise TOO_MANY_PROFILES(
                    f"A project may have {self._max_profiles} profiles (--max-profiles). Delete one first."
                )
            await _check_credential(transaction, profile.project_id, profile.login_credential_id)
            await transaction.execute(insert(profiles).values(_columns(vars(profile))))
            yield Change(transaction, profile)

    @contextlib.asynccontextmanager
    async def changing(self, project_id: str, profile_id: str) -> AsyncIterator[Change]:
        async with self._database.transaction(lock=None) as transaction:
            row = (await transaction.execute(_one(project_id, profile_id).with_for_update())).first()
            yield Change(transaction, _found(row, profile_id))

    async def _all(self, query: Select[Any]) -> list[Profile]:
        return list(readable({row.id: row for row in await self._database.rows(query)}, _profile))


async def _check_credential(transaction: AsyncConnection, project_id: str, credential_id: str | None) -> None:
    own = select(credentials.c.id).where(credentials.c.project_id == project_id)
    if credential_id is not None and not await transaction.scalar(
        own.where(credentials.c.id == credential_id).with_for_update(read=True, key_share=True)
    ):
        raise NOT_FOUND(
            f"This project has no credential {credential_id[:64]!r}.", param="login_credential_id"
        )


def _one(project_id: str, profile_id: str) -> Select[Any]:
    return _PROFILES.where(profiles.c.project_id == project_id, profiles.c.id == profile_id)


def _users(project_id: str, profile_id: str | None) -> Select[Any]:
    attached = sessions.c.profile["profile_id"].as_string()
    return (
        select(sessions.c.id, sessions.c.name, sessions.c.state, sessions.c.profile)
        .where(sessions.c.project_id == project_id, sessions.c.state.in_(set(State) - {State.ENDED}))
        .where(attached == profile_id if profile_id else attached.is_not(None))
        .order_by(sessions.c.created_at)
    )


def _user(row: Row[Any]) -> User:
    return User(row.id, row.name, State(row.state), Attachment.model_validate(row.profile))


def _found(row: Row[Any] | None, profile_id: str) -> Profile:
    if row is None:
        raise NOT_FOUND(f"This project has no profile {profile_id[:64]!r}.")
    return _profile(row)


def _profile(row: Row[Any]) -> Profile:
    typed: dict[str, Any] = {
        "fault": row.fault and ProfileState(row.fault),
        "saved": row.saved and SavedState.model_validate(row.saved),
        "defaults": ProfileDefaults.model_validate(row.defaults),
        "counts": row.counts and Counts.model_validate(row.counts),
        "warnings": row.warnings or [],
        "left_out_origins": row.left_out_origins or [],
    }
    return Profile(**(row._asdict() | typed))


def _columns(fields: dict[str, Any]) -> dict[str, Any]:
    return {
        name: value.model_dump(mode="json") if isinstance(value, Message) else value
        for name, value in fields.items()
    }
