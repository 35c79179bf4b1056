"""Forks start with their source's state, and share nothing with it afterwards."""

from tests.support.browsers import look, make, sleep, stop_all
from tests.support.profiles import add_login, signed_in, visit
from tests.support.sessions import act, create, problem, read, release
from tests.support.stores import with_database
from tests.support.wire import wire

# Each transaction moves a unit between two records, so a torn copy has another total.
KEEP_WRITING = with_database("""await put("a", {n: 0}); await put("b", {n: 0});
    self.written = 0;
    const pad = () => crypto.getRandomValues(new Uint8Array(30_000));
    (function write() {
        const writing = db.transaction("s", "readwrite"), n = ++written;
        writing.objectStore("s").put({n, pad: pad()}, "a");
        writing.objectStore("s").put({n: -n, pad: pad()}, "b");
        writing.oncomplete = () => self.enough || write();
    })()""")
TOTAL = with_database("const [a, b] = [await get('a'), await get('b')]; return [a.n > 0, a.n + b.n]")


async def test_forks_of_a_source_that_keeps_writing_are_whole_and_independent(http, site):
    source = await create(http, persistProfile=True, tabyard={"kind": "shell", "metadata": {"job": "7"}})
    await visit(source["websocketUrl"], add_login(site).url("/login?ann"))
    await visit(source["websocketUrl"], site.url("/me"), KEEP_WRITING)
    async with wire(source["websocketUrl"]) as writer:
        forks = [
            fork for count in (2, 1, 1) for fork in (await act(http, source, "fork", count=count))["sessions"]
        ]
        assert await writer.evaluate("self.enough = true; written") > 0
    assert len({each["websocketUrl"] for each in (source, *forks)}) == 5
    for fork in forks:
        assert (fork["profileId"], fork["persistProfile"], fork["tabyard"]["metadata"]) == (
            None,
            False,
            {"job": "7"},
        )
        async with wire(fork["websocketUrl"]) as client:
            assert (await client.evaluate("seen"), await client.evaluate(TOTAL)) == (
                signed_in("ann"),
                [True, 0],
            )
        await visit(fork["websocketUrl"], site.url("/login?bob"))
    assert await visit(source["websocketUrl"], site.url("/me")) == signed_in("ann")


async def test_a_fork_is_all_or_nothing_and_leaves_its_source_at_rest(start_server, site):
    server = start_server(warm=0, max_sessions=2)
    async with server.http() as http:
        source = await make(http, name="original")
        await visit(source["cdp_url"], add_login(site).url("/login?ann"))
        path = f"/v1/sessions/{source['id']}/fork"
        assert problem(await http.post(path, json={"count": 2}))[:2] == (429, "too_many_sessions")
        assert problem(await http.post(path, json={"count": 0})) == (400, "invalid_request", "count")
        for state, rest in {
            "asleep": sleep(http, source),
            "hibernated": act(http, source, "hibernate"),
        }.items():
            await rest
            (fork,) = (await act(http, source, "fork"))["sessions"]
            assert ((await look(http, fork))["name"], (await look(http, source))["state"]) == (None, state)
            assert await visit(fork["websocketUrl"], site.url("/me")) == signed_in("ann")
            await release(http, fork)

        (summary,) = (server.data_dir / "blobs").rglob("*.summary")
        summary.write_bytes(summary.read_bytes()[:-1])
        assert (await http.post(path, json={"count": 2})).json()["code"] == "data_damaged"
        assert len((await http.get("/v1/sessions")).json()["sessions"]) == 3
        assert (await read(http, source))["status"] == "hibernated"
        await stop_all(http)
