"""The video on a session's page, in a real browser."""

from playwright.async_api import expect

from tabyard import AsyncTabyard
from tests.support.dashboard import joined
from tests.support.sessions import act, create, release
from tests.support.videos import details


async def test_a_line_of_the_timeline_seeks_the_video(page, api, server, team):
    options = {"kind": "shell", "video": True}
    session = await create(api, dimensions={"width": 320, "height": 200}, tabyard=options)
    for step in ("hibernate", "resume"):
        await details(api, session)
        await act(api, session, step)
    await release(api, session)
    key = (await api.post("/v1/admin/keys", json={"name": "viewer"})).json()["key"]
    async with AsyncTabyard(key, base_url=server.url) as client:
        second = (await client.browsers.video(session["id"]))["periods"][1]["startMs"] / 1000

    await page.goto(f"browsers/{session['id']}")
    video = page.get_by_label("Video of the session")
    await expect(video).to_have_js_property("videoWidth", 320)
    await page.locator("#timeline summary").filter(has_text="It was released.").click()
    assert await video.evaluate("video => video.currentTime") >= second > 0

    async with joined(server, team, "member") as member:
        seen = (await member.get(f"{member.home}/browsers/{session['id']}")).text
        assert "Owners and admins can watch" in seen
        assert "/links/video" not in seen
