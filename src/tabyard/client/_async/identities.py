"""Profiles and credentials."""

from collections.abc import Sequence
from typing import Literal, cast

from tabyard.client._async.link import AsyncLink
from tabyard.client._wire import Json, segment
from tabyard.client.types import (
    Credential,
    CredentialChanges,
    NewCredential,
    NewProfile,
    Profile,
    ProfileChanges,
    ProfileSession,
    ProfileVersion,
)


class AsyncProfiles:
    """A change names the `revision` that it builds on. Where that is left out, the current one is read."""

    def __init__(self, link: AsyncLink) -> None:
        self._link = link

    async def create(self, profile: NewProfile) -> Profile:
        return cast(Profile, await self._link.call("POST", "/v1/profiles", profile))

    async def get(self, profile_id: str) -> Profile:
        return cast(Profile, await self._link.call("GET", _path(profile_id)))

    async def update(self, profile_id: str, changes: ProfileChanges) -> Profile:
        return cast(Profile, await self._link.call("PATCH", _path(profile_id), changes))

    async def import_state(
        self, profile_id: str, state: Json | list[Json] | str, *, revision: int | None = None
    ) -> Profile:
        """Replaces what is saved with a storage state, a list of cookies, or a login file's text."""
        return await self._change("POST", profile_id, "/import", revision, state=state)

    async def save(self, profile_id: str, browser_id: str, *, revision: int | None = None) -> Profile:
        """Captures the login from the browser that holds the profile, which goes on running."""
        return await self._change("POST", profile_id, "/save", revision, browser_id=browser_id)

    async def add_origins(self, profile_id: str, origins: Sequence[str]) -> Profile:
        """Widens a site profile's scope, even while browsers use it."""
        return cast(
            Profile, await self._link.call("POST", f"{_path(profile_id)}/origins", {"origins": origins})
        )

    async def sessions(self, profile_id: str) -> list[ProfileSession]:
        """Those that use the profile."""
        return cast(
            list[ProfileSession], (await self._link.call("GET", f"{_path(profile_id)}/sessions"))["sessions"]
        )

    async def versions(self, profile_id: str) -> list[ProfileVersion]:
        """The states that it had before, newest first."""
        return cast(
            list[ProfileVersion], (await self._link.call("GET", f"{_path(profile_id)}/versions"))["versions"]
        )

    async def restore(self, profile_id: str, number: int, *, revision: int | None = None) -> Profile:
        """Goes back to a version, in the browsers that share the profile too, from any revision."""
        path = f"{_path(profile_id)}/versions/{number:d}/restore"
        return cast(Profile, await self._link.call("POST", path, {"revision": revision}))

    async def delete(self, profile_id: str, *, revision: int | None = None) -> None:
        await self._change("DELETE", profile_id, "", revision)

    async def _change(
        self, method: str, profile_id: str, action: str, revision: int | None, **body: object
    ) -> Profile:
        body["revision"] = (await self.get(profile_id))["revision"] if revision is None else revision
        return cast(Profile, await self._link.call(method, _path(profile_id) + action, body))

    async def list(self) -> list[Profile]:
        return cast(list[Profile], (await self._link.call("GET", "/v1/profiles"))["profiles"])


class AsyncCredentials:
    """No call gives a password or a TOTP secret back."""

    def __init__(self, link: AsyncLink) -> None:
        self._link = link

    async def create(self, credential: NewCredential) -> Credential:
        return cast(Credential, await self._link.call("POST", "/v1/credentials", credential))

    async def get(self, credential_id: str) -> Credential:
        return cast(Credential, await self._link.call("GET", f"/v1/credentials/{segment(credential_id)}"))

    async def update(self, credential_id: str, changes: CredentialChanges) -> Credential:
        path = f"/v1/credentials/{segment(credential_id)}"
        return cast(Credential, await self._link.call("PATCH", path, changes))

    async def delete(self, credential_id: str) -> None:
        await self._link.call("DELETE", f"/v1/credentials/{segment(credential_id)}")

    @staticmethod
    def placeholder(credential_id: str, field: Literal["password", "totp"] = "password") -> str:
        """The `text` of a `type` action, for which the server types the value."""
        return "{{" + f"credential:{credential_id}:{field}" + "}}"

    async def list(self, *, namespace: str | None = None, origin: str | None = None) -> list[Credential]:
        answer = await self._link.call(
            "GET", "/v1/credentials", query={"namespace": namespace, "origin": origin}
        )
        return cast(list[Credential], answer["credentials"])


def _path(profile_id: str) -> str:
    return f"/v1/profiles/{segment(profile_id)}"
