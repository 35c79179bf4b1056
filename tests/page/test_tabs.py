import pytest

from tests.support.waiting import until


async def test_frames_and_origins_are_followed(tabs, tab, site):
    url = site.add("/outer", f'<iframe src="{site.url(host="b.test")}"></iframe>')
    await tab.channel.send("Page.navigate", {"url": url + "#top"})
    await until(lambda: {site.origin(), site.origin("b.test")} <= tabs.origins)
    assert (tab.url, len(tab.frames), tab.in_default_context) == (url + "#top", 1, True)


async def test_a_popup_becomes_active_until_it_closes(tabs, tab, site):
    await tab.channel.send("Page.navigate", {"url": site.add("/opener", "<script>open('/')</script>")})
    await until(lambda: tabs.all()[-1].opener_id == tab.id)
    popup = await tabs.active()
    assert popup is not tab
    await tabs.connection.browser.send("Target.closeTarget", {"targetId": popup.id})
    await until(lambda: popup not in tabs.all())
    assert await tabs.active() is tab


@pytest.mark.parametrize("script", ["location.reload()", "location.host = next", "for (;;);"])
async def test_a_tab_closes_whatever_its_page_is_doing(tabs, site, script):
    """Chrome drops about one request in five to close a tab that keeps navigating."""
    other = "const next = location.host.replace(/^./, (first) => (first == 'a' ? 'b' : 'a'))"
    url = site.add("/busy", f"<script>{other}; {script}</script>")
    for _ in range(1 if script.startswith("for") else 10):
        tab = await tabs.open()
        await tab.channel.send("Page.navigate", {"url": url})
        tabs.close(tab)
        await until(lambda closing=tab: closing not in tabs.all(), "the tab to close")
