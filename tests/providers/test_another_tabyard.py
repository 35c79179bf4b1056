"""One Tabyard as another's Steel provider, with no stand-in."""

import signal

import pytest

from tests.support.sessions import create, problem, reaches, read, release
from tests.support.tools import ToolClient
from tests.support.waiting import until

pytestmark = pytest.mark.light


@pytest.fixture
async def front(server, start_server):
    """A second server, whose project runs on the shared one."""
    front = start_server(warm=0, provider_check_seconds=0.2, max_sessions=1)
    front.provider_key = await server.new_key()
    added = front.cli(
        "providers",
        "add",
        "steel",
        "--key",
        "-",
        "--field",
        f"base_url={server.url}/",
        input=f"{front.provider_key}\r\n",
    )
    assert added.returncode == 0, added.stderr
    assert "Sessions run on steel" in front.cli("browsers", "provider", "steel").stdout
    yield front
    assert front.provider_key not in front.log()
    assert not any(
        front.provider_key.encode() in path.read_bytes() for path in front.data_dir.glob("tabyard.db*")
    )


def behind(session):
    return {"id": session["tabyard"]["providerSessionId"]}


@pytest.mark.full
async def test_a_session_runs_there_and_outlasts_a_restart_here(front, server, http, connect, site):
    assert front.cli("providers", "test", "steel").stdout == "ok\n"
    async with front.steel() as steel, front.http() as ours:
        made = await steel.sessions.create(user_agent="Passed on", dimensions={"width": 900, "height": 700})
        second = await create(ours)  # Our own limit of one does not count it.
        session = await read(ours, {"id": made.id})
        assert (session["tabyard"]["provider"], session["tabyard"]["billedBy"]) == ("steel", "provider")
        assert made.websocket_url.startswith(front.connect_url) and front.provider_key not in str(session)
        async with server.http(front.provider_key) as as_front:  # Each key is given links of its own.
            there = await read(as_front, behind(session))
        assert (session["debugUrl"], session["interactiveDebugUrl"]) == (
            there["debugUrl"],
            there["interactiveDebugUrl"],
        )
        page = await connect(made.websocket_url)
        await page.goto(site.add("/form", "<button onclick=\"document.cookie = 'a=1'\">Keep</button>"))
        assert await page.evaluate("[navigator.userAgent, innerWidth]") == ["Passed on", 900]
        before = (await ToolClient(ours).session("snapshot", made.id))["snapshot"]["tree"]
        assert '@e1 [button] "Keep"' in before
    front.stop(signal.SIGKILL)
    front.start()
    async with front.steel() as steel, front.http() as ours:
        tools = ToolClient(ours)
        assert "@e1 " not in (await tools.session("snapshot", made.id))["snapshot"]["tree"]
        assert (await tools.session("act", made.id, actions=[{"type": "click", "selector": "button"}]))[
            "success"
        ]
        shot = await ours.post(f"/v1/sessions/{made.id}/computer", json={"action": "take_screenshot"})
        assert shot.json()["base64_image"]
        assert [cookie.name for cookie in (await steel.sessions.context(made.id)).cookies] == ["a"]
        assert (await (await connect(made.websocket_url)).evaluate("document.cookie")) == "a=1"
        await release(ours, session)
        assert (await read(http, behind(session)))["status"] == "released"
        await release(http, behind(second))
        assert (await reaches(ours, second, "released"))["tabyard"][
            "releaseDetail"
        ] == "The provider ended it."
        assert (await ours.get("/v1/admin/usage")).json()["total"]["awake_seconds"] == 0
    assert front.chromes() == []


async def test_quick_actions_and_tools_run_there_and_our_own_features_are_refused(front, http, site):
    async with front.http() as ours:
        assert (await ours.post("/v1/scrape", json={"url": site.url()})).json()["metadata"]["title"] == "Home"
        tools = ToolClient(ours)
        assert "Home" in str(await tools.call("scrape", url=site.url()))
        session = {"id": await tools.open(site.url())}
        for method, path in (
            ("POST", "hibernate"),
            ("POST", "resume"),
            ("POST", "fork"),
            ("GET", "files"),
            ("GET", "live-details"),
        ):
            answer = await ours.request(method, f"/v1/sessions/{session['id']}/{path}", json={})
            assert problem(answer) == (400, "not_available", path)
        await tools.session("close", session["id"])
        for body, param in (
            ({"persistProfile": True}, "persistProfile"),
            ({"kuiper": {"record": True}}, "kuiper.record"),
            ({"tabyard": {"video": True}}, "tabyard.video"),
            ({"inactivityTimeout": 9000, "tabyard": {"onInactive": "hibernate"}}, "tabyard.onInactive"),
        ):
            assert problem(await ours.post("/v1/sessions", json=body)) == (400, "not_available", param)
        assert problem(await ours.post("/v1/browsers", json={})) == (400, "not_available", "provider")
        refused = await ours.post("/v1/sessions", json={"solveCaptcha": True})
        assert (problem(refused)[:2], "Steel answered 400: solveCaptcha" in refused.text) == (
            (400, "provider_refused"),
            True,
        )

        async def none_left():
            return not (await http.get("/v1/sessions?status=live")).json()["sessions"]

        await until(none_left)
    assert front.chromes() == []


async def test_a_session_never_moves_to_other_browsers_by_itself(front, server):
    own = {"tabyard": {"provider": "tabyard", "kind": "shell"}}
    async with (
        front.http() as ours,
        front.http(await front.new_key("other", ("read", "write", "admin"))) as other,
    ):
        private = {
            "kind": "steel",
            "name": "private",
            "key": "wrong",
            "projects": ["default"],
            "fields": {"base_url": server.url},
        }
        assert "wrong" not in (await ours.post("/v1/admin/providers", json=private)).raise_for_status().text
        assert (await ours.post("/v1/admin/providers/private/test")).json()["status"] == "invalid"
        for client, name, expected in (
            (ours, "private", (502, "provider_key_refused", None)),
            (ours, "unknown", (400, "invalid_request", "tabyard.provider")),
            (other, "private", (403, "forbidden", "tabyard.provider")),
        ):
            assert (
                problem(await client.post("/v1/sessions", json={"tabyard": {"provider": name}})) == expected
            )
        assert (await other.delete("/v1/admin/providers/steel")).status_code == 403
        closed = private | {"name": "closed", "fields": {"base_url": "http://127.0.0.2:7420"}}
        assert problem(await ours.post("/v1/admin/providers", json=closed)) == (
            400,
            "invalid_request",
            "fields.base_url",
        )

        await ours.patch("/v1/admin/projects/default", json={"egress": {"deny": ["b.test"]}})
        assert "network rules" in (await ours.post("/v1/sessions", json={})).text
        await ours.patch("/v1/admin/projects/default", json={"egress": None})
        running = await create(ours)
        assert front.cli("providers", "remove", "steel").returncode == 0
        assert problem(await ours.post("/v1/sessions", json={}))[:2] == (409, "provider_missing")
        assert (await create(ours, **own))["tabyard"]["billedBy"] == "tabyard"
        await release(ours, running)
    async with server.http() as http:
        assert (await read(http, behind(running)))["status"] == "released"
