"""Listing and closing tabs, moving through a tab's history, and resizing."""

from tabyard.core.spec import DESKTOP_DIMENSIONS
from tests.support.waiting import until


async def test_tabs_are_listed_and_closed(agent, site):
    await agent.open(
        "<title>First</title><a href=/ target=_blank>Pop</a><script>onbeforeunload = () => true</script>"
    )
    (popup,) = (await agent.click("Pop"))["newTabs"]
    *_, first, second = (await agent.do(type="tabs"))["tabs"]
    assert (first["title"], first["current"], second["id"], second["current"]) == (
        "First",
        True,
        popup["id"],
        False,
    )
    closed = await agent.do(type="closeTab", tab="newest")
    assert closed == {"closed": popup["id"], "tab": first["id"], "url": first["url"]}
    assert (await agent.attempt(type="closeTab", tab=popup["id"])).code == "tab_not_found"
    assert (await agent.do(type="closeTab"))["closed"] == first["id"]
    assert first["id"] not in [tab["id"] for tab in (await agent.do(type="tabs"))["tabs"]]


async def test_forward_and_reload(agent, site):
    await agent.open("<p>One")
    await agent.open("<p>Two")
    assert "no later page" in (await agent.attempt(type="forward")).error
    await agent.do(type="back")
    assert (await agent.do(type="forward"))["navigation"]["url"] == agent.snapshot.url
    await agent.evaluate("self.old = true")
    assert (await agent.do(type="reload"))["navigation"]["sameDocument"] is False
    assert await agent.evaluate("self.old") is None


async def test_a_size_reaches_every_tab_but_one_that_a_client_sized(agent):
    async def width_of(tab):
        answer = await tab.channel.send("Runtime.evaluate", {"expression": "innerWidth"})
        return answer["result"]["value"]

    tabs = agent.browser.tabs
    other, clients, _ = tabs.all()[-1], await tabs.open(), await tabs.open()
    metrics = {"width": 700, "height": 500, "deviceScaleFactor": 1, "mobile": False}
    await clients.channel.send("Emulation.setDeviceMetricsOverride", metrics)
    try:
        assert await agent.do(type="resize", width=400, height=600) == {"width": 400, "height": 600}
        assert await agent.evaluate("[innerWidth, innerHeight]") == [400, 600]

        async def has_followed():
            return await width_of(other) == 400

        await until(has_followed, "the other tab's size")
        assert [await width_of(tab) for tab in (clients, await tabs.open())] == [700, 400]
    finally:
        await agent.do(type="resize", **DESKTOP_DIMENSIONS.model_dump())
