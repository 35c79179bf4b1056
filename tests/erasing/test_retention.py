"""With retention set, a steady load fills the database and the blob store to a level, and no further."""

import sys
from datetime import timedelta

import pytest

from tabyard.accounts.grants import decide_grant
from tabyard.core import ids
from tabyard.core.errors import TabyardError
from tabyard.core.settings import DAY, HOUR, MB
from tests.support.traces import sizes

on_sqlite = pytest.mark.parametrize("database_location", ["sqlite"], indirect=True)
RETAINED = ("session", "run", "child_key", "audit")
# One row for each day, key and meter, whatever the load.
DAILY = {"ledger", "session_ledger"}


@pytest.fixture
def pass_time(monkeypatch):
    """Moves the server's clock on."""
    real, ahead = ids.now, timedelta()

    def by(seconds):
        nonlocal ahead
        ahead += timedelta(seconds=seconds)

    for name, module in list(sys.modules.items()):
        if name.startswith("tabyard.") and vars(module).get("now") is real:
            monkeypatch.setattr(module, "now", lambda: real() + ahead)
    return by


@pytest.fixture
def a_days_work(busy_session, pass_time):
    async def work(fake):
        accounts = fake.services.accounts
        caller = fake.caller
        for _ in range(2):  # A child key, and a child of that one, which runs the task.
            _, secret = await accounts.keys.create(caller, "child", decide_grant(caller, child=True))
            caller = await accounts.authenticate(secret)
        await busy_session(fake, caller)
        await accounts.audit.record(fake.caller, "session.released", "one")
        pass_time(DAY + HOUR)
        for name, job in fake.jobs.items():
            if name.startswith("expired_") or name in ("retention", "unreferenced_blobs"):
                await job.step()
        return await sizes(fake.database, fake.blobs)

    return work


async def test_a_steady_load_stops_growing(start, a_days_work):
    fake = await start(**{f"{each}_retention_seconds": 2 * DAY for each in RETAINED})
    days = [await a_days_work(fake) for _ in range(6)]

    levels = [{name: count for name, count in day.items() if name not in DAILY} for day in days]
    assert levels[3] == levels[4] == levels[5]
    assert levels[5]["sessions"] == levels[5]["runs"] == levels[5]["audit_log"] == 1  # Only the last day's.
    assert levels[5]["blobs"] > 0
    assert days[5]["session_ledger"] == days[5]["ledger"]


@on_sqlite
async def test_by_default_these_are_kept_for_good(start, a_days_work, pass_time):
    fake = await start()
    await a_days_work(fake)
    pass_time(3650 * DAY)
    kept = await a_days_work(fake)
    assert (kept["sessions"], kept["runs"], kept["keys"], kept["audit_log"]) == (2, 2, 5, 3)


@on_sqlite
async def test_a_run_outlasts_its_session_and_its_key(start, a_days_work):
    fake = await start(session_retention_seconds=1, child_key_retention_seconds=1)
    left = await a_days_work(fake)
    assert (left.get("sessions"), left["keys"]) == (None, 1)
    assert len((await fake.http.get("/v1/runs")).raise_for_status().json()["data"]) == 1


async def test_the_oldest_results_make_room_within_their_project(start):
    fake = await start(max_tool_results_mb=1)
    results, own = fake.services.tools._results, fake.caller.project_id
    other = (await fake.services.accounts.projects.create(fake.caller, "other")).id
    data = {"text": "x" * (MB * 2 // 5)}
    theirs, oldest, *newer = [await results.keep(each, None, data) for each in (other, own, own, own)]

    assert (await results.keep(own, None, {"text": "x" * MB})).stored is False
    with pytest.raises(TabyardError, match="made room"):
        await results.get(own, oldest.handle)
    assert [await results.get(own, each.handle) for each in newer] == [data, data]
    assert await results.get(other, theirs.handle) == data
    assert (await sizes(fake.database, fake.blobs))["blobs"] == 3
