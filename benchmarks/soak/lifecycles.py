"""A session from its start to its end, as each kind of client would have it."""

import asyncio
import contextlib
import uuid
from collections.abc import AsyncIterator, Awaitable, Callable
from pathlib import Path

from websockets.asyncio.client import connect

from benchmarks.bench import Bench
from tests.support import browsers
from tests.support.node import ROOT, TSX
from tests.support.profiles import add_login, signed_in, visit
from tests.support.tools import ToolClient
from tests.support.wire import wire

Lifecycle = Callable[[str], Awaitable[None]]
"""Takes the kind of browser."""


@contextlib.asynccontextmanager
async def mixed_clients(bench: Bench) -> AsyncIterator[list[Lifecycle]]:
    login, me = add_login(bench.site).url("/login?ann"), bench.site.url("/me")
    pipes = {"stdin": asyncio.subprocess.PIPE, "stdout": asyncio.subprocess.PIPE}
    node = await asyncio.create_subprocess_exec(
        *TSX, Path(__file__).with_name("puppeteer.ts"), cwd=ROOT, **pipes
    )
    steel, tools, nodes_turn = bench.server.steel(), ToolClient(bench.http), asyncio.Lock()

    async def sdk_and_playwright(kind: str) -> None:
        session = await steel.sessions.create(extra_body={"tabyard": {"kind": kind}})
        browser = await bench.playwright.chromium.connect_over_cdp(session.websocket_url)
        assert (await browser.contexts[0].pages[0].goto(bench.page_url)).ok
        await browser.close()
        await steel.sessions.release(session.id)

    async def puppeteer(kind: str) -> None:
        async with bench.session(tabyard={"kind": kind}) as session, nodes_turn:
            node.stdin.write(f"{session['websocketUrl']} {bench.page_url}\n".encode())
            assert await asyncio.wait_for(node.stdout.readline(), 60) == b"Home\n"

    async def agent_tools(kind: str) -> None:
        async with bench.session(tabyard={"kind": kind}) as session:
            await tools.session("act", session["id"], actions=[{"type": "navigate", "url": bench.page_url}])
            assert "Home" in (await tools.session("snapshot", session["id"]))["snapshot"]["tree"]

    async def quick_scrape(_kind: str) -> None:
        assert "Home" in (await steel.scrape(url=bench.page_url, format=["markdown"])).content.markdown

    async def named_and_asleep(kind: str) -> None:
        browser = await browsers.make(bench.http, kind=kind, name=uuid.uuid4().hex)
        await visit(browser["cdp_url"], login)
        await browsers.sleep(bench.http, browser)
        assert await visit(browser["cdp_url"], me) == signed_in("ann")
        (await bench.http.delete(browsers.path(browser))).raise_for_status()

    async def hibernated(kind: str) -> None:
        async with bench.session(tabyard={"kind": kind}) as session:
            await visit(session["websocketUrl"], login, "history.replaceState(0, '', '/')")
            await bench.post(f"/v1/sessions/{session['id']}/hibernate")
            assert await visit(session["websocketUrl"], me) == signed_in("ann")

    async def recorded_and_watched(kind: str) -> None:
        async with (
            bench.session(tabyard={"kind": kind, "record": True}) as session,
            connect(session["debugUrl"].replace("http", "ws", 1), proxy=None) as viewer,
        ):
            await visit(session["websocketUrl"], bench.page_url)
            await viewer.recv()

    async def abandoned(kind: str) -> None:
        """Its client vanishes in the middle of a command, and inactivity ends it."""
        session = await bench.post("/v1/sessions", inactivityTimeout=1000, tabyard={"kind": kind})
        async with wire(session["websocketUrl"]) as client:
            await client.start("new Promise(() => {})")
            client.socket.transport.abort()

    try:
        async with steel:
            yield [
                *[sdk_and_playwright, puppeteer, agent_tools, quick_scrape, named_and_asleep],
                *[hibernated, recorded_and_watched, abandoned],
            ]
    finally:
        node.stdin.close()
        await node.wait()
