"""Site profiles, whose state is small enough to be sealed into their own row."""

import asyncio
import json
from collections.abc import Sequence
from dataclasses import dataclass
from types import EllipsisType

from tabyard.core.context import SessionContext
from tabyard.core.errors import CONFLICT, INVALID_REQUEST, ErrorCode
from tabyard.core.origins import origin_of
from tabyard.core.settings import Settings
from tabyard.hosts.commands.site_state import ReadSiteState
from tabyard.profiles.model import Counts, Perform, Profile
from tabyard.profiles.records import Change, Records, check_revision, new_profile
from tabyard.profiles.scope import within
from tabyard.profiles.storage_state import StorageState
from tabyard.store.keyring import Keyring
from tabyard.store.sealing import DATA_DAMAGED

PROFILE_BUSY = ErrorCode("profile_busy", 409, "A browser holds the site profile. Stop that browser first.")

_FORMAT = b"\x01"
_COOKIE_FIELDS = {
    "name",
    "value",
    "domain",
    "path",
    "expires",
    "http_only",
    "secure",
    "same_site",
    "partition_key",
}


@dataclass(frozen=True)
class Edit:
    """A field's default leaves it as it is."""

    name: str | None = None
    site: str | None = None
    allowed_origins: Sequence[str] | None = None
    needs_auth: bool | None = None
    login_credential_id: str | EllipsisType | None = ...
    """None unbinds."""


@dataclass(frozen=True)
class _Packed:
    sealed: bytes
    counts: Counts
    size: int


class SiteKind:
    def __init__(self, records: Records, keyring: Keyring, settings: Settings) -> None:
        self._records = records
        self._keyring = keyring
        self._settings = settings

    async def create(
        self,
        project_id: str,
        name: str,
        site: str,
        origins: Sequence[str] | None,
        login_credential_id: str | None = None,
    ) -> Profile:
        scope = self._scope(origins or [origin_of(site)])
        return await self._records.add(
            new_profile(
                project_id,
                "site",
                name=name,
                site=site,
                allowed_origins=scope,
                counts=Counts(),
                login_credential_id=login_credential_id,
            )
        )

    async def edit(self, project_id: str, profile_id: str, revision: int, edit: Edit) -> Profile:
        async with self._records.changing(project_id, profile_id) as change:
            profile = change.profile
            check_idle(profile, revision)
            fields = {name: value for name, value in vars(edit).items() if value not in (None, ...)}
            if edit.login_credential_id is None:
                fields["login_credential_id"] = None
            origins = edit.allowed_origins or profile.allowed_origins
            if edit.site and not edit.allowed_origins and origins == [origin_of(profile.site or "")]:
                origins = [origin_of(edit.site)]
            fields["allowed_origins"] = scope = self._scope(origins)
            if set(profile.allowed_origins) - set(scope) and (sealed := await change.sealed_state()):
                await _store(change, self._pack(profile, within(self._unpack(profile, sealed), scope)))
            return await change.revise(**fields)

    async def import_state(
        self, project_id: str, profile_id: str, revision: int, given: StorageState
    ) -> tuple[Profile, list[str]]:
        """Replace the saved state. Also returns what was left out."""
        profile = await self._records.get(project_id, profile_id)
        check_idle(profile, revision)
        state, warnings = await asyncio.to_thread(given.for_scope, profile.allowed_origins)
        packed = await asyncio.to_thread(self._pack_within_limits, profile, state)
        async with self._records.changing(project_id, profile_id) as change:
            check_idle(change.profile, revision)
            await _store(change, packed)
            return await change.mark_saved(None), warnings

    async def save(self, profile: Profile, session_id: str, perform: Perform) -> None:
        limit = self._settings.max_site_profile_kib * 1024
        read = await perform(ReadSiteState(origins=tuple(profile.allowed_origins), max_bytes=limit))

        def pack() -> _Packed:
            state = SessionContext.model_validate(json.loads(read))
            return self._pack_within_limits(profile, within(state, profile.allowed_origins))

        packed = await asyncio.to_thread(pack)
        async with self._records.changing(profile.project_id, profile.id) as change:
            check_holder(change.profile, session_id)
            await _store(change, packed)
            await change.mark_saved(session_id)

    async def state(self, profile: Profile) -> SessionContext | None:
        sealed = await self._records.sealed_state(profile.id)
        return None if sealed is None else await asyncio.to_thread(self._unpack, profile, sealed)

    def _scope(self, origins: Sequence[str]) -> list[str]:
        scope, limit = list(dict.fromkeys(origins)), self._settings.max_site_profile_origins
        if len(scope) > limit:
            raise INVALID_REQUEST(
                f"allowed_origins may have at most {limit} origins.", param="allowed_origins"
            )
        return scope

    def _pack_within_limits(self, profile: Profile, state: SessionContext) -> _Packed:
        settings = self._settings
        if len(state.cookies) > (limit := settings.max_site_profile_cookies):
            message = f"The state has {len(state.cookies)} cookies, and a site profile holds at most {limit}."
            raise INVALID_REQUEST(message, param="state.cookies")
        for origin, items in state.local_storage.items():
            if len(items) > (limit := settings.max_site_profile_entries):
                message = f"{origin} has {len(items)} localStorage entries, and may have at most {limit}."
                raise INVALID_REQUEST(message, param="state.origins")
        packed = self._pack(profile, state)
        if packed.size > (limit := settings.max_site_profile_kib) * 1024:
            message = f"The state is {packed.size} bytes, and a site profile holds at most {limit} KiB."
            raise INVALID_REQUEST(message, param="state")
        return packed

    def _pack(self, profile: Profile, state: SessionContext) -> _Packed:
        cookies = [cookie.model_dump(include=_COOKIE_FIELDS, exclude_none=True) for cookie in state.cookies]
        fields = {"cookies": cookies, "localStorage": state.local_storage}
        # Sites store lone surrogates.
        text = json.dumps(fields, separators=(",", ":"), ensure_ascii=False).encode(errors="surrogatepass")
        entries = sum(map(len, state.local_storage.values()))
        counts = Counts(cookies=len(cookies), origins=len(state.local_storage), entries=entries)
        return _Packed(self._keyring.seal(_FORMAT + text, _binding(profile)), counts, len(text))

    def _unpack(self, profile: Profile, sealed: bytes) -> SessionContext:
        stored = self._keyring.unseal(sealed, _binding(profile))
        if not stored.startswith(_FORMAT):
            raise DATA_DAMAGED(
                f"Profile {profile.id} was saved by a newer Tabyard. Upgrade Tabyard to use it."
            )
        return SessionContext.model_validate(json.loads(stored.removeprefix(_FORMAT)))


def check_site(profile: Profile) -> None:
    if profile.kind != "site":
        raise INVALID_REQUEST(
            "This call is for site profiles. Replace a browser profile by a multipart PATCH."
        )


def check_idle(profile: Profile, revision: int | None) -> None:
    check_site(profile)
    check_revision(profile, revision)
    if profile.holder_id:
        raise PROFILE_BUSY(f"The browser {profile.holder_id} holds this profile. Stop it first.")


def check_holder(profile: Profile, session_id: str) -> None:
    if profile.holder_id != session_id:
        raise CONFLICT("That browser does not hold this profile.", param="browser_id")


async def _store(change: Change, packed: _Packed) -> None:
    await change.set_sealed_state(packed.sealed)
    await change.set(counts=packed.counts, size_bytes=packed.size)


def _binding(profile: Profile) -> str:
    return f"profiles/{profile.project_id}/{profile.id}"
