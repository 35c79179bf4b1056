"""A search by parts reaches past the latest sessions, and says when it may have missed some."""

from tabyard.sessions import search
from tests.support.sessions import create, release


async def test_older_sessions_are_found_by_their_plain_columns(start, monkeypatch):
    fake = await start()
    made = []
    for customer in ('Zoë "Z" 100%', "Bo", "Cy", "Di"):
        made.append(await create(fake.http, tabyard={"metadata": {"customer": customer}}))
        await release(fake.http, made[-1])
    oldest, newest = made[0]["id"], made[-1]["id"]
    project_id = (await fake.services.sessions.addresses.session(oldest)).project_id

    async def find(text, within=project_id):
        return await fake.services.search.find(within, text, {})

    assert await find("ZOË") == search.Matches({oldest}, is_whole=True)
    assert not (await find("zoë", "another")).ids
    monkeypatch.setattr(search, "LATEST", 2)
    for text in (oldest[:8].upper(), "zoë", '"z"', "0%", "customer=zo", "customer zoë"):
        assert await find(text) == search.Matches({oldest}, is_whole=False), text
    assert (await find("er=DI")).ids == {newest}
    for text in ("u00eb", "z_ë", "\0"):
        assert not (await find(text)).ids, text
