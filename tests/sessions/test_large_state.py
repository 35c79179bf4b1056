"""What is saved comes back, however many origins it has, and a save names whatever it leaves out."""

import pytest

from tests.support.profiles import visit
from tests.support.sessions import act, create, release
from tests.support.site import Reply
from tests.support.wire import wire

SHELL = {"kind": "shell"}
ITEMS = "({...localStorage})"


async def local_storage(http, session):
    context = (await http.get(f"/v1/sessions/{session['id']}/context")).json()
    assert context["warnings"] == []
    return context["localStorage"]


async def test_thousands_of_origins_come_back_from_a_context_a_hibernation_a_fork_and_a_profile(http, site):
    site.add("/", "")
    origins = [site.origin(f"s{number}.a.test") for number in range(2010)]
    stored = {origin: {"n": str(number), "é€": "😀"} for number, origin in enumerate(origins)}
    stored[origins[5]]["long"] = "x" * 100_000
    first = await create(http, sessionContext={"localStorage": stored}, persistProfile=True)
    address = first["websocketUrl"]
    assert await visit(address, origins[5], ITEMS) == stored[origins[5]]
    await visit(address, origins[7], "localStorage.n = 'new'; sessionStorage.tab = 'kept'")
    stored[origins[7]]["n"] = "new"
    async with wire(address) as client:  # No event tells of this.
        await client.attach()
        clearing = {"origin": origins[9], "storageTypes": "local_storage"}
        await client.call("Storage.clearDataForOrigin", clearing, client.page)
    del stored[origins[9]]

    assert (await act(http, first, "hibernate"))["tabyard"]["warnings"] == []
    assert await visit(address, origins[7], "[localStorage.n, sessionStorage.tab]") == ["new", "kept"]
    assert await visit(address, origins[9], ITEMS) == {}
    (fork,) = (await act(http, first, "fork", count=1))["sessions"]
    assert await visit(fork["websocketUrl"], origins[-1], ITEMS) == stored[origins[-1]]
    await release(http, fork)

    # Chrome's files, which the profile keeps too, have this item for some seconds more.
    await visit(address, origins[11], "localStorage.removeItem('n')")
    del stored[origins[11]]["n"]
    await release(http, first)
    over = {"localStorage": {origins[12]: {"more": "1"}}}
    stored[origins[12]]["more"] = "1"
    later = await create(http, profileId=first["profileId"], sessionContext=over, tabyard=SHELL)
    for origin in (origins[5], origins[11], origins[12]):
        assert await visit(later["websocketUrl"], origin, ITEMS) == stored[origin]
    assert await local_storage(http, later) == stored


@pytest.mark.light
async def test_frames_that_write_during_a_flood_are_saved_and_what_is_not_kept_is_named(http, site):
    site.add(
        "/fill",
        "<script>had = localStorage.big?.length; localStorage.big ??= 'x'.repeat(2.1e6)</script>",
    )
    site.add("/", "".join(f"<iframe src={site.url('/fill', f'f{n}.a.test')}></iframe>" for n in range(4)))
    site.pages["/worker.js"] = Reply("", headers={"Content-Type": "text/javascript"})
    site.add("/app", "")
    session = await create(http, tabyard=SHELL)
    address = session["websocketUrl"]
    await visit(address, site.url("/", "a.test"))
    await visit(
        address,
        site.url("/app", "localhost"),
        """navigator.serviceWorker.register("/worker.js").then(() => caches.open("pages"))
            .then((cache) => cache.put("/page", new Response("offline")))""",
    )

    warnings = (await act(http, session, "hibernate"))["tabyard"]["warnings"]

    assert warnings == [
        f"Service workers were left out, so pages must register them again: {site.origin('localhost')}.",
        "What sites keep in Cache Storage was left out.",
    ]
    for number in range(4):
        assert await visit(address, site.url("/fill", f"f{number}.a.test"), "had") == 2_100_000
