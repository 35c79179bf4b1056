"""The dashboard's page for one session: its outcome, live view or recording, history and controls."""

import asyncio
import contextlib
from typing import Annotated

from fastapi import Depends, Response

from tabyard.api.attachments import attachment
from tabyard.api.bodies import Body
from tabyard.api.video import file_path
from tabyard.console.formats import described
from tabyard.console.guard import project_router
from tabyard.console.pages.browsers import can_glance_at, open_tabs
from tabyard.console.pages.timeline import timeline_parts
from tabyard.console.requests import InProject, ProjectRequest
from tabyard.core.errors import TabyardError
from tabyard.files.folders import Folder
from tabyard.hosts.commands.pages import Thumbnail
from tabyard.hosts.providers.catalog import ADAPTERS
from tabyard.profiles.model import Profile
from tabyard.profiles.service import SAVE_FAILED
from tabyard.sessions.access import Grant
from tabyard.sessions.lifecycle import why_ended
from tabyard.sessions.model import LIVE, OPENED_BY_PERSON, Session

router = project_router()
_THUMBNAIL_SECONDS = 5


class Release(Body):
    save_profile: bool = True


async def _find(session_id: str, request: InProject) -> Session:
    return await request.services.sessions.get(request.caller, session_id)


Found = Annotated[Session, Depends(_find)]


@router.get("/browsers/{session_id}")
async def session_page(
    session: Found, request: InProject, control: bool = False, video: bool = False, showing: str | None = None
) -> Response:
    """A page refreshes its facts by asking again with the stage that it is `showing`, and keeps its frame."""
    services, caller = request.services, request.caller
    stage = "live" if session.state in LIVE else session.shown_state.value
    if showing and showing != stage:
        return request.go(f"browsers/{session.id}")
    recorded = session.id in await services.recordings.recorded([session.id])
    control = control and stage == "live" and session.options.interactive
    has_video = session.spec.video and stage != "live" and request.member.is_admin
    plays_video = has_video and not showing and (video or not recorded)
    frame = (
        None if showing or plays_video else await _frame(request, session, control=control, recorded=recorded)
    )
    costs = await services.usage.reports.session_costs(caller.organisation_id, [session.id])
    key_names = await services.accounts.keys.names(caller.organisation_id, [session.key_id])
    profile = await profile_of(request, session)
    offered = profile.left_out_origins if profile and stage == "live" else []  # In a banner of their own.
    handoff = await services.handoffs.current(session)
    return await request.page(
        "session.html",
        "browsers",
        session=session,
        stage=stage,
        frame=frame and request.dashboard.public(frame),
        control=control,
        handoff=handoff,
        handoff_url=handoff and request.dashboard.public(services.handoffs.path(caller, session, handoff)),
        is_persons_own=OPENED_BY_PERSON.items() <= session.metadata.items(),
        recorded=recorded,
        has_video=has_video,
        **(await _video_parts(request, session) if plays_video else {}),
        cost=costs.get(session.id, 0),
        key_name=key_names.get(session.key_id, session.key_id),
        profile=profile,
        warnings=[each for each in session.shown_warnings if not (offered and offered[0] in each)],
        open_tabs=await open_tabs(request, session),
        history=await services.sessions.history(session),
        ending=why_ended(session),
        adapters=ADAPTERS,
        traffic=None if session.provider else await services.sessions.traffic(session),
        files=None if session.provider else await services.files.on(Folder(session.project_id, session.id)),
        **({} if showing else await timeline_parts(request, session)),
    )


@router.get("/browsers/{session_id}/thumbnail")
async def thumbnail(session: Found, request: InProject) -> Response:
    if can_glance_at(session):
        with contextlib.suppress(TabyardError, TimeoutError):
            async with asyncio.timeout(_THUMBNAIL_SECONDS):
                if picture := await request.services.sessions.perform(session, Thumbnail()):
                    return Response(picture, media_type="image/jpeg")
    return Response(status_code=204)


@router.get("/browsers/{session_id}/file")
async def download_file(session: Found, path: str, request: InProject) -> Response:
    files = request.services.files
    file = await files.find(Folder(session.project_id, session.id), path)
    return await attachment(file.name, files.read(file), file.size)


@router.post("/browsers/{session_id}/release")
async def release(session: Found, request: InProject) -> Response:
    save_profile = request.dashboard.read(Release).save_profile
    ended = await request.services.sessions.release(session, save_profile=save_profile)
    outcome = {"saved": " Its profile is saved.", "failed": " Its profile could not be saved."}
    about_profile = (
        outcome.get(ended.profile_sync or "", "") if save_profile else " Its changes are discarded."
    )
    return await _done(request, session, "session.released", f"The browser is released.{about_profile}")


@router.post("/browsers/{session_id}/erase")
async def erase(session: Found, request: InProject) -> Response:
    request.member.require_admin()
    is_done = await request.services.eraser.session(request.caller, session)
    rest = "" if is_done else " The last of its data is being deleted."
    return request.go("browsers", f"The session is erased.{rest}")


@router.post("/browsers/{session_id}/hibernate")
async def hibernate(session: Found, request: InProject) -> Response:
    await request.services.sessions.hibernate(session)
    return await _done(request, session, "session.hibernated", "The browser is hibernated.")


@router.post("/browsers/{session_id}/resume")
async def resume(session: Found, request: InProject) -> Response:
    await request.services.sessions.resume(session)
    return await _done(request, session, "session.resumed", "The browser is awake.")


@router.post("/browsers/{session_id}/fork")
async def fork(session: Found, request: InProject) -> Response:
    await request.services.runs.require_unowned(session)
    (made,) = await request.services.sessions.fork(request.caller, session, 1)
    await request.record("session.forked", f"{described(session)} to {made.id}")
    return request.go(
        f"browsers/{made.id}", "This is the fork. It has the original's cookies, storage and tabs."
    )


@router.post("/browsers/{session_id}/save-profile")
async def save_profile(session: Found, request: InProject) -> Response:
    """The browser is released only once the login is safe."""
    if not (session.profile and session.profile.saves_back):
        raise SAVE_FAILED("This browser does not save to a profile.")
    await request.services.runs.require_unowned(session)
    saved = await request.services.sessions.save_profile(session)
    profile = await request.services.profiles.get(request.caller, session.profile.profile_id)
    if not saved:
        raise SAVE_FAILED(f"The profile was not saved, so the browser stays open. {profile.error or ''}")
    await request.record("profile.saved", described(profile))
    if profile.left_out_origins:
        notice = (
            "The profile is saved, but for some origins. The browser stays open, so that you can add them."
        )
        return request.go(f"browsers/{session.id}", notice, control=1)
    await request.services.sessions.release(session)
    await request.record("session.released", described(session))
    return request.go("profiles", "The profile is saved.")


async def _frame(request: ProjectRequest, session: Session, *, control: bool, recorded: bool) -> str | None:
    if session.state in LIVE:
        if control:
            await request.record("session.control_taken", described(session))
        return request.services.sessions.addresses.path(
            request.caller, session, Grant.CONTROL if control else Grant.WATCH
        )
    if recorded and request.member.is_admin:
        await request.record("recording.opened", described(session))
        return request.services.recordings.replay_path(request.caller.link_holder, session.id)
    return None


async def _video_parts(request: ProjectRequest, session: Session) -> dict[str, object]:
    try:
        video = await request.services.videos.get(session.id)
    except TabyardError as error:
        return {"video_warnings": [error.message]}
    await request.record("video.opened", described(session))
    path = file_path(
        session.id, video, request.services.videos.token(request.caller.link_holder, session.id, video)
    )
    return {
        "video_url": request.dashboard.public(path),
        "video_periods": [
            [each.started_at.timestamp() * 1000, each.start_ms, each.duration_ms] for each in video.periods
        ],
        "video_warnings": video.cuts,
    }


async def profile_of(request: ProjectRequest, session: Session) -> Profile | None:
    with contextlib.suppress(TabyardError):  # It may have been deleted since.
        if session.profile:
            return await request.services.profiles.get(request.caller, session.profile.profile_id)
    return None


async def _done(request: ProjectRequest, session: Session, action: str, notice: str) -> Response:
    await request.record(action, described(session))
    return request.go(f"browsers/{session.id}", notice)
