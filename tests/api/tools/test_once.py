"""Work that was done is not done again, whatever becomes of the database, the caller or the server."""

import asyncio
import contextlib
import signal
import sqlite3
import threading

import pytest
from crawlforge import AsyncCrawlForge

from tabyard import ApiError, AsyncTabyard
from tests.support.cluster import clustered
from tests.support.leftovers import database_of
from tests.support.mcp import over_http, over_stdio
from tests.support.model import ScriptedModel, call, ref
from tests.support.outages import postgres_holding, sqlite_locked
from tests.support.runs import RunClient
from tests.support.server import LIGHT, running
from tests.support.tools import ToolClient, refusal
from tests.support.waiting import PATIENCE, until

pytestmark = pytest.mark.light

# The request is synchronous, so the site has seen it by the time that the click is over.
SHOP = """<button onclick="r = new XMLHttpRequest; r.open('POST', '/buy', false); r.send()">Buy</button>"""
BUY = [{"type": "click", "selector": "button"}]
PROMPTLY = 25  # A write that waited for the lock would take 30 s.


class Shop:
    """A click on its button lasts for as long as `may_answer` is clear."""

    def __init__(self, site):
        self.site, self.may_answer = site, threading.Event()
        self.may_answer.set()
        self.url = site.add("/shop", SHOP + "<p>Some words." * 300)
        site.add("/buy", lambda _: self.may_answer.wait(PATIENCE) and "Sold")

    def sales(self):
        return len(self.site.seen("/buy"))


@pytest.fixture
def shop(site):
    shop = Shop(site)
    yield shop
    shop.may_answer.set()


@pytest.fixture(scope="module")
def model():
    with ScriptedModel() as model:
        yield model


@pytest.fixture(scope="module")
def own(tmp_path_factory, model):
    """A server whose database may be locked."""
    settings = LIGHT | model.settings() | {"tool_sessions_per_key": 20}
    with running(tmp_path_factory.mktemp("once"), **settings) as server:
        yield server


def buying(session):
    return {"operation": "act", "session_id": session, "actions": BUY}


def send(http, key, body, tool="browser_session"):
    return http.post(f"/api/v1/tools/{tool}", json=body, headers={"Idempotency-Key": key})


def said(answer):
    assert answer.status_code == 200, answer.text
    return {name: value for name, value in answer.json().items() if name != "processing_time"}


def credits(server, session):
    with contextlib.closing(sqlite3.connect(server.data_dir / "tabyard.db")) as connection:
        query = "SELECT sum(quantity) FROM session_ledger WHERE meter = 'credits' AND session_id = ?"
        return connection.execute(query, [session]).fetchone()[0]


async def test_with_the_database_locked_a_click_is_made_answered_and_charged_once(own, shop):
    async with (
        own.http() as http,
        own.steel() as steel,
        AsyncTabyard(own.key, base_url=own.url) as client,
        AsyncCrawlForge(api_key=own.key, base_url=f"{own.url}/api/v1") as forge,
        over_http(own.url, own.key) as mcp,
    ):
        tools = ToolClient(http)
        session = await tools.open(shop.url)
        with sqlite_locked(own):
            async with asyncio.timeout(PROMPTLY):
                assert (await client.tools.browser_session(**buying(session)))["data"]["success"]
                assert shop.sales() == 1
                forged, spoken, _, long = await asyncio.gather(
                    forge.call("browser_session", buying(session)),
                    mcp.call_tool("browser_session", buying(session)),
                    steel.sessions.computer(session, action="take_screenshot"),
                    client.tools.browser_session(operation="read", session_id=session, max_inline_chars=1000),
                )
        assert forged.data["success"] and not spoken.is_error and shop.sales() == 3
        assert "Some words" in long["data"]["preview"] and "not stored yet" in long["warnings"][0]
        await until(lambda: credits(own, session) == 3 + 3 + 2, "the charges")
        rest = {"handle": long["data"]["result_handle"], "operation": "slice"}

        async def is_kept():
            return (await tools.post("read_result", **rest)).is_success

        await until(is_kept, "the long result")
        await tools.session("close", session)
        assert credits(own, session) == 3 + 3 + 2 + 1


async def test_a_run_goes_on_while_the_database_is_locked_and_loses_no_step(own, shop, model):
    locked = threading.Event()
    moves = (
        lambda _: locked.wait(PATIENCE) and ("navigate", {"url": shop.url}),
        call("click", ref=ref("Buy")),
    )
    async with own.http() as http:
        runs = RunClient(http)
        run = await runs.start(model.will("Buy one", *moves, call("finish", result="Bought.")))
        await until(lambda: model.requests, "the run to begin")
        with sqlite_locked(own):
            locked.set()
            await until(shop.sales, "the click")
        run = await runs.when(run, "ended_at")
        assert (run["result"], run["usage"]["requests"], shop.sales()) == ("Bought.", 3, 1)
        assert [step["kind"] for step in await runs.steps(run)] == ["navigate", "click", "finish"]


@pytest.mark.full
async def test_a_key_gives_the_first_answer_to_racing_and_later_calls(tools, http, server, shop):
    body = buying(await tools.open(shop.url))
    answers = await asyncio.gather(*(send(http, "race", body) for _ in range(3)))
    answers.append(await send(http, "race", body))
    assert all(said(answer) == said(answers[0]) for answer in answers)
    assert [answer.headers.get("idempotent-replayed") for answer in answers].count(None) == 1
    async with AsyncTabyard(server.key, base_url=server.url) as client:
        again = await client.tools.browser_session(**body, idempotency_key="race")
    assert again["data"] == said(answers[0])["data"]
    remote = {"TABYARD_URL": server.url, "TABYARD_API_KEY": server.key}
    for transport in (over_http(server.url, server.key), over_stdio(remote)):
        async with transport as mcp:
            result = await mcp.call_tool("browser_session", body, meta={"tabyard/idempotency-key": "race"})
            assert not result.is_error
    assert shop.sales() == 1

    other = body | {"continue_on_error": True}
    assert refusal(await send(http, "race", other)) == (409, "IDEMPOTENCY_KEY_REUSED", "Idempotency-Key")
    assert refusal(await send(http, "k" * 256, body)) == (400, "VALIDATION_ERROR", "Idempotency-Key")


async def test_a_refusal_is_remembered_only_if_the_call_had_begun_to_act(tools, http, shop, site):
    session = await tools.open(shop.url)
    await tools.session("handoff", session, reason="Pay")
    assert refusal(await send(http, "refused", buying(session)))[1] == "HANDOFF_PENDING"
    await tools.session("cancel_handoff", session)
    assert said(await send(http, "refused", buying(session)))["data"]["success"]

    for _ in range(2):
        missing = await send(http, "missing", {"url": site.url("/missing")}, "scrape")
        assert refusal(missing) == (502, "TARGET_HTTP_ERROR", "url")
    assert len(site.seen("/missing")) == 1


async def test_a_replay_gives_a_key_no_more_than_its_scopes_allow(tools, http, server, shop):
    body = {"operation": "handoff", "session_id": await tools.open(shop.url), "reason": "Pay"}
    first = said(await send(http, "link", body))
    assert first["data"]["handoffUrl"].startswith(server.url)
    assert said(await send(http, "link", body)) == first
    async with server.http(await server.new_key(scopes=["read", "write"])) as without_url:
        replayed = said(await send(without_url, "link", body))
    assert replayed["data"] == first["data"] | {"handoffUrl": None} and "url scope" in replayed["warnings"][0]
    async with server.http(await server.new_key(scopes=["read"])) as reader:
        assert refusal(await send(reader, "link", body))[:2] == (403, "FORBIDDEN")
    async with server.http(await server.new_key("elsewhere")) as stranger:
        assert refusal(await send(stranger, "link", body))[1] == "SESSION_NOT_FOUND"


async def test_a_large_answer_is_replayed_whole_and_then_shortened(start_server, site):
    server = start_server(tool_result_seconds=300)
    body = {
        "url": site.add("/big", "<p>Some words." * 20_000),
        "formats": ["text"],
        "max_inline_chars": 10**6,
    }
    async with server.http() as http:
        first = said(await send(http, "big", body, "scrape"))
        assert said(await send(http, "big", body, "scrape")) == first
        with database_of(server) as database:
            expire = "UPDATE tool_results SET expires_at = datetime(expires_at, '-300 seconds')"
            assert database.execute(expire).rowcount == 1
        late = said(await send(http, "big", body, "scrape"))
    assert len(late["warnings"]) == len(first["warnings"]) + 1
    assert late["data"]["truncated"] and "Some words" in late["data"]["preview"]
    assert len(site.seen("/big")) == 1


async def test_a_key_outlasts_a_hangup_and_a_stall_after_the_action(own, shop):
    body = {"url": shop.url, "actions": BUY}
    shop.may_answer.clear()
    async with own.http() as http:
        first = asyncio.create_task(send(http, "hangup", body, "scrape_with_actions"))
        await until(shop.sales, "the click")
        first.cancel()
        shop.may_answer.set()
        assert said(await send(http, "hangup", body, "scrape_with_actions"))["data"]["success"]

        body = buying(await ToolClient(http).open(shop.url))
        shop.may_answer.clear()
        first = asyncio.create_task(send(http, "stall", body))
        await until(lambda: shop.sales() == 2, "the click")
        with sqlite_locked(own):
            shop.may_answer.set()
            async with asyncio.timeout(PROMPTLY):
                assert said(await first) == said(await send(http, "stall", body))
    assert shop.sales() == 2


async def test_a_stop_writes_what_is_queued_and_a_crash_leaves_the_outcome_unknown(start_server, shop):
    server = start_server()
    async with server.http() as http:
        session = (await ToolClient(http).session("open", url=shop.url, name="buyer"))["sessionId"]
        with sqlite_locked(server):
            await ToolClient(http).session("snapshot", session)
            server.process.send_signal(signal.SIGTERM)
    server.process.wait(PATIENCE)
    assert credits(server, session) == 3 + 1

    server.start()
    shop.may_answer.clear()
    async with AsyncTabyard(server.key, base_url=server.url, max_retries=0) as client:
        first = asyncio.create_task(client.tools.browser_session(**buying(session), idempotency_key="crash"))
        await until(shop.sales, "the click")
        server.stop(signal.SIGKILL)
        with pytest.raises(ApiError, match="No answer"):
            await first
    server.start()
    async with server.http() as http:
        answer = await send(http, "crash", buying(session))
    assert (refusal(answer)[:2], answer.headers["x-should-retry"]) == ((424, "OUTCOME_UNKNOWN"), "false")
    assert shop.sales() == 1


async def test_another_gateway_waits_for_the_first_answer(tmp_path, postgres, shop):
    url = postgres.new_database()
    with clustered(tmp_path, url, tool_sessions_per_key=1, **LIGHT) as cluster:
        one, two, _ = cluster.start("gateway", "gateway", "node")
        async with one.http() as near, two.http() as far:
            # The cap holds across gateways too, with no global lock.
            opening = {"operation": "open", "url": shop.url}
            raced = await asyncio.gather(
                *(ToolClient(h).post("browser_session", **opening) for h in (near, far) * 3)
            )
            (opened,) = [answer for answer in raced if answer.status_code != 409]
            body = buying(said(opened)["data"]["sessionId"])

            shop.may_answer.clear()
            first = asyncio.create_task(send(near, "k", body))
            await until(shop.sales, "the click")
            second = asyncio.create_task(send(far, "k", body))
            async with postgres_holding(url, "LOCK idempotency_keys, ledger IN EXCLUSIVE MODE"):
                shop.may_answer.set()
                answer = said(await first)
            assert (said(await second), shop.sales()) == (answer, 1)
