"""Runs a tool call for REST, MCP or a run: checks it, acts, and records it."""

import asyncio
import contextlib
from collections.abc import AsyncIterator, Mapping
from typing import Any

import structlog

from tabyard.accounts.callers import Caller, Scope
from tabyard.core.actions import Asked
from tabyard.core.effects import Effects, guard_effects
from tabyard.core.errors import STORE_UNAVAILABLE, TabyardError
from tabyard.core.logs import log_about
from tabyard.core.settings import Settings
from tabyard.core.tasks import Tasks
from tabyard.core.timeline import TOOL_CALLER
from tabyard.files.service import Files
from tabyard.sessions.handoffs import Handoffs
from tabyard.sessions.idempotency import Idempotency
from tabyard.sessions.requests import is_id
from tabyard.sessions.service import Sessions
from tabyard.tools.answers import BYTES, LINK, PICTURES, Data, ToolResult, epoch_ms
from tabyard.tools.browser_session import BrowserSessions, Opener
from tabyard.tools.call_events import CallEvent
from tabyard.tools.catalog import OPERATION_CREDITS, Tool, find_tool
from tabyard.tools.chain import scrape_with_actions
from tabyard.tools.errors import status_and_code
from tabyard.tools.excerpts import check_call, excerpt, preview, size
from tabyard.tools.files import InlineFiles
from tabyard.tools.leases import Leases
from tabyard.tools.redaction import Redactor
from tabyard.tools.replays import Replays
from tabyard.tools.requests import ChainCall, PageRequest, ResultCall, ScrapeCall, SessionCall, parse
from tabyard.tools.results import Results
from tabyard.tools.scrape import scrape, with_passages
from tabyard.usage.ledger import Ledger
from tabyard.usage.meters import Account, Meter

log = structlog.get_logger()

_NOT_STORED = (
    "The whole result could not be stored, so this is only its start. Raise max_inline_chars to get more."
)
_NOT_STORED_YET = "The whole result is not stored yet. read_result will find it once storage is back."


class Tools:
    def __init__(
        self,
        sessions: Sessions,
        leases: Leases,
        results: Results,
        handoffs: Handoffs,
        files: Files,
        ledger: Ledger,
        idempotency: Idempotency,
        settings: Settings,
    ) -> None:
        self._sessions = sessions
        self._leases = leases
        self._results = results
        self._ledger = ledger
        self._idempotency = idempotency
        self._replays = Replays(idempotency, results)
        self._tasks = Tasks()
        self._settings = settings
        opener = Opener(sessions, leases, handoffs, settings)
        self._browser_sessions = BrowserSessions(
            sessions, opener, leases, handoffs, InlineFiles(sessions, files), settings
        )

    async def call(
        self,
        caller: Caller,
        name: str,
        arguments: Mapping[str, Any],
        *,
        base_url: str = "",
        idempotency_key: str | None = None,
    ) -> ToolResult:
        """Checks the call, acts, and records it. A refusal is a TabyardError; a failed action is a result.

        `base_url` is the server's address as the caller knows it, which begins any link in the answer.
        """
        tool = find_tool(name)
        # Read before the rest is checked, so that a malformed call is noted too.
        named = next((each for each in OPERATION_CREDITS if each == arguments.get("operation")), None)
        log_about(tool=name, operation=named)
        event = CallEvent(self._sessions.timelines, name, named, TOOL_CALLER.get())
        session_id = _session_of(arguments) if tool.request is SessionCall and named != "timeline" else None
        async with self._noting_refusals(caller, session_id, event):
            call = parse(tool.request, arguments)
        operation = call.operation if isinstance(call, SessionCall) else None
        caller.require(Scope.READ if isinstance(call, ResultCall) or operation == "list" else Scope.WRITE)

        async def work(effects: Effects) -> ToolResult:
            async with self._noting_refusals(caller, session_id, event):
                self._ledger.require_room()
                with guard_effects(effects):
                    return await self._charged(caller, tool, call, event)

        if idempotency_key is not None:
            result = await self._replays.once(caller, idempotency_key, {name: arguments}, work, session_id)
        elif operation not in (None, "open", "wait_handoff"):
            # A caller that hangs up must not leave a lasting session with half a word typed or a button down.
            result = await self._tasks.finish(work(Effects()))
        else:
            result = await work(Effects())
        if path := result.data.get(LINK):  # Only now, since another key may be replaying the call.
            result.data[LINK] = base_url + self._sessions.addresses.given_to(caller, path)
        return result

    @contextlib.asynccontextmanager
    async def _noting_refusals(
        self, caller: Caller, session_id: str | None, event: CallEvent
    ) -> AsyncIterator[None]:
        try:
            yield
        except TabyardError as error:
            code = status_and_code(error)[1]
            # A database that is away would be waited for a second time.
            if session_id and caller.can(Scope.WRITE) and error.kind is not STORE_UNAVAILABLE:
                with contextlib.suppress(TabyardError):
                    event.refused(await self._sessions.get(caller, session_id), error, code)
            log.info("tool call failed", code=code)
            raise

    async def _charged(self, caller: Caller, tool: Tool, call: Asked, event: CallEvent) -> ToolResult:
        result = await self._answer(caller, tool, call, event)
        if result.data.get("success") is False:
            log.info("tool call failed", code=result.data.get("code"))
        session_id = result.data.get("sessionId") if isinstance(call, SessionCall) else None
        await self._ledger.charge_now(Account.of(caller, session_id), Meter.CREDITS, result.credits)
        return result

    async def _answer(self, caller: Caller, tool: Tool, call: Asked, event: CallEvent) -> ToolResult:
        if isinstance(call, ResultCall):
            return ToolResult(await self._read_result(caller, call), tool.credits)
        assert isinstance(call, SessionCall | ChainCall | ScrapeCall)
        operation = call.operation if isinstance(call, SessionCall) else None
        redactor = Redactor.asked_by(call)
        warnings = [] if call.respect_robots else ["robots.txt was not consulted for this call."]
        data = await self._run(caller, call, event, warnings)
        pictures = {key: data.pop(key) for key in PICTURES if key in data}
        contents = {BYTES: data.pop(BYTES)} if BYTES in data else {}
        # Not to be redacted, nor kept where another key could read it.
        link = {LINK: data.pop(LINK)} if LINK in data else {}
        if redactor:
            data = await asyncio.to_thread(redactor.result, data)
            if any(pictures.values()):
                warnings.append("redact_pii does not reach into screenshots.")
            if contents:
                warnings.append("redact_pii does not reach into base64.")
        if isinstance(call, ScrapeCall):
            data = await asyncio.to_thread(with_passages, data, call)
        data = await self._fitted(caller, call, data, warnings)
        return ToolResult(
            data | pictures | contents | link,
            OPERATION_CREDITS[operation] if operation else tool.credits,
            warnings,
        )

    async def sweep(self) -> None:
        await self._leases.sweep()
        await self._results.sweep()
        await self._idempotency.sweep()

    async def _run(
        self,
        caller: Caller,
        call: SessionCall | ChainCall | ScrapeCall,
        event: CallEvent,
        warnings: list[str],
    ) -> Data:
        match call:
            case SessionCall():
                return await self._browser_sessions.run(caller, call, event, warnings)
            case ChainCall():
                return await scrape_with_actions(self._sessions, self._settings, caller, call)
            case ScrapeCall():
                return await scrape(self._sessions, self._settings, caller, call, warnings)

    async def _fitted(self, caller: Caller, call: PageRequest, data: Data, warnings: list[str]) -> Data:
        limit = call.max_inline_chars or self._settings.max_inline_chars
        if await asyncio.to_thread(size, data) <= limit:
            return data
        kept = await self._results.keep(caller.project_id, data.get("sessionId"), data)
        reference = {"result_handle": kept.handle, "result_expires_at": epoch_ms(kept.expires_at)}
        if not kept.stored:
            warnings.append(_NOT_STORED_YET if kept.stored is None else _NOT_STORED)
        return await asyncio.to_thread(preview, data, {} if kept.stored is False else reference, limit)

    async def _read_result(self, caller: Caller, call: ResultCall) -> Data:
        check_call(call)
        data = await self._results.get(caller.project_id, call.handle)
        limit = call.max_inline_chars or self._settings.max_inline_chars
        return await asyncio.to_thread(excerpt, data, call, limit)


def _session_of(arguments: Mapping[str, Any]) -> str | None:
    given = arguments.get("session_id") or arguments.get("sessionId")
    return given.lower() if isinstance(given, str) and is_id(given) else None
