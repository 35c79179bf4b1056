"""AG Grid: of 2,000 orders keep Oslo's, sort them by falling amount, choose the first five and read them."""

import re
import sys

from benchmarks.apps.agents import Playwright, Tabyard, click, fill, press, read_table
from benchmarks.apps.installing import from_npm
from benchmarks.apps.serving import FILES, App, Command
from tests.support.waiting import until

LARGEST = {"A-1393": 9997, "A-1925": 9958, "A-2457": 9919, "A-2989": 9880, "A-1302": 9872}


def prepare(app: App) -> Command:
    package = from_npm("ag-grid-community", "36.3.0")
    return [sys.executable, FILES / "orders_api.py", FILES / "ag-grid.html", package, str(app.port)]


async def check(app: App, answer: str) -> None:
    async def five_chosen() -> list[dict]:
        return [state for state in (await app.get("/states")).json() if len(state["selected"]) == 5]

    (state,) = await until(five_chosen, "five rows to be chosen")
    assert state["sort"]["sortModel"][0].items() >= {"colId": "amount", "sort": "desc"}.items(), state
    assert state["filter"]["filterModel"]["city"]["filter"] == "Oslo", state
    assert {row["order"]: row["amount"] for row in state["selected"]} == LARGEST, state
    assert re.findall(r"A-\d+", answer)[:5] == list(LARGEST), answer
    assert all(str(amount) in answer for amount in LARGEST.values()), answer


async def with_tabyard(agent: Tabyard, url: str) -> str:
    ref = agent.ref
    await agent.open(url, snapshot=True)
    sort, open_filter = click(ref('"Amount"')), click(ref('"City"', further=1))
    await agent.act(sort, sort, open_filter, snapshot=True, query="textbox")
    keep = fill(ref("Filter Value"), text="Oslo"), press(key="Escape")
    orders = re.findall(r"A-\d+", await agent.act(*keep, snapshot=True, query="row Oslo", max_nodes=6))
    choose = click(ref(orders[0])), click(ref(orders[4]), modifiers=["Shift"])
    return await agent.act(*choose, read_table(ref("[grid]"), maxRows=5))


async def with_playwright(agent: Playwright, url: str) -> str:
    await agent.do("navigate", url=url)
    await agent.do("snapshot")
    await agent.do("click", target=agent.ref('columnheader "Amount'))
    await agent.do("click", target=agent.ref('columnheader "Amount'))
    await agent.do("click", target=agent.ref('columnheader "City', further=1))
    await agent.do("find", text="textbox")
    await agent.do("type", target=agent.ref("Filter Value"), text="Oslo")
    await agent.do("wait_for", textGone="Lisbon")
    await agent.do("press_key", key="Escape")
    rows = await agent.do("find", text="Oslo", maxResults=5)
    orders = re.findall(r"A-\d+", rows)
    await agent.do("click", target=agent.ref(orders[0]))
    await agent.do("click", target=agent.ref(orders[4]), modifiers=["Shift"])
    return rows
