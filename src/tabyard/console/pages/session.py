"""One session: its live view or recording, what it did, and what can be done to it."""

import asyncio
import contextlib
from typing import Annotated

from fastapi import Depends, Response

from tabyard.api.attachments import attachment
from tabyard.console.guard import project_router
from tabyard.console.pages.browsers import can_glance_at, described, open_tabs
from tabyard.console.visits import AtDesk, Desk
from tabyard.core.errors import TabyardError
from tabyard.files.shelves import Shelf
from tabyard.hosts.commands.pages import Thumbnail
from tabyard.hosts.providers.catalog import ADAPTERS
from tabyard.profiles.model import Profile
from tabyard.profiles.service import SAVE_FAILED
from tabyard.sessions.addresses import Grant
from tabyard.sessions.model import LIVE, Session

router = project_router()
_THUMBNAIL_SECONDS = 5


async def _find(session_id: str, desk: AtDesk) -> Session:
    return await desk.services.sessions.get(desk.caller, session_id)


Found = Annotated[Session, Depends(_find)]


@router.get("/browsers/{session_id}")
async def session_page(
    session: Found, desk: AtDesk, control: bool = False, showing: str | None = None
) -> Response:
    """A page refreshes its facts by asking again with the stage that it is `showing`, and keeps its frame."""
    services, caller = desk.services, desk.caller
    stage = "live" if session.state in LIVE else session.shown_state.value
    if showing and showing != stage:
        return desk.go(f"browsers/{session.id}")
    recorded = session.id in await services.recordings.recorded([session.id])
    control = control and stage == "live" and session.options.interactive
    frame = None if showing else await _frame(desk, session, control=control, recorded=recorded)
    costs = await services.usage.reports.session_costs(caller.organisation_id, [session.id])
    key_names = await services.accounts.keys.names(caller.organisation_id, [session.key_id])
    return await desk.page(
        "session.html",
        "browsers",
        session=session,
        stage=stage,
        frame=frame and desk.visit.public(frame),
        control=control,
        recorded=recorded,
        cost=costs.get(session.id, 0),
        key_name=key_names.get(session.key_id, session.key_id),
        profile=await profile_of(desk, session),
        open_tabs=await open_tabs(desk, session),
        history=await services.sessions.history(session),
        adapters=ADAPTERS,
        traffic=None if session.provider else await services.sessions.traffic(session),
        files=None if session.provider else await services.files.on(Shelf(session.project_id, session.id)),
    )


@router.get("/browsers/{session_id}/thumbnail")
async def thumbnail(session: Found, desk: AtDesk) -> Response:
    if can_glance_at(session):
        with contextlib.suppress(TabyardError, TimeoutError):
            async with asyncio.timeout(_THUMBNAIL_SECONDS):
                if picture := await desk.services.sessions.perform(session, Thumbnail()):
                    return Response(picture, media_type="image/jpeg")
    return Response(status_code=204)


@router.get("/browsers/{session_id}/file")
async def download_file(session: Found, path: str, desk: AtDesk) -> Response:
    files = desk.services.files
    file = await files.find(Shelf(session.project_id, session.id), path)
    return await attachment(file.name, files.read(file), file.size)


@router.post("/browsers/{session_id}/release")
async def release(session: Found, desk: AtDesk) -> Response:
    await desk.services.sessions.release(session)
    return await _done(desk, session, "session.released", "The browser is released.")


@router.post("/browsers/{session_id}/hibernate")
async def hibernate(session: Found, desk: AtDesk) -> Response:
    await desk.services.sessions.hibernate(session)
    return await _done(desk, session, "session.hibernated", "The browser is hibernated.")


@router.post("/browsers/{session_id}/resume")
async def resume(session: Found, desk: AtDesk) -> Response:
    await desk.services.sessions.resume(session)
    return await _done(desk, session, "session.resumed", "The browser is awake.")


@router.post("/browsers/{session_id}/fork")
async def fork(session: Found, desk: AtDesk) -> Response:
    await desk.services.runs.require_unowned(session)
    (made,) = await desk.services.sessions.fork(desk.caller, session, 1)
    await desk.record("session.forked", f"{described(session)} to {made.id}")
    return desk.go(
        f"browsers/{made.id}", "This is the fork. It has the original's cookies, storage and tabs."
    )


@router.post("/browsers/{session_id}/save-profile")
async def save_profile(session: Found, desk: AtDesk) -> Response:
    """The browser is released only once the login is safe."""
    if not (session.profile and session.profile.saves_back):
        raise SAVE_FAILED("This browser does not save to a profile.")
    await desk.services.runs.require_unowned(session)
    saved = await desk.services.sessions.save_profile(session)
    profile = await desk.services.profiles.get(desk.caller, session.profile.profile_id)
    if not saved:
        raise SAVE_FAILED(f"The profile was not saved, so the browser stays open. {profile.error or ''}")
    await desk.record("profile.saved", profile.name or profile.id)
    await desk.services.sessions.release(session)
    await desk.record("session.released", described(session))
    return desk.go("profiles", "The profile is saved.")


async def _frame(desk: Desk, session: Session, *, control: bool, recorded: bool) -> str | None:
    if session.state in LIVE:
        if control:
            await desk.record("session.control_taken", described(session))
        return desk.services.sessions.addresses.path(session, Grant.CONTROL if control else Grant.WATCH)
    if recorded and desk.member.is_admin:
        await desk.record("recording.opened", described(session))
        return desk.services.recordings.replay_path(session.id)
    return None


async def profile_of(desk: Desk, session: Session) -> Profile | None:
    with contextlib.suppress(TabyardError):  # It may have been deleted since.
        if session.profile:
            return await desk.services.profiles.get(desk.caller, session.profile.profile_id)
    return None


async def _done(desk: Desk, session: Session, action: str, notice: str) -> Response:
    await desk.record(action, described(session))
    return desk.go(f"browsers/{session.id}", notice)
