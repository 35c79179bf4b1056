import json
import signal

from tabyard.core.settings import MB
from tests.support.recordings import await_segment, events_of, record, recordings_of, stored_segments
from tests.support.sessions import act, create, problem, reaches, release
from tests.support.waiting import until


async def test_events_are_refused_until_saved_and_then_come_in_pages(server, http, steel, site, connect):
    session = await record(http)
    path = f"/v1/sessions/{session['id']}/events"
    for _ in range(2):
        await (await connect(session["websocketUrl"])).goto(site.url())
        assert problem(await http.get(path)) == (409, "recording", None)
        await act(http, session, "hibernate")
    events = await steel.sessions.events(session["id"], compressed=True)
    assert "Home" in json.dumps(events)

    for limit in (1, 2, len(events)):
        paged, query = [], {"limit": limit}
        while query.get("pointer", True):
            answer = await http.get(path, params=query)
            assert 0 < len(answer.json()) <= limit
            paged += answer.json()
            query["pointer"] = answer.headers.get("Next-Cursor")
        assert paged == events
    assert problem(await http.get(path, params={"pointer": "x.1"})) == (400, "invalid_request", "pointer")
    assert problem(await http.get(path, params={"limit": 0})) == (400, "invalid_request", "limit")
    for key, status in ((await server.new_key(scopes=["read"]), 403), (await server.new_key("others"), 404)):
        async with server.http(key) as other:
            assert (await other.get(path)).status_code == status
    await release(http, session)
    assert await events_of(http, session) == events


async def test_a_blank_session_plays_and_an_unrecorded_one_has_nothing(http):
    blank, plain = await record(http), await create(http, tabyard={"kind": "shell"})
    await release(http, blank)
    assert [event["type"] for event in await events_of(http, blank)] == [4, 2, 5]
    assert problem(await http.get(f"/v1/sessions/{plain['id']}/events")) == (404, "not_found", None)


async def test_a_sleeping_or_stuck_browser_gives_up_its_recording(http, site, connect):
    for stuck in (False, True):
        session = await record(http)
        page = await connect(session["websocketUrl"])
        await page.goto(site.add("/odd", "<h1>Odd</h1><script>document.write('\\ud800 }\\n\\0')</script>"))
        await page.click("h1")
        if stuck:
            await page.evaluate("void setTimeout(() => { for (;;); })")
        else:
            (await http.post(f"/v1/browsers/{session['id']}/sleep")).raise_for_status()
        await release(http, session)
        assert "Odd" in json.dumps(await events_of(http, session))


async def test_the_command_saves_a_recording(server, http, site, connect, tmp_path):
    session = await record(http)
    await (await connect(session["websocketUrl"])).goto(site.url())
    output = tmp_path / "session.json"
    refused = server.cli("browsers", "recording", session["id"], "-o", output)
    assert (refused.returncode, list(tmp_path.iterdir())) == (1, [])
    assert "Release or hibernate it first" in refused.stderr
    await release(http, session)
    events = await events_of(http, session)
    assert json.loads(server.cli("browsers", "recording", session["id"]).stdout) == events
    assert server.cli("browsers", "recording", session["id"], "-o", output).returncode == 0
    assert json.loads(output.read_text()) == events


async def test_a_recording_is_bounded_sealed_outlives_crashes_and_expires(start_server, site, connect):
    server = start_server(max_recording_mb=1, warm=0)
    async with server.http() as http:
        flooded = await record(http)
        page = await connect(flooded["websocketUrl"])
        await page.goto(site.url())
        await page.click("h1")
        for number in range(30):
            await page.evaluate("n => { document.body.title = String(n).repeat(100_000) }", number)
        await release(http, flooded)
        answer = await http.get(f"/v1/sessions/{flooded['id']}/events")
        assert MB / 2 < len(answer.content) <= MB
        assert answer.json()[-1]["data"]["tag"] == "tabyard.limit"

        for victim in ("chrome", "server"):
            await until(lambda: not server.chromes(), "the last browser to go")
            session = await record(http)
            await (await connect(session["websocketUrl"])).goto(site.url())
            await await_segment(server, session)
            if victim == "chrome":
                server.chromes()[0].kill()
            else:
                server.stop(signal.SIGKILL)
                server.start()
            await reaches(http, session, "failed")
            assert "Home" in json.dumps(await events_of(http, session))
        assert not any(path.read_bytes().startswith(b"\x01\x78") for path in stored_segments(server))

        async with recordings_of(server, recording_retention_seconds=1) as recordings:

            async def swept():
                await recordings.sweep()
                return not stored_segments(server)

            await until(swept, "the recordings to expire")
            assert await recordings.recorded([session["id"], flooded["id"]]) == set()
        assert (await http.get(f"/v1/sessions/{session['id']}/events")).status_code == 404
