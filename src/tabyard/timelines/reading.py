"""Reads a stored timeline: in order, filtered, and from a cursor."""

import asyncio
import itertools
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any

from pydantic import ValidationError
from sqlalchemy import Row, select

from tabyard.core.errors import INVALID_REQUEST, TabyardError
from tabyard.core.ids import now
from tabyard.core.settings import Settings
from tabyard.core.timeline import EventKind, EventLevel, TimelineEvent
from tabyard.page.timeline.buffer import TIER_NAMES, Event, Tier, dropped
from tabyard.store.database import Database
from tabyard.store.keyring import Keyring
from tabyard.store.tables.timelines import timeline_segments as segments
from tabyard.store.tables.timelines import timelines
from tabyard.timelines.segments import binding_of, unpack

_CURSOR = re.compile(r"(\d{1,18})\.(\d{1,9})", re.ASCII)
_LAST_PLACE = 999_999
_BATCH_ROWS = 500
_BATCH_BYTES = 128 * 1024


@dataclass(frozen=True)
class TimelineFilter:
    kinds: frozenset[EventKind] = frozenset()
    """Empty for all."""
    level: EventLevel = EventLevel.DEBUG
    """The lowest."""
    since: datetime | None = None
    until: datetime | None = None
    text: str | None = None
    """In any case, anywhere in the event."""
    test: Callable[[TimelineEvent], bool] | None = None

    def admits(self, event: TimelineEvent) -> bool:
        return (
            (not self.kinds or event.kind in self.kinds)
            and event.level.rank >= self.level.rank
            and (self.since is None or event.time >= self.since)
            and (self.until is None or event.time <= self.until)
            and (not self.text or any(self.text.casefold() in each.casefold() for each in _texts(event)))
            and (self.test is None or self.test(event))
        )


@dataclass(frozen=True)
class Timeline:
    events: list[TimelineEvent]
    """Those that fit the filter, oldest first."""
    cursor: str | None
    """What follows it is all that this answer has not covered."""
    dropped: dict[Tier, int]
    """How many of the oldest events made room for newer ones."""
    has_more: bool = False
    """The limit left out events that fit: later ones, or earlier ones if the newest were asked for."""
    is_behind: bool = False
    """The session's machine did not answer, so its last few seconds may be missing."""


class TimelineReader:
    def __init__(self, database: Database, keyring: Keyring, settings: Settings) -> None:
        self.retention = timedelta(seconds=settings.timeline_retention_seconds)
        self._database = database
        self._keyring = keyring

    async def read(
        self,
        project_id: str,
        session_id: str,
        wanted: TimelineFilter,
        cursor: str | None,
        *,
        limit: int | None = None,
        newest: bool = False,
    ) -> Timeline | None:
        """The first or the newest events after the cursor. None if there is no timeline."""
        after = position(cursor) if cursor else (-1, 0)
        head = await self._database.row(select(timelines).where(timelines.c.session_id == session_id))
        if head is None or (head.ended_at and head.ended_at <= now() - self.retention):
            return None
        lost = {tier: count for tier in Tier if (count := head.dropped.get(tier))}
        binding = binding_of(project_id, session_id)
        events: list[TimelineEvent] = []
        if lost and after[0] < 1:
            notices = _notices(lost, await self._beginning(session_id, binding))
            events = [each for each in notices if position(each.id) > after and wanted.admits(each)]
        # Going backwards, they are the last to be reached.
        earliest, events = (events, []) if newest else ([], events)
        low, high = after[0], head.writes
        while (limit is None or len(events) <= limit) and (
            rows := await self._batch(session_id, low, high, newest=newest)
        ):
            found = await asyncio.to_thread(self._select, rows, binding, wanted, after)
            events = found + events if newest else events + found
            low, high = (low, rows[0].number - 1) if newest else (rows[-1].number + 1, high)
        events = earliest + events
        end = "{}.{}".format(*max(after, (head.writes, _LAST_PLACE)))
        if limit is None or len(events) <= limit:
            return Timeline(events, end, lost)
        if newest:
            return Timeline(events[-limit:], end, lost, has_more=True)
        return Timeline(events[:limit], events[limit - 1].id, lost, has_more=True)

    async def _batch(self, session_id: str, low: int, high: int, *, newest: bool) -> Sequence[Row[Any]]:
        """Whole writes from one end of this range, so that a page decodes little more than it answers."""
        own, number = segments.c.session_id == session_id, segments.c.number
        sizes = select(number, segments.c.size).where(own, number.between(low, high)).limit(_BATCH_ROWS)
        async with self._database.snapshot() as database:
            numbers, size = [], 0
            for row in await database.execute(sizes.order_by(number.desc() if newest else number)):
                if size < _BATCH_BYTES:
                    numbers.append(row.number)
                    size += row.size
            if not numbers:
                return []
            whole = select(segments).where(own, number.between(min(numbers), max(numbers)))
            return list(await database.execute(whole.order_by(number, segments.c.tier)))

    async def _beginning(self, session_id: str, binding: str) -> float:
        first = select(segments).where(segments.c.session_id == session_id).order_by(segments.c.number)
        rows = await self._database.rows(first.limit(1))
        times = await asyncio.to_thread(lambda: [event["time"] for _, event in self._unpacked(rows, binding)])
        return min(times, default=now().timestamp())

    def _select(
        self, rows: Sequence[Row[Any]], binding: str, wanted: TimelineFilter, after: tuple[int, int]
    ) -> list[TimelineEvent]:
        events = (
            _event(number, place, event)
            for number, parts in itertools.groupby(rows, lambda row: row.number)
            for place, event in self._unpacked(parts, binding)
            if (number, place) > after
        )
        return list(filter(wanted.admits, events))

    def _unpacked(self, parts: Iterable[Row[Any]], binding: str) -> list[tuple[int, Event]]:
        """The events of one write, each with its place."""
        events: list[tuple[int, Event]] = []
        for index, part in enumerate(parts, 1):
            try:
                events += unpack(part.sealed, self._keyring, binding)
            except TabyardError as error:
                text = f"{part.events} events cannot be read. {error.message}"
                events.append((_LAST_PLACE - index, dropped(part.tier, part.events, text, now().timestamp())))
        return sorted(events, key=lambda each: each[0])


def _notices(lost: dict[Tier, int], at: float) -> Iterator[TimelineEvent]:
    for place, tier in enumerate(Tier):
        if count := lost.get(tier):
            text = f"The oldest {count} {TIER_NAMES[tier]} were dropped to make room."
            yield _event(0, place, dropped(tier, count, text, at))


def _event(number: int, place: int, event: Event) -> TimelineEvent:
    fields = event | {"id": f"{number}.{place}", "time": round(event["time"], 3)}
    try:
        return TimelineEvent.model_validate(fields)
    except ValidationError:  # Such as a later release's details. Its line still says what happened.
        known = {"kind": event["kind"] if event["kind"] in tuple(EventKind) else EventKind.SESSION}
        known["level"] = event["level"] if event["level"] in tuple(EventLevel) else EventLevel.INFO
        return TimelineEvent(**{name: fields[name] for name in ("id", "time", "text")} | known)


def position(cursor: str) -> tuple[int, int]:
    """Orders cursors and the IDs of events."""
    if found := _CURSOR.fullmatch(cursor):
        return int(found[1]), int(found[2])
    raise INVALID_REQUEST("cursor must be a timeline's nextCursor, or an event's id.", param="cursor")


def _texts(event: TimelineEvent) -> Iterator[str]:
    request, target = event.request, event.target
    yield from filter(None, (event.text, event.url, event.stack, target and target.name))
    yield from filter(None, (request.url, request.failure, request.refusal) if request else ())
    yield from (event.tool and event.tool.actions) or ()
