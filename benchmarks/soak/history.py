"""A lifecycle and the lists with a long history, against a server that has only enough to fill a page."""

import asyncio
import json
import sqlite3
import uuid
from collections.abc import AsyncIterator
from datetime import UTC, datetime, timedelta

from benchmarks.bench import WARM, Bench, Ratio, Timings, opened
from benchmarks.soak.vitals import vitals
from tabyard.core.settings import Settings
from tabyard.store.blobs import Blobs
from tabyard.store.database import Database
from tabyard.store.keyring import Keyring
from tests.support.leftovers import database_of
from tests.support.profiles import add_login, signed_in, visit
from tests.support.sessions import read
from tests.support.stores import with_database

_HIBERNATED, _ENDED, _A_PAGE = 10_000, 100_000, 51
_LISTS = [f"/v1/sessions{query}" for query in ("", "?status=live", "?status=hibernated", "?status=released")]
_LISTS += ["/v1/browsers"]
_STEPS = ("Create", "Hibernate", "Resume", "Release")
_BASELINE = "a new database"


async def history(bench: Bench) -> AsyncIterator[Ratio | str]:
    async with opened(bench.rounds, warm=WARM) as new:
        await _fill(new, _A_PAGE, _A_PAGE)
        await _fill(bench, _HIBERNATED, _ENDED)
        for path in _LISTS:
            ratio = Ratio(f"`GET {path}`", _BASELINE, 1.2)
            await bench.quiet()
            for _ in range(bench.rounds * 3):
                for side, timings in ((new, ratio.baseline), (bench, ratio.ours)):
                    with timings.timing():
                        (await side.http.get(path)).raise_for_status()
            yield ratio
        ratios = [Ratio(step, _BASELINE, 1.2) for step in _STEPS]
        for _ in range(bench.rounds):
            await _lifecycle(new, [ratio.baseline for ratio in ratios])
            await _lifecycle(bench, [ratio.ours for ratio in ratios])
        for ratio in ratios:
            yield ratio
    yield f"With {_HIBERNATED:,} hibernated and {_ENDED:,} ended: {await vitals(bench)}."


async def _lifecycle(bench: Bench, timings: list[Timings]) -> None:
    await bench.quiet()
    with timings[0].timing():
        session = await bench.post("/v1/sessions")
    for step, timed in zip(_STEPS[1:], timings[1:], strict=True):
        await bench.quiet()
        with timed.timing():
            await bench.post(f"/v1/sessions/{session['id']}/{step.lower()}")


async def _fill(bench: Bench, hibernated: int, ended: int) -> None:
    """With copies of one real session. One of the copies is then resumed, to show that it is whole."""
    async with bench.session() as model:
        login = add_login(bench.site).url("/login?ann")
        await visit(
            model["websocketUrl"], login, with_database("await put(1, 2); history.replaceState(0, '', '/')")
        )
        await bench.post(f"/v1/sessions/{model['id']}/hibernate")
        with database_of(bench.server) as database:
            copies = _copy_rows(database, model["id"], hibernated, "hibernated")
            database.executemany(
                "UPDATE sessions SET saved = replace(saved, ?, id) WHERE id = ?",
                [(model["id"], copy) for copy in copies],
            )
            [(saved,)] = database.execute("SELECT saved FROM sessions WHERE id = ?", (model["id"],))
        await _copy_blobs(bench, json.loads(saved), model["id"], copies)
    with database_of(bench.server) as database:
        _copy_rows(database, model["id"], ended, "released")
    last = await read(bench.http, {"id": copies[-1]})
    found = await visit(
        last["websocketUrl"], bench.site.url("/me"), with_database("return [...seen, await get(1)]")
    )
    assert found == [*signed_in("ann"), 2]
    await bench.post(f"/v1/sessions/{last['id']}/hibernate")


def _copy_rows(database: sqlite3.Connection, model_id: str, count: int, standing: str) -> list[str]:
    """A session with its events and its charges, spread over the last week."""
    ids, moment = [str(uuid.uuid4()) for _ in range(count)], datetime.now(UTC)
    times = [(moment - timedelta(weeks=n / count)).strftime("%Y-%m-%d %H:%M:%S.%f") for n in range(count)]
    database.execute("CREATE TEMP TABLE copies (id, created_at)")
    database.executemany("INSERT INTO copies VALUES (?, ?)", zip(ids, times, strict=True))
    for table, key, changes in (
        ("sessions", "id", {"created_at": "copies.created_at"}),
        ("session_events", "session_id", {"id": "NULL"}),
        ("session_ledger", "session_id", {}),
    ):
        names = [name for (name,) in database.execute("SELECT name FROM pragma_table_info(?)", (table,))]
        values = ", ".join((changes | {key: "copies.id"}).get(name, f"model.{name}") for name in names)
        database.execute(
            f"INSERT INTO {table} SELECT {values} FROM {table} model, copies WHERE model.{key} = ?",
            (model_id,),
        )
    database.execute(
        "UPDATE session_tallies SET sessions = sessions + ? WHERE standing = ?", (count, standing)
    )
    return ids


async def _copy_blobs(bench: Bench, saved: dict[str, str], model_id: str, copies: list[str]) -> None:
    """A blob opens only under its own key, so each copy is sealed afresh."""
    settings = Settings(data_dir=bench.server.data_dir)
    async with Database.open(settings.database) as database:
        keyring = await Keyring.open(database, settings)
    for key in (saved["summary_key"], saved["archive_key"]):
        content = b"".join([chunk async for chunk in Blobs(settings, keyring).get(key)])
        for copy_key in (key.replace(model_id, copy) for copy in copies):
            sealed = keyring.seal(content, copy_key)
            await asyncio.to_thread((settings.data_dir / "blobs" / copy_key).write_bytes, sealed)
