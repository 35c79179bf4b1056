"""The one way in to the tools, for REST and MCP alike."""

import asyncio
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from tabyard.accounts.callers import Caller, Scope
from tabyard.core.actions import Asked
from tabyard.core.settings import Settings
from tabyard.core.tasks import Tasks
from tabyard.profiles.service import Profiles
from tabyard.sessions.handoffs import Handoffs
from tabyard.sessions.service import Sessions
from tabyard.tools.answers import Data, epoch_ms
from tabyard.tools.browser_session import BrowserSessions
from tabyard.tools.catalog import OPERATION_CREDITS, Tool, find_tool
from tabyard.tools.chain import scrape_with_actions
from tabyard.tools.excerpts import check_call, excerpt, preview, size
from tabyard.tools.handing_over import LINK
from tabyard.tools.leases import Leases
from tabyard.tools.opening import Opener
from tabyard.tools.redaction import Redactor
from tabyard.tools.requests import ChainCall, PageRequest, ResultCall, ScrapeCall, SessionCall, parse
from tabyard.tools.results import Results
from tabyard.tools.scrape import scrape, with_passages
from tabyard.usage.ledger import Ledger
from tabyard.usage.meters import Account, Meter

_PICTURES = ("screenshot", "screenshots")


@dataclass(frozen=True)
class ToolResult:
    data: dict[str, Any]
    credits: int
    warnings: list[str] = field(default_factory=list)


class Tools:
    def __init__(
        self,
        sessions: Sessions,
        profiles: Profiles,
        leases: Leases,
        results: Results,
        handoffs: Handoffs,
        ledger: Ledger,
        settings: Settings,
    ) -> None:
        self._sessions = sessions
        self._leases = leases
        self._results = results
        self._ledger = ledger
        self._tasks = Tasks()
        self._settings = settings
        opener = Opener(sessions, profiles, leases, handoffs, settings)
        self._browser_sessions = BrowserSessions(sessions, opener, leases, handoffs, settings)

    async def call(
        self, caller: Caller, name: str, arguments: Mapping[str, Any], *, base_url: str = ""
    ) -> ToolResult:
        """Checks the caller's scopes too. A refusal is a TabyardError; a failed action is a result.

        `base_url` is the server's address as the caller knows it, which begins any link in the answer.
        """
        tool = find_tool(name)
        call = parse(tool.request, arguments)
        work = self._charged(caller, tool, call)
        # A caller that hangs up must not leave a lasting session with half a word typed or a button down.
        lasting = isinstance(call, SessionCall) and call.operation not in ("open", "wait_handoff")
        result = await (self._tasks.finish(work) if lasting else work)
        if path := result.data.get(LINK):
            result.data[LINK] = base_url + path
        return result

    async def _charged(self, caller: Caller, tool: Tool, call: Asked) -> ToolResult:
        result = await self._answer(caller, tool, call)
        session_id = result.data.get("sessionId") if isinstance(call, SessionCall) else None
        await self._ledger.charge_now(Account.of(caller, session_id), Meter.CREDITS, result.credits)
        return result

    async def _answer(self, caller: Caller, tool: Tool, call: Asked) -> ToolResult:
        if isinstance(call, ResultCall):
            caller.require(Scope.READ)
            return ToolResult(await self._read_result(caller, call), tool.credits)
        assert isinstance(call, SessionCall | ChainCall | ScrapeCall)
        operation = call.operation if isinstance(call, SessionCall) else None
        caller.require(Scope.READ if operation == "list" else Scope.WRITE)
        redactor = Redactor.asked_by(call)
        warnings = [] if call.respect_robots else ["robots.txt was not consulted for this call."]
        data = await self._run(caller, call, warnings)
        pictures = {key: data.pop(key) for key in _PICTURES if key in data}
        # Not to be redacted, nor kept where another key could read it.
        link = {LINK: data.pop(LINK)} if LINK in data else {}
        if redactor:
            data = await asyncio.to_thread(redactor.result, data)
            if any(pictures.values()):
                warnings.append("redact_pii does not reach into screenshots.")
        if isinstance(call, ScrapeCall):
            data = await asyncio.to_thread(with_passages, data, call)
        data = await self._fitted(caller, call, data)
        return ToolResult(
            data | pictures | link, OPERATION_CREDITS[operation] if operation else tool.credits, warnings
        )

    async def sweep(self) -> None:
        await self._leases.sweep()
        await self._results.sweep()

    async def _run(
        self, caller: Caller, call: SessionCall | ChainCall | ScrapeCall, warnings: list[str]
    ) -> Data:
        match call:
            case SessionCall():
                return await self._browser_sessions.run(caller, call, warnings)
            case ChainCall():
                return await scrape_with_actions(self._sessions, self._settings, caller, call)
            case ScrapeCall():
                return await scrape(self._sessions, self._settings, caller, call, warnings)

    async def _fitted(self, caller: Caller, call: PageRequest, data: Data) -> Data:
        limit = call.max_inline_chars or self._settings.max_inline_chars
        if await asyncio.to_thread(size, data) <= limit:
            return data
        handle, expires_at = await self._results.keep(caller.project_id, data)
        reference = {"result_handle": handle, "result_expires_at": epoch_ms(expires_at)}
        return await asyncio.to_thread(preview, data, reference, limit)

    async def _read_result(self, caller: Caller, call: ResultCall) -> Data:
        check_call(call)
        data = await self._results.get(caller.project_id, call.handle)
        limit = call.max_inline_chars or self._settings.max_inline_chars
        return await asyncio.to_thread(excerpt, data, call, limit)
