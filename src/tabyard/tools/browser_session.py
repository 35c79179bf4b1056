"""browser_session: one page that stays open between calls."""

from tabyard.accounts.callers import Caller
from tabyard.core.actions import Action, Screenshot, View
from tabyard.core.errors import NOT_FOUND, TabyardError
from tabyard.core.ids import now
from tabyard.core.settings import Settings
from tabyard.core.states import State
from tabyard.hosts.commands.agent import Act, Leave, Look, Read
from tabyard.page.agent.replies import Acted
from tabyard.sessions.handoffs import Handoffs
from tabyard.sessions.model import Face, Session
from tabyard.sessions.service import Sessions
from tabyard.tools.answers import Data, action_report, epoch_ms, http_error, present, verdict, written
from tabyard.tools.content import Wanted, extraction_method
from tabyard.tools.errors import SESSION_NOT_FOUND
from tabyard.tools.handing_over import hand_over, wait_or_cancel
from tabyard.tools.leases import Lease, Leases
from tabyard.tools.limits import check_actions
from tabyard.tools.opening import Opener
from tabyard.tools.requests import Operation, PageRequest, SessionCall, refuse_others, required

_ALWAYS = {"operation", "timeout", *PageRequest.model_fields}
_PICTURE = {"selector", "full_page", "format", "quality"}
_TAKES: dict[Operation, set[str]] = {
    "open": {"url", "name", "profile_id", "credential_ids", "ttl", "activity_ttl", "viewport", "stealth"},
    "snapshot": {"session_id", *View.model_fields},
    "act": {"session_id", "actions", "continue_on_error"},
    "read": {"session_id", "formats", "only_main_content"},
    "screenshot": {"session_id", *_PICTURE},
    "close": {"session_id"},
    "list": set(),
    "handoff": {"session_id", "reason", "expires_in"},
    "wait_handoff": {"session_id"},
    "cancel_handoff": {"session_id"},
}


class BrowserSessions:
    def __init__(
        self, sessions: Sessions, opener: Opener, leases: Leases, handoffs: Handoffs, settings: Settings
    ) -> None:
        self._sessions = sessions
        self._opener = opener
        self._leases = leases
        self._handoffs = handoffs
        self._settings = settings

    async def run(self, caller: Caller, call: SessionCall, warnings: list[str]) -> Data:
        refuse_others(call, call.operation, _ALWAYS | _TAKES[call.operation])
        match call.operation:
            case "open":
                data = await self._open(caller, call, warnings)
            case "list":
                data = await self._list(caller)
            case "close":
                data = await self._close(await self._session(caller, call))
            case "handoff" | "wait_handoff" | "cancel_handoff":
                data = await self._hand_over(caller, await self._session(caller, call), call, warnings)
            case _:
                data = await self._use(await self._session(caller, call), call)
        return {"success": True, "operation": call.operation} | data

    async def _open(self, caller: Caller, call: SessionCall, warnings: list[str]) -> Data:
        lease, where = await self._opener.open(caller, call, warnings)
        data = _described(lease) | present(title=where.title, httpStatus=where.http_status)
        if call.url is not None and (error := http_error(where)):
            data |= {"success": False, "error": error, "code": "TARGET_HTTP_ERROR"}
        return data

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
            data = await hand_over(self._handoffs, caller, session, call, warnings)
        else:
            data = await wait_or_cancel(self._handoffs, session, call)
        # The person may have gone anywhere, so the address that the lease remembers is left out.
        described = _described(await self._leases.touch(lease, lease.url or ""))
        return {name: value for name, value in described.items() if name != "url"} | data

    async def _close(self, session: Session) -> Data:
        if handoff := await self._handoffs.current(session):
            await self._handoffs.cancel(handoff)
        lease = await self._leases.find(session)
        owned = lease is not None and lease.owned
        if owned:
            await self._sessions.release(session)
        else:
            await self._sessions.perform_if_live(session, Leave())
        await self._leases.drop(session.id)
        return {"sessionId": session.id, "closed": True, "detached": not owned}

    async def _use(self, session: Session, call: SessionCall) -> Data:
        if call.operation == "act":
            check_actions(call.actions, self._settings)
            await self._handoffs.require_none(session)
        lease = await self._leases.attach(session)
        work = {"snapshot": self._look, "act": self._act, "read": self._read, "screenshot": self._photograph}
        url, data = await work[call.operation](session, lease, call)
        return _described(await self._leases.touch(lease, url)) | data

    async def _look(self, session: Session, lease: Lease, call: SessionCall) -> tuple[str, Data]:
        view = View(**call.model_dump(include=set(View.model_fields)))
        snapshot = await self._sessions.perform(session, Look(view=view, attend_seconds=lease.attend_seconds))
        return snapshot.url, {"snapshot": written(snapshot)}

    async def _act(self, session: Session, lease: Lease, call: SessionCall) -> tuple[str, Data]:
        acted = await self._perform(session, lease, call, call.timed_actions())
        return acted.url, {"title": acted.title} | action_report(acted, len(call.actions))

    async def _read(self, session: Session, lease: Lease, call: SessionCall) -> tuple[str, Data]:
        wanted = Wanted(call.formats, call.only_main_content)
        command = Read(formats=wanted.sources, attend_seconds=lease.attend_seconds)
        page = await self._sessions.perform(session, command)
        return page.url, present(
            title=page.title,
            extractionMethod=extraction_method(page),
            httpStatus=page.http_status,
            content=await wanted.of(page),
        )

    async def _photograph(self, session: Session, lease: Lease, call: SessionCall) -> tuple[str, Data]:
        acted = await self._perform(session, lease, call, [Screenshot(**call.model_dump(include=_PICTURE))])
        picture = written(acted.screenshots[0]) if acted.screenshots else None
        return acted.url, verdict(acted) | present(screenshot=picture)

    async def _perform(
        self, session: Session, lease: Lease, call: SessionCall, actions: list[Action]
    ) -> Acted:
        command = Act(
            actions=actions,
            continue_on_error=call.continue_on_error,
            timeout_ms=call.timeout,
            respect_robots=call.respect_robots,
            attend_seconds=lease.attend_seconds,
        )
        return await self._sessions.perform(session, command)

    async def _session(self, caller: Caller, call: SessionCall) -> Session:
        if not call.session_id:
            raise required("session_id", call.operation)
        try:
            if not _is_over(session := await self._sessions.get(caller, call.session_id)):
                return session
        except TabyardError as error:
            if error.kind is not NOT_FOUND:
                raise
        raise SESSION_NOT_FOUND(
            "There is no such session, or it has ended. Open a new one.", param="session_id"
        )


def _is_over(session: Session) -> bool:
    # Upkeep notices a deadline a moment late.
    overdue = session.face is Face.TOOLS and session.deadline is not None and session.deadline <= now()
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
