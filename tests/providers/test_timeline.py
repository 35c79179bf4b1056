"""A provider's pages are noted while a client or a tool is connected."""

from sqlalchemy import insert

from tabyard.core.ids import now
from tabyard.hosts.providers.sessions import ProviderSessions
from tabyard.store.tables.providers import rentals
from tests.support.sessions import create, release
from tests.support.tools import ToolClient
from tests.support.waiting import until
from tests.timelines.test_pages import add_shop, events_of


async def test_errors_are_noted_once_whoever_drives(on, connect, site):
    provider, http = await on("steel")
    session = await create(http)
    page = await connect(session["websocketUrl"])
    await page.goto(add_shop(site))
    async with page.expect_event("pageerror"):
        await page.get_by_role("button", name="Total").click()
    await page.context.browser.close()
    await until(lambda: not provider.relay.connections, "the server to leave with the client")

    pay = {"type": "click", "selector": "button:nth-of-type(2)"}
    acted = await ToolClient(http).session("act", session["id"], actions=[pay])
    assert acted["actionResults"][0]["result"]["errors"] == ["POST /charge answered 500"]
    await release(http, session)
    assert [each["kind"] for each in await events_of(http, session["id"], level="error")] == [
        "exception",
        "request",
    ]


async def test_one_process_listens_at_a_time(database):
    sessions = ProviderSessions(database, None)
    async with database.transaction(lock=None) as transaction:
        row = {
            "label": "l",
            "session_id": "s",
            "wanted": True,
            "sealed": b"",
            "attachments": 0,
            "attempts": 0,
        }
        await transaction.execute(insert(rentals).values(**row, created_at=now(), due_at=now()))
    assert await sessions.claim_listening("s", "first", 600)
    assert not await sessions.claim_listening("s", "second", 600)
    assert await sessions.claim_listening("s", "first", -1)  # Its lease then lapses.
    assert await sessions.claim_listening("s", "second", 600)
    await sessions.stop_listening("s", "first")
    assert not await sessions.claim_listening("s", "first", 600)
    await sessions.stop_listening("s", "second")
    assert await sessions.claim_listening("s", "first", 600)
