"""The official MCP client on either transport, and a site to log in to."""

import contextlib
import re
import sys
from urllib.parse import parse_qs

import httpx2
from mcp import Client, StdioServerParameters
from mcp.client.stdio import stdio_client
from mcp.client.streamable_http import streamable_http_client

from tests.support.server import TABYARD
from tests.support.site import Reply

LOGIN = """<title>Sign in</title><form method=post action=/enter>
<label>Email <input name=email></label> <label>Password <input name=password type=password></label>
<button>Sign in</button></form>"""
SIGN_IN = [
    {"type": "type", "selector": "@e1", "text": "zoë@example.com"},
    {"type": "type", "selector": "@e2", "text": "secret123"},
    {"type": "click", "selector": "@e3"},
    {"type": "wait", "text": "Welcome"},
]


def login_page(site):
    def enter(request):
        if parse_qs(request.body.decode()) != {"email": ["zoë@example.com"], "password": ["secret123"]}:
            return "Wrong password"
        return Reply("", 303, {"Location": "/account", "Set-Cookie": "user=zoe"})

    def account(request):
        known = "user=zoe" in request.headers.get("Cookie", "")
        return "<title>Account</title><h1>Welcome back</h1><a href=/>Home</a>" if known else LOGIN

    site.add("/enter", enter)
    return site.add("/account", account)


def private_settings(folder):
    return {"TABYARD_DATA_DIR": str(folder), "TABYARD_RESOLVE": "*.test=127.0.0.1"}


@contextlib.asynccontextmanager
async def over_http(url, key, headers=None, **options):
    headers = {"Authorization": f"Bearer {key}"} | (headers or {})
    async with (
        httpx2.AsyncClient(headers=headers, timeout=60, trust_env=False) as http,
        Client(streamable_http_client(f"{url}/mcp", http_client=http), **options) as client,
    ):
        yield client


def over_stdio(env, *arguments, **options):
    command = StdioServerParameters(command=TABYARD, args=["mcp", *arguments], env=env)
    return Client(stdio_client(command, errlog=sys.__stderr__), **options)


async def log_in(client, url):
    """The whole flow, with a stale ref, a screenshot and an ended session on the way."""

    async def call(operation, *, fails=False, **fields):
        result = await client.call_tool("browser_session", {"operation": operation, **fields})
        assert result.is_error == fails, result.content[0].text
        return result

    opened = await call("open", url=url)
    session = {"session_id": opened.structured_content["sessionId"]}
    assert session["session_id"] in opened.content[0].text

    seen = await call("snapshot", **session)
    assert '@e1 [textbox] "Email"' in seen.structured_content["snapshot"]["tree"]
    assert seen.structured_content["snapshot"]["tree"] in seen.content[0].text

    acted = await call("act", actions=SIGN_IN, **session)
    assert "secret123" not in acted.model_dump_json()
    page = await call("read", formats=["markdown"], **session)
    assert "# Welcome back" in page.structured_content["content"]["markdown"]
    assert "# Welcome back" in page.content[0].text

    stale = await call("act", actions=[SIGN_IN[2]], fails=True, **session)
    assert stale.content[0].text.startswith(
        f"Error {stale.structured_content['code']}: Stale element ref @e3"
    )
    assert '[link] "Home"' in stale.content[0].text
    wrong_role = {"type": "click", "role": "button", "name": "Home", "timeout": 0}
    missed = await call("act", actions=[wrong_role], fails=True, **session)
    assert re.search(r'Nearest:\n@e\d+ \[link\] "Home"', missed.content[0].text)

    for shot in (
        await call("screenshot", **session),
        await call("act", actions=[{"type": "screenshot"}], **session),
    ):
        text, image = shot.content
        assert (image.mime_type, image.data[:5]) == ("image/png", "iVBOR")
        assert "screenshot: 1280x800, scale 1." in text.text
        assert "iVBOR" not in text.text + str(shot.structured_content)

    await call("close", **session)
    assert (await call("snapshot", fails=True, **session)).structured_content["code"] == "SESSION_NOT_FOUND"
    told = (await call("timeline", **session)).content[0].text
    assert "click @e3 failed: Stale element ref" in told
    assert "secret123" not in told
