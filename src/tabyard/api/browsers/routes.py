"""Routes that make, list, read, change, put to sleep and stop browsers."""

import dataclasses
from typing import Annotated
from urllib.parse import urlsplit

from fastapi import APIRouter, Header, Path, Query, Request, Response
from pydantic import BaseModel

from tabyard.accounts.callers import Caller
from tabyard.api.auth import Reader, Writer
from tabyard.api.browsers.answer import BrowserAnswer, BrowserState, Presenter
from tabyard.api.browsers.request import BrowserChanges, NewBrowser, RuleChanges, get_or_create_browser
from tabyard.api.filters import MetadataFilter
from tabyard.api.hangup import unless_hung_up
from tabyard.api.services import Served, Services
from tabyard.core.errors import NOT_FOUND
from tabyard.core.logs import log_about
from tabyard.core.states import State
from tabyard.sessions.idempotency import Answer
from tabyard.sessions.model import UNENDED, Session, SessionFilter
from tabyard.sessions.requests import is_id

router = APIRouter(prefix="/v1/browsers", tags=["Named browsers"])
sandboxes = APIRouter(prefix="/v1/sandboxes", tags=["Named browsers"])

Reference = Annotated[str, Path(description="A session's ID, or the name of a browser that has not ended.")]

_UNENDED = SessionFilter(UNENDED)
_FILTERS: dict[BrowserState | None, SessionFilter] = {
    None: _UNENDED,
    "awake": SessionFilter(frozenset({State.AWAKE})),
    "asleep": SessionFilter(frozenset({State.ASLEEP})),
    "hibernated": SessionFilter(frozenset({State.HIBERNATED})),
    "stopped": SessionFilter(frozenset({State.ENDED}), failed=False),
    "failed": SessionFilter(frozenset({State.ENDED}), failed=True),
}


class BrowserList(BaseModel):
    data: list[BrowserAnswer]
    next_cursor: str | None


class _FirstAnswer(BaseModel):
    """What an Idempotency-Key remembers. The addresses are derived again for whoever replays it."""

    made: bool
    browser: BrowserAnswer
    link_salt: str


@router.post(
    "", status_code=201, responses={200: {"model": BrowserAnswer, "description": "The name was known."}}
)
async def create_browser(
    body: NewBrowser,
    request: Request,
    response: Response,
    caller: Writer,
    services: Served,
    present: Presenter,
    key: Annotated[str | None, Header(alias="Idempotency-Key", min_length=1, max_length=255)] = None,
) -> BrowserAnswer:
    """Start a browser or, if the project has one of this name, wake that one and answer it."""

    async def answer_first() -> Answer:
        session, made = await get_or_create_browser(body, caller, services)
        first = _FirstAnswer(
            made=made, browser=present.without_addresses(session), link_salt=session.link_salt
        )
        return Answer(first.model_dump_json().encode(), session.id)

    if key is None:
        session, made = await unless_hung_up(request, get_or_create_browser(body, caller, services))
        browser = present.browser(caller, session)
    else:
        # This goes on if the caller hangs up, since the key says that it will be back for the answer.
        asked = body.model_dump(mode="json", exclude_unset=True)
        remembered = await services.idempotency.once(caller.project_id, key, asked, answer_first)
        first = _FirstAnswer.model_validate_json(remembered)
        session = await services.sessions.get(caller, first.browser.id)
        as_it_was = dataclasses.replace(session, link_salt=first.link_salt)
        made, browser = first.made, present.add_addresses(first.browser, caller, as_it_was)
    response.status_code = 201 if made else 200
    response.headers["location"] = urlsplit(present.urls.http(f"{router.prefix}/{browser.id}")).path
    return browser


@router.get("")
async def list_browsers(
    caller: Reader,
    services: Served,
    present: Presenter,
    metadata: MetadataFilter,
    state: Annotated[BrowserState | None, Query(description="By default, all that have not ended.")] = None,
    name: str | None = None,
    limit: Annotated[int, Query(ge=1, le=100)] = 50,
    cursor: str | None = None,
) -> BrowserList:
    """The project's sessions, whichever route made them, newest first. `metadata[KEY]=VALUE` filters too."""
    wanted = dataclasses.replace(_FILTERS[state], name=name, metadata=metadata)
    found = await services.sessions.page(caller, wanted, cursor, limit + 1, "cursor")
    return BrowserList(
        data=[present.browser(caller, session) for session in found[:limit]],
        next_cursor=found[limit - 1].id if len(found) > limit else None,
    )


@router.get("/{browser}")
async def get_browser(
    browser: Reference, caller: Reader, services: Served, present: Presenter
) -> BrowserAnswer:
    """Reading a browser does not wake it."""
    return present.browser(caller, await services.sessions.counted(await _find(browser, caller, services)))


@router.patch("/{browser}")
async def change_browser(
    browser: Reference, body: BrowserChanges, caller: Writer, services: Served, present: Presenter
) -> BrowserAnswer:
    """Change the fields that are sent, without waking the browser."""
    changed = await services.sessions.update(
        caller,
        await _find(browser, caller, services),
        idle=body.idle_changes(services.sessions.limits.idle),
        metadata=body.metadata if "metadata" in body.model_fields_set else None,
        spec=await body.spec_changes(caller, services),
    )
    return present.browser(caller, changed)


@sandboxes.patch("/{browser}")
async def change_browser_rules(
    browser: Reference, body: RuleChanges, caller: Writer, services: Served, present: Presenter
) -> BrowserAnswer:
    """The same as `PATCH /v1/browsers/{browser}`, for `egress` alone."""
    session, spec = await _find(browser, caller, services), await body.spec_changes(caller, services)
    return present.browser(
        caller, await services.sessions.update(caller, session, idle={}, metadata=None, spec=spec)
    )


@router.delete("/{browser}")
async def stop_browser(
    browser: Reference, caller: Writer, services: Served, present: Presenter, save_profile: bool = True
) -> BrowserAnswer:
    """End the session, delete its saved state and free its name. `save_profile=false` skips its last save."""
    session = await _find(browser, caller, services)
    return present.browser(caller, await services.sessions.release(session, save_profile=save_profile))


@router.post("/{browser}/sleep")
async def sleep_browser(
    browser: Reference, caller: Writer, services: Served, present: Presenter
) -> BrowserAnswer:
    """Freeze the browser now. Its connections stay open, and the next message on one wakes it."""
    session = await _find(browser, caller, services)
    return present.browser(caller, await services.sessions.sleep(session))


@router.post("/{browser}/rotate-url")
async def rotate_browser_url(
    browser: Reference, caller: Writer, services: Served, present: Presenter
) -> BrowserAnswer:
    """Replace the browser's addresses, and end the connections that the old ones let in."""
    session = await _find(browser, caller, services)
    rotated = await services.sessions.rotate(session)
    await services.accounts.audit.record(caller, "session.links_replaced", session.id)
    return present.browser(caller, rotated)


async def _find(reference: str, caller: Caller, services: Services) -> Session:
    if is_id(reference):
        return await services.sessions.get(caller, reference)
    if named := await services.sessions.page(caller, dataclasses.replace(_UNENDED, name=reference), None, 1):
        log_about(session=named[0].id)
        return named[0]
    raise NOT_FOUND(f"This project has no browser named {reference[:64]}.")
