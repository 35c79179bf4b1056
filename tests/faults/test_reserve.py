"""Under its reserve, a disk takes logins and nothing new, and whatever is not kept is told."""

import pytest

from tabyard.core import disk
from tabyard.core.settings import MB
from tabyard.core.states import State
from tabyard.sessions import manager
from tabyard.store import blobs
from tests.support.in_process import clicks, in_process
from tests.support.sessions import act, problem, read, timeline

NO_ROOM = (503, "store_unavailable", None)


@pytest.fixture
def set_free(monkeypatch):
    def to(megabytes):
        for module in (disk, blobs):
            monkeypatch.setattr(module, "free_bytes", lambda *_: megabytes * MB)

    return to


@pytest.fixture
async def fake(tmp_path, set_free):
    async with in_process(tmp_path) as fake:
        yield fake
        set_free(1000)


def test_small_saves_may_go_deeper_into_the_reserve_than_large_ones():
    assert disk.must_stay_free(100 * MB, 1) == 100 * MB
    with disk.using_reserve():
        assert [disk.must_stay_free(100 * MB, size) for size in (1, 50 * MB)] == [8 * MB, 24 * MB]


async def test_new_work_is_refused_and_logins_are_saved(fake, set_free):
    http, running, stored = fake.http, await fake.create(), await fake.create(State.HIBERNATED)
    set_free(50)

    for path in ("", f"/{running.id}/fork", f"/{stored.id}/resume"):
        assert problem(await http.post(f"/v1/sessions{path}", json={})) == NO_ROOM
    assert problem(await http.post("/v1/files", files={"file": ("a.txt", b"new")})) == NO_ROOM
    assert problem(await http.get("/healthz")) == NO_ROOM
    assert (await fake.services.tools._results.keep(running.project_id, None, {})).stored is False
    assert (await act(http, vars(running), "hibernate"))["tabyard"]["warnings"] == []

    set_free(1000)
    assert (await http.get("/healthz")).json() == {"warm": 0}


async def test_a_failed_checkpoint_is_told_until_one_succeeds(fake, set_free):
    session = await fake.create(on_crash="recover")
    await fake.sessions.perform(session, clicks("#sign-in"))
    set_free(1)

    asleep = (await fake.http.post(f"/v1/browsers/{session.id}/sleep")).json()

    [warning] = asleep["warnings"]
    assert (asleep["state"], "not saved" in warning, "no room" in warning) == ("asleep", True, True)
    assert [each["text"] for each in await timeline(fake.http, asleep, level="error")] == [warning]
    set_free(1000)
    assert (await fake.http.get("/healthz")).json()["not_kept"] == 1
    await fake.sessions.resume(session)
    assert (await fake.sessions.sleep(session)).warnings == []


async def test_a_stop_keeps_what_fits_and_tells_of_the_rest(fake, set_free, monkeypatch):
    large = await fake.create()
    fake.points.fail("save", disk.DiskFull())
    set_free(10)
    await fake.services.drain()
    kept = await read(fake.http, vars(large))
    assert (kept["status"], fake.services.losses.count) == ("hibernated", 1)
    assert "IndexedDB" in kept["tabyard"]["warnings"][0]

    fake.records.draining = False
    set_free(1000)
    stale, lost = await fake.create(on_crash="recover"), await fake.create()
    set_free(1)
    monkeypatch.setattr(manager, "_DRAIN_OUTAGE_SECONDS", -fake.gates.finish_seconds)
    await fake.services.drain()
    for session, status in ((stale, "hibernated"), (lost, "failed")):
        told = await read(fake.http, vars(session))
        assert (told["status"], "not saved as the server stopped" in told["tabyard"]["warnings"][0]) == (
            status,
            True,
        )
    assert fake.services.losses.count == 3
