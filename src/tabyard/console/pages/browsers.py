"""The dashboard's list of a project's sessions, and the form that starts one."""

import asyncio
import contextlib
import dataclasses
from typing import Annotated

from fastapi import Query, Response
from pydantic import Field, TypeAdapter, ValidationError

from tabyard.accounts.providers import Choice
from tabyard.api.bodies import Body
from tabyard.console.formats import described
from tabyard.console.guard import project_router
from tabyard.console.requests import AdminInProject, InProject, ProjectRequest
from tabyard.core.actions import Navigate
from tabyard.core.entries import ProfileMode
from tabyard.core.errors import INVALID_REQUEST, NOT_AVAILABLE, TabyardError
from tabyard.core.fields import MetadataKey
from tabyard.core.providers import OWN_BROWSERS
from tabyard.core.spec import BrowserSpec
from tabyard.core.states import State
from tabyard.core.timeline import Actor
from tabyard.hosts.commands.agent import Act
from tabyard.hosts.commands.pages import ListPages, PageInfo
from tabyard.hosts.providers.catalog import ADAPTERS
from tabyard.page.navigation import web_address
from tabyard.sessions.model import (
    OPENED_BY_PERSON,
    UNENDED,
    Api,
    Options,
    Session,
    SessionFilter,
    SessionRequest,
)
from tabyard.sessions.requests import NAME_TAKEN, checked_name, is_id
from tabyard.sessions.search import LATEST
from tabyard.tools.answers import first_failure
from tabyard.tools.errors import as_refusal

router = project_router()

_PAGE_SIZE = 24
_RECENTLY_ENDED = 8
_TITLES_SECONDS = 1
_LOAD_MS = 15_000
_PROVIDER_MINUTES = 30
_LONGEST_SEARCH = 200
_ENDED = frozenset({State.ENDED})
_STATES = {
    "active": SessionFilter(UNENDED),
    "awake": SessionFilter(frozenset({State.AWAKE})),
    "asleep": SessionFilter(frozenset({State.ASLEEP})),
    "hibernated": SessionFilter(frozenset({State.HIBERNATED})),
    "ended": SessionFilter(_ENDED, by_end=True),
    "failed": SessionFilter(_ENDED, failed=True, by_end=True),
}
_METADATA_KEY: TypeAdapter[str] = TypeAdapter(MetadataKey)


class NewBrowser(Body):
    name: str | None = None
    url: str | None = Field(None, max_length=8192)
    profile_id: str | None = Field(None, max_length=64)
    profile_mode: ProfileMode = "default"
    record: bool | None = None
    video: bool = False
    extension_ids: list[str] = Field([])
    own_browser: bool = False
    """Even if the project's sessions run at a provider."""


class RecordingChoice(Body):
    record: bool


@router.get("/browsers")
async def list_browsers(
    request: InProject,
    state: str = "",
    q: Annotated[str, Query(max_length=_LONGEST_SEARCH)] = "",
    cursor: str | None = None,
) -> Response:
    """Lists the project's sessions.

    With no state, it lists the newest of those that are active and of those that have ended.
    """
    services, caller, q = request.services, request.caller, q.strip()
    if state not in ("", "waiting", *_STATES):
        raise INVALID_REQUEST("The list of browsers has no such filter.")
    searched, is_whole = await _search(request, q)
    if is_id(q) and q.lower() in (searched.ids or ()):
        return request.go(f"browsers/{q}")
    filters = {
        name: dataclasses.replace(wanted, ids=searched.ids, metadata=searched.metadata)
        for name, wanted in _STATES.items()
    }
    waiting = await services.handoffs.waiting_in(caller.project_id)
    if waiting or state == "waiting":
        ids = waiting if searched.ids is None else waiting & searched.ids
        filters = {"waiting": dataclasses.replace(filters["active"], ids=ids)} | filters
    counts = {name: await services.sessions.count(caller, wanted) for name, wanted in filters.items()}
    found = await services.sessions.page(caller, filters[state or "active"], cursor, _PAGE_SIZE + 1)
    shown = found[:_PAGE_SIZE]
    older = shown[-1].id if len(found) > _PAGE_SIZE else None
    shown.sort(key=lambda session: (session.id not in waiting, session.state is not State.AWAKE))
    if not state:
        shown += await services.sessions.page(caller, filters["ended"], None, _RECENTLY_ENDED)
    project = await services.accounts.projects.get(caller.project_id)
    shown_ids = [session.id for session in shown]
    tabs = await asyncio.gather(*(open_tabs(request, session) for session in shown))
    return await request.page(
        "browsers.html",
        "browsers",
        state=state,
        q=q,
        cursor=cursor,
        older=older,
        counts=counts,
        waiting=waiting,
        longest_search=_LONGEST_SEARCH,
        searched_only=None if is_whole else LATEST,
        extensions=await services.extensions.of(caller.project_id),
        active=[session for session in shown if session.state is not State.ENDED],
        ended=[session for session in shown if session.state is State.ENDED],
        open_tabs=dict(zip(shown_ids, tabs, strict=True)),
        costs=await services.usage.reports.session_costs(caller.organisation_id, shown_ids),
        recorded=await services.recordings.recorded(shown_ids),
        profiles=[each for each in await services.profiles.of_project(caller) if each.status == "READY"],
        chosen=await chosen_provider(request),
        provider_keys=await services.providers.keys(caller, usable=True),
        provider_use=await services.usage.reports.on_providers(caller.project_id),
        provider_minutes=_PROVIDER_MINUTES,
        has_network_rules=bool(project.egress),
        records=project.record,
        adapters=ADAPTERS,
    )


@router.get("/connect")
async def connect_page(request: InProject) -> Response:
    return await request.page("connect.html", "browsers")


@router.post("/browsers")
async def start_browser(request: InProject) -> Response:
    extension_ids = request.dashboard.form.getlist("extension_ids")
    return await start(request, request.dashboard.read(NewBrowser, extension_ids=extension_ids))


@router.post("/recording")
async def choose_recording(request: AdminInProject) -> Response:
    record = request.dashboard.read(RecordingChoice).record
    await request.services.accounts.projects.change(request.caller, request.caller.project_id, record=record)
    return request.go(
        "browsers", f"New sessions are recorded {'by default' if record else 'only on request'}."
    )


async def start(request: ProjectRequest, asked: NewBrowser, *, persist_profile: bool = False) -> Response:
    """Start a browser, and hand the member its controls."""
    url = asked.url and web_address(asked.url)
    if not asked.own_browser and await chosen_provider(request):
        session = await _start_at_provider(request, asked)
    else:
        session = await _start_own(request, asked, persist_profile=persist_profile)
    await request.record("session.started", described(session))
    problem = await _load(request, session, url) if url else None
    return request.go(f"browsers/{session.id}", problem, control=1)


async def chosen_provider(request: ProjectRequest) -> Choice | None:
    """The provider that the project has chosen. None while the project's sessions run on our own browsers."""
    choice = await request.services.providers.choice(request.caller.project_id)
    return None if choice.provider in OWN_BROWSERS else choice


async def _start_at_provider(request: ProjectRequest, asked: NewBrowser) -> Session:
    """It cannot sleep there, so a timeout bounds what a forgotten one costs."""
    if asked.name or asked.profile_id or asked.record or asked.video or asked.extension_ids:
        raise NOT_AVAILABLE(
            "This project's sessions run at a provider, and names, profiles, extensions, recordings and "
            "videos need Tabyard's own browsers. Reload the page to choose those."
        )
    session_request = SessionRequest(Api.STEEL, BrowserSpec(), Options(timeout_ms=_PROVIDER_MINUTES * 60_000))
    return await request.services.sessions.create(request.caller, session_request)


async def _start_own(request: ProjectRequest, asked: NewBrowser, *, persist_profile: bool) -> Session:
    """It sleeps when it is left alone."""
    sessions = request.services.sessions
    extension_ids = await request.services.extensions.chosen(request.caller.project_id, asked.extension_ids)
    spec = await sessions.build_spec(
        request.caller, asked.profile_id, record=asked.record, video=asked.video, extension_ids=extension_ids
    )
    session_request = SessionRequest(
        Api.BROWSERS,
        spec,
        Options(on_crash="recover", idle=sessions.limits.idle, profile_mode=asked.profile_mode),
        name=asked.name and checked_name(asked.name.strip()),
        profile_id=asked.profile_id,
        metadata=dict(OPENED_BY_PERSON) if asked.profile_id else {},
        persist_profile=persist_profile,
        own_browser=True,
    )
    # Getting a name that is in use would take its tab away from whoever has it.
    if session_request.name and await sessions.count(
        request.caller, SessionFilter(UNENDED, name=session_request.name)
    ):
        raise NAME_TAKEN(f"This project already has a browser named {session_request.name}.", param="name")
    session, _ = await sessions.get_or_create(request.caller, session_request, any_kind=True)
    return session


def can_glance_at(session: Session) -> bool:
    """Looking must not wake a browser or keep it awake, and a provider would count it as activity."""
    return session.state is State.AWAKE and not session.provider


async def open_tabs(request: ProjectRequest, session: Session) -> list[PageInfo]:
    """Lists a session's open tabs. It lists none for a browser that must be left alone or is slow to say."""
    if can_glance_at(session):
        with contextlib.suppress(TabyardError, TimeoutError):
            async with asyncio.timeout(_TITLES_SECONDS):
                return await request.services.sessions.perform(session, ListPages())
    return []


async def _load(request: ProjectRequest, session: Session, url: str) -> str | None:
    """Says what went wrong, if anything did."""
    command = Act(
        actions=[Navigate(url=url)],
        timeout_ms=_LOAD_MS,
        respect_robots=False,
        look_on_error=False,
        dialog_seconds=0,
        sent_by=Actor.PERSON,
    )
    try:
        failed = first_failure((await request.services.sessions.perform(session, command)).outcomes)
    except TabyardError as error:  # An error page would have the member start a second browser.
        return error.message
    return as_refusal(failed, "url").message if failed else None


async def _search(request: ProjectRequest, text: str) -> tuple[SessionFilter, bool]:
    """What a search leaves, and whether it saw every session. A whole pair of metadata finds only itself."""
    if not text:
        return SessionFilter(), True
    sessions, caller = request.services.sessions, request.caller
    key, is_pair, value = text.partition("=")
    with contextlib.suppress(ValidationError):
        exact = SessionFilter(metadata={_METADATA_KEY.validate_python(key.strip()): value.strip()})
        if is_pair and await sessions.page(caller, exact, None, 1):
            return exact, True
    awake = await sessions.page(caller, _STATES["awake"], None, LATEST)
    tabs = await asyncio.gather(*(open_tabs(request, session) for session in awake))
    showing = {
        session.id: " ".join(f"{tab.title} {tab.url}" for tab in own)
        for session, own in zip(awake, tabs, strict=True)
    }
    found = await request.services.search.find(caller.project_id, text, showing)
    return SessionFilter(ids=found.ids), found.is_whole
