"""Presents a session as the JSON that Steel's SDKs expect."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from decimal import Decimal
from typing import Annotated, Any, Literal

from fastapi import Depends

from tabyard.accounts.callers import Caller, Scope
from tabyard.api.bodies import CamelAnswer
from tabyard.api.network import shown_bandwidth
from tabyard.api.services import Served, Services
from tabyard.api.urls import PublicUrls, Urls
from tabyard.core.entries import ProfileMode
from tabyard.core.spec import Dimensions, Kind, ManagedProxy, Rules
from tabyard.core.states import EndReason, State
from tabyard.sessions.access import Grant
from tabyard.sessions.model import LIVE, ProfileSync, Session
from tabyard.usage.meters import written

Status = Literal["live", "released", "failed", "hibernated"]


class ExtensionAnswer(CamelAnswer):
    kind: Kind
    region: str
    provider: str
    provider_kind: str
    provider_session_id: str | None
    billed_by: Literal["tabyard", "provider"]
    locale: str | None
    timezone: str | None
    metadata: dict[str, str]
    expires_at: datetime | None
    ended_at: datetime | None
    release_detail: str | None
    name: str | None
    on_inactive: Literal["release", "hibernate"]
    on_crash: Literal["end", "recover"]
    recovered_at: datetime | None
    profile_mode: ProfileMode
    profile_sync: ProfileSync | None
    warnings: list[str]
    record: bool
    timeline: bool
    timeline_bodies: bool
    video: bool
    credential_ids: list[str]
    egress: Rules | None
    egress_bytes: int
    cost: str
    """So far, as a decimal in the server's currency."""


class SessionAnswer(CamelAnswer):
    id: str
    project_id: str
    status: Status
    release_reason: EndReason | None
    created_at: datetime
    websocket_url: str
    debug_url: str
    session_viewer_url: str
    interactive_debug_url: str | None
    dimensions: Dimensions
    timeout: int
    """0 for a browser that /v1/browsers made, which has none."""
    hibernated_until: datetime | None
    recovered_at: datetime | None
    profile_id: str | None
    persist_profile: bool
    inactivity_timeout: int | None
    duration: int
    user_agent: str | None
    headless: bool
    fullscreen: bool
    namespace: str | None
    device_config: dict[str, str]
    debug_config: dict[str, bool]
    tabyard: ExtensionAnswer
    kuiper: ExtensionAnswer
    event_count: int = 0
    credits_used: int = 0
    proxy_bytes_used: int
    proxy_source: Literal["steel", "external"] | None
    """`steel` stands for the managed proxy."""
    block_ads: bool
    optimize_bandwidth: dict[str, Any]
    is_selenium: bool = False
    solve_captcha: bool = False


@dataclass(frozen=True)
class _Presenter:
    services: Services
    urls: PublicUrls

    def address(self, caller: Caller, session: Session, grant: Grant) -> str:
        """Empty without the `url` scope, since Steel's SDK needs a string."""
        if not caller.can(Scope.URL):
            return ""
        path = self.services.sessions.addresses.path(caller, session, grant)
        return self.urls.ws(path) if grant is Grant.CONNECT else self.urls.http(path)

    async def sessions(self, caller: Caller, sessions: Sequence[Session]) -> list[SessionAnswer]:
        ids = [session.id for session in sessions]
        costs = await self.services.usage.reports.session_costs(caller.organisation_id, ids)
        return [self._answer(caller, session, costs[session.id]) for session in sessions]

    async def session(self, caller: Caller, session: Session) -> SessionAnswer:
        return (await self.sessions(caller, [session]))[0]

    def new_session(self, caller: Caller, session: Session) -> SessionAnswer:
        """It has cost nothing yet, and asking the ledger would be a fifth of a create's queries."""
        return self._answer(caller, session, Decimal(0))

    def _answer(self, caller: Caller, session: Session, cost: Decimal) -> SessionAnswer:
        spec, options = session.spec, session.options
        viewer_url = self.address(caller, session, Grant.WATCH)
        control_url = self.address(caller, session, Grant.CONTROL) if options.interactive else ""
        if (place := session.provider) and caller.can(Scope.URL):
            ended = session.state is State.ENDED
            viewer_url, control_url = (
                "" if ended else link or "" for link in (place.watch_url, place.control_url)
            )
        extension = ExtensionAnswer(
            provider=place.name if place else "tabyard",
            provider_kind=place.kind if place else "tabyard",
            provider_session_id=place and place.session_id,
            billed_by="provider" if place else "tabyard",
            kind=spec.kind,
            region=self.services.settings.region,
            locale=spec.locale,
            timezone=spec.timezone,
            metadata=session.metadata,
            expires_at=session.deadline if session.state in LIVE else None,
            ended_at=session.ended_at,
            release_detail=session.end_detail,
            name=session.name,
            on_inactive=options.on_inactive,
            on_crash=options.on_crash,
            recovered_at=session.recovered_at,
            profile_mode=options.profile_mode,
            profile_sync=session.profile_sync,
            warnings=session.shown_warnings,
            record=spec.record,
            timeline=self.services.sessions.timelines.is_kept(session),
            timeline_bodies=spec.timeline_bodies,
            video=spec.video,
            credential_ids=list(spec.credential_ids),
            cost=written(cost),
            egress=spec.egress,
            egress_bytes=session.egress_bytes,
        )
        return SessionAnswer(
            id=session.id,
            project_id=session.project_id,
            status=_status(session),
            release_reason=session.end_reason,
            created_at=session.created_at,
            websocket_url=self.address(caller, session, Grant.CONNECT),
            debug_url=viewer_url,
            session_viewer_url=viewer_url,
            interactive_debug_url=control_url or None,
            dimensions=spec.dimensions,
            timeout=options.timeout_ms or 0,
            hibernated_until=None if session.state in LIVE else session.deadline,
            recovered_at=session.recovered_at,
            profile_id=session.profile.profile_id if session.profile else None,
            persist_profile=bool(session.profile and session.profile.saves_back),
            inactivity_timeout=options.inactivity_ms,
            duration=session.duration_ms,
            user_agent=session.user_agent,
            headless=spec.kind is not Kind.HEADFUL,
            fullscreen=options.fullscreen,
            namespace=options.namespace,
            device_config={"device": "mobile" if spec.mobile else "desktop"},
            debug_config={"interactive": options.interactive, "systemCursor": False},
            proxy_bytes_used=session.proxy_bytes,
            proxy_source=spec.proxy and ("steel" if isinstance(spec.proxy, ManagedProxy) else "external"),
            block_ads=spec.blocking.ads,
            optimize_bandwidth=shown_bandwidth(spec.blocking),
            is_selenium=session.options.is_selenium,
            tabyard=extension,
            kuiper=extension,
        )


async def _presenter(services: Served, urls: Urls) -> _Presenter:
    return _Presenter(services, urls)


Presenter = Annotated[_Presenter, Depends(_presenter)]


def _status(session: Session) -> Status:
    if session.end_reason:
        return "failed" if session.end_reason.is_failure else "released"
    return "hibernated" if session.shown_state is State.HIBERNATED else "live"
