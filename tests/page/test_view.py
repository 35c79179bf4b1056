"""Thumbnails, and what a live view leaves behind."""

import asyncio
import re
import struct

from tabyard.browser.pages import Dialogs
from tabyard.page.view.live import LiveView, ViewRequest
from tabyard.page.view.side import SideChannels
from tabyard.page.view.thumbnails import Thumbnails
from tests.support.tabs import navigate
from tests.support.waiting import until


def width_of(jpeg):
    return struct.unpack_from(">H", jpeg, re.search(rb"\xff\xc0", jpeg).start() + 7)[0]


async def value_of(tab, expression):
    params = {"expression": expression, "returnByValue": True, "awaitPromise": True}
    return (await tab.channel.send("Runtime.evaluate", params))["result"].get("value")


async def test_a_thumbnail_is_small_and_the_page_does_not_notice(tabs, tab, site):
    await navigate(tab, site.url())
    thumbnails = Thumbnails(tabs, SideChannels(tabs))
    await until(thumbnails.take, "the window to settle")
    await value_of(
        tab, "heard = []; onresize = onblur = document.onvisibilitychange = (e) => heard.push(e.type)"
    )
    targets = len(tabs.targets())
    assert [width_of(each) for each in await asyncio.gather(thumbnails.take(), thumbnails.take())] == [
        640,
        640,
    ]
    assert await value_of(tab, "heard") == []
    assert len(tabs.targets()) == targets


async def test_a_viewer_that_vanishes_is_forgotten(fresh_tabs, site):
    tab = fresh_tabs.all()[0]
    await navigate(tab, site.url())
    view = LiveView(fresh_tabs, SideChannels(fresh_tabs), Dialogs(fresh_tabs), str)

    async def frame():
        return (await view.pull(ViewRequest(viewer_id="one", interactive=True), 1, lambda: True))[1]

    await until(frame, "a frame")
    # The dialog waits for the viewer, until the viewer is given up.
    assert await value_of(tab, "confirm('Still there?')") is False
    frames = []
    with tab.channel.listening("Page.screencastFrame", frames.append):
        for colour in ("red", "blue", "lime"):
            await value_of(tab, f"document.bgColor = '{colour}'; new Promise(requestAnimationFrame)")
    assert not frames
    await view.close()
