"""Decides which identity a run has, and which browser it works in."""

from tabyard.accounts.callers import Caller
from tabyard.core.spec import DESKTOP_DIMENSIONS, BrowserSpec
from tabyard.core.states import State
from tabyard.profiles.service import Profiles
from tabyard.runs.model import PROFILE_MISMATCH, Run, RunRequest
from tabyard.sessions.model import Face, Options, Session, SessionRequest, require_unended
from tabyard.sessions.service import Sessions

_LINGER_SECONDS = 600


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
        # A site profile has one holder at a time, so while it has one that is the only place to be.
        holder_id = profile.holder_id if profile and profile.kind == "site" else None
        for session_id in filter(None, (earlier and earlier.browser_id, holder_id)):
            known = await self._sessions.addresses.session(str(session_id))
            if known and known.is_listed and known.state is not State.ENDED:
                return profile_id, known
        return profile_id, None

    async def make(
        self, caller: Caller, run_id: str, profile_id: str | None, credential_ids: list[str]
    ) -> Session:
        """It outlasts the run by a while, for saving its profile or going on in it."""
        usual = await self._profiles.defaults(caller, profile_id)
        spec = BrowserSpec(
            dimensions=usual.dimensions or DESKTOP_DIMENSIONS,
            user_agent=usual.user_agent,
            credential_ids=tuple(credential_ids),
        )
        idle = self._sessions.terms.idle
        linger = min(idle.delete_after_idle_seconds or _LINGER_SECONDS, _LINGER_SECONDS)
        options = Options(
            on_crash="recover", idle=idle.model_copy(update={"delete_after_idle_seconds": linger})
        )
        request = SessionRequest(
            Face.BROWSERS, spec, options, metadata={"run_id": run_id}, profile_id=profile_id, own_browser=True
        )
        return await self._sessions.create(caller, request)


def _named(profile_id: str | None) -> str:
    return f"profile {profile_id}" if profile_id else "no profile"
