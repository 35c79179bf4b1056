"""A project's sessions at a glance, and starting one."""

import asyncio
import contextlib
import dataclasses

from fastapi import Response
from pydantic import Field, TypeAdapter, ValidationError

from tabyard.accounts.providers import Choice
from tabyard.api.bodies import Body
from tabyard.console.guard import project_router
from tabyard.console.visits import AtDesk, Desk
from tabyard.core.actions import Navigate
from tabyard.core.errors import INVALID_REQUEST, NOT_AVAILABLE, TabyardError
from tabyard.core.fields import MetadataKey
from tabyard.core.providers import OWN_BROWSERS
from tabyard.core.spec import DESKTOP_DIMENSIONS, BrowserSpec
from tabyard.core.states import State
from tabyard.hosts.commands.agent import Act
from tabyard.hosts.commands.pages import ListPages, PageInfo
from tabyard.hosts.providers.catalog import ADAPTERS
from tabyard.page.navigation import web_address
from tabyard.sessions.model import UNENDED, Face, Options, Session, SessionFilter, SessionRequest
from tabyard.sessions.names import NAME_TAKEN, checked_name, is_id
from tabyard.tools.answers import first_failure
from tabyard.tools.errors import as_refusal

router = project_router()

_PAGE_SIZE = 24
_RECENTLY_ENDED = 8
_TITLES_SECONDS = 1
_LOAD_MS = 15_000
_PROVIDER_MINUTES = 30
_ENDED = frozenset({State.ENDED})
_STATES = {
    "active": SessionFilter(UNENDED),
    "awake": SessionFilter(frozenset({State.AWAKE})),
    "asleep": SessionFilter(frozenset({State.ASLEEP})),
    "hibernated": SessionFilter(frozenset({State.HIBERNATED})),
    "ended": SessionFilter(_ENDED),
    "failed": SessionFilter(_ENDED, failed=True),
}
_METADATA_KEY: TypeAdapter[str] = TypeAdapter(MetadataKey)


class NewBrowser(Body):
    name: str | None = None
    url: str | None = Field(None, max_length=8192)
    profile_id: str | None = Field(None, max_length=64)
    record: bool = False
    own_browser: bool = False
    """Even if the project's sessions run at a provider."""


@router.get("/browsers")
async def list_browsers(desk: AtDesk, state: str = "", q: str = "", cursor: str | None = None) -> Response:
    """With no state, the newest of those that are active and of those that have ended."""
    services, caller, q = desk.services, desk.caller, q.strip()
    if state and state not in _STATES:
        raise INVALID_REQUEST(f"state is one of {', '.join(_STATES)}.")
    if is_id(q):
        return desk.go(f"browsers/{q}")
    filters = {name: _narrowed(wanted, q) for name, wanted in _STATES.items()}
    counts = {name: await services.sessions.count(caller, wanted) for name, wanted in filters.items()}
    found = await services.sessions.page(caller, filters[state or "active"], cursor, _PAGE_SIZE + 1)
    shown = found[:_PAGE_SIZE]
    older = shown[-1].id if len(found) > _PAGE_SIZE else None
    shown.sort(key=lambda session: session.state is not State.AWAKE)
    if not state:
        shown += await services.sessions.page(caller, filters["ended"], None, _RECENTLY_ENDED)
    ids = [session.id for session in shown]
    tabs = await asyncio.gather(*(open_tabs(desk, session) for session in shown))
    return await desk.page(
        "browsers.html",
        "browsers",
        state=state,
        q=q,
        cursor=cursor,
        older=older,
        counts=counts,
        active=[session for session in shown if session.state is not State.ENDED],
        ended=[session for session in shown if session.state is State.ENDED],
        open_tabs=dict(zip(ids, tabs, strict=True)),
        costs=await services.usage.reports.session_costs(caller.organisation_id, ids),
        recorded=await services.recordings.recorded(ids),
        profiles=[each for each in await services.profiles.of_project(caller) if each.status == "READY"],
        chosen=await chosen_provider(desk),
        provider_keys=await services.providers.keys(caller, usable=True),
        provider_use=await services.usage.reports.on_providers(caller.project_id),
        provider_minutes=_PROVIDER_MINUTES,
        has_network_rules=bool((await services.accounts.projects.get(caller.project_id)).egress),
        adapters=ADAPTERS,
    )


@router.post("/browsers")
async def start_browser(desk: AtDesk) -> Response:
    return await start(desk, desk.visit.read(NewBrowser))


async def start(desk: Desk, asked: NewBrowser, *, persist_profile: bool = False) -> Response:
    """Start a browser, and hand the member its controls."""
    url = asked.url and web_address(asked.url)
    if not asked.own_browser and await chosen_provider(desk):
        session = await _start_at_provider(desk, asked)
    else:
        session = await _start_own(desk, asked, persist_profile=persist_profile)
    await desk.record("session.started", described(session))
    problem = await _load(desk, session, url) if url else None
    return desk.go(f"browsers/{session.id}", problem, control=1)


async def chosen_provider(desk: Desk) -> Choice | None:
    """None while the project's sessions run on our own browsers."""
    choice = await desk.services.providers.choice(desk.caller.project_id)
    return None if choice.provider in OWN_BROWSERS else choice


async def _start_at_provider(desk: Desk, asked: NewBrowser) -> Session:
    """It cannot sleep there, so a timeout bounds what a forgotten one costs."""
    if asked.name or asked.profile_id or asked.record:
        raise NOT_AVAILABLE(
            "This project's sessions run at a provider, and names, profiles and recordings need "
            "Tabyard's own browsers. Reload the page to choose those."
        )
    request = SessionRequest(Face.STEEL, BrowserSpec(), Options(timeout_ms=_PROVIDER_MINUTES * 60_000))
    return await desk.services.sessions.create(desk.caller, request)


async def _start_own(desk: Desk, asked: NewBrowser, *, persist_profile: bool) -> Session:
    """It sleeps when it is left alone."""
    sessions = desk.services.sessions
    usual = await desk.services.profiles.defaults(desk.caller, asked.profile_id)
    spec = BrowserSpec(
        dimensions=usual.dimensions or DESKTOP_DIMENSIONS, user_agent=usual.user_agent, record=asked.record
    )
    request = SessionRequest(
        Face.BROWSERS,
        spec,
        Options(on_crash="recover", idle=sessions.terms.idle),
        name=asked.name and checked_name(asked.name.strip()),
        profile_id=asked.profile_id,
        persist_profile=persist_profile,
        own_browser=True,
    )
    # Obtaining a name that is in use would take its tab away from whoever has it.
    if request.name and await sessions.count(desk.caller, SessionFilter(UNENDED, name=request.name)):
        raise NAME_TAKEN(f"This project already has a browser named {request.name}.", param="name")
    session, _ = await sessions.obtain(desk.caller, request, any_kind=True)
    return session


def can_glance_at(session: Session) -> bool:
    """Looking must not wake a browser or keep it awake, and a provider would count it as activity."""
    return session.state is State.AWAKE and not session.provider


async def open_tabs(desk: Desk, session: Session) -> list[PageInfo]:
    """Nothing, for a browser that must be left alone or is slow to say."""
    if can_glance_at(session):
        with contextlib.suppress(TabyardError, TimeoutError):
            async with asyncio.timeout(_TITLES_SECONDS):
                return await desk.services.sessions.perform(session, ListPages())
    return []


def described(session: Session) -> str:
    return f"{session.name} ({session.id})" if session.name else session.id


async def _load(desk: Desk, session: Session, url: str) -> str | None:
    """Says what went wrong, if anything did."""
    command = Act(
        actions=[Navigate(url=url)],
        timeout_ms=_LOAD_MS,
        respect_robots=False,
        look_on_error=False,
        attend_seconds=0,
    )
    failed = first_failure((await desk.services.sessions.perform(session, command)).outcomes)
    return as_refusal(failed, "url").message if failed else None


def _narrowed(wanted: SessionFilter, search: str) -> SessionFilter:
    """A search is `key=value` of the metadata, or else a name."""
    key, is_pair, value = search.partition("=")
    if is_pair:
        with contextlib.suppress(ValidationError):
            return dataclasses.replace(
                wanted, metadata={_METADATA_KEY.validate_python(key.strip()): value.strip()}
            )
    return dataclasses.replace(wanted, name=search or None)
