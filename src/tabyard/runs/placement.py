"""Decides which identity a run has, and which browser it works in."""

import contextlib
import dataclasses
from datetime import datetime, timedelta

from tabyard.accounts.callers import Caller
from tabyard.core.errors import INVALID_REQUEST, TabyardError
from tabyard.core.ids import now
from tabyard.core.states import State
from tabyard.hosts.commands.view import ReadInputAge
from tabyard.profiles.model import Profile
from tabyard.profiles.service import Profiles
from tabyard.runs.model import BROWSER_IN_USE, PROFILE_MISMATCH, Run, RunRequest
from tabyard.sessions.model import OPENED_BY_PERSON, Api, Options, Session, SessionRequest, require_unended
from tabyard.sessions.requests import unmet_option
from tabyard.sessions.service import Sessions

_LINGER_SECONDS = 600
_LONGEST_SIGN_IN_PAUSE = timedelta(minutes=10)


class Placement:
    def __init__(self, sessions: Sessions, profiles: Profiles) -> None:
        self._sessions = sessions
        self._profiles = profiles

    async def find(
        self, caller: Caller, request: RunRequest, earlier: Run | None
    ) -> tuple[str | None, Session | None]:
        """The run's profile, and the browser that it must use if there is one already."""
        profile_id = request.profile_id
        if earlier:
            if profile_id not in (None, earlier.profile_id):
                message = (
                    f"A continuation keeps its identity, and {earlier.id} had {_named(earlier.profile_id)}."
                )
                raise PROFILE_MISMATCH(message, param="profile_id")
            profile_id = earlier.profile_id
        profile = await self._profiles.get(caller, profile_id) if profile_id else None
        if request.browser_id:
            session = require_unended(await self._sessions.get(caller, request.browser_id))
            carried = session.profile.profile_id if session.profile else None
            if (earlier or profile_id) and carried != profile_id:
                message = f"The run has {_named(profile_id)}, and the browser has {_named(carried)}."
                raise PROFILE_MISMATCH(message, param="browser_id")
            return carried, session
        if earlier and (same := await self.unended(earlier.browser_id)):
            return profile_id, same
        # A site profile has one holder at a time, so while it has one that is the only place to be.
        is_held = profile and profile.kind == "site" and request.profile_mode != "shared"
        if profile and is_held and (holder := await self.unended(profile.holder_id)):
            await self._require_no_person(holder, profile)
            return profile_id, holder
        return profile_id, None

    async def unended(self, session_id: str | None) -> Session | None:
        known = await self._sessions.addresses.session(session_id) if session_id else None
        return known if known and known.is_listed and known.state is not State.ENDED else None

    async def _require_no_person(self, session: Session, profile: Profile) -> None:
        """A person is done once they have saved the profile, or have let a run work in the browser."""
        began = await self._last_input(session)
        is_attended = now() - session.last_active_at < _LONGEST_SIGN_IN_PAUSE
        if not began and is_attended and session.metadata.items() >= OPENED_BY_PERSON.items():
            began = session.created_at
        if began is None:
            return
        ends = (profile.saved_at, await self._sessions.last_run_in(session))
        if not any(end and end >= began for end in ends):
            raise BROWSER_IN_USE(
                f"A person is signing in to this profile in browser {session.id}. "
                "Try again once they have saved the login or released that browser.",
                param="profile_id",
            )

    async def _last_input(self, session: Session) -> datetime | None:
        """When a person who still has the controls last used them, unless that was long ago."""
        asked_at, seconds = now(), None
        with contextlib.suppress(TabyardError):  # Nobody has the controls of a hibernated browser.
            seconds = await self._sessions.perform(session, ReadInputAge())
        if seconds is None or timedelta(seconds=seconds) > _LONGEST_SIGN_IN_PAUSE:
            return None
        return asked_at - timedelta(seconds=seconds)

    async def continuing(self, request: RunRequest, earlier: Run | None) -> RunRequest:
        """A shared profile stays shared. Work stays out of timelines, unless the request says otherwise."""
        if (
            earlier
            and not request.browser_id
            and (session := await self._sessions.addresses.session(earlier.browser_id))
        ):
            if session.options.profile_mode == "shared":
                request = dataclasses.replace(request, profile_mode="shared")
            if request.timeline is None and not (request.timeline_bodies or session.spec.timeline):
                request = dataclasses.replace(request, timeline=False)
        return request

    def check_options(self, request: RunRequest, session: Session | None) -> None:
        self._sessions.limits.check_timeline(request.timeline, request.timeline_bodies)
        if session and request.profile_mode == "shared" != session.options.profile_mode:
            message = f"The run must work in browser {session.id}, which shares no profile."
            raise INVALID_REQUEST(message, param="profile_mode")
        if session and (
            option := unmet_option(
                session, request.record, request.timeline, request.timeline_bodies, request.video
            )
        ):
            message = (
                f"The run must work in browser {session.id}, which was made without that {option} option."
            )
            raise INVALID_REQUEST(message, param=option)

    async def make(
        self,
        caller: Caller,
        run_id: str,
        request: RunRequest,
        profile_id: str | None,
        credential_ids: list[str],
    ) -> Session:
        """Makes a browser that outlasts the run by a while, for saving its profile or going on in it."""
        spec = await self._sessions.build_spec(
            caller,
            profile_id,
            credential_ids=credential_ids,
            record=request.record,
            timeline=request.timeline,
            timeline_bodies=request.timeline_bodies,
            video=request.video,
        )
        idle = self._sessions.limits.idle
        linger = min(idle.delete_after_idle_seconds or _LINGER_SECONDS, _LINGER_SECONDS)
        options = Options(
            on_crash="recover",
            idle=idle.model_copy(update={"delete_after_idle_seconds": linger}),
            profile_mode=request.profile_mode,
        )
        browser = SessionRequest(
            Api.BROWSERS, spec, options, metadata={"run_id": run_id}, profile_id=profile_id, own_browser=True
        )
        return await self._sessions.create(caller, browser)


def _named(profile_id: str | None) -> str:
    return f"profile {profile_id}" if profile_id else "no profile"
