"""Storing and reading timelines, without a browser."""

import pytest
from sqlalchemy import func, select, update

from tabyard.core.errors import STORE_UNAVAILABLE, TabyardError
from tabyard.core.settings import MB, Settings
from tabyard.core.states import EndReason, State
from tabyard.core.timeline import EventKind, EventLevel
from tabyard.page.timeline.buffer import MAX_UNSTORED, Tier
from tabyard.store.keyring import Keyring
from tabyard.store.tables.timelines import timeline_segments, timelines
from tabyard.timelines.reading import TimelineFilter, TimelineReader
from tests.sessions.test_records import admitted, caller, records, taken_through  # noqa: F401
from tests.support.cluster import MASTER_KEY

INFO, ERROR = EventLevel.INFO, EventLevel.ERROR


@pytest.fixture
def settings(tmp_path):
    return Settings(data_dir=tmp_path, master_key=MASTER_KEY, api_key=None, max_timeline_mb=1)


class Stored:
    def __init__(self, records, reader, session):  # noqa: F811
        self.records, self.reader, self.session = records, reader, session
        self.buffer = records.timeline_of(session)
        self.add = self.buffer.add

    async def read(self, cursor=None, **wanted):
        await self.records.timelines.store_all()
        return await self.reader.read(
            self.session.project_id, self.session.id, TimelineFilter(**wanted), cursor
        )

    async def texts(self, cursor=None, **wanted):
        return [event.text for event in (await self.read(cursor, **wanted)).events]

    async def end(self):
        return await self.records.move(self.session, State.ENDED, "Over.", end_reason=EndReason.TIMEOUT)


@pytest.fixture
async def timeline(database, records, caller, settings):  # noqa: F811
    reader = TimelineReader(database, await Keyring.open(database, settings), settings)
    return Stored(records, reader, await taken_through(records, await admitted(records, caller)))


async def test_events_come_in_order_through_filters_and_cursors(timeline):
    timeline.add(EventKind.INPUT, INFO, "Clicked Pay")
    for _ in range(3):
        timeline.add(EventKind.CONSOLE, INFO, "half \ud800")
    timeline.add(
        EventKind.REQUEST, ERROR, "POST 500", request={"method": "POST", "url": "http://a.test/Charge"}
    )
    first = await timeline.read()
    assert [(each.text, each.count) for each in first.events] == [
        ("So it goes.", None),
        ("Clicked Pay", None),
        ("half ?", 3),
        ("POST 500", None),
    ]
    assert await timeline.texts(level=ERROR) == await timeline.texts(text="/charge") == ["POST 500"]
    assert await timeline.texts(kinds={EventKind.INPUT}) == ["Clicked Pay"]
    assert await timeline.texts(first.events[1].id) == ["half ?", "POST 500"]
    timeline.add(EventKind.TAB, INFO, "Opened")
    await timeline.end()
    assert await timeline.texts(first.cursor) == ["Opened", "Over."]
    with pytest.raises(TabyardError, match="cursor"):
        await timeline.read("yesterday")


async def test_a_flood_costs_a_fixed_amount_and_pushes_out_no_error_or_action(timeline, database):
    timeline.add(EventKind.INPUT, INFO, "Clicked Pay")
    timeline.add(EventKind.EXCEPTION, ERROR, "Thrown")
    for batch in range(12):
        for number in range(MAX_UNSTORED[Tier.ROUTINE] + 5):
            timeline.add(EventKind.CONSOLE, INFO, f"line {batch} {number}")
        await timeline.records.timelines.store_all()
    [(size,)] = await database.rows(select(func.sum(timeline_segments.c.size)))
    assert size < 1.25 * MB
    whole = await timeline.read()
    texts = [event.text for event in whole.events]
    assert {"Clicked Pay", "Thrown", "line 11 0"} <= set(texts)
    assert "line 0 0" not in texts
    assert (whole.events[0].kind, whole.events[0].count) == (EventKind.DROPPED, whole.dropped[Tier.ROUTINE])
    assert (whole.events[-1].kind, whole.events[-1].count) == (EventKind.DROPPED, 5)


async def test_a_failed_move_loses_no_event_and_tells_of_no_move(timeline):
    timeline.add(EventKind.INPUT, INFO, "Clicked Pay")
    await timeline.records.change(timeline.session, metadata={"a": "b"})
    with pytest.raises(TabyardError, match="changed meanwhile"):
        await timeline.end()
    assert await timeline.texts() == ["So it goes.", "Clicked Pay"]


async def test_a_write_whose_commit_was_not_acknowledged_is_read_once(timeline, database):
    with pytest.raises(TabyardError):
        async with timeline.records.timelines.storing(timeline.session.id) as write:
            async with database.transaction(lock=None) as transaction:
                await write(transaction, None)
            raise STORE_UNAVAILABLE("The answer was lost.")
    assert await timeline.texts() == ["So it goes."]


async def test_it_is_sealed_and_masked_and_expires(timeline, database):
    timeline.buffer.secrets.add(["console", "open sesame"])
    timeline.add(EventKind.CONSOLE, INFO, "console: open sesame", url="http://a.test/?p=open+sesame")
    ended = await timeline.end()
    [event] = (await timeline.read(kinds={EventKind.CONSOLE})).events
    assert (event.text, event.url) == ("********: ********", "http://a.test/?p=********")
    assert not any(b"Over" in row.sealed for row in await database.rows(select(timeline_segments)))
    async with database.transaction(lock=None) as transaction:
        await transaction.execute(
            update(timelines).values(ended_at=ended.ended_at - timeline.reader.retention)
        )
    assert await timeline.read() is None
    await timeline.records.timelines.sweep()
    assert not await database.rows(select(timeline_segments))
