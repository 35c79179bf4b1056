"""Implements browser_session, the tool that keeps a page open between calls."""

import dataclasses

from tabyard.accounts.callers import Caller, Scope
from tabyard.core.actions import Action, Navigate, Screenshot, View, Wait
from tabyard.core.effects import unrepeatable
from tabyard.core.errors import NOT_FOUND, ErrorCode, TabyardError
from tabyard.core.ids import now
from tabyard.core.settings import Settings
from tabyard.core.spec import Dimensions
from tabyard.core.states import State
from tabyard.core.timeline import TOOL_CALLER
from tabyard.hosts.commands.agent import Act, Leave, Look, Read
from tabyard.page.agent.replies import Acted
from tabyard.page.navigation import web_address
from tabyard.sessions.handoffs import Handoff, Handoffs
from tabyard.sessions.model import Api, Clock, Options, Session, SessionRequest
from tabyard.sessions.requests import checked_name
from tabyard.sessions.saving import profile_warnings
from tabyard.sessions.service import Sessions
from tabyard.tools.answers import (
    LINK,
    NO_LINK,
    Data,
    action_report,
    epoch_ms,
    first_failure,
    http_error,
    present,
    verdict,
    warnings_of,
    was_refused,
    written,
)
from tabyard.tools.call_events import CallEvent
from tabyard.tools.content import Wanted, extraction_method
from tabyard.tools.digest import read_timeline
from tabyard.tools.errors import SESSION_NOT_FOUND, as_refusal, status_and_code
from tabyard.tools.files import InlineFiles
from tabyard.tools.leases import Lease, Leases
from tabyard.tools.limits import check_actions, lifetimes
from tabyard.tools.requests import (
    NO_EVASION,
    Operation,
    PageRequest,
    SessionCall,
    refuse_others,
    required,
    unavailable,
)

_ALWAYS = {"operation", "timeout", *PageRequest.model_fields}
_BROWSER = {
    "profile_id",
    "profile_mode",
    "credential_ids",
    "viewport",
    "stealth",
    "record",
    "timeline",
    "timeline_bodies",
    "video",
}
_PICTURE = {"selector", "full_page", "format", "quality", "fit", "refs"}
_SHAPE = set(View.model_fields) - {"cursor"}
_TAKES: dict[Operation, set[str]] = {
    "open": {"url", "name", "ttl", "activity_ttl", "snapshot", *_BROWSER},
    "snapshot": {"session_id", *View.model_fields},
    "act": {"session_id", "actions", "continue_on_error", "snapshot", "files"},
    "read": {"session_id", "formats", "only_main_content"},
    "screenshot": {"session_id", *_PICTURE},
    "download": {"session_id", "file"},
    "close": {"session_id"},
    "list": set(),
    "handoff": {"session_id", "reason", "expires_in"},
    "wait_handoff": {"session_id"},
    "cancel_handoff": {"session_id"},
    "timeline": {"session_id", "level", "kinds", "query", "cursor"},
}

NO_HANDOFF = ErrorCode("no_handoff", 409, "The session has not been handed to a person.")


class Opener:
    """Gives the tools a session: a new one of their own, or a named browser."""

    def __init__(self, sessions: Sessions, leases: Leases, handoffs: Handoffs, settings: Settings) -> None:
        self._sessions = sessions
        self._leases = leases
        self._handoffs = handoffs
        self._settings = settings

    async def open(self, caller: Caller, call: SessionCall, event: CallEvent, warnings: list[str]) -> Data:
        """If the page cannot be loaded, a session that was made for it is ended again."""
        if call.stealth:
            raise unavailable("stealth", NO_EVASION)
        if call.url is None and call.name is None:
            raise required("url", "open, unless it has a name")
        url = None if call.url is None else web_address(call.url)
        ttl, activity_ttl = lifetimes(call.ttl, call.activity_ttl, self._settings)
        request = await self._request(caller, call, ttl, activity_ttl)
        async with self._leases.reserve(caller, request.name) as place:
            session, made = await self._sessions.get_or_create(caller, request, any_kind=True)
            try:
                if url and not made:
                    await self._handoffs.require_none(session)
                loading = self._load(session, url, call, min(ttl, activity_ttl))
                where = await (unrepeatable(loading) if url else loading)
                lease = Lease.starting(session.id, session.project_id, ttl, activity_ttl)
                lease = dataclasses.replace(lease, key_id=place.key_id, name=session.name, url=where.url)
                if session.name is None and session.deadline:
                    lease = dataclasses.replace(lease, owned=True, expires_at=session.deadline)
                await self._leases.grant(place, lease)
            except BaseException as error:
                if isinstance(error, TabyardError) and self._sessions.timelines.is_kept(session):
                    event.refused(session, error, status_and_code(error)[1])
                    error.message += f" See the timeline of session {session.id}."
                if made:
                    await self._sessions.release(session, save_profile=False)
                raise
        if call.viewport and (size := session.spec.dimensions) != request.spec.dimensions:
            warnings.append(f"viewport was not applied: {session.name} is {size.width}x{size.height}.")
        errors = (where.outcomes[0].result or {}).get("errors")
        data = _described(lease) | present(title=where.title, httpStatus=where.http_status, errors=errors)
        if url and (refusal := http_error(where)):
            data |= {"success": False, "error": refusal, "code": "TARGET_HTTP_ERROR"}
        event.answered(session, call, data)
        return data

    async def _request(
        self, caller: Caller, call: SessionCall, ttl: int, activity_ttl: int
    ) -> SessionRequest:
        dimensions = Dimensions(**call.viewport.model_dump()) if call.viewport else None
        spec = await self._sessions.build_spec(
            caller,
            call.profile_id,
            dimensions=dimensions,
            credential_ids=call.credential_ids,
            record=call.record,
            timeline=call.timeline,
            timeline_bodies=call.timeline_bodies,
            video=call.video,
        )
        if call.name is None:
            options = Options(
                timeout_ms=ttl * 1000, inactivity_ms=activity_ttl * 1000, profile_mode=call.profile_mode
            )
            return SessionRequest(Api.TOOLS, spec, options, profile_id=call.profile_id)
        options = Options(on_crash="recover", idle=self._sessions.limits.idle, profile_mode=call.profile_mode)
        name = checked_name(call.name)
        return SessionRequest(Api.BROWSERS, spec, options, name=name, profile_id=call.profile_id)

    async def _load(self, session: Session, url: str | None, call: SessionCall, dialog_seconds: int) -> Acted:
        # With no URL, an empty wait finds out where the browser is.
        command = Act(
            actions=[Navigate(url=url) if url else Wait(duration=0)],
            timeout_ms=call.timeout,
            respect_robots=call.respect_robots,
            look_on_error=False,
            dialog_seconds=dialog_seconds,
            sent_by=TOOL_CALLER.get(),
        )
        acted = await self._sessions.perform(session, command)
        if url and (failed := first_failure(acted.outcomes)):
            raise as_refusal(failed, "url")
        return acted


class BrowserSessions:
    def __init__(
        self,
        sessions: Sessions,
        opener: Opener,
        leases: Leases,
        handoffs: Handoffs,
        files: InlineFiles,
        settings: Settings,
    ) -> None:
        self._files = files
        self._sessions = sessions
        self._opener = opener
        self._leases = leases
        self._handoffs = handoffs
        self._settings = settings

    async def run(self, caller: Caller, call: SessionCall, event: CallEvent, warnings: list[str]) -> Data:
        shaping = _SHAPE if call.snapshot else set()
        refuse_others(call, call.operation, _ALWAYS | _TAKES[call.operation] | shaping)
        match call.operation:
            case "open":
                data = await self._opener.open(caller, call, event, warnings)
            case "list":
                data = await self._list(caller)
            case "timeline":
                session = await self._session(caller, call, even_ended=True)
                data = await read_timeline(self._sessions.timelines, session, call, warnings)
            case "download":
                session = await self._session(caller, call, even_ended=True)
                data = await self._files.fetch(session, call, warnings)
                if not _is_over(session):
                    event.answered(session, call, data)
            case "close":
                session = await self._session(caller, call)
                event.answered(session, call, {})  # First, since whoever follows it stops at the end.
                data = await self._close(session, warnings)
            case "handoff" | "wait_handoff" | "cancel_handoff":
                session = await self._session(caller, call)
                event.answered(session, call, data := await self._hand_over(caller, session, call, warnings))
            case _:
                session = await self._session(caller, call)
                event.answered(session, call, data := await self._use(session, call, warnings))
                warnings += data.pop("warnings", ())
        # A refused action has come with a snapshot already, if the page could give one.
        if call.snapshot and not was_refused(data):
            data |= await self._look_after(caller, data["sessionId"], call)
        return {"success": True, "operation": call.operation} | data

    async def _look_after(self, caller: Caller, session_id: str, call: SessionCall) -> Data:
        """The call has had its effect by now, so a page that cannot be looked at must not hide that."""
        try:
            session = await self._sessions.get(caller, session_id)
            url, data = await self._look(session, await self._leases.attach(session), call)
        except TabyardError as error:
            return {"snapshotError": {"code": status_and_code(error)[1], "message": error.message}}
        return data | {"url": url, "title": data["snapshot"]["title"]}

    async def _list(self, caller: Caller) -> Data:
        listed = [
            _described(lease)
            | {"createdAt": epoch_ms(lease.created_at), "lastUsedAt": epoch_ms(lease.last_used_at)}
            for lease in await self._leases.of_project(caller.project_id)
        ]
        return {"count": len(listed), "sessions": listed}

    async def _hand_over(
        self, caller: Caller, session: Session, call: SessionCall, warnings: list[str]
    ) -> Data:
        lease = await self._leases.attach(session)
        if call.operation == "handoff":
            data = await _begin_handoff(self._handoffs, caller, session, call, warnings)
        else:
            data = await _wait_or_cancel(self._handoffs, session, call)
        # The person may have gone anywhere, so the address that the lease remembers is left out.
        described = _described(await self._leases.touch(lease, lease.url or ""))
        return {name: value for name, value in described.items() if name != "url"} | data

    async def _close(self, session: Session, warnings: list[str]) -> Data:
        if handoff := await self._handoffs.current(session):
            await self._handoffs.cancel(handoff)
        lease = await self._leases.find(session)
        owned = lease is not None and lease.owned
        if owned:
            warnings += profile_warnings(await self._sessions.release(session))
        else:
            await self._sessions.perform_if_live(session, Leave())
        await self._leases.drop(session.id)
        return {"sessionId": session.id, "closed": True, "detached": not owned}

    async def _use(self, session: Session, call: SessionCall, warnings: list[str]) -> Data:
        if call.operation == "act":
            check_actions(call.actions, self._settings)
            await self._handoffs.require_none(session)
        if call.files:
            await self._files.store(session, call.files, warnings)
        lease = await self._leases.attach(session)
        work = {"snapshot": self._look, "act": self._act, "read": self._read, "screenshot": self._photograph}
        url, data = await work[call.operation](session, lease, call)
        return _described(await self._leases.touch(lease, url)) | data

    async def _look(self, session: Session, lease: Lease, call: SessionCall) -> tuple[str, Data]:
        command = Look(view=call.view(), dialog_seconds=lease.dialog_seconds)
        snapshot = await self._sessions.perform(session, command)
        return snapshot.url, {"snapshot": written(snapshot)}

    async def _act(self, session: Session, lease: Lease, call: SessionCall) -> tuple[str, Data]:
        acted = await unrepeatable(self._perform(session, lease, call, call.timed_actions()))
        return acted.url, {"title": acted.title} | action_report(acted, len(call.actions))

    async def _read(self, session: Session, lease: Lease, call: SessionCall) -> tuple[str, Data]:
        wanted = Wanted(call.formats, call.only_main_content)
        command = Read(formats=wanted.sources, dialog_seconds=lease.dialog_seconds)
        page = await self._sessions.perform(session, command)
        return page.url, present(
            title=page.title,
            extractionMethod=extraction_method(page),
            httpStatus=page.http_status,
            content=await wanted.of(page),
            warnings=page.reading.warnings,
        )

    async def _photograph(self, session: Session, lease: Lease, call: SessionCall) -> tuple[str, Data]:
        acted = await self._perform(session, lease, call, [Screenshot(**call.model_dump(include=_PICTURE))])
        picture = written(acted.screenshots[0]) if acted.screenshots else None
        return acted.url, verdict(acted) | present(screenshot=picture, warnings=warnings_of(acted))

    async def _perform(
        self, session: Session, lease: Lease, call: SessionCall, actions: list[Action]
    ) -> Acted:
        command = Act(
            actions=actions,
            continue_on_error=call.continue_on_error,
            timeout_ms=call.timeout,
            respect_robots=call.respect_robots,
            dialog_seconds=lease.dialog_seconds,
            sent_by=TOOL_CALLER.get(),
        )
        return await self._sessions.perform(session, command)

    async def _session(self, caller: Caller, call: SessionCall, *, even_ended: bool = False) -> Session:
        if not call.session_id:
            raise required("session_id", call.operation)
        why = "There is no such session, or it has ended."
        try:
            session = await self._sessions.get(caller, call.session_id)
            if even_ended or not _is_over(session):
                return session
            if session.end_detail:
                why = f"The session has ended. {session.end_detail}"
        except TabyardError as error:
            if error.kind is not NOT_FOUND:
                raise
        raise SESSION_NOT_FOUND(f"{why} Open a new one.", param="session_id")


async def _begin_handoff(
    handoffs: Handoffs, caller: Caller, session: Session, call: SessionCall, warnings: list[str]
) -> Data:
    if not (reason := (call.reason or "").strip()):
        raise required("reason", "handoff")
    handoff = await handoffs.begin(session, reason, call.expires_in)
    if Scope.URL in caller.scopes:
        return _handoff_fields(handoff) | {LINK: handoffs.bare_path(session, handoff)}
    warnings.append(NO_LINK)
    return _handoff_fields(handoff) | {LINK: None}


async def _wait_or_cancel(handoffs: Handoffs, session: Session, call: SessionCall) -> Data:
    if (handoff := await handoffs.latest(session)) is None:
        raise NO_HANDOFF("This session has had no handoff. Begin one with the handoff operation.")
    if call.operation == "wait_handoff":
        return _handoff_fields(await handoffs.wait(handoff, call.timeout / 1000))
    await handoffs.cancel(handoff)
    return _handoff_fields(await handoffs.wait(handoff, 0))


def _handoff_fields(handoff: Handoff) -> Data:
    return {"handoffState": handoff.state.value, "handoffExpiresAt": epoch_ms(handoff.expires_at)}


def _is_over(session: Session) -> bool:
    # The monitor notices a deadline a moment late.
    overdue = session.lifetime.clock is Clock.WALL and session.is_overdue(now())
    return overdue or session.state is State.ENDED


def _described(lease: Lease) -> Data:
    return present(
        sessionId=lease.session_id,
        name=lease.name,
        url=lease.url or "",
        stealth=False,
        expiresAt=epoch_ms(lease.expires_at),
        idleExpiresAt=epoch_ms(lease.idle_expires_at),
    )
