"""The dashboard's pages for profiles, and for signing in to a profile's site from the live view."""

from uuid import UUID

from fastapi import Response

from tabyard.api.profiles.requests import AddOrigins, DeleteProfile, EditSiteProfile, NewSiteProfile
from tabyard.console.formats import described
from tabyard.console.guard import project_router
from tabyard.console.pages.browsers import NewBrowser, chosen_provider, start
from tabyard.console.requests import InProject
from tabyard.core.errors import CONFLICT
from tabyard.core.origins import origin_of
from tabyard.profiles.site_kind import Edit

router = project_router()


@router.get("/profiles")
async def list_profiles(request: InProject) -> Response:
    profiles = await request.services.profiles.of_project(request.caller)
    return await request.page(
        "profiles.html",
        "profiles",
        profiles=profiles,
        users=await request.services.profiles.users(request.caller),
        credentials=await request.services.credentials.of_project(request.caller),
        chosen=await chosen_provider(request),
    )


@router.post("/profiles")
async def create_profile(request: InProject) -> Response:
    form = request.dashboard.form
    others = form.get("allowed_origins", "").replace(",", " ").split()
    asked = request.dashboard.read(NewSiteProfile, allowed_origins=others or None)
    origins = [origin_of(asked.site), *(asked.allowed_origins or ())]
    profile = await request.services.profiles.sites.create(
        request.caller.project_id, asked.name, asked.site, origins, asked.login_credential_id
    )
    await request.record("profile.created", described(profile))
    return request.go("profiles", "The profile is ready for you to sign in.")


@router.get("/profiles/{profile_id}")
async def profile_page(profile_id: str, request: InProject) -> Response:
    profiles = request.services.profiles
    profile = await profiles.get(request.caller, profile_id)
    return await request.page(
        "profile.html",
        "profiles",
        profile=profile,
        other_origins=[each for each in profile.allowed_origins if each != origin_of(profile.site or "")],
        versions=await profiles.versions(profile),
        users=await profiles.users(request.caller, profile.id),
    )


@router.post("/profiles/{profile_id}/edit")
async def edit_profile(profile_id: str, request: InProject, origins_were: str = "") -> Response:
    """A save since the page was shown is no conflict. A change of origins is, since this would undo it."""
    profile = await request.services.profiles.get(request.caller, profile_id)
    if origins_were.split() != profile.allowed_origins:
        raise CONFLICT("Its origins have changed since this page was shown. Reload it, and edit again.")
    others = request.dashboard.form.get("allowed_origins", "").replace(",", " ").split()
    asked = request.dashboard.read(EditSiteProfile, revision=profile.revision, allowed_origins=others or None)
    edit = Edit(asked.name)
    if asked.site:
        origins = [origin_of(asked.site), *(asked.allowed_origins or ())]
        edit = Edit(asked.name, asked.site, origins, bool(asked.needs_auth))
    profile = await request.services.profiles.edit(request.caller, profile.id, profile.revision, edit)
    await request.record("profile.changed", described(profile))
    return request.go(f"profiles/{profile.id}", "The profile is changed.")


@router.post("/profiles/{profile_id}/origins")
async def add_origin(profile_id: str, request: InProject, browser: UUID | None = None) -> Response:
    """`browser` is the one whose page offered it."""
    origins = request.dashboard.read(AddOrigins, origins=[request.dashboard.form.get("origins", "")]).origins
    profile = await request.services.profiles.sites.add_origins(
        request.caller.project_id, profile_id, origins
    )
    await request.record("profile.changed", described(profile))
    if browser:
        return request.go(f"browsers/{browser}", f"The next save keeps {origins[0]} too.", control=1)
    return request.go(f"profiles/{profile.id}", f"Sign in again, and the profile keeps {origins[0]} too.")


@router.post("/profiles/{profile_id}/versions/{number}/restore")
async def restore_version(profile_id: str, number: int, request: InProject) -> Response:
    profile = await request.services.profiles.restore(request.caller, profile_id, number, None)
    await request.record("profile.restored", described(profile))
    return request.go(f"profiles/{profile.id}", "The version is restored.")


@router.post("/profiles/{profile_id}/credential")
async def bind_credential(profile_id: str, request: InProject) -> Response:
    asked = request.dashboard.read(EditSiteProfile)
    edit = Edit(login_credential_id=asked.login_credential_id)
    profile = await request.services.profiles.sites.edit(
        request.caller.project_id, profile_id, asked.revision, edit
    )
    done = "bound" if profile.login_credential_id else "unbound"
    await request.record(f"profile.credential_{done}", described(profile))
    return request.go("profiles", f"The credential is {done}.")


@router.post("/profiles/{profile_id}/sign-in")
async def sign_in_to_site(profile_id: str, request: InProject) -> Response:
    profile = await request.services.profiles.get(request.caller, profile_id)
    mode = await request.services.profiles.mode_in_use(request.caller, profile.id)
    asked = request.dashboard.read(NewBrowser, url=profile.site, profile_id=profile.id, profile_mode=mode)
    return await start(request, asked, persist_profile=profile.kind == "browser")


@router.post("/profiles/{profile_id}/delete")
async def delete_profile(profile_id: str, request: InProject) -> Response:
    profile = await request.services.profiles.get(request.caller, profile_id)
    if profile.kind == "site":
        request.member.require_admin()
    await request.services.profiles.delete(
        request.caller, profile_id, request.dashboard.read(DeleteProfile).revision
    )
    await request.record("profile.deleted", described(profile))
    return request.go("profiles", "The profile is deleted.")
