"""Starts, reads and cancels runs. One process works on a run, and any process can read or end it."""

import asyncio
import contextlib
import dataclasses
from collections.abc import Awaitable, Callable
from typing import TYPE_CHECKING, Any

import structlog

from tabyard.accounts.callers import Caller, Scope
from tabyard.core.errors import CONFLICT, INVALID_REQUEST, NOT_FOUND, SESSION_ENDED, TabyardError
from tabyard.core.ids import new_id, now
from tabyard.core.jobs import attempt, postponed
from tabyard.core.logs import log_scope
from tabyard.core.settings import DAY, Settings
from tabyard.core.tasks import Tasks
from tabyard.core.timeline import Actor, EventKind, EventLevel
from tabyard.credentials.service import Credentials
from tabyard.profiles.service import Profiles
from tabyard.runs.agent import KEY_REVOKED, Agent, RunLimits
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
from tabyard.runs.usernames import run_for, steps_for
from tabyard.sessions.handoffs import Handoffs
from tabyard.sessions.model import Session
from tabyard.sessions.service import Sessions
from tabyard.store.database import Database
from tabyard.store.keyring import Keyring
from tabyard.store.write_queue import Written, briefly
from tabyard.tools.service import Tools
from tabyard.usage.meters import Account

if TYPE_CHECKING:
    from tabyard.runs.link import Link
    from tabyard.runs.output import OutputSchema

log = structlog.get_logger()

_ERROR_WORDS = 150
_MOST_STEPS = 1000
_MOST_WARNINGS = 10
_RECALLED_RUNS = 5
_STOPPED = "The server stopped during the run."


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
        self._queue = database.queue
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
        # Sites commonly close their sign-in page to crawlers, and this visit is the account holder's own.
        request = RunRequest(
            sign_in_task(profile.site),
            profile.id,
            credential_ids=[profile.login_credential_id],
            respect_robots=False,
            profile_mode=await self._profiles.mode_in_use(caller, profile.id),
        )
        return await self.start(caller, request, base_url)

    async def retry(self, caller: Caller, run_id: str, base_url: str = "", **limits: int | None) -> Run:
        """Starts an ended run's task afresh, as it was first asked for."""
        run = await self._ended(caller, run_id)
        while run.continue_from and (earlier := await self.get(caller, run.continue_from)).task == run.task:
            run = earlier
        request = _again(run, limits)
        if not await self._placement.unended(request.browser_id):
            request = dataclasses.replace(request, browser_id=None)
        return await self.start(caller, request, base_url)

    async def go_on(self, caller: Caller, run_id: str, base_url: str = "", **limits: int | None) -> Run:
        """Takes up an ended run's task where it stopped, in the same browser."""
        run = await self._ended(caller, run_id)
        if not await self._placement.unended(run.browser_id):
            raise SESSION_ENDED("The run's browser has ended, so it cannot be continued. Retry it instead.")
        request = dataclasses.replace(_again(run, limits), continue_from=run.id, browser_id=run.browser_id)
        return await self.start(caller, request, base_url)

    async def get(self, caller: Caller, run_id: str) -> Run:
        run = await self._records.get(run_id)
        if run is None or run.project_id != caller.project_id:
            raise NOT_FOUND(f"This project has no run {run_id[:64]}.")
        return run_for(caller, await self._with_handoff(caller, run))

    async def page(
        self, caller: Caller, cursor: str | None, limit: int, status: RunStatus | None = None
    ) -> list[Run]:
        """Newest first."""
        try:
            after = await self.get(caller, cursor) if cursor else None
        except TabyardError:
            raise INVALID_REQUEST("The cursor is not a run of this project.", param="cursor") from None
        found = await self._records.page(caller.project_id, status, after, limit)
        return [run_for(caller, await self._with_handoff(caller, run)) for run in found]

    async def steps(self, caller: Caller, run: Run, after: int = 0) -> list[Step]:
        return steps_for(caller, run, await self._records.steps(run.id, after))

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
                await attempt(run_id, self._end(run_id, Ending(RunEndReason.KEY_REVOKED, KEY_REVOKED)))
        abandoned = await self._records.unended(now() if self._trusts_leases else None)
        for run_id in abandoned - self._working.keys() - postponed():
            await attempt(run_id, self._end(run_id, Ending(RunEndReason.INTERRUPTED, _STOPPED)))
        self._trusts_leases = True

    async def close(self) -> None:
        self._fault = "The server is stopping."
        stopped = Ending(RunEndReason.INTERRUPTED, _STOPPED)
        for task in self._working.values():
            task.cancel()
        await asyncio.gather(*(briefly(self._queue_end(run_id, stopped)) for run_id in self._working))
        await self._tasks.drain(timeout=5)

    async def _start(self, caller: Caller, request: RunRequest, base_url: str) -> Run:
        if not request.task.strip():
            raise INVALID_REQUEST("task must say what to do.", param="task")
        limits = await self._limits(request)
        await self._records.require_budget(Account.of(caller))
        earlier = await self._earlier(caller, request.continue_from)
        last = earlier[-1] if earlier else None
        asked = last.credential_ids if last and request.credential_ids is None else request.credential_ids
        credentials = [await self._credentials.get(caller, each) for each in dict.fromkeys(asked or ())]
        credential_ids = [credential.id for credential in credentials]
        request = await self._placement.continuing(request, last)
        profile_id, session = await self._placement.find(caller, request, last)
        self._placement.check_options(request, session)
        site = (await self._profiles.get(caller, profile_id)).site if profile_id else None
        run_id = new_id("run")
        async with contextlib.AsyncExitStack() as on_failure:
            if session is None:
                session = await self._placement.make(caller, run_id, request, profile_id, credential_ids)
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
                request=request,
                usernames=[credential.username for credential in credentials],
            )
            await self._records.add(run)
            on_failure.pop_all()
        self._note(session, f"Run {run.id} began.", "start")

        async def work() -> Ending:
            prompts = Prompts(run.task, site, credentials)
            steps = await self._records.steps(last.id, 0) if last and not last.task_done else []
            agent = await self._agent(run, caller, limits, prompts, base_url)
            return await agent.work(prompts.opening(earlier, steps))

        self._working[run.id] = self._tasks.spawn(self._see_through(run, caller, work))
        return run

    async def _agent(
        self, run: Run, caller: Caller, limits: RunLimits, prompts: Prompts, base_url: str
    ) -> Agent:
        link = await self._linked()
        from tabyard.runs.conversation import Conversation

        warnings: list[str] = []

        async def warn(warning: str) -> None:
            if warning not in warnings and len(warnings) < _MOST_WARNINGS:
                warnings.append(warning)
                await self._records.set_warnings(run.id, list(warnings))

        finish_schema = limits.schema.as_parameters() if limits.schema else None
        conversation = Conversation(link, prompts.instructions, finish_schema, warn)
        browsing = Browsing(
            self._tools, caller, run.browser_id, base_url, respect_robots=run.request.respect_robots
        )
        account = Account.of(caller, run.browser_id)
        return Agent(run.id, account, limits, prompts, conversation, browsing, self._records)

    async def _see_through(self, run: Run, caller: Caller, work: Callable[[], Awaitable[Ending]]) -> None:
        subject = {"run": run.id, "session": run.browser_id, **caller.logged}
        try:
            with log_scope(inherit=False, **subject):
                ending = await work()
        except Exception:
            log.exception("run failed", **subject)
            ending = Ending(RunEndReason.INTERNAL_ERROR, "The run failed. The server's log has the details.")
        await asyncio.wait([self._queue_end(run.id, ending)])
        # If the ending could not be written, the lease now lapses and a sweep fails the run.
        self._working.pop(run.id, None)

    def _queue_end(self, run_id: str, ending: Ending) -> Written:
        """It is written after the run's steps, which an ended run would not take."""
        return self._queue.add("run ending", lambda: self._end(run_id, ending), order=run_id)

    async def _end(self, run_id: str, ending: Ending) -> None:
        """If it has ended already, as by a cancel through another process, this only stops the work."""
        ended_now = await self._records.end(run_id, ending)
        if task := self._working.pop(run_id, None):
            task.cancel()
        if not (ended_now and (run := await self._records.get(run_id))):
            return
        reason, failed = ending.reason.value, ending.reason.status is RunStatus.FAILED
        log.info("run ended", run=run_id, session=run.browser_id, project_id=run.project_id, reason=reason)
        if session := await self._sessions.addresses.session(run.browser_id):
            text = f"Run {run_id} ended: {reason}. {' '.join((ending.error or '').split()[:_ERROR_WORDS])}"
            self._note(session, text.strip(), "end", reason if failed else None)
            if handoff := await self._handoffs.current(session):
                await self._handoffs.cancel(handoff)

    def _note(self, session: Session, text: str, operation: str, code: str | None = None) -> None:
        """The task stays out of the timeline, since people write passwords in it."""
        tool = {"name": "run", "operation": operation, "success": code is None, "code": code}
        level = EventLevel.ERROR if code else EventLevel.INFO
        self._sessions.timelines.add(session, EventKind.TOOL, level, text, actor=Actor.RUN, tool=tool)

    async def _limits(self, request: RunRequest) -> RunLimits:
        steps, seconds = self._settings.run_max_steps, self._settings.run_timeout_seconds
        for name, asked, most in (
            ("max_steps", request.max_steps, _MOST_STEPS),
            ("timeout", request.timeout, DAY),
        ):
            if asked is not None and not 1 <= asked <= most:
                raise INVALID_REQUEST(f"{name} should be from 1 to {most}.", param=name)
        wanted = request.output_schema
        schema = None if wanted is None else await asyncio.to_thread(_output_schema, wanted)
        return RunLimits(request.max_steps or steps, request.timeout or seconds, schema)

    async def _earlier(self, caller: Caller, run_id: str | None) -> list[Run]:
        """The last few runs that lead up to a continuation, oldest first."""
        chain: list[Run] = []
        while run_id and len(chain) < _RECALLED_RUNS:
            run = await self._ended(caller, run_id, "continue_from")
            chain.insert(0, run)
            run_id = run.continue_from
        return chain

    async def _ended(self, caller: Caller, run_id: str, param: str | None = None) -> Run:
        run = await self.get(caller, run_id)
        if run.ended_at is None:
            raise CONFLICT(f"Run {run.id} has not ended. Wait for it, or cancel it.", param=param)
        return run

    async def _with_handoff(self, caller: Caller, run: Run) -> Run:
        if run.status is not RunStatus.WAITING:
            return run
        session = await self._sessions.addresses.session(run.browser_id)
        if not (session and (handoff := await self._handoffs.latest(session))):
            return run
        path = self._handoffs.path(caller, session, handoff) if caller.can(Scope.URL) else None
        return dataclasses.replace(run, handoff=RunHandoff(handoff.reason, path, handoff.expires_at))

    async def _linked(self) -> "Link":
        async with self._linking:
            self._link = self._link or await asyncio.to_thread(_link, self._choice)
            return self._link


def _again(run: Run, limits: dict[str, int | None]) -> RunRequest:
    """The run's own request, with the identity that it turned out to have and any new limits."""
    changes: dict[str, Any] = {name: value for name, value in limits.items() if value is not None}
    had = {name: getattr(run, name) for name in ("profile_id", "credential_ids", "continue_from")}
    return dataclasses.replace(run.request, **had, **changes)


def _link(choice: ModelChoice) -> "Link":
    from tabyard.runs.link import Link

    return Link(choice)


def _output_schema(schema: dict[str, Any]) -> "OutputSchema":
    from tabyard.runs.output import OutputSchema

    return OutputSchema(schema)
