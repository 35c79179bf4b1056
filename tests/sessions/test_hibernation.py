"""A hibernated session comes back with its logins, storage, tabs, files and options."""

import asyncio
import threading
from datetime import UTC, datetime, timedelta
from unittest import mock

import pytest

from tests.support.profiles import add_login, signed_in, visit
from tests.support.sessions import act, create, problem, reaches, read, release
from tests.support.site import Reply
from tests.support.stores import fill_database, with_database
from tests.support.waiting import until
from tests.support.wire import wire

SHELL = {"kind": "shell"}


async def open_urls(http, session):
    details = await http.get(f"/v1/sessions/{session['id']}/live-details")
    return [page["url"] for page in details.json()["pages"]]


def blobs_of(server, session):
    return list((server.data_dir / "blobs").rglob(f"{session['id']}*"))


@pytest.mark.parametrize("kind", ["headless", "shell"])
async def test_everything_is_in_place_before_the_first_request_and_script(
    server, http, connect, secure_site, authority, kind
):
    site, secret = secure_site, "c00kie5ecretVa1ue"
    site.pages["/login"] = Reply(
        headers={
            "Set-Cookie": [
                f"sid={secret}; HttpOnly",
                "__Host-a=1; Secure; Path=/; SameSite=Strict",
                "wide=1; Domain=a.test; Max-Age=9999",
                "__Secure-chip=1; Secure; SameSite=None; Partitioned",
            ]
        }
    )
    url = site.add(
        "/app", "<script>self.first = JSON.stringify([{...localStorage}, {...sessionStorage}])</script>"
    )
    options = {"caCertificates": [authority.cert_pem.bytes().decode()], "userAgent": "Agent/1"}
    session = await create(http, tabyard={"kind": kind, "timezone": "Asia/Tokyo"}, **options)
    page = await connect(session["websocketUrl"])
    await page.goto(site.url("/app", "b.test"))
    await page.evaluate("localStorage.closed = 'b'; sessionStorage.left = 'b'")
    await page.goto(site.url("/login"))
    await page.goto(url + "#/inbox")
    await page.evaluate(r"localStorage['odd\ud800'] = 'é\udc00'; sessionStorage.tab = 'one'; 0")
    await page.evaluate(
        with_database("""await put("all", [new Map([[1, 2]]), new Blob(["b".repeat(200_000)]),
            await crypto.subtle.generateKey({name: "HMAC", hash: "SHA-256"}, false, ["sign"])]);
            await new Promise((done) => indexedDB.open("bare", 7).onsuccess = done)""")
    )
    check = with_database("""const [map, blob, key] = await get("all");
        const signed = await crypto.subtle.sign("HMAC", key, new Uint8Array(1));
        return [map.get(1), (await blob.text()).length, key.extractable, [...new Uint8Array(signed)],
            await indexedDB.databases(), Intl.DateTimeFormat().resolvedOptions().timeZone]""")
    before, cookies = await page.evaluate(check), await page.context.cookies()

    for _ in range(2):
        hibernated = await act(http, session, "hibernate")
        assert (hibernated["status"], hibernated["tabyard"]["warnings"]) == ("hibernated", [])
        assert server.files_holding(secret) == []
        site.requests.clear()
        page = await connect(session["websocketUrl"])
        await page.wait_for_url(url + "#/inbox")
        first = site.requests[0]
        assert (first.path, first.headers["User-Agent"], first.headers["Cookie"].count("=")) == (
            "/app",
            "Agent/1",
            4,
        )
        assert await page.evaluate("first") == '[{"odd\\ud800":"é\\udc00"},{"tab":"one"}]'
        assert await page.evaluate(check) == before
        assert await page.evaluate("history.length") == 1
        assert sorted(await page.context.cookies(), key=str) == sorted(cookies, key=str)
    await page.goto(site.url("/app", "b.test"))
    assert await page.evaluate("first") == '[{"closed":"b"},{"left":"b"}]'


async def test_embedded_sites_keep_their_partitioned_storage(http, connect, site):
    store = "<script>self.had = [localStorage.n, sessionStorage.n]</script>"
    site.add("/inner", store)
    site.add("/middle", store + f"<iframe src='{site.url('/inner')}'></iframe>")
    url = site.add("/outer", store + f"<iframe src='{site.url('/middle', 'b.test')}'></iframe>")
    session = await create(http)
    page = await connect(session["websocketUrl"])
    await page.goto(url)
    for n, frame in enumerate(page.frames):
        await frame.evaluate(with_database(f"localStorage.n = sessionStorage.n = {n}; await put('n', {n})"))
    await page.goto("about:blank")
    await act(http, session, "hibernate")
    page = await connect(session["websocketUrl"])
    await page.goto(url)
    read_back = with_database("return [...had, await get('n')]")
    assert [await frame.evaluate(read_back) for frame in page.frames] == [
        [f"{n}", f"{n}", n] for n in range(3)
    ]


async def test_tabs_keep_their_order_and_front_and_no_post_is_repeated(http, connect, site):
    site.add("/pay", "<title>Paid</title>")
    session = await create(http)
    first = await connect(session["websocketUrl"])
    await first.goto(site.add("/cart", "<form method=post action=/pay><button>Pay</button></form>"))
    await first.click("button")
    await first.wait_for_url("**/pay")
    front, _, last = [await first.context.new_page() for _ in range(3)]
    await front.goto(site.add("/front", "<body onkeydown='fetch(`/typed`)'>"))
    await last.goto(site.url("/last", "b.test"))
    await front.bring_to_front()
    await first.context.browser.new_context()
    urls = await open_urls(http, session)
    assert "default browser context" in (await act(http, session, "hibernate"))["tabyard"]["warnings"][0]
    assert await open_urls(http, session) == []
    assert (await act(http, session, "resume"))["websocketUrl"] == session["websocketUrl"]
    assert await open_urls(http, session) == urls
    assert [request.method for request in site.seen("/pay")] == ["POST", "GET"]
    await http.post(f"/v1/sessions/{session['id']}/computer", json={"action": "press_key", "keys": ["a"]})
    await until(lambda: site.seen("/typed"))


@pytest.mark.parametrize("block", ["for (;;);", "alert(1)"])
async def test_a_stuck_tab_or_a_dialog_does_not_block_a_save(http, site, block):
    session = await create(http)
    await visit(session["websocketUrl"], add_login(site).url("/login?ann"))
    async with wire(session["websocketUrl"]) as client:
        await client.evaluate(
            "localStorage.who = 'bob'; sessionStorage.step = '2'; history.pushState(0, '', '/me')"
        )
        await client.start(block)
        await act(http, session, "hibernate")
    async with wire(session["websocketUrl"]) as client:
        assert await client.evaluate("[...seen, sessionStorage.step]") == ["sid=ann", "bob", "2"]


async def test_a_sign_out_is_not_undone(http, site):
    session = await create(http, tabyard=SHELL)
    await visit(session["websocketUrl"], add_login(site).url("/login?ann"))
    await act(http, session, "hibernate")
    await visit(session["websocketUrl"], "about:blank")
    async with wire(session["websocketUrl"]) as client:
        await client.attach()
        await client.call(
            "Storage.clearDataForOrigin", {"origin": site.origin(), "storageTypes": "all"}, client.page
        )
    await act(http, session, "hibernate")
    assert await visit(session["websocketUrl"], site.url("/me")) == ["", ""]


async def test_a_site_that_does_not_answer_keeps_its_tab(http, site):
    session, answering = await create(http, tabyard=SHELL), threading.Event()
    await visit(session["websocketUrl"], url := site.add("/slow", "quick"), "sessionStorage.kept = 1")
    site.add("/slow", lambda _: answering.wait(60) and "slow")
    for action in ("hibernate", "resume", "hibernate"):
        await act(http, session, action)
    answering.set()
    async with wire(session["websocketUrl"]) as client:
        assert await client.evaluate("[location.href, sessionStorage.kept]") == [url, "1"]


async def test_files_stay_and_can_be_added_meanwhile(http, connect, site):
    session = await create(http, tabyard=SHELL)
    files = f"/v1/sessions/{session['id']}/files"
    await http.post(files, files={"file": ("before.txt", b"one")})
    await act(http, session, "hibernate")
    (await http.post(files, files={"file": ("during.txt", b"two")})).raise_for_status()
    assert (await read(http, session))["status"] == "hibernated"
    await visit(session["websocketUrl"], site.add("/form", "<input type=file multiple id=f>"))
    async with wire(session["websocketUrl"]) as client:
        await client.attach()
        field = (await client.call("Runtime.evaluate", {"expression": "f"}, client.page))["result"][
            "objectId"
        ]
        chosen = {"objectId": field, "files": ["/files/before.txt", "/files/during.txt"]}
        await client.call("DOM.setFileInputFiles", chosen, client.page)
        assert await client.evaluate("Promise.all([...f.files].map((file) => file.text()))") == ["one", "two"]


async def test_a_requested_hibernation_past_10_mb_is_refused_and_the_session_goes_on(server, http, site):
    session = await create(http, tabyard=SHELL)
    await visit(session["websocketUrl"], site.url(), fill_database(11))
    async with wire(session["websocketUrl"]) as client:
        refused = await http.post(f"/v1/sessions/{session['id']}/hibernate")
        assert problem(refused)[:2] == (413, "state_too_large")
        assert "10 MB" in refused.json()["message"]
        assert await client.evaluate("1 + 1") == 2
    assert ((await read(http, session))["status"], blobs_of(server, session)) == ("live", [])


async def test_listing_racing_resumes_and_deletion_at_release(server, http):
    session = await create(http, tabyard=SHELL)
    hibernated = await act(http, session, "hibernate")
    left = datetime.fromisoformat(hibernated["hibernatedUntil"]) - datetime.now(UTC)
    assert timedelta(days=7, minutes=-1) < left <= timedelta(days=7)
    assert await act(http, session, "hibernate") == hibernated
    listed = (await http.get("/v1/sessions?status=hibernated")).json()["sessions"]
    assert hibernated in listed
    assert "hibernated" in (await http.get(session["debugUrl"])).text
    resumed = await asyncio.gather(*(act(http, session, "resume") for _ in range(3)))
    assert {(each["status"], each["hibernatedUntil"]) for each in resumed} == {("live", None)}
    await act(http, session, "hibernate")
    assert blobs_of(server, session)
    await release(http, session)
    assert not blobs_of(server, session)
    for action in ("hibernate", "resume", "fork"):
        assert problem(await http.post(f"/v1/sessions/{session['id']}/{action}"))[:2] == (
            409,
            "session_ended",
        )


async def test_inactivity_can_hibernate_and_the_timeout_counts_live_time_only(http):
    session = await create(
        http, timeout=2500, inactivityTimeout=200, tabyard=SHELL | {"onInactive": "hibernate"}
    )
    used = (await reaches(http, session, "hibernated"))["duration"]
    await until(lambda: datetime.now(UTC) > datetime.fromisoformat(session["tabyard"]["expiresAt"]))
    resumed = await act(http, session, "resume")
    left = datetime.fromisoformat(resumed["tabyard"]["expiresAt"]) - datetime.now(UTC)
    assert timedelta(0) < left <= timedelta(milliseconds=2501 - used)


async def test_a_session_whose_time_ran_out_as_it_was_saved_cannot_resume(fake):
    session, saving = await fake.create(), fake.points.hold("save")
    path = f"/v1/sessions/{session.id}"
    hibernating = asyncio.create_task(fake.http.post(f"{path}/hibernate"))
    await saving.reached.wait()
    with mock.patch("tabyard.sessions.records.now", lambda: session.deadline + timedelta(seconds=1)):
        saving.released.set()
        (await hibernating).raise_for_status()
    assert problem(await fake.http.post(f"{path}/resume"))[:2] == (409, "no_time_left")


async def test_hibernation_expires_and_a_resume_is_held_to_the_cap(start_server, site):
    server = start_server(warm=0, hibernation_seconds=4, max_sessions=1, timeline_retention_seconds=1)
    async with server.http() as http:
        session = await create(http, tabyard=SHELL)
        await act(http, session, "hibernate")
        await create(http, tabyard=SHELL)
        refused = await http.post(f"/v1/sessions/{session['id']}/resume")
        assert (problem(refused)[:2], "retry-after" in refused.headers) == ((429, "too_many_sessions"), True)
        assert (await reaches(http, session, "released"))["releaseReason"] == "hibernation_expired"
        await until(lambda: not blobs_of(server, session))

        async def timeline_has_expired():
            return "has expired" in (await http.get(f"/v1/sessions/{session['id']}/timeline")).text

        await until(timeline_has_expired)


async def test_damaged_state_fails_the_resume_and_is_kept(server, http, site):
    session = await create(http, tabyard=SHELL)
    await visit(session["websocketUrl"], add_login(site).url("/login?ann"), fill_database(1))
    await act(http, session, "hibernate")
    blobs = blobs_of(server, session)
    assert len(blobs) == 2
    for blob in blobs:
        sound = blob.read_bytes()
        blob.write_bytes(sound[:-9] + bytes(9))
        assert (await http.post(f"/v1/sessions/{session['id']}/resume")).json()["code"] == "data_damaged"
        assert (await read(http, session))["status"] == "hibernated"
        blob.write_bytes(sound)
    assert await visit(session["websocketUrl"], site.url("/me")) == signed_in("ann")
