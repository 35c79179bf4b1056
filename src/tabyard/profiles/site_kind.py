"""Creates, changes and saves site profiles, whose state is small enough to be sealed into their own row."""

import asyncio
import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from types import EllipsisType
from typing import Any

from tabyard.core.context import Cookie, SessionContext
from tabyard.core.entries import CookieFields, Entries, cookie_key, entries_of, is_cookie, with_entries
from tabyard.core.entries import Edit as EntryEdit
from tabyard.core.errors import CONFLICT, INVALID_REQUEST, TabyardError
from tabyard.core.origins import origin_of
from tabyard.core.settings import Settings
from tabyard.hosts.commands.state import ReadSiteState
from tabyard.profiles.model import Counts, LeftOut, Perform, Profile, SharedSave
from tabyard.profiles.records import PROFILE_BUSY, Change, Records, check_revision, new_profile
from tabyard.profiles.scope import left_out, within
from tabyard.profiles.storage_state import LoginFile
from tabyard.profiles.versions import Versions
from tabyard.store.keyring import Keyring
from tabyard.store.sealing import DATA_DAMAGED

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

    @property
    def columns(self) -> dict[str, Any]:
        return {"sealed_state": self.sealed, "counts": self.counts, "size_bytes": self.size}


class SiteKind:
    def __init__(self, records: Records, versions: Versions, keyring: Keyring, settings: Settings) -> None:
        self._records = records
        self._versions = versions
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
            await self._set_scope(change, scope)
            return await change.revise(**fields)

    async def add_origins(self, project_id: str, profile_id: str, origins: Sequence[str]) -> Profile:
        """Allowed while browsers use the profile, so that their next save keeps what the last left out."""
        async with self._records.changing(project_id, profile_id) as change:
            check_site(change.profile)
            await self._set_scope(change, self._scope([*change.profile.allowed_origins, *origins]))
            return await change.revise()

    async def import_state(
        self, project_id: str, profile_id: str, revision: int, given: LoginFile
    ) -> tuple[Profile, list[str]]:
        """Replace the saved state. Also returns what was left out."""
        profile = await self._records.get(project_id, profile_id)
        check_idle(profile, revision)
        state, warnings = await asyncio.to_thread(given.for_scope, profile.allowed_origins)
        packed = await asyncio.to_thread(self._pack_within_limits, profile, state)
        async with self._records.changing(project_id, profile_id) as change:
            check_idle(change.profile, revision)
            return await self._versions.replace(change, None, **packed.columns), warnings

    async def save(self, profile: Profile, session_id: str, perform: Perform) -> list[str]:
        """Replaces the whole state. Returns what was left out."""
        read, outside = await self._read(profile, profile.allowed_origins, perform)
        state = within(read, profile.allowed_origins)
        packed = await asyncio.to_thread(self._pack_within_limits, profile, state)
        is_new = await self.entries(profile) != entries_of(*_parts(state))
        async with self._records.changing(profile.project_id, profile.id) as change:
            check_holder(change.profile, session_id)
            await self._versions.replace(change, session_id, keep=is_new, **packed.columns)
            await change.note_left_out(outside)
        return outside.warnings

    async def save_shared(
        self, profile: Profile, session_id: str, perform: Perform, done: SharedSave
    ) -> list[str]:
        _, outside = await self._read(profile, (), perform)
        outside = LeftOut([*done.warnings, *outside.warnings], outside.origins)
        async with self._records.changing(profile.project_id, profile.id) as change:
            await change.mark_shared_save(session_id, done, outside)
        return outside.warnings

    async def take(
        self, change: Change, edits: Mapping[str, EntryEdit]
    ) -> tuple[Mapping[str, EntryEdit], str | None]:
        """Stores the shared changes that fit. Returns those, and why the rest do not."""
        profile, sealed = change.profile, await change.sealed_state()
        cookies, areas = _parts(self._unpack(profile, sealed) if sealed else SessionContext())
        known = set(map(cookie_key, cookies))
        essential = {key: edit for key, edit in edits.items() if edit.value is None or key in known}
        with_cookies = {key: edit for key, edit in edits.items() if key in essential or is_cookie(key)}
        refusal = None
        for taken in (edits, with_cookies, essential):
            jar, stored = with_entries(cookies, areas, {key: edit.value for key, edit in taken.items()})
            storage = {area.removesuffix("/"): items for area, items in stored.items() if items}
            state = SessionContext.model_construct(
                cookies=list(map(Cookie.model_validate, jar)), local_storage=storage
            )
            try:
                packed = self._pack_within_limits(profile, state)
            except TabyardError as error:
                refusal = refusal or error.message
            else:
                await change.set(**packed.columns)
                return taken, refusal
        return {}, refusal

    async def entries(self, profile: Profile) -> Entries:
        return entries_of(*_parts(await self.state(profile) or SessionContext()))

    async def state(self, profile: Profile) -> SessionContext | None:
        sealed = await self._records.sealed_state(profile.id)
        return None if sealed is None else await asyncio.to_thread(self._unpack, profile, sealed)

    async def _read(
        self, profile: Profile, origins: Sequence[str], perform: Perform
    ) -> tuple[SessionContext, LeftOut]:
        """All of the browser's cookies, with the localStorage of `origins`."""
        limit = self._settings.max_site_profile_kib * 1024
        text = await perform(ReadSiteState(origins=tuple(origins), max_bytes=limit))

        def parse() -> tuple[SessionContext, LeftOut]:
            read = json.loads(text)
            storing, shown, warnings = (read.pop(name) for name in ("storing", "shown", "warnings"))
            state = SessionContext.model_validate(read)
            outside = left_out(state.cookies, storing, shown, profile.allowed_origins)
            return state, LeftOut([*warnings, *outside.warnings], outside.origins)

        return await asyncio.to_thread(parse)

    async def _set_scope(self, change: Change, scope: list[str]) -> None:
        """What a narrower scope leaves out is deleted, from the versions too."""
        profile = change.profile
        if scope == profile.allowed_origins:
            return

        def narrowed(sealed: bytes) -> _Packed:
            return self._pack(profile, within(self._unpack(profile, sealed), scope))

        outside = [origin for origin in profile.left_out_origins if origin not in scope]
        await change.set(
            allowed_origins=scope,
            left_out_origins=outside,
            warnings=left_out([], outside, [], scope).warnings,
        )
        if set(profile.allowed_origins) <= set(scope):
            number = profile.change_number + 1  # So that the sessions which share it hear.
            await change.set(change_number=number, saved_number=number)
            return
        if sealed := await change.sealed_state():
            await change.set(**narrowed(sealed).columns)
        for number, sealed in (await self._versions.sealed_states(change)).items():
            await self._versions.rewrite(change, number, **narrowed(sealed).columns)
        await self._versions.forget_changes(change)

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


def _parts(state: SessionContext) -> tuple[list[CookieFields], dict[str, dict[str, str]]]:
    cookies = [cookie.model_dump(exclude_none=True) for cookie in state.cookies]
    return cookies, {f"{origin}/": items for origin, items in state.local_storage.items()}


def _binding(profile: Profile) -> str:
    return f"profiles/{profile.project_id}/{profile.id}"
