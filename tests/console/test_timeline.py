"""The timeline on a session's page, in a real browser."""

from pathlib import Path

from playwright.async_api import expect

from tests.support.dashboard import joined
from tests.support.site import Reply
from tests.support.waiting import until

MARKUP = "<img data-planted src=x>"
SHOP = """<title>Shop</title><h1>Basket</h1>
<button onclick="stage('Coupon'); throw new Error('No coupon <img data-planted src=x>')">Apply coupon</button>
<button onclick="fetch('/charge', {method: 'POST'}).then(() => stage('Declined'))">Pay</button>
<button onclick="fetch('%s').finally(() => stage('Untracked')).catch(() => {})">Track</button>
<script>const stage = (text) => (document.querySelector("h1").textContent = text)</script>"""


async def test_each_error_stands_beside_the_click_that_caused_it(page, api, server, team, site, connect):
    site.pages["/charge"] = Reply("No", 500)
    options = {"kind": "shell", "record": True, "egress": {"deny": ["b.test"]}}
    session = (await api.post("/v1/sessions", json={"tabyard": options})).raise_for_status().json()
    tab = await connect(session["websocketUrl"])
    await tab.goto(site.add("/", SHOP % site.url("/pixel", "b.test")))
    for button, heading in (("Apply coupon", "Coupon"), ("Pay", "Declined"), ("Track", "Untracked")):
        await tab.get_by_role("button", name=button).click()
        await expect(tab.get_by_role("heading")).to_have_text(heading)
    await api.post(f"/v1/sessions/{session['id']}/release")

    await page.goto(f"browsers/{session['id']}")
    await expect(page.locator("#outcome h2")).to_contain_text("It was released.")
    problems, rows = page.locator("#problems > ol > li"), page.locator("#timeline li")
    for button, error in (("Apply coupon", MARKUP), ("Pay", "answered 500"), ("Track", "/pixel")):
        click = f'Clicked button "{button}"'
        await expect(problems.filter(has_text=click)).to_contain_text(error)
        await expect(rows.filter(has_text=click).first.locator("+ li summary")).to_contain_text(error)
    assert await page.locator("[data-planted]").count() == 0

    # By keyboard, from the summary to the event's details and on to the replay.
    replayed = page.frame_locator("iframe").frame_locator("iframe").get_by_role("heading")
    await problems.get_by_role("button", name="was refused").press("Enter")
    await expect(rows.locator("[open] dl")).to_contain_text("deny rule b.test")
    await expect(replayed).not_to_have_text("Basket")
    await rows.filter(has_text="Went to").locator("summary").click()
    await expect(replayed).to_have_text("Basket")
    await page.keyboard.press("End")
    await expect(page.locator(":focus")).to_contain_text("It was released.")

    await page.get_by_label("Show").select_option("Errors")
    await page.get_by_label("Search the timeline").fill("CHARGE")
    await expect(rows).to_have_count(1)
    await page.get_by_text("Export").click()
    async with page.expect_download() as saving:
        await page.get_by_role("link", name="Markdown").click()
    assert "/charge answered 500" in Path(await (await saving.value).path()).read_text()  # noqa: ASYNC240
    await page.set_viewport_size({"width": 360, "height": 800})
    assert await page.evaluate("document.documentElement.scrollWidth") <= 360

    async with joined(server, team, "member") as member:
        path = f"{member.home}/browsers/{session['id']}"
        seen = (await member.get(path)).text
        assert "It was released." in seen and "Owners and admins can read" in seen and "/charge" not in seen
        for part in ("timeline", "timeline/problems", "timeline/export?format=har"):
            assert (await member.get(f"{path}/{part}")).status_code == 403


async def test_a_live_timeline_is_followed_and_a_long_one_has_pages(page, api, site, connect):
    session = (await api.post("/v1/sessions", json={"tabyard": {"kind": "shell"}})).json()
    tab = await connect(session["websocketUrl"])
    await page.goto(f"browsers/{session['id']}")
    await tab.goto(site.url())
    await tab.evaluate(
        "console.error('Early trouble'); for (let n = 0; n < 450; n++) console.log(`Line ${n}.`)"
    )
    lines = page.locator("#timeline summary")
    await expect(lines.filter(has_text="Line 449.")).to_be_in_viewport()
    await expect(page.locator("#problems")).to_contain_text("Early trouble")
    await api.post(f"/v1/sessions/{session['id']}/release")
    await page.reload()

    await expect(page.locator("#outcome")).to_contain_text("It was not recorded.")
    seen = []

    async def turned():
        texts = await lines.filter(has_text="Line ").locator(".text").all_inner_texts()
        return texts != seen[: len(texts)] and texts

    for _ in range(3):
        seen[:0] = await until(turned, "an earlier page")
        await page.get_by_role("button", name="Earlier").click(force=True)
    assert seen == [f"Line {n}." for n in range(450)]
    await page.get_by_role("button", name="Latest").click()
    await expect(lines.last).to_contain_text("It was released.")
    await page.locator("#problems").get_by_role("button", name="Early trouble").click()
    await expect(page.locator("#timeline [open]")).to_contain_text("Early trouble")


async def test_a_session_without_a_timeline_says_so(owner, api):
    session = (await api.post("/v1/sessions", json={"tabyard": {"kind": "shell", "timeline": False}})).json()
    await api.post(f"/v1/sessions/{session['id']}/release")
    seen = (await owner.get(f"{owner.home}/browsers/{session['id']}")).text
    assert "It was released." in seen and "it was made with the timeline turned off" in seen
    refused = await api.get(f"/v1/sessions/{session['id']}/timeline/export?format=har")
    assert (refused.status_code, refused.json()["code"]) == (404, "no_timeline")
