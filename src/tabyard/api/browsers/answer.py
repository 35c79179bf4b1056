"""Presents a session as the JSON that /v1/browsers answers."""

import functools
from dataclasses import dataclass
from datetime import datetime
from typing import Annotated, Literal

from fastapi import Depends
from pydantic import BaseModel, ConfigDict

from tabyard.accounts.callers import Caller, Scope
from tabyard.api.services import Served, Services
from tabyard.api.urls import PublicUrls, Urls
from tabyard.core.entries import ProfileMode
from tabyard.core.spec import Kind, ManagedProxy, Proxy, Rules
from tabyard.core.states import EndReason, State
from tabyard.sessions.access import Grant
from tabyard.sessions.model import Session

BrowserState = Literal["awake", "asleep", "hibernated", "stopped", "failed"]

_STATES: dict[State, BrowserState] = {
    State.AWAKE: "awake",
    State.ASLEEP: "asleep",
    State.HIBERNATED: "hibernated",
    State.ENDED: "stopped",
}


class Usage(BaseModel):
    awake_seconds: float
    proxy_bytes: int
    egress_bytes: int


class ProxyAnswer(BaseModel):
    url: str | None
    username: str | None = None
    ports: Literal["web", "all"] = "all"
    managed: bool = False

    @classmethod
    def of(cls, proxy: Proxy | ManagedProxy) -> "ProxyAnswer":
        if isinstance(proxy, ManagedProxy):
            return cls(url=None, managed=True)
        username = None if proxy.username is None else proxy.username.decode(errors="replace")
        return cls(url=proxy.address, username=username, ports=proxy.ports)


class BrowserAnswer(BaseModel):
    model_config = ConfigDict(use_attribute_docstrings=True)

    id: str
    name: str | None
    kind: Kind
    region: str
    state: BrowserState
    cdp_url: str | None = None
    """Null without the `url` scope, and once the browser has ended. So is `live_url`."""
    live_url: str | None = None
    sleep_after_seconds: int | None = None
    """The three idle settings are null for a session that /v1/sessions made."""
    connection_idle_seconds: int | None = None
    delete_after_idle_seconds: int | None = None
    metadata: dict[str, str]
    proxy: ProxyAnswer | None
    egress: Rules | None
    profile_id: str | None
    profile_mode: ProfileMode
    profile_sync: Literal["pending", "saved", "failed"] | None
    credential_ids: list[str]
    record: bool
    timeline: bool
    timeline_bodies: bool
    video: bool
    usage: Usage
    created_at: datetime
    last_active_at: datetime
    recovered_at: datetime | None
    """When it last went back to a checkpoint, after a crash."""
    warnings: list[str]
    """What its last save left out, and what could not be stored."""
    end_reason: EndReason | None


@dataclass(frozen=True)
class _Presenter:
    services: Services
    urls: PublicUrls

    def browser(self, caller: Caller, session: Session) -> BrowserAnswer:
        answer = self.without_addresses(session)
        return answer if session.state is State.ENDED else self.add_addresses(answer, caller, session)

    def without_addresses(self, session: Session) -> BrowserAnswer:
        failed = session.end_reason and session.end_reason.is_failure
        return BrowserAnswer(
            id=session.id,
            name=session.name,
            kind=session.spec.kind,
            region=self.services.settings.region,
            state="failed" if failed else _STATES[session.shown_state],
            **(session.options.idle.model_dump() if session.options.idle else {}),
            metadata=session.metadata,
            profile_id=session.profile.profile_id if session.profile else None,
            profile_mode=session.options.profile_mode,
            profile_sync=session.profile_sync,
            credential_ids=list(session.spec.credential_ids),
            record=session.spec.record,
            timeline=self.services.sessions.timelines.is_kept(session),
            timeline_bodies=session.spec.timeline_bodies,
            video=session.spec.video,
            proxy=session.spec.proxy and ProxyAnswer.of(session.spec.proxy),
            egress=session.spec.egress,
            usage=Usage(
                awake_seconds=session.duration_ms / 1000,
                proxy_bytes=session.proxy_bytes,
                egress_bytes=session.egress_bytes,
            ),
            created_at=session.created_at,
            last_active_at=session.last_active_at,
            recovered_at=session.recovered_at,
            warnings=session.shown_warnings,
            end_reason=session.end_reason,
        )

    def add_addresses(self, answer: BrowserAnswer, caller: Caller, session: Session) -> BrowserAnswer:
        if not caller.can(Scope.URL):
            return answer
        path = functools.partial(self.services.sessions.addresses.path, caller)
        view = Grant.CONTROL if session.options.interactive else Grant.WATCH
        cdp_url, live_url = self.urls.ws(path(session, Grant.CONNECT)), self.urls.http(path(session, view))
        shown = session.provider.control_url or session.provider.watch_url if session.provider else live_url
        return answer.model_copy(update={"cdp_url": cdp_url, "live_url": shown})


async def _presenter(services: Served, urls: Urls) -> _Presenter:
    return _Presenter(services, urls)


Presenter = Annotated[_Presenter, Depends(_presenter)]
