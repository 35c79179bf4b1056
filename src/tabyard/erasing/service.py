"""Erases a session or a project: checks that it may go, deletes its rows, and then its blobs."""

import asyncio
import contextlib
from collections.abc import Sequence
from datetime import timedelta

from sqlalchemy import select, update

from tabyard.accounts.callers import FORBIDDEN, Caller, Scope
from tabyard.accounts.grants import ALL_SCOPES
from tabyard.accounts.service import Accounts
from tabyard.core.errors import NOT_FOUND, ErrorCode
from tabyard.core.ids import now
from tabyard.core.jobs import attempt, postponed
from tabyard.core.states import State
from tabyard.core.tasks import Tasks
from tabyard.erasing.projects import close_project, drop_remaining, require_no_operator
from tabyard.erasing.sessions import drop_runs, drop_sessions, drop_stored
from tabyard.extensions.service import Extensions
from tabyard.profiles.service import Profiles
from tabyard.sessions.model import UNENDED, Session, SessionFilter
from tabyard.sessions.service import Sessions
from tabyard.store.database import GLOBAL_LOCK, Database
from tabyard.store.tables.accounts import projects
from tabyard.store.tables.runs import runs
from tabyard.store.tables.sessions import sessions
from tabyard.store.unreferenced import WRITE_TIME, UnreferencedBlobs

SESSION_NOT_ENDED = ErrorCode("session_not_ended", 409, "A session must be released before it is erased.")

BATCH = 100
_WAIT_SECONDS = 20
_STRAGGLERS = WRITE_TIME + timedelta(minutes=1)
"""How long a request that began before its project was erased may still add to it."""


class Eraser:
    """`session` and `project` answer False if the rest of the work goes on in the background."""

    def __init__(
        self,
        database: Database,
        unreferenced: UnreferencedBlobs,
        accounts: Accounts,
        sessions: Sessions,
        profiles: Profiles,
        extensions: Extensions,
    ) -> None:
        self._database = database
        self._unreferenced = unreferenced
        self._accounts = accounts
        self._sessions = sessions
        self._profiles = profiles
        self._extensions = extensions
        self._tasks = Tasks()

    async def session(self, caller: Caller, session: Session) -> bool:
        caller.require(Scope.WRITE)
        if session.state is not State.ENDED:
            raise SESSION_NOT_ENDED(f"Session {session.id} is {session.shown_state}. Release it first.")
        await self._sessions.release(session)  # This waits for its browser to store its last data.

        async def erase() -> list[str]:
            count, released = await self._drop(session.project_id, [session.id], with_runs=True)
            if not count:
                raise NOT_FOUND(f"This project has no session {session.id}.")
            await self._accounts.audit.record(caller, "session.erased", session.id)
            return released

        released = await self._tasks.finish(erase())
        with contextlib.suppress(TimeoutError):
            return await asyncio.wait_for(self._unreferenced.delete(released), _WAIT_SECONDS)
        return False

    async def project(self, caller: Caller, reference: str, *, release: bool) -> bool:
        caller.require(Scope.ADMIN)
        if not caller.governs_organisation:
            raise FORBIDDEN("Only an operator's key, or an owner in the dashboard, may erase a project.")
        project = await self._accounts.projects.find(caller, reference)
        async with self._database.snapshot() as connection:
            await require_no_operator(connection, project)
        inside = _inside(project.organisation_id, project.id)
        if not release and (count := await self._sessions.count(inside, SessionFilter(UNENDED))):
            raise SESSION_NOT_ENDED(
                f"{count} of the project's sessions {'has' if count == 1 else 'have'} not ended. "
                "Release them first, or set release.",
                param="release",
            )

        async def close() -> None:
            async with self._database.transaction(lock=GLOBAL_LOCK) as transaction:
                revoked = await close_project(transaction, project)
            self._accounts.end_keys(revoked)
            subject = f"{project.name} ({project.id})"
            await self._accounts.audit.add(
                project.organisation_id, caller.actor, "project.erased", subject, project.id
            )

        await self._tasks.finish(close())
        emptying = self._tasks.spawn(self._try_to_empty(inside))
        await asyncio.wait([emptying], timeout=_WAIT_SECONDS)
        return emptying.done() and emptying.result()

    async def expire(self, project_id: str, session_ids: Sequence[str]) -> None:
        """Erases sessions whose retention has passed. Runs have a retention of their own."""
        _, released = await self._drop(project_id, session_ids, with_runs=False)
        await self._unreferenced.delete(released)

    async def empty_projects(self) -> None:
        """Finishes what a crash or an outage cut short, and removes what requests in flight added."""
        closed = select(projects).where(projects.c.erased_at.is_not(None), projects.c.emptied_at.is_(None))
        for row in await self._database.rows(closed.where(projects.c.id.not_in(postponed()))):
            is_last = row.erased_at < now() - _STRAGGLERS
            if await self._try_to_empty(_inside(row.organisation_id, row.id)) and is_last:
                async with self._database.transaction(lock=None) as transaction:
                    await transaction.execute(update(projects).filter_by(id=row.id).values(emptied_at=now()))

    async def close(self) -> None:
        await self._tasks.cancel()

    async def _drop(
        self, project_id: str, session_ids: Sequence[str], *, with_runs: bool
    ) -> tuple[int, list[str]]:
        async with self._database.transaction(lock=f"erasing/{project_id}") as transaction:
            count, released = await drop_sessions(transaction, project_id, session_ids)
            if count and with_runs:
                await drop_runs(
                    transaction, runs.c.browser_id.in_(session_ids), runs.c.project_id == project_id
                )
            await self._unreferenced.release(transaction, released)
        self._sessions.timelines.discard(session_ids)
        return count, released

    async def _try_to_empty(self, inside: Caller) -> bool:
        deleted: list[bool] = []
        return await attempt(inside.project_id, self._empty(inside, deleted)) and all(deleted)

    async def _empty(self, inside: Caller, deleted: list[bool]) -> None:
        """`deleted` is told whether each batch of blobs has gone."""
        project_id = inside.project_id
        while unended := await self._sessions.page(inside, SessionFilter(UNENDED), None, BATCH):
            await self._sessions.release_each(unended, save_profile=False)
        ended = select(sessions.c.id).filter_by(project_id=project_id, state=State.ENDED).limit(BATCH)
        while rows := await self._database.rows(ended):
            _, released = await self._drop(project_id, [row.id for row in rows], with_runs=True)
            deleted.append(await self._unreferenced.delete(released))
        for profile in await self._profiles.of_project(inside):
            await self._profiles.delete(inside, profile.id, profile.revision)
        await self._extensions.delete(inside, await self._extensions.of(project_id))
        async with self._database.transaction(lock=f"erasing/{project_id}") as transaction:
            await self._unreferenced.release(
                transaction, released := await drop_stored(transaction, project_id)
            )
            await drop_remaining(transaction, project_id)
        deleted.append(await self._unreferenced.delete(released))


def _inside(organisation_id: str, project_id: str) -> Caller:
    """The server itself, acting in a project that no key opens any more."""
    return Caller("", project_id, organisation_id, ALL_SCOPES, operator=False)
