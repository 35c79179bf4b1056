"""The tabs that the server opens to reach a site's storage are not among a client's pages."""

import asyncio

import pytest

from tests.support.sessions import create
from tests.support.waiting import until
from tests.support.wire import wire

pytestmark = pytest.mark.parametrize("kind", ["shell", "headless"])


@pytest.fixture
async def session(http, site, kind):
    stored = {"localStorage": {site.origin(host): {"who": "ann"} for host in ("a.test", "b.test")}}
    return await create(http, sessionContext=stored, tabyard={"kind": kind})


async def read_storage(http, session):
    for _ in range(3):
        context = (await http.get(f"/v1/sessions/{session['id']}/context")).json()
        assert list(context["localStorage"].values()) == [{"who": "ann"}] * 2


async def test_the_list_of_targets_has_one_page_throughout(http, session):
    pages, hidden = set(), set()

    async def list_during_a_read():
        reading = asyncio.create_task(read_storage(http, session))
        while not reading.done():
            for target in (await client.call("Target.getTargets"))["targetInfos"]:
                if target["type"] == "page":
                    pages.add(target["targetId"])
                if target["url"].endswith("/tabyard-empty"):
                    hidden.add(target["type"])
        await reading
        return hidden

    async with wire(session["websocketUrl"]) as client:
        await until(list_during_a_read, "a hidden tab to be listed")
    assert (len(pages), hidden) == (1, {"other"})


async def test_playwright_hears_only_of_the_pages_that_it_opens(http, session, connect):
    first, heard = await connect(session["websocketUrl"]), []
    first.context.on("page", lambda page: heard.append(page))
    _, *opened = await asyncio.gather(read_storage(http, session), *(first.context.new_page() for _ in "ab"))
    assert (set(heard), set(first.context.pages)) == ({*opened}, {first, *opened})
