"""Swagger UI: authorise with a key, send an order as JSON, and read its number from the response."""

import sys

from benchmarks.apps.agents import Playwright, Tabyard, click, fill, press, snapshot
from benchmarks.apps.installing import from_npm
from benchmarks.apps.serving import FILES, App, Command

KEY, ORDER = "not-a-secret", '{\n  "item": "Lamp",\n  "quantity": 3\n}'


def prepare(app: App) -> Command:
    package = from_npm("swagger-ui-dist", "5.36.0")
    return [sys.executable, FILES / "orders_api.py", FILES / "swagger-ui.html", package, str(app.port)]


async def check(app: App, answer: str) -> None:
    orders = (await app.get("/orders")).json()
    assert orders == [{"number": "A-7001", "item": "Lamp", "quantity": 3}], orders
    assert "A-7001" in answer, answer


async def with_tabyard(agent: Tabyard, url: str) -> str:
    ref = agent.ref
    await agent.open(url, snapshot=True)
    await agent.act(click(ref('"Authorize"')), snapshot="changes")
    authorise = fill(ref("[textbox]"), text=KEY), press(key="Enter"), click(ref('"Close"'))
    await agent.act(*authorise, click(ref('[button] "POST /orders')), snapshot=True, query="Try it out")
    await agent.act(click(ref("Try it out")), snapshot(query="textbox"), snapshot=True, query="Execute")
    send = fill(ref("[textbox]"), text=ORDER), click(ref("Execute"))
    await agent.act(*send, snapshot=True, query="Response body", interactive_only=False)
    return await agent.do("snapshot", within=ref('"Download"'), interactive_only=False)


async def with_playwright(agent: Playwright, url: str) -> str:
    await agent.do("navigate", url=url)
    await agent.do("snapshot")
    await agent.do("click", target=agent.ref('button "Authorize'))
    await agent.do("find", text="textbox")
    await agent.do("type", target=agent.ref("textbox"), text=KEY, submit=True)
    await agent.do("click", target=agent.ref('button "Close'))
    await agent.do("click", target=agent.ref("POST /orders"))
    await agent.do("find", text="Try it out")
    await agent.do("click", target=agent.ref("Try it out"))
    await agent.do("find", regex="textbox|Execute")
    await agent.do("type", target=agent.ref("textbox"), text=ORDER)
    await agent.do("click", target=agent.ref("Execute"))
    return await agent.do("find", text="Response body", maxResults=1)
