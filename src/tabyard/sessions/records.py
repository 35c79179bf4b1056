"""Sessions and slots in the database. Every change is conditional on the version that its maker saw."""

import dataclasses
import json
import operator
from datetime import datetime, timedelta
from typing import Any

from sqlalchemy import ColumnElement, Row, Select, delete, func, insert, select, update
from sqlalchemy.exc import IntegrityError
from sqlalchemy.ext.asyncio import AsyncConnection

from tabyard.core.errors import CONFLICT, NO_CAPACITY, TabyardError
from tabyard.core.ids import now
from tabyard.core.providers import ProviderPlace
from tabyard.core.saved import SavedState
from tabyard.core.settings import Settings
from tabyard.core.spec import BrowserSpec, Message
from tabyard.core.states import MOVES, EndReason, State
from tabyard.profiles.model import Attachment
from tabyard.sessions.clocks import after_move
from tabyard.sessions.history import Event, add_event, read_history
from tabyard.sessions.listing import count_query, page_query, retally, take_census
from tabyard.sessions.model import Face, Options, Session, SessionFilter
from tabyard.sessions.turns import SESSION_BUSY
from tabyard.store.database import Database
from tabyard.store.keyring import Keyring
from tabyard.store.loose import LooseBlobs
from tabyard.store.tables.sessions import sessions, slots
from tabyard.usage.admission import COUNTED, Admission
from tabyard.usage.ledger import charge_awake

_RETRY_SECONDS = 5
_WITHOUT_BROWSER = (State.HIBERNATED, State.ENDED)
_DUE_BATCH = 200
_MARKS = ("id", "version", "last_active_at")
_marks_of = operator.attrgetter(*_MARKS)


def no_capacity() -> TabyardError:
    return NO_CAPACITY("No machine has room for another browser just now.", retry_after=_RETRY_SECONDS)


class Records:
    def __init__(self, database: Database, loose: LooseBlobs, keyring: Keyring, settings: Settings) -> None:
        self.node_id = ""
        """Empty on a gateway."""
        self.draining = False
        """This node is stopping, and gives no session a slot."""
        self._database = database
        self._loose = loose
        self._keyring = keyring
        self._admission = Admission(settings)
        self._hibernation = timedelta(seconds=settings.hibernation_seconds)
        self._watched: list[Session] = []

    async def offer_slots(self, count: int) -> None:
        """Register this node's slots. Its earlier sessions must have given theirs back."""
        async with self._database.transaction(alone=False) as transaction:
            await transaction.execute(delete(slots).where(slots.c.node_id == self.node_id))
            await transaction.execute(insert(slots), [{"node_id": self.node_id}] * count)

    async def admit(self, starting: list[Session]) -> None:
        """Add one organisation's sessions with a slot each, or refuse them all and add nothing.

        Each in the list is replaced by one that holds its budgets' warnings.
        """
        same_id = select(sessions.c.id).where(sessions.c.id == starting[0].id)
        async with self._database.transaction(alone=False) as transaction:
            if await transaction.scalar(same_id):
                raise _id_in_use(starting[0])
            if not starting[0].provider:  # Its provider's own limits apply.
                warnings = await self._admission.check(transaction, starting[0].account, len(starting))
                starting[:] = [dataclasses.replace(session, warnings=warnings) for session in starting]
            for session in starting:
                try:
                    await transaction.execute(insert(sessions), self._columns(session, vars(session)))
                except IntegrityError:  # Through another gateway, a moment ago.
                    raise _id_in_use(session) from None
                if session.node_id:
                    await self._claim_slot(transaction, session.id)

    async def move(
        self, session: Session, to: State, why: str, *, at: datetime | None = None, **changes: Any
    ) -> Session:
        if to not in MOVES[session.state]:
            raise ValueError(f"A session cannot move from {session.state} to {to}.")
        changes |= after_move(session, to, at or now(), self._hibernation)
        return await self.change(
            session,
            Event(at or now(), to, why) if why and session.face is not Face.QUICK else None,
            state=to,
            node_id=None if to in _WITHOUT_BROWSER or session.provider else session.node_id or self.node_id,
            **changes,
        )

    async def change(self, session: Session, event: Event | None = None, **changes: Any) -> Session:
        """The caps, the charge, the tallies, the slot and the blobs follow in the same transaction."""
        changes["version"] = session.version + 1
        changed = dataclasses.replace(session, **changes)
        old_blobs, new_blobs = (each.saved.keys if each.saved else set() for each in (session, changed))
        unchanged = (sessions.c.id == session.id, sessions.c.version == session.version)
        async with self._database.transaction(alone=False) as transaction:
            values = self._columns(session, changes)
            if not (await transaction.execute(update(sessions).where(*unchanged), values)).rowcount:
                raise SESSION_BUSY(f"Session {session.id} changed meanwhile. Try again.")
            if changed.state in COUNTED and session.state not in COUNTED:
                # After the update, or the loser of a race to resume it would count it twice.
                await self._admission.check(transaction, session.account, 0)
            if event:
                await add_event(transaction, session.id, event)
            if session.billed_by_time and session.awake_since and changed.awake_ms > session.awake_ms:
                period = changed.awake_ms - session.awake_ms
                await charge_awake(transaction, session.account, session.awake_since, period)
            await retally(transaction, session, changed)
            if session.node_id and not changed.node_id:
                await _free_slot(transaction, session.id)
            elif changed.node_id and not session.node_id:
                await self._claim_slot(transaction, session.id)
            for key in new_blobs - old_blobs:
                await self._loose.claim(transaction, key)
            await self._loose.release(transaction, sorted(old_blobs - new_blobs))
        await self._loose.delete(sorted(old_blobs - new_blobs))
        return changed

    async def erase(self, session: Session, *, unless_changed: bool) -> bool:
        """Remove every trace of a session that nobody was given, if it is still the same one."""
        same = [sessions.c.id == session.id, sessions.c.link_salt == session.link_salt]
        if unless_changed:
            same.append(sessions.c.version == session.version)
        async with self._database.transaction(alone=False) as transaction:
            row = (await transaction.execute(select(sessions).where(*same).with_for_update())).first()
            if row:
                await retally(transaction, self._session(row), None)
                await _free_slot(transaction, session.id)
                await transaction.execute(delete(sessions).where(sessions.c.id == session.id))
            if row and row.saved:
                await self._loose.release(transaction, sorted(SavedState.model_validate(row.saved).keys))
        return row is not None

    async def mark_seen(self) -> None:
        async with self._database.transaction(alone=False) as transaction:
            await transaction.execute(update(sessions).where(self._is_here()).values(seen_at=now()))

    async def note_activity(self, session_id: str, at: datetime) -> None:
        later = (sessions.c.id == session_id, sessions.c.last_active_at < at)
        async with self._database.transaction(alone=False) as transaction:
            await transaction.execute(update(sessions).where(*later).values(last_active_at=at))

    async def get(self, session_id: str) -> Session | None:
        return next(iter(await self._find(select(sessions).where(sessions.c.id == session_id))), None)

    async def history(self, session_id: str) -> list[Event]:
        return await read_history(self._database, session_id)

    async def named(self, project_id: str, name: str) -> Session | None:
        same = (sessions.c.project_id == project_id, sessions.c.name == name, sessions.c.ended_at.is_(None))
        return next(iter(await self._find(select(sessions).where(*same))), None)

    async def page(
        self, project_id: str, wanted: SessionFilter, after: Session | None, limit: int | None
    ) -> list[Session]:
        """Newest first. `after` need not fit the filter, so sessions can be released during a loop."""
        return await self._find(page_query(project_id, wanted, after, limit))

    async def count(self, project_id: str, wanted: SessionFilter) -> int:
        [(count,)] = await self._database.rows(count_query(project_id, wanted))
        return int(count)

    async def census(self) -> dict[State, int]:
        return await take_census(self._database)

    async def on_this_node(self) -> list[Session]:
        return await self._find(select(sessions).where(self._is_here()))

    async def watched(self) -> list[Session]:
        """This node's, for frequent polls. Only changed rows are read whole, so traffic counts may be old."""
        marks = select(*(sessions.c[name] for name in _MARKS)).where(self._is_here())
        here = {row.id: tuple(row) for row in await self._database.rows(marks)}
        known = {each.id: each for each in self._watched if _marks_of(each) == here.get(each.id)}
        changed = here.keys() - known.keys()
        fresh = await self._find(select(sessions).where(sessions.c.id.in_(changed))) if changed else []
        self._watched = [*known.values(), *fresh]
        return self._watched

    async def sleepers(self) -> list[Session]:
        """This node's, the longest asleep first."""
        asleep = select(sessions).where(self._is_here(), sessions.c.state == State.ASLEEP)
        return await self._find(asleep.order_by(sessions.c.asleep_since))

    async def free_slots(self) -> int:
        [(count,)] = await self._database.rows(
            select(func.count()).select_from(self._free_slots().subquery())
        )
        return int(count)

    async def due(self) -> list[Session]:
        """Those of this node, and those of none."""
        ours = sessions.c.node_id.is_(None) | (sessions.c.node_id == self.node_id)
        return await self._find(select(sessions).where(sessions.c.deadline <= now(), ours).limit(_DUE_BATCH))

    async def slot_use(self) -> tuple[int, int]:
        """How many slots are taken and how many there are: on this node, or for a gateway on all."""
        here = [slots.c.node_id == self.node_id] if self.node_id else []
        [(taken, total)] = map(
            tuple,
            await self._database.rows(select(func.count(slots.c.session_id), func.count()).where(*here)),
        )
        return int(taken), int(total)

    async def _find(self, query: Select[Any]) -> list[Session]:
        return [self._session(row) for row in await self._database.rows(query)]

    def _columns(self, session: Session, values: dict[str, Any]) -> dict[str, Any]:
        columns = {
            name: value.model_dump(mode="json") if isinstance(value, Message) else value
            for name, value in values.items()
        }
        if "spec" in columns:
            proxy = columns["spec"].pop("proxy")
            columns["sealed_proxy"] = proxy and self._keyring.seal(
                json.dumps(proxy).encode(), _binding(session.id, "proxy")
            )
        if place := columns.pop("provider", None):
            columns["provider_kind"] = place["kind"]
            columns["sealed_provider"] = self._keyring.seal(
                json.dumps(place).encode(), _binding(session.id, "provider")
            )
        return columns

    def _session(self, row: Row[Any]) -> Session:
        columns = row._asdict()
        sealed = columns.pop("sealed_proxy")
        proxy = sealed and json.loads(self._keyring.unseal(sealed, _binding(row.id, "proxy")))
        sealed, _ = columns.pop("sealed_provider"), columns.pop("provider_kind")
        place = sealed and self._keyring.unseal(sealed, _binding(row.id, "provider"))
        typed: dict[str, Any] = {
            "provider": place and ProviderPlace.model_validate_json(place),
            "face": Face(row.face),
            "state": State(row.state),
            "spec": BrowserSpec.model_validate_json(json.dumps(row.spec | {"proxy": proxy})),
            "options": Options.model_validate(row.options),
            "saved": row.saved and SavedState.model_validate(row.saved),
            "profile": row.profile and Attachment.model_validate(row.profile),
            "end_reason": row.end_reason and EndReason(row.end_reason),
        }
        return Session(**(columns | typed))

    def _is_here(self) -> ColumnElement[bool]:
        return sessions.c.id.in_(select(slots.c.session_id).where(slots.c.node_id == self.node_id))

    def _free_slots(self) -> Select[Any]:
        return select(slots.c.id).where(slots.c.session_id.is_(None), slots.c.node_id == self.node_id)

    async def _claim_slot(self, transaction: AsyncConnection, session_id: str) -> None:
        if self.draining:
            raise no_capacity()
        chosen = self._free_slots().limit(1).with_for_update(skip_locked=True).scalar_subquery()
        claimed = await transaction.execute(
            update(slots).where(slots.c.id == chosen).values(session_id=session_id)
        )
        if not claimed.rowcount:
            raise no_capacity()


def _id_in_use(session: Session) -> TabyardError:
    return CONFLICT(f"The session ID {session.id} is already in use.", param="sessionId")


async def _free_slot(transaction: AsyncConnection, session_id: str) -> None:
    await transaction.execute(update(slots).where(slots.c.session_id == session_id).values(session_id=None))


def _binding(session_id: str, part: str) -> str:
    return f"sessions/{session_id}/{part}"
