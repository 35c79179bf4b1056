"""Gives the tools a session: a new one of their own, or a named browser."""

import dataclasses

from tabyard.accounts.callers import Caller
from tabyard.core.actions import Navigate, Wait
from tabyard.core.settings import Settings
from tabyard.core.spec import DESKTOP_DIMENSIONS, BrowserSpec, Dimensions
from tabyard.hosts.commands.agent import Act
from tabyard.page.agent.replies import Where
from tabyard.page.navigation import web_address
from tabyard.profiles.service import Profiles
from tabyard.sessions.handoffs import Handoffs
from tabyard.sessions.model import Face, Options, Session, SessionRequest
from tabyard.sessions.names import checked_name
from tabyard.sessions.service import Sessions
from tabyard.tools.answers import first_failure
from tabyard.tools.errors import as_refusal
from tabyard.tools.leases import Lease, Leases
from tabyard.tools.limits import lifetimes
from tabyard.tools.requests import NO_EVASION, SessionCall, required, unavailable


class Opener:
    def __init__(
        self, sessions: Sessions, profiles: Profiles, leases: Leases, handoffs: Handoffs, settings: Settings
    ) -> None:
        self._sessions = sessions
        self._profiles = profiles
        self._leases = leases
        self._handoffs = handoffs
        self._settings = settings

    async def open(self, caller: Caller, call: SessionCall, warnings: list[str]) -> tuple[Lease, Where]:
        """If the page cannot be loaded, a session that was made for it is ended again."""
        if call.stealth:
            raise unavailable("stealth", NO_EVASION)
        if call.url is None and call.name is None:
            raise required("url", "open, unless it has a name")
        url = None if call.url is None else web_address(call.url)
        ttl, activity_ttl = lifetimes(call.ttl, call.activity_ttl, self._settings)
        request = await self._request(caller, call, ttl, activity_ttl)
        async with self._leases.reserve(caller, request.name) as place:
            session, made = await self._sessions.obtain(caller, request, any_kind=True)
            try:
                if url and not made:
                    await self._handoffs.require_none(session)
                where = await self._load(session, url, call, min(ttl, activity_ttl))
                lease = Lease.starting(session.id, session.project_id, ttl, activity_ttl)
                lease = dataclasses.replace(lease, key_id=place.key_id, name=session.name, url=where.url)
                if session.name is None and session.deadline:
                    lease = dataclasses.replace(lease, owned=True, expires_at=session.deadline)
                await self._leases.grant(place, lease)
            except BaseException:
                if made:
                    await self._sessions.release(session)
                raise
        if call.viewport and (size := session.spec.dimensions) != request.spec.dimensions:
            warnings.append(f"viewport was not applied: {session.name} is {size.width}x{size.height}.")
        return lease, where

    async def _request(
        self, caller: Caller, call: SessionCall, ttl: int, activity_ttl: int
    ) -> SessionRequest:
        dimensions = Dimensions(**call.viewport.model_dump()) if call.viewport else None
        usual = await self._profiles.defaults(caller, call.profile_id)
        spec = BrowserSpec(
            dimensions=dimensions or usual.dimensions or DESKTOP_DIMENSIONS,
            user_agent=usual.user_agent,
            credential_ids=tuple(dict.fromkeys(call.credential_ids)),
        )
        if call.name is None:
            options = Options(timeout_ms=ttl * 1000, inactivity_ms=activity_ttl * 1000)
            return SessionRequest(Face.TOOLS, spec, options, profile_id=call.profile_id)
        options = Options(on_crash="recover", idle=self._sessions.terms.idle)
        name = checked_name(call.name)
        return SessionRequest(Face.BROWSERS, spec, options, name=name, profile_id=call.profile_id)

    async def _load(self, session: Session, url: str | None, call: SessionCall, attend: int) -> Where:
        # With no URL, an empty wait finds out where the browser is.
        command = Act(
            actions=[Navigate(url=url) if url else Wait(duration=0)],
            timeout_ms=call.timeout,
            respect_robots=call.respect_robots,
            look_on_error=False,
            attend_seconds=attend,
        )
        acted = await self._sessions.perform(session, command)
        if url and (failed := first_failure(acted.outcomes)):
            raise as_refusal(failed, "url")
        return acted
