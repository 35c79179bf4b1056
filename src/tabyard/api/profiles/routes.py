"""Routes that create, list, read, change, save and delete profiles."""

from fastapi import APIRouter, Request
from fastapi.routing import APIRoute
from starlette.datastructures import Headers
from starlette.routing import Match
from starlette.types import Scope

from tabyard.api.auth import AnyKey, Reader, Writer
from tabyard.api.profiles import uploads
from tabyard.api.profiles.answers import (
    ProfileAnswer,
    ProfileDeleted,
    ProfileList,
    ProfileSession,
    ProfileSessionList,
    ProfileVersion,
    ProfileVersionList,
)
from tabyard.api.profiles.requests import (
    AddOrigins,
    DeleteProfile,
    EditSiteProfile,
    ImportState,
    NewSiteProfile,
    RestoreVersion,
    SaveProfile,
)
from tabyard.api.services import Served
from tabyard.profiles.service import SAVE_FAILED
from tabyard.profiles.site_kind import Edit

router = APIRouter(prefix="/v1", tags=["Profiles"])


class _UploadRoute(APIRoute):
    """Takes multipart requests, and leaves the rest to the JSON route at the same address."""

    def matches(self, scope: Scope) -> tuple[Match, Scope]:
        match, found = super().matches(scope)
        if match is Match.FULL and Headers(scope=scope).get("content-type", "").lower().startswith(
            "multipart/"
        ):
            return match, found
        return Match.NONE, {}


async def upload_profile(request: Request, caller: Writer, services: Served) -> ProfileAnswer:
    profile_id = request.path_params.get("profile_id")
    return ProfileAnswer.of(*await uploads.upload(request, caller, services, profile_id))


for _method, _path in (("POST", "/profiles"), ("PATCH", "/profiles/{profile_id}")):
    router.add_api_route(
        _path, upload_profile, methods=[_method], include_in_schema=False, route_class_override=_UploadRoute
    )


@router.get("/browsers/profiles", include_in_schema=False)
@router.get("/profiles")
async def list_profiles(caller: Reader, services: Served) -> ProfileList:
    """All of the project's profiles, newest first. `/v1/browsers/profiles` answers the same."""
    found = await services.profiles.of_project(caller)
    return ProfileList(count=len(found), profiles=[ProfileAnswer.of(profile) for profile in found])


@router.post("/profiles", status_code=201)
async def create_profile(body: NewSiteProfile, caller: Writer, services: Served) -> ProfileAnswer:
    """JSON makes an empty site profile. A form with a `userDataDir` archive makes a browser profile."""
    made = await services.profiles.sites.create(
        caller.project_id, body.name, body.site, body.allowed_origins, body.login_credential_id
    )
    return ProfileAnswer.of(made)


@router.get("/profiles/{profile_id}")
async def read_profile(profile_id: str, caller: Reader, services: Served) -> ProfileAnswer:
    """A profile's metadata. No route answers with a cookie or a stored value."""
    return ProfileAnswer.of(await services.profiles.get(caller, profile_id))


@router.patch("/profiles/{profile_id}")
async def update_profile(
    profile_id: str, body: EditSiteProfile, caller: Writer, services: Served
) -> ProfileAnswer:
    """JSON edits a site profile that no browser holds, and drops saved state outside a narrower scope.

    Of a browser profile it changes only the name. A multipart form replaces a browser profile's user data.
    """
    credential = body.login_credential_id if "login_credential_id" in body.model_fields_set else ...
    edit = Edit(body.name, body.site, body.allowed_origins, body.needs_auth, credential)
    return ProfileAnswer.of(await services.profiles.edit(caller, profile_id, body.revision, edit))


@router.post("/profiles/{profile_id}/import")
async def import_profile_state(
    profile_id: str, body: ImportState, caller: Writer, services: Served
) -> ProfileAnswer:
    """Replace a site profile's state with an exported login. `warnings` says what was left out."""
    sites = services.profiles.sites
    return ProfileAnswer.of(
        *await sites.import_state(caller.project_id, profile_id, body.revision, body.state)
    )


@router.post("/profiles/{profile_id}/save")
async def save_profile(profile_id: str, body: SaveProfile, caller: Writer, services: Served) -> ProfileAnswer:
    """Save from the browser that holds a site profile, or that shares a profile. It goes on running."""
    await services.profiles.check_may_save(caller, profile_id, body.revision, body.browser_id)
    session = await services.sessions.get(caller, body.browser_id)
    await services.runs.require_unowned(session)
    saved = await services.sessions.save_profile(session)
    profile = await services.profiles.get(caller, profile_id)
    if not saved:
        raise SAVE_FAILED(
            f"The profile was not saved, and keeps its last good state. {profile.error or ''}".strip()
        )
    return ProfileAnswer.of(profile)


@router.post("/profiles/{profile_id}/origins")
async def add_profile_origins(
    profile_id: str, body: AddOrigins, caller: Writer, services: Served
) -> ProfileAnswer:
    """Widen a site profile's scope, even while browsers use it. Their next save keeps those origins too."""
    return ProfileAnswer.of(
        await services.profiles.sites.add_origins(caller.project_id, profile_id, body.origins)
    )


@router.get("/profiles/{profile_id}/sessions")
async def list_profile_sessions(profile_id: str, caller: Reader, services: Served) -> ProfileSessionList:
    """The sessions that started from the profile and have not ended, oldest first."""
    profile = await services.profiles.get(caller, profile_id)
    return ProfileSessionList(
        sessions=[
            ProfileSession(
                id=user.id, name=user.name, profile_mode="shared" if user.attachment.shared else "default"
            )
            for user in await services.profiles.users(caller, profile.id)
        ]
    )


@router.get("/profiles/{profile_id}/versions")
async def list_profile_versions(profile_id: str, caller: Reader, services: Served) -> ProfileVersionList:
    """The states that the profile had before its present one, newest first."""
    versions = await services.profiles.versions(await services.profiles.get(caller, profile_id))
    return ProfileVersionList(versions=[ProfileVersion.of(version) for version in versions])


@router.post("/profiles/{profile_id}/versions/{number}/restore")
async def restore_profile_version(
    profile_id: str, number: int, caller: Writer, services: Served, body: RestoreVersion | None = None
) -> ProfileAnswer:
    """Make a version the profile's state, in the sessions that share it too. It can be undone."""
    return ProfileAnswer.of(
        await services.profiles.restore(caller, profile_id, number, body.revision if body else None)
    )


@router.delete("/profiles/{profile_id}")
async def delete_profile(
    profile_id: str,
    caller: AnyKey,
    services: Served,
    body: DeleteProfile | None = None,
    revision: int | None = None,
) -> ProfileDeleted:
    """A browser profile needs `write`. A site profile needs `admin`, and `revision` in the body or query."""
    await services.profiles.delete(
        caller, profile_id, body.revision if body and revision is None else revision
    )
    return ProfileDeleted(id=profile_id)
