import json

import pytest
from mcp.shared.exceptions import MCPError

from tabyard.api.mcp.route import is_own_origin
from tests.support.mcp import log_in, login_page, over_http

LIST = {"jsonrpc": "2.0", "id": 1, "method": "tools/list"}


@pytest.mark.parametrize("mode", ["auto", "legacy"])
async def test_login(server, site, mode):
    async with over_http(server.url, server.key, mode=mode) as client:
        await log_in(client, login_page(site))


async def test_the_list_is_short_and_needs_no_handshake(http):
    answer = await http.post("/mcp", json=LIST)
    assert "mcp-session-id" not in answer.headers
    assert len(answer.json()["result"]["tools"]) == 4
    assert len(json.dumps(answer.json())) < 10_000


async def test_a_foreign_origin_is_refused(server, http):
    for origin, status in ((server.url, 200), ("https://shop.test", 403), ("null", 403)):
        assert (await http.post("/mcp", json=LIST, headers={"Origin": origin})).status_code == status


def test_which_origins_are_the_servers_own():
    public = "https://Yard.test:443/browsers"
    assert all(is_own_origin(each, public) for each in (None, "https://yard.test", "http://[::1]:6274"))
    others = (
        "",
        "http://yard.test",
        "https://yard.test:8443",
        "http://localhost.test",
        "http://127.0.0.1.test",
    )
    assert not any(is_own_origin(each, public) for each in others)
    assert not is_own_origin("://", None)


@pytest.mark.parametrize(
    ("query", "user_agent", "structured"),
    [
        ("", "python-httpx/2", True),
        ("?structured_content=false", "python-httpx/2", False),
        ("", "claude-code/2.1.358 (cli)", False),
        ("", "codex-mcp-client/0.160.0", False),
        ("?structured_content=true", "claude-code/2.1.358 (cli)", True),
    ],
)
async def test_who_gets_structured_content(http, query, user_agent, structured):
    params = {"name": "browser_session", "arguments": {"operation": "list"}}
    call = LIST | {"method": "tools/call", "params": params}
    result = (await http.post(f"/mcp{query}", json=call, headers={"User-Agent": user_agent})).json()["result"]
    assert (result["content"][0]["text"], "structuredContent" in result) == ("count: 0", structured)


async def test_a_path_prefix(server):
    async with over_http(f"{server.url}/yard", server.key, {"X-Forwarded-Prefix": "/yard"}) as client:
        assert (await client.list_tools()).tools


async def test_keys_and_scopes(server, site):
    for key in (None, "tby_unknown"):
        async with server.http(key) as http:
            assert (await http.post("/mcp", json=LIST)).status_code == 401
    async with over_http(server.url, await server.new_key(scopes=["read"])) as client:
        result = await client.call_tool("browser_session", {"operation": "open", "url": site.url()})
    assert (result.is_error, result.structured_content["code"]) == (True, "FORBIDDEN")


async def test_the_rate_and_size_limits(start_server):
    async with start_server(rate_limit=3, max_body_mb=1, warm=0).http() as http:
        assert (await http.post("/mcp", json=LIST | {"params": {"x": "x" * 2**20}})).status_code == 413
        statuses = [(await http.post("/mcp", json=LIST)).status_code for _ in range(3)]
    assert statuses == [200, 200, 429]


async def test_mistakes(server, http, site):
    assert (await http.get("/mcp")).status_code == 405
    broken = await http.post("/mcp", content="{", headers={"content-type": "application/json"})
    assert (broken.status_code, broken.json()["error"]["code"]) == (400, -32700)
    async with over_http(server.url, server.key) as client:
        with pytest.raises(MCPError, match="The tools are browser_session"):
            await client.call_tool("browse", {})
        result = await client.call_tool("scrape", {})
        assert (result.is_error, result.content[0].text) == (True, "Error VALIDATION_ERROR: url is required.")
        script = [{"type": "executeJavaScript", "script": "return 1"}]
        result = await client.call_tool("scrape_with_actions", {"url": site.url(), "actions": script})
        assert result.structured_content["code"] == "JS_EXECUTION_REFUSED_REMOTE"


async def test_a_long_page_is_read_by_its_handle(server, site):
    url = site.add("/long", "<p>Some filler text.</p>" * 4000 + "<p>The needle is here.</p>")
    async with over_http(server.url, server.key) as client:
        scraped = await client.call_tool("scrape", {"url": url, "onlyMainContent": False})
        handle = scraped.structured_content["result_handle"]
        assert handle in scraped.content[0].text
        found = await client.call_tool(
            "read_result", {"handle": handle, "operation": "search", "query": "needle"}
        )
    assert "The needle is here." in found.content[0].text
