import asyncio
import uuid

import pytest
import steel as sdk

from tests.support.sessions import create, problem, read, release

pytestmark = pytest.mark.light


@pytest.mark.full
async def test_a_session_lives_from_create_to_release(steel, connect, site):
    session = await steel.sessions.create()
    assert (session.status, session.timeout, session.release_reason) == ("live", 300_000, None)
    page = await connect(session.websocket_url)
    assert [each.url for each in page.context.pages] == ["about:blank"]
    await page.goto(site.url())
    details = await steel.sessions.live_details(session.id)
    assert [(each.url, each.title) for each in details.pages] == [(site.url(), "Home")]
    assert details.ws_url == session.websocket_url

    assert (await steel.sessions.release(session.id)).success
    assert (await steel.sessions.release(session.id)).success
    ended = await steel.sessions.retrieve(session.id)
    assert (ended.status, ended.release_reason) == ("released", "user_requested")
    assert 0 < ended.duration == (await steel.sessions.retrieve(session.id)).duration
    with pytest.raises(sdk.ConflictError) as refused:
        await steel.sessions.live_details(session.id)
    assert refused.value.response.headers["x-should-retry"] == "false"


async def test_lists_page_and_filter(server):
    key = await server.new_key("paging")
    async with server.steel(key) as steel, server.http(key) as http:
        made = [await create(http, tabyard={"kind": "shell", "metadata": {"job.n": n}}) for n in "aba"]
        newest_first = [session["id"] for session in reversed(made)]
        assert [each.id async for each in steel.sessions.list(limit=2)] == newest_first

        first = (await http.get("/v1/sessions?limit=2")).json()
        rest = (await http.get(f"/v1/sessions?limit=2&cursor={first['nextCursor']}")).json()
        assert ([each["id"] for each in rest["sessions"]], rest["nextCursor"]) == (newest_first[2:], None)
        tagged = (await http.get("/v1/sessions", params={"metadata[job.n]": "a"})).json()
        assert ([each["id"] for each in tagged["sessions"]], tagged["totalCount"]) == (newest_first[::2], 2)

        async for session in steel.sessions.list(status="live", limit=1):
            await steel.sessions.release(session.id)
        assert [each.id async for each in steel.sessions.list(status="released")] == newest_first
        assert (await steel.sessions.list(status="failed")).sessions == []
        for query in ("cursorId=nothing", "status=sleepy", "limit=101", "metadata=a", 'metadata["]=a'):
            assert problem(await http.get(f"/v1/sessions?{query}"))[:2] == (400, "invalid_request")


async def test_another_project_sees_nothing_and_releases_nothing(server, http):
    session = await create(http)
    base = f"/v1/sessions/{session['id']}"
    async with server.http(await server.new_key("stranger")) as stranger:
        for path in ("", "/context", "/live-details", "/files", "/files.zip"):
            assert (await stranger.get(base + path)).status_code == 404
        assert (await stranger.post(base + "/release")).status_code == 404
        assert (
            await stranger.post(base + "/computer", json={"action": "take_screenshot"})
        ).status_code == 404
        assert (await stranger.post("/v1/sessions/release")).json()["message"] == "Released 0 sessions."
        assert (await stranger.get("/v1/sessions")).json()["sessions"] == []
        reused = await stranger.post("/v1/sessions", json={"sessionId": session["id"]})
        assert problem(reused) == (409, "conflict", "sessionId")
    assert (await http.get(base + "/live-details")).status_code == 200
    assert (await http.post("/v1/sessions/release")).json()["message"] == "Released 1 session."


async def test_without_the_url_scope_no_answer_holds_an_address(server):
    async with server.steel(await server.new_key(scopes=["read", "write"])) as steel:
        session = await steel.sessions.create()
        details = await steel.sessions.live_details(session.id)
        listed = await steel.sessions.list()
        for answer in (session, details, listed.sessions[0]):
            assert server.url.removeprefix("http://") not in answer.to_json()


async def test_a_repeated_create_with_a_chosen_id_makes_one_session(http):
    options = {"sessionId": str(uuid.uuid4()), "namespace": "shop", "region": "local"}
    first, again = await create(http, **options), await create(http, **options)
    assert (first["id"], first["namespace"]) == (options["sessionId"], "shop")
    assert again["websocketUrl"] == first["websocketUrl"]
    assert problem(await http.post("/v1/sessions", json=options | {"timeout": 9000}))[:2] == (409, "conflict")
    assert (await read(http, first))["status"] == "live"


async def test_either_name_of_the_extension_is_taken_and_both_are_answered(http):
    session = await create(http, kuiper={"metadata": {"user": "Zoë"}, "provider": "kuiper"}, timeout=1500.0e3)
    assert session["kuiper"] == session["tabyard"]
    assert (session["tabyard"]["metadata"], session["timeout"]) == ({"user": "Zoë"}, 1_500_000)


async def test_options_that_ask_for_nothing_are_accepted(http):
    off = {"solveCaptcha": False, "useProxy": False, "extensionIds": [], "proxyUrl": None, "blockAds": False}
    session = await create(http, **off, stealthConfig={"skipFingerprintInjection": True})
    await release(http, session)


@pytest.mark.parametrize(
    ("options", "code", "param", "words"),
    [
        ({"solveCaptcha": True}, "not_available", "solveCaptcha", "is not available"),
        ({"extensions": ["a"]}, "not_available", "extensions", "is not available"),
        ({"extensions": ["a"]}, "not_available", "extensions", "is not available"),
        (
            {"stealthConfig": {"humanizeInteractions": True}},
            "not_available",
            "stealthConfig.humanizeInteractions",
            "",
        ),
        ({"timeout": 86_400_001}, "invalid_request", "timeout", "86400000"),
        ({"timeout": 0}, "invalid_request", "timeout", ""),
        ({"region": "lax"}, "invalid_request", "region", "local"),
        ({"sessionId": "seven"}, "invalid_request", "sessionId", "UUID"),
        ({"userAgent": "a\r\nX: y"}, "invalid_request", "userAgent", "one line"),
        ({"dimensions": {"width": 9000, "height": 600}}, "invalid_request", "dimensions.width", "7680"),
        (
            {"dimensions": {"width": 390, "height": 844}, "deviceConfig": {"device": "mobile"}},
            "invalid_request",
            "dimensions",
            "508x1074",
        ),
        ({"caCertificates": ["hello"]}, "invalid_request", "caCertificates[0]", "PEM"),
        ({"tabyard": {"timezone": "Mars/Base"}}, "invalid_request", "tabyard.timezone", "IANA"),
        ({"tabyard": {"locale": "not a locale"}}, "invalid_request", "tabyard.locale", "de-DE"),
        ({"headless": True, "tabyard": {"kind": "chromium"}}, "invalid_request", "headless", "headful"),
        ({"colour": "red"}, "unknown_field", "colour", ""),
    ],
)
async def test_a_bad_option_is_refused_by_name(http, options, code, param, words):
    answer = await http.post("/v1/sessions", json=options)
    assert problem(answer) == (400, code, param)
    assert param in answer.json()["message"]
    assert words in answer.json()["message"]


async def test_absent_features_answer_501_and_are_not_retried(steel, http):
    with pytest.raises(sdk.InternalServerError) as refused:
        await steel.sessions.captchas.status("any")
    response = refused.value.response
    assert (response.status_code, response.json()["code"]) == (501, "not_supported")
    assert response.request.headers["x-stainless-retry-count"] == "0"
    for path in ("/v1/sessions/any/captchas", "/v1/sessions/any/captchas/status"):
        assert problem(await http.get(path))[:2] == (501, "not_supported")


async def test_racing_creates_cannot_pass_the_cap(start_server):
    server = start_server(max_sessions=2, warm=0)
    async with server.http() as http:
        shell = {"tabyard": {"kind": "shell"}}
        answers = await asyncio.gather(*(http.post("/v1/sessions", json=shell) for _ in range(6)))
        refused = [answer for answer in answers if not answer.is_success]
        assert [problem(answer)[:2] for answer in refused] == [(429, "too_many_sessions")] * 4
        assert int(refused[0].headers["Retry-After"]) > 0
        await release(http, next(answer for answer in answers if answer.is_success).json())
        await create(http, **shell)


async def test_a_failed_start_gives_its_slot_back(start_server):
    server = start_server(slots=1, warm=0, chrome_shell="/bin/false")
    async with server.http() as http:
        failed = await http.post("/v1/sessions", json={"tabyard": {"kind": "shell"}})
        assert (*problem(failed)[:2], failed.json()["retryable"]) == (503, "session_failed", True)
        await create(http)
        assert problem(await http.post("/v1/sessions"))[:2] == (503, "no_capacity")
        assert len((await http.get("/v1/sessions")).json()["sessions"]) == 1
