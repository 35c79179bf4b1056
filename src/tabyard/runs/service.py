"""What the faces do with runs. One process works on a run, and any process can read or end it."""

import asyncio
import contextlib
import dataclasses
from collections.abc import Awaitable, Callable
from typing import TYPE_CHECKING, Any

import structlog

from tabyard.accounts.callers import Caller, Scope
from tabyard.core.errors import CONFLICT, INVALID_REQUEST, NOT_FOUND, TabyardError
from tabyard.core.ids import new_id, now
from tabyard.core.settings import DAY, Settings
from tabyard.core.tasks import Tasks
from tabyard.credentials.service import Credentials
from tabyard.profiles.service import Profiles
from tabyard.runs.agent import KEY_REVOKED, Agent, Terms
from tabyard.runs.browsing import Browsing
from tabyard.runs.choice import ModelChoice
from tabyard.runs.model import (
    BROWSER_OWNED,
    RUNS_UNAVAILABLE,
    Ending,
    Run,
    RunEndReason,
    RunHandoff,
    RunRequest,
    RunStatus,
    Step,
)
from tabyard.runs.placement import Placement
from tabyard.runs.prompts import Prompts, sign_in_task
from tabyard.runs.records import RunRecords
from tabyard.sessions.handoffs import Handoffs
from tabyard.sessions.model import Session
from tabyard.sessions.service import Sessions
from tabyard.store.database import Database
from tabyard.store.keyring import Keyring
from tabyard.tools.service import Tools

if TYPE_CHECKING:
    from tabyard.runs.conversation import Link
    from tabyard.runs.output import OutputSchema

log = structlog.get_logger()

_MOST_STEPS = 1000
_RECALLED_RUNS = 5
_STOPPED = "The server stopped during the run. Go on with continue_from."


class Runs:
    def __init__(
        self,
        database: Database,
        keyring: Keyring,
        sessions: Sessions,
        profiles: Profiles,
        credentials: Credentials,
        handoffs: Handoffs,
        tools: Tools,
        settings: Settings,
    ) -> None:
        self._records = RunRecords(database, keyring)
        self._placement = Placement(sessions, profiles)
        self._sessions = sessions
        self._profiles = profiles
        self._credentials = credentials
        self._tools = tools
        self._handoffs = handoffs
        self._settings = settings
        self._choice = ModelChoice.of(settings)
        self._fault = self._choice.fault()
        self._link: Link | None = None
        self._linking = asyncio.Lock()
        self._tasks = Tasks()
        self._working: dict[str, asyncio.Task[None]] = {}
        # With a database to itself, whatever is unended at the first sweep was lost with the last process.
        self._trusts_leases = database.is_shared

    @property
    def unavailable(self) -> str | None:
        """Why runs cannot start."""
        return self._fault

    async def start(self, caller: Caller, request: RunRequest, base_url: str = "") -> Run:
        caller.require(Scope.WRITE)
        if self._fault:
            raise RUNS_UNAVAILABLE(self._fault)
        # A caller that hangs up must not leave a run that nobody works on.
        return await self._tasks.finish(self._start(caller, request, base_url))

    async def sign_in(self, caller: Caller, profile_id: str, base_url: str = "") -> Run:
        profile = await self._profiles.get(caller, profile_id)
        if not (profile.site and profile.login_credential_id):
            raise CONFLICT("This profile has no login credential. Bind one with login_credential_id.")
        credential = await self._credentials.get(caller, profile.login_credential_id)
        request = RunRequest(
            sign_in_task(profile.site, credential), profile.id, credential_ids=[credential.id]
        )
        return await self.start(caller, request, base_url)

    async def get(self, caller: Caller, run_id: str) -> Run:
        run = await self._records.get(run_id)
        if run is None or run.project_id != caller.project_id:
            raise NOT_FOUND(f"This project has no run {run_id[:64]}.")
        return await self._with_handoff(caller, run)

    async def page(
        self, caller: Caller, cursor: str | None, limit: int, status: RunStatus | None = None
    ) -> list[Run]:
        """Newest first."""
        try:
            after = await self.get(caller, cursor) if cursor else None
        except TabyardError:
            raise INVALID_REQUEST("The cursor is not a run of this project.", param="cursor") from None
        found = await self._records.page(caller.project_id, status, after, limit)
        return [await self._with_handoff(caller, run) for run in found]

    async def steps(self, run: Run, after: int = 0) -> list[Step]:
        return await self._records.steps(run.id, after)

    async def cancel(self, caller: Caller, run_id: str) -> Run:
        """Cancelling a run that has ended changes nothing."""
        caller.require(Scope.WRITE)
        run = await self.get(caller, run_id)
        await self._tasks.finish(self._end(run.id, Ending(RunEndReason.CANCELLED)))
        return await self.get(caller, run_id)

    async def require_unowned(self, session: Session) -> None:
        if run_id := await self._records.owner_of(session.id):
            raise BROWSER_OWNED(
                f"Run {run_id} is working in browser {session.id}. Wait for it, or cancel it."
            )

    async def sweep(self) -> None:
        """Renews this process's leases, stops the work that may not go on, and fails abandoned runs."""
        if mine := set(self._working):
            await self._records.renew(mine)
            for run_id in mine - await self._records.permitted(mine):
                await self._end(run_id, Ending(RunEndReason.KEY_REVOKED, KEY_REVOKED))
        abandoned = await self._records.unended(now() if self._trusts_leases else None)
        for run_id in abandoned - self._working.keys():
            await self._end(run_id, Ending(RunEndReason.INTERRUPTED, _STOPPED))
        self._trusts_leases = True

    async def close(self) -> None:
        self._fault = "The server is stopping."
        for run_id in list(self._working):
            await self._end(run_id, Ending(RunEndReason.INTERRUPTED, _STOPPED))
        await self._tasks.drain(timeout=5)

    async def _start(self, caller: Caller, request: RunRequest, base_url: str) -> Run:
        if not request.task.strip():
            raise INVALID_REQUEST("task must say what to do.", param="task")
        terms = await self._terms(request)
        earlier = await self._earlier(caller, request.continue_from)
        last = earlier[-1] if earlier else None
        asked = last.credential_ids if last and request.credential_ids is None else request.credential_ids
        credentials = [await self._credentials.get(caller, each) for each in dict.fromkeys(asked or ())]
        credential_ids = [credential.id for credential in credentials]
        profile_id, session = await self._placement.find(caller, request, last)
        site = (await self._profiles.get(caller, profile_id)).site if profile_id else None
        run_id = new_id("run")
        async with contextlib.AsyncExitStack() as on_failure:
            if session is None:
                session = await self._placement.make(caller, run_id, profile_id, credential_ids)
                on_failure.push_async_callback(self._sessions.release, session)
            else:
                await self.require_unowned(session)
                await self._handoffs.require_none(session)
                if credential_ids:
                    await self._sessions.add_credentials(caller, session, credential_ids)
            run = Run(
                id=run_id,
                project_id=caller.project_id,
                key_id=caller.key_id,
                status=RunStatus.RUNNING,
                task=request.task,
                browser_id=session.id,
                profile_id=profile_id,
                credential_ids=credential_ids,
                continue_from=request.continue_from,
                created_at=now(),
            )
            await self._records.add(run)
            on_failure.pop_all()

        async def work() -> Ending:
            link = await self._linked()
            from tabyard.runs.conversation import Conversation

            prompts = Prompts()
            conversation = Conversation(
                link, prompts.instructions, terms.schema.as_parameters() if terms.schema else None
            )
            browsing = Browsing(self._tools, caller, run.browser_id, base_url)
            agent = Agent(run.id, terms, prompts, conversation, browsing, self._records)
            return await agent.work(prompts.opening(run.task, site, credentials, earlier))

        self._working[run.id] = self._tasks.spawn(self._see_through(run.id, work))
        return run

    async def _see_through(self, run_id: str, work: Callable[[], Awaitable[Ending]]) -> None:
        try:
            ending = await work()
        except Exception:
            log.exception("run failed", run=run_id)
            ending = Ending(RunEndReason.INTERNAL_ERROR, "The run failed. The server's log has the details.")
        # If the ending cannot be written, the lease lapses and a sweep fails the run.
        self._working.pop(run_id, None)
        await self._end(run_id, ending)

    async def _end(self, run_id: str, ending: Ending) -> None:
        """If it has ended already, as by a cancel through another process, this only stops the work."""
        run = await self._records.get(run_id)
        ended_now = await self._records.end(run_id, ending)
        if task := self._working.pop(run_id, None):
            task.cancel()
        if not (run and ended_now):
            return
        log.info("run ended", run=run_id, reason=ending.reason.value)
        session = await self._sessions.addresses.session(run.browser_id)
        if session and (handoff := await self._handoffs.current(session)):
            await self._handoffs.cancel(handoff)

    async def _terms(self, request: RunRequest) -> Terms:
        steps, seconds = self._settings.run_max_steps, self._settings.run_timeout_seconds
        for name, asked, most in (
            ("max_steps", request.max_steps, _MOST_STEPS),
            ("timeout", request.timeout, DAY),
        ):
            if asked is not None and not 1 <= asked <= most:
                raise INVALID_REQUEST(f"{name} should be from 1 to {most}.", param=name)
        wanted = request.output_schema
        schema = None if wanted is None else await asyncio.to_thread(_output_schema, wanted)
        return Terms(request.max_steps or steps, request.timeout or seconds, schema)

    async def _earlier(self, caller: Caller, run_id: str | None) -> list[Run]:
        """The last few runs that lead up to a continuation, oldest first."""
        chain: list[Run] = []
        while run_id and len(chain) < _RECALLED_RUNS:
            run = await self.get(caller, run_id)
            if run.ended_at is None:
                raise CONFLICT(
                    f"Run {run.id} has not ended. Wait for it, or cancel it.", param="continue_from"
                )
            chain.insert(0, run)
            run_id = run.continue_from
        return chain

    async def _with_handoff(self, caller: Caller, run: Run) -> Run:
        if run.status is not RunStatus.WAITING:
            return run
        session = await self._sessions.addresses.session(run.browser_id)
        if not (session and (handoff := await self._handoffs.latest(session))):
            return run
        path = self._handoffs.path(session, handoff) if caller.can(Scope.URL) else None
        return dataclasses.replace(run, handoff=RunHandoff(handoff.reason, path, handoff.expires_at))

    async def _linked(self) -> "Link":
        async with self._linking:
            self._link = self._link or await asyncio.to_thread(_link, self._choice)
            return self._link


def _link(choice: ModelChoice) -> "Link":
    from tabyard.runs.conversation import Link

    return Link(choice)


def _output_schema(schema: dict[str, Any]) -> "OutputSchema":
    from tabyard.runs.output import OutputSchema

    return OutputSchema(schema)
