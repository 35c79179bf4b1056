"""Profiles, and signing in to one's site from the live window."""

from fastapi import Response

from tabyard.api.profiles.requests import DeleteProfile, EditSiteProfile, NewSiteProfile
from tabyard.console.guard import project_router
from tabyard.console.pages.browsers import NewBrowser, chosen_provider, start
from tabyard.console.visits import AtDesk
from tabyard.core.origins import origin_of
from tabyard.profiles.site_kind import Edit

router = project_router()


@router.get("/profiles")
async def list_profiles(desk: AtDesk) -> Response:
    profiles = await desk.services.profiles.of_project(desk.caller)
    return await desk.page(
        "profiles.html",
        "profiles",
        profiles=profiles,
        credentials=await desk.services.credentials.of_project(desk.caller),
        chosen=await chosen_provider(desk),
    )


@router.post("/profiles")
async def create_profile(desk: AtDesk) -> Response:
    form = desk.visit.form
    others = form.get("allowed_origins", "").replace(",", " ").split()
    asked = desk.visit.read(NewSiteProfile, allowed_origins=others or None)
    origins = [origin_of(asked.site), *(asked.allowed_origins or ())]
    await desk.services.profiles.sites.create(
        desk.caller.project_id, asked.name, asked.site, origins, asked.login_credential_id
    )
    await desk.record("profile.created", asked.name)
    return desk.go("profiles", "The profile is ready for you to sign in.")


@router.post("/profiles/{profile_id}/credential")
async def bind_credential(profile_id: str, desk: AtDesk) -> Response:
    asked = desk.visit.read(EditSiteProfile)
    edit = Edit(login_credential_id=asked.login_credential_id)
    profile = await desk.services.profiles.sites.edit(
        desk.caller.project_id, profile_id, asked.revision, edit
    )
    done = "bound" if profile.login_credential_id else "unbound"
    await desk.record(f"profile.credential_{done}", profile.name or profile.id)
    return desk.go("profiles", f"The credential is {done}.")


@router.post("/profiles/{profile_id}/sign-in")
async def sign_in_to_site(profile_id: str, desk: AtDesk) -> Response:
    profile = await desk.services.profiles.get(desk.caller, profile_id)
    asked = desk.visit.read(NewBrowser, url=profile.site, profile_id=profile.id)
    return await start(desk, asked, persist_profile=profile.kind == "browser")


@router.post("/profiles/{profile_id}/delete")
async def delete_profile(profile_id: str, desk: AtDesk) -> Response:
    profile = await desk.services.profiles.get(desk.caller, profile_id)
    if profile.kind == "site":
        desk.member.require_admin()
    await desk.services.profiles.delete(desk.caller, profile_id, desk.visit.read(DeleteProfile).revision)
    await desk.record("profile.deleted", profile.name or profile.id)
    return desk.go("profiles", "The profile is deleted.")
