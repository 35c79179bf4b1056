"""A screenshot's size and scale, and points that are given in its pixels."""

import base64

import pytest

from tabyard.page.agent.pictures import size_of

PAGE = """<body style="margin: 0; height: 9000px">
<div style="position: absolute; left: 600px; top: 1400px; width: 20px; height: 20px; background: red"
  onclick="document.title = 'hit'"></div>"""
FIND_RED = """
const image = await createImageBitmap(new Blob([Uint8Array.fromBase64(args[0])]))
const canvas = new OffscreenCanvas(image.width, image.height).getContext("2d")
canvas.drawImage(image, 0, 0)
const {data} = canvas.getImageData(0, 0, image.width, image.height), red = []
for (let at = 0; at < data.length; at += 4) if (data[at] - data[at + 1] > 120) red.push(at / 4)
const middle = (of) => red.reduce((sum, at) => sum + of(at), 0) / red.length
return [middle((at) => at % image.width), middle((at) => Math.floor(at / image.width))]
"""


async def picture(agent, **fields):
    acted = await agent.act({"type": "screenshot", **fields})
    [shot], [outcome] = acted.screenshots, acted.outcomes
    assert size_of(base64.b64decode(shot.data)) == (shot.width, shot.height)
    return shot, outcome.result


@pytest.mark.parametrize(
    ("screen", "fit", "size", "scale"),
    [
        ((1920, 1080, 1, False), True, (1430, 804), 0.745),
        ((1000, 600, 2, False), True, (1000, 600), 1),
        ((1000, 600, 2, False), False, (2000, 1200), 2),
        ((490, 800, 3, True), True, (839, 1370), 0.856),
    ],
)
async def test_a_point_in_a_screenshot_hits_what_it_shows(agent, screen, fit, size, scale):
    metrics = dict(zip(("width", "height", "deviceScaleFactor", "mobile"), screen, strict=True))
    await agent.open(PAGE)
    await agent.browser.tabs.all()[-1].channel.send("Emulation.setDeviceMetricsOverride", metrics)
    await agent.do(type="scroll", x=0, y=1000)
    shot, _ = await picture(agent, fit=fit, format="jpeg")
    assert (shot.width, shot.height) == pytest.approx(size, abs=2)
    assert shot.scale == pytest.approx(scale, abs=0.002)
    x, y = (await agent.do(type="executeJavaScript", script=FIND_RED, args=[shot.data]))["result"]
    assert (x, y) == pytest.approx((610 * scale, 410 * scale), abs=2)
    await agent.do(type="click", x=x, y=y)
    assert await agent.evaluate("document.title") == "hit"


async def test_a_long_page_is_shrunk_and_cut_for_a_model(agent):
    await agent.open(PAGE)
    shot, result = await picture(agent, fullPage=True, fit=True)
    assert (shot.height, shot.scale) == (2000, pytest.approx(0.5, abs=0.001))
    assert "stops at 4000" in result["warning"]
