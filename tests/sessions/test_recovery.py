"""Sessions outlive their server and, if they asked to, their browser."""

import contextlib
import signal
import sqlite3

import pytest

from tests.support.browsers import becomes, look, make, sleep
from tests.support.profiles import add_login, signed_in, visit
from tests.support.server import running
from tests.support.sessions import act, create, moves, reaches, read, release, timeline
from tests.support.stores import fill_database, with_database
from tests.support.waiting import until
from tests.support.wire import wire

STATE = with_database("return [location.pathname, ...seen, await get('k') ?? null]")
SIGN_IN = with_database("await put('k', 'v'); history.pushState(0, '', '/me')")


@pytest.fixture(scope="module", params=["namespace", "process"])
def lone(request, tmp_path_factory):
    with running(tmp_path_factory.mktemp("lone"), warm=0, max_state_mb=2, isolation=request.param) as server:
        yield server


def checkpoint(server, session):
    with contextlib.closing(sqlite3.connect(server.data_dir / "tabyard.db")) as database:
        return (
            database.execute("SELECT saved FROM sessions WHERE id = ?", (session["id"],)).fetchone()[0] or ""
        )


def timeline_writes(server, session):
    with contextlib.closing(sqlite3.connect(server.data_dir / "tabyard.db")) as database:
        return database.execute(
            "SELECT writes FROM timelines WHERE session_id = ?", (session["id"],)
        ).fetchone()


async def state_of(address):
    async with wire(address) as client:
        await until(lambda: client.evaluate("!!self.seen"))
        return await client.evaluate(STATE)


async def test_a_stopped_server_hibernates_and_the_old_addresses_work(lone, site):
    async with lone.http() as http:
        session, large = await create(http), await create(http, tabyard={"kind": "shell"})
        sleeper = await make(http, on_crash="end")
        addresses = [session["websocketUrl"], sleeper["cdp_url"], large["websocketUrl"]]
        for address in addresses:
            await visit(address, add_login(site).url("/login?ann"), SIGN_IN)
        await sleep(http, sleeper)
    async with wire(large["websocketUrl"]) as client:
        await client.evaluate(fill_database(3))
        lone.stop()
        assert "hibernated" in (await client.goodbye()).reason
    async with lone.start().http() as http:
        stopped = [await read(http, each) for each in (session, sleeper, large)]
        assert {(each["status"], each["recoveredAt"]) for each in stopped} == {("hibernated", None)}
        assert "IndexedDB was left out" in stopped[2]["tabyard"]["warnings"][0]
        for address, stored in zip(addresses, ("v", "v", None), strict=True):
            assert await state_of(address) == ["/me", *signed_in("ann"), stored]
        for each in stopped:
            await release(http, each)


async def test_a_killed_chrome_or_server_goes_back_to_the_last_checkpoint(lone, site):
    async with lone.http() as http:
        await until(lambda: not lone.chromes())
        session = await create(http, tabyard={"onCrash": "recover"})
        address = session["websocketUrl"]
        await visit(address, add_login(site).url("/login?ann"), SIGN_IN)

        async def changes_are_saved():
            await until(lambda: ".archive" in checkpoint(lone, session), "IndexedDB to be saved")
            # Two, since one may have been under way.
            for step in range(2):
                earlier = checkpoint(lone, session)
                async with wire(address) as client:
                    await client.evaluate(f"localStorage.step = {step} + Math.random()")
                await until(lambda earlier=earlier: checkpoint(lone, session) != earlier, "a checkpoint")

        await changes_are_saved()
        lone.chromes()[0].kill()
        first = await reaches(http, session, "hibernated")
        assert first["recoveredAt"]
        assert await state_of(address) == ["/me", *signed_in("ann"), "v"]
        await visit(address, site.url("/login?bob"), "history.pushState(0, '', '/me')")
        # Nobody reads the timeline before the kill, since a read would have it stored.
        await act(http, session, "computer", action="get_cursor_position")
        await changes_are_saved()
        writes = timeline_writes(lone, session)
        await act(http, session, "computer", action="wait", duration=0)
        await until(lambda: timeline_writes(lone, session) > writes, "the timeline to be stored")
    lone.stop(signal.SIGKILL)
    async with lone.start().http() as http:
        assert await moves(http, session) == ["awake", "hibernated", "awake", "hibernated"]
        assert await timeline(http, session, text="get_cursor_position")
        assert (await read(http, session))["recoveredAt"] > first["recoveredAt"]
        assert await state_of(address) == ["/me", *signed_in("bob"), "v"]
        await release(http, session)


async def test_sleep_saves_everything_and_a_start_saves_what_it_was_given(lone, site):
    async with lone.http() as http:
        sleeper = await make(http)
        await visit(sleeper["cdp_url"], add_login(site).url("/login?ann"), SIGN_IN)
        await sleep(http, sleeper)
        context = {
            "cookies": [{"name": "sid", "value": "cat", "url": site.url()}],
            "localStorage": {site.origin(): {"who": "cat"}},
        }
        given = await create(http, sessionContext=context, tabyard={"kind": "shell", "onCrash": "recover"})
    lone.stop(signal.SIGKILL)
    async with lone.start().http() as http:
        assert (await look(http, sleeper))["recovered_at"]
        assert await state_of(sleeper["cdp_url"]) == ["/me", *signed_in("ann"), "v"]
        assert await visit(given["websocketUrl"], site.url("/me")) == signed_in("cat")
        await release(http, given)
        await sleep(http, sleeper)
        await until(lambda: len(lone.chromes()) == 1)
        lone.chromes()[0].kill()
        await becomes(http, sleeper, "hibernated")
        await release(http, sleeper)
