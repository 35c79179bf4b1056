"""Sessions and slots in the database. Every change is conditional on the version that its maker saw."""

import contextlib
import dataclasses
from collections.abc import Collection
from datetime import datetime, timedelta
from typing import Any

import structlog
from sqlalchemy import (
    ColumnElement,
    Select,
    String,
    bindparam,
    cast,
    delete,
    func,
    insert,
    select,
    update,
)
from sqlalchemy.exc import IntegrityError
from sqlalchemy.ext.asyncio import AsyncConnection

from tabyard.core.disk import Disk
from tabyard.core.errors import CONFLICT, NO_CAPACITY, TabyardError
from tabyard.core.ids import now
from tabyard.core.saved import SavedState
from tabyard.core.settings import Settings
from tabyard.core.states import MOVES, State
from tabyard.core.timeline import EventKind, EventLevel
from tabyard.page.timeline.buffer import TimelineBuffer
from tabyard.sessions.deadlines import after_move
from tabyard.sessions.listing import (
    Position,
    count_query,
    counts_by_state,
    erased_position,
    page_query,
    recount,
)
from tabyard.sessions.locks import SESSION_BUSY
from tabyard.sessions.losses import Losses
from tabyard.sessions.metadata import reindex
from tabyard.sessions.model import UNENDED, Event, Session, SessionFilter
from tabyard.sessions.rows import from_row, to_columns
from tabyard.store.database import Database
from tabyard.store.keyring import Keyring
from tabyard.store.sealing import DATA_DAMAGED
from tabyard.store.tables.handoffs import handoffs
from tabyard.store.tables.runs import runs
from tabyard.store.tables.sessions import session_events, sessions, slots
from tabyard.store.unreferenced import UnreferencedBlobs
from tabyard.timelines.writing import TimelineWriter, Write
from tabyard.usage.admission import COUNTED, Admission
from tabyard.usage.ledger import charge_awake

log = structlog.get_logger()

_RETRY_SECONDS = 5
_EVENTS_KEPT = 200
_WITHOUT_BROWSER = (State.HIBERNATED, State.ENDED)
_DUE_BATCH = 200

_IS_SESSION = sessions.c.id == bindparam("session")
_ON_NODE = slots.c.node_id == bindparam("node")
_BY_ID = select(sessions).where(_IS_SESSION)
_ID_TAKEN = select(sessions.c.id).where(_IS_SESSION)
_INSERT = insert(sessions)
_CHANGE = update(sessions).where(_IS_SESSION, sessions.c.version == bindparam("as_read"))
_ADD_EVENT = insert(session_events)
# The time as text, since parsing it could fail for one row and so for all.
_MARKS = select(sessions.c.id, sessions.c.version, cast(sessions.c.last_active_at, String)).where(
    sessions.c.id.in_(select(slots.c.session_id).where(_ON_NODE))
)
_OVERDUE = (
    select(sessions.c.id)
    .where(
        sessions.c.deadline <= bindparam("at"),
        sessions.c.node_id.is_(None) | (sessions.c.node_id == bindparam("node")),
        sessions.c.id.not_in(bindparam("but", expanding=True)),
    )
    .limit(_DUE_BATCH)
)
_FREE_SLOTS = select(slots.c.id).where(slots.c.session_id.is_(None), _ON_NODE)
_CLAIM_SLOT = update(slots).where(
    slots.c.id == _FREE_SLOTS.limit(1).with_for_update(skip_locked=True).scalar_subquery()
)
_FREE_SLOT = update(slots).where(slots.c.session_id == bindparam("session")).values(session_id=None)


def no_capacity(*, draining: bool = False, lacking: str | None = None) -> TabyardError:
    why = "The server is stopping." if draining else "No machine has room for another browser just now."
    return NO_CAPACITY(
        f"{why} This one is short of {lacking}." if lacking else why, retry_after=_RETRY_SECONDS
    )


class Records:
    def __init__(
        self, database: Database, unreferenced: UnreferencedBlobs, keyring: Keyring, settings: Settings
    ) -> None:
        self.node_id = ""
        """Empty on a gateway."""
        self.draining = False
        """This process is stopping, and gives no session a slot."""
        self.disk = Disk(settings)
        self.timelines = TimelineWriter(database, keyring, self.disk, settings)
        self.losses = Losses(database, self.timelines)
        self._database = database
        self._unreferenced = unreferenced
        self._keyring = keyring
        self._admission = Admission(settings)
        self._hibernation = timedelta(seconds=settings.hibernation_seconds)
        self._watched: list[Session] = []
        self._marks: dict[str, tuple[Any, ...]] = {}
        self._unreadable: set[str] = set()

    async def offer_slots(self, count: int) -> None:
        """Register this node's slots. Its earlier sessions must have given theirs back."""
        async with self._database.transaction(lock=None) as transaction:
            await transaction.execute(delete(slots).where(slots.c.node_id == self.node_id))
            await transaction.execute(insert(slots), [{"node_id": self.node_id}] * count)

    async def admit(self, starting: list[Session]) -> None:
        """Add one organisation's sessions with a slot each, or refuse them all and add nothing.

        Each in the list is replaced by one that holds its budgets' warnings.
        """
        async with self._database.transaction(lock=None) as transaction:
            if (await transaction.execute(_ID_TAKEN, {"session": starting[0].id})).first():
                raise _id_in_use(starting[0])
            if not starting[0].provider:  # Its provider's own limits apply.
                warnings = await self._admission.check(transaction, starting[0].account, len(starting))
                starting[:] = [dataclasses.replace(session, warnings=warnings) for session in starting]
            else:
                await self._admission.check_at_provider(transaction, starting[0].account)
            for session in starting:
                try:
                    await transaction.execute(_INSERT, to_columns(self._keyring, session, vars(session)))
                except IntegrityError:  # Through another gateway, a moment ago.
                    raise _id_in_use(session) from None
                await reindex(transaction, None, session)
                if session.node_id:
                    await self._claim_slot(transaction, session.id)

    async def move(
        self, session: Session, to: State, why: str, *, at: datetime | None = None, **changes: Any
    ) -> Session:
        if to not in MOVES[session.state]:
            raise ValueError(f"A session cannot move from {session.state} to {to}.")
        changes |= after_move(session, to, at or now(), self._hibernation)
        changes["state"] = to
        changes["node_id"] = (
            None if to in _WITHOUT_BROWSER or session.provider else session.node_id or self.node_id
        )
        event = Event(at or now(), to, why) if why and not session.lifetime.temporary else None
        if not (event and (timeline := self.timeline_of(session))):
            return await self.change(session, event, **changes)
        failed = changes.get("recovered_at") or ((reason := changes.get("end_reason")) and reason.is_failure)
        level = EventLevel.ERROR if failed else EventLevel.INFO
        move: dict[str, Any] = {"kind": EventKind.SESSION, "level": level, "text": why, "type": to}
        if to not in _WITHOUT_BROWSER:
            moved = await self.change(session, event, **changes)
            timeline.add(**move)
            return moved
        # In the same transaction, so that whoever sees the new state finds the whole timeline.
        timeline.before_last_take()
        async with self.timelines.storing(session.id, move) as write:
            return await self.change(session, event, write, **changes)

    def keeps_timeline(self, session: Session) -> bool:
        return self.timelines.enabled and session.spec.timeline and not session.lifetime.temporary

    async def timeline_by_id(self, session_id: str) -> TimelineBuffer | None:
        session = await self.get(session_id)
        return self.timeline_of(session) if session else None

    def timeline_of(self, session: Session) -> TimelineBuffer | None:
        if not self.keeps_timeline(session):
            return None
        return self.timelines.buffer(session.project_id, session.id, bodies=session.spec.timeline_bodies)

    async def change(
        self,
        session: Session,
        event: Event | None = None,
        write_timeline: Write | None = None,
        **changes: Any,
    ) -> Session:
        """The caps, the charge, the counts, the slot and the blobs follow in the same transaction."""
        changes["version"] = session.version + 1
        changed = dataclasses.replace(session, **changes)
        old_blobs, new_blobs = (each.saved.keys if each.saved else set() for each in (session, changed))
        async with self._database.transaction(lock=None) as transaction:
            values = to_columns(self._keyring, session, changes) | {
                "session": session.id,
                "as_read": session.version,
            }
            if not (await transaction.execute(_CHANGE, values)).rowcount:
                raise SESSION_BUSY(f"Session {session.id} changed meanwhile. Try again.")
            if changed.state in COUNTED and session.state not in COUNTED:
                # After the update, or the loser of a race to resume it would count it twice.
                await self._admission.check(transaction, session.account, 0)
            if event:
                await _add_event(transaction, session.id, event)
            if write_timeline:
                await write_timeline(transaction, changed.ended_at)
            if session.billed_by_time and session.awake_since and changed.awake_ms > session.awake_ms:
                period = changed.awake_ms - session.awake_ms
                await charge_awake(transaction, session.account, session.awake_since, period)
            await recount(transaction, session, changed)
            await reindex(transaction, session, changed)
            if session.node_id and not changed.node_id:
                await _free_slot(transaction, session.id)
            elif changed.node_id and not session.node_id:
                await self._claim_slot(transaction, session.id)
            for key in new_blobs - old_blobs:
                await self._unreferenced.claim(transaction, key)
            await self._unreferenced.release(transaction, sorted(old_blobs - new_blobs))
        await self._unreferenced.delete(sorted(old_blobs - new_blobs))
        return changed

    async def erase(self, session: Session, *, unless_changed: bool) -> bool:
        """Remove every trace of a session that nobody was given, if it is still the same one."""
        same = [sessions.c.id == session.id, sessions.c.link_salt == session.link_salt]
        if unless_changed:
            same.append(sessions.c.version == session.version)
        async with self._database.transaction(lock=None) as transaction:
            row = (await transaction.execute(select(sessions).where(*same).with_for_update())).first()
            if row:
                await recount(transaction, from_row(self._keyring, row), None)
                await _free_slot(transaction, session.id)
                await transaction.execute(delete(sessions).where(sessions.c.id == session.id))
            if row and row.saved:
                await self._unreferenced.release(
                    transaction, sorted(SavedState.model_validate(row.saved).keys)
                )
        if row:
            self.timelines.discard(session.id)
        return row is not None

    async def mark_seen(self) -> None:
        """Notes that this node's sessions still have their browsers, which dates a later crash."""
        if not self._watched:
            return
        async with self._database.transaction(lock=None) as transaction:
            await transaction.execute(update(sessions).where(self._is_here()).values(seen_at=now()))

    async def note_activity(self, session_id: str, at: datetime) -> None:
        later = (sessions.c.id == session_id, sessions.c.last_active_at < at)
        async with self._database.transaction(lock=None) as transaction:
            await transaction.execute(update(sessions).where(*later).values(last_active_at=at))

    async def get(self, session_id: str, *conditions: ColumnElement[bool]) -> Session | None:
        try:
            row = await self._database.row(
                _BY_ID.where(*conditions) if conditions else _BY_ID, session=session_id
            )
            return from_row(self._keyring, row) if row else None
        except (ValueError, TypeError):
            raise DATA_DAMAGED(f"The stored record of session {session_id} cannot be read.") from None

    async def is_handed_over(self, session_id: str) -> bool:
        pending = (handoffs.c.session_id == session_id, handoff_is_pending())
        return await self._database.row(select(handoffs.c.id).where(*pending)) is not None

    async def last_run_in(self, session_id: str) -> datetime | None:
        """When a run last had the session, which is now if one still does."""
        ends = select(runs.c.ended_at).where(runs.c.browser_id == session_id)
        row = await self._database.row(ends.order_by(runs.c.ended_at.desc().nulls_first()).limit(1))
        return (row.ended_at or now()) if row else None

    async def history(self, session_id: str) -> list[Event]:
        own = select(session_events).where(session_events.c.session_id == session_id)
        rows = await self._database.rows(own.order_by(session_events.c.id))
        return [Event(row.at, State(row.state), row.reason) for row in rows]

    async def named(self, project_id: str, name: str) -> Session | None:
        same = (sessions.c.project_id == project_id, sessions.c.name == name, sessions.c.ended_at.is_(None))
        return next(iter(await self._find(select(sessions).where(*same))), None)

    async def with_salt_of_length(self, length: int, project_id: str | None) -> list[Session]:
        """Those that have not ended, in one project or in all."""
        query = select(sessions).where(sessions.c.state.in_(UNENDED | {State.RESUMING}))
        query = query.where(func.length(sessions.c.link_salt) == length)
        return await self._find(query.where(sessions.c.project_id == project_id) if project_id else query)

    async def page(
        self, project_id: str, wanted: SessionFilter, after: Session | Position | None, limit: int | None
    ) -> list[Session]:
        """Newest first. `after` need not fit the filter, so sessions can be released during a loop."""
        while True:  # Rows that cannot be read must not make a page short, which would pass for the last.
            spare = len(self._unreadable)
            found = await self._find(page_query(project_id, wanted, after, limit and limit + spare))
            if spare == len(self._unreadable):
                return found[:limit]

    async def erased_position(self, project_id: str, session_id: str) -> Position | None:
        return await erased_position(self._database, project_id, session_id)

    async def count(self, project_id: str, wanted: SessionFilter) -> int:
        [(count,)] = await self._database.rows(count_query(project_id, wanted))
        return int(count)

    async def counts_by_state(self) -> dict[State, int]:
        return await counts_by_state(self._database)

    async def on_this_node(self) -> list[Session]:
        return await self._find(select(sessions).where(self._is_here()))

    async def watched(self) -> list[Session]:
        """This node's, for frequent polls. Only changed rows are read whole, so traffic counts may be old."""
        here = {row.id: tuple(row) for row in await self._database.rows(_MARKS, node=self.node_id)}
        known = {each.id: each for each in self._watched if self._marks[each.id] == here.get(each.id)}
        changed = here.keys() - known.keys()
        fresh = await self._find(select(sessions).where(sessions.c.id.in_(changed))) if changed else []
        self._watched, self._marks = [*known.values(), *fresh], here
        return self._watched

    async def sleepers(self) -> list[Session]:
        """This node's, the longest asleep first."""
        asleep = select(sessions).where(self._is_here(), sessions.c.state == State.ASLEEP)
        return await self._find(asleep.order_by(sessions.c.asleep_since))

    async def free_slots(self) -> int:
        [(count,)] = await self._database.rows(
            select(func.count()).select_from(_FREE_SLOTS.subquery()), node=self.node_id
        )
        return int(count)

    async def overdue(self, but: Collection[str] = ()) -> set[str]:
        """The IDs of this node's, and of those that no node holds."""
        rows = await self._database.rows(_OVERDUE, at=now(), node=self.node_id, but=list(but))
        return {row.id for row in rows}

    async def slot_use(self) -> tuple[int, int]:
        """How many slots are taken and how many there are: on this node, or for a gateway on all."""
        here = [slots.c.node_id == self.node_id] if self.node_id else []
        [(taken, total)] = map(
            tuple,
            await self._database.rows(select(func.count(slots.c.session_id), func.count()).where(*here)),
        )
        return int(taken), int(total)

    async def _find(self, query: Select[Any]) -> list[Session]:
        """A row that cannot be read at all is left out, so that it does not hide the others."""
        with contextlib.suppress(ValueError, TypeError):
            return [from_row(self._keyring, row) for row in await self._database.rows(query)]
        found = []
        for row in await self._database.rows(query.with_only_columns(sessions.c.id)):
            try:
                found.append(await self.get(row.id))
            except TabyardError as error:
                if error.kind is not DATA_DAMAGED:
                    raise
                if row.id not in self._unreadable:
                    self._unreadable.add(row.id)
                    log.error("session cannot be read", session=row.id)
        return [session for session in found if session]

    def _is_here(self) -> ColumnElement[bool]:
        return sessions.c.id.in_(select(slots.c.session_id).where(slots.c.node_id == self.node_id))

    async def _claim_slot(self, transaction: AsyncConnection, session_id: str) -> None:
        if self.draining:
            raise no_capacity(draining=True)
        claimed = await transaction.execute(_CLAIM_SLOT, {"node": self.node_id, "session_id": session_id})
        if not claimed.rowcount:
            raise no_capacity()


def handoff_is_pending() -> ColumnElement[bool]:
    return handoffs.c.outcome.is_(None) & (handoffs.c.expires_at > now())


async def _add_event(transaction: AsyncConnection, session_id: str, event: Event) -> None:
    await transaction.execute(_ADD_EVENT, vars(event) | {"session_id": session_id})
    if event.state in (State.ASLEEP, State.HIBERNATED):  # Nobody waits on these as on a start or a wake.
        own, number = session_events.c.session_id == session_id, session_events.c.id
        too_old = select(number).where(own).order_by(number.desc()).offset(_EVENTS_KEPT).limit(1)
        await transaction.execute(delete(session_events).where(own, number <= too_old.scalar_subquery()))


def _id_in_use(session: Session) -> TabyardError:
    return CONFLICT(f"The session ID {session.id} is already in use.", param="sessionId")


async def _free_slot(transaction: AsyncConnection, session_id: str) -> None:
    await transaction.execute(_FREE_SLOT, {"session": session_id})
