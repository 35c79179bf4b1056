"""The dashboard in a real browser."""

import html
import re
from pathlib import Path

import pytest
from playwright.async_api import expect

from tests.console.browsing import press
from tests.support.dashboard import PASSWORD, Person, joined, link_for
from tests.support.site import Reply
from tests.support.waiting import until

pytestmark = pytest.mark.light

HOSTILE = """"'></title><img data-planted src=x onerror=alert(1)><script>alert(2)</script>{{7*7}}"""


async def test_every_page_keeps_hostile_text_as_text(page, api, site, connect):
    named = await api.post("/v1/browsers", json={"name": HOSTILE})
    assert named.json()["code"] == "invalid_name"
    wanted = {"name": "x" * 64, "kind": "shell", "metadata": {"name": HOSTILE}}
    browser = (await api.post("/v1/browsers", json=wanted)).json()
    tab = await connect(browser["cdp_url"])
    await tab.goto(site.add("/", f"<title>{html.escape(HOSTILE)}</title><h1>Hello</h1>"))
    upload = {
        "files": {"file": ("a.html", b"<script>alert(3)</script>")},
        "data": {"path": "<i data-planted>.html"},
    }
    (await api.post(f"/v1/sessions/{browser['id']}/files", **upload)).raise_for_status()
    (await api.post("/v1/profiles", json={"name": HOSTILE, "site": site.url()})).raise_for_status()
    key = (await api.post("/v1/admin/keys", json={"name": HOSTILE})).json()
    options = {"kind": "shell", "metadata": {"name": HOSTILE}}
    ended = await api.post("/v1/sessions", json={"tabyard": options}, headers={"steel-api-key": key["key"]})
    await api.post(f"/v1/sessions/{ended.json()['id']}/release")
    budget = {"scope": "key", "subject_id": key["id"], "amount": "0", "action": "warn"}
    (await api.put("/v1/admin/budgets", json=budget)).raise_for_status()

    # Each page shows it at least once, in the banner of the spent budget.
    shown = {
        "browsers": 4,
        f"browsers?q=name={HOSTILE}": 4,
        f"browsers/{browser['id']}": 3,
        f"browsers/{ended.json()['id']}": 3,
        "profiles": 2,
        "usage": 3,
        "usage?by=session&chart=awake": 2,
        "usage?by=day&within=organisation&period=90d": 2,
        "keys": 2,
        "providers": 1,
        "members": 1,
        "audit": 3,
        "account": 1,
    }
    for path, times in shown.items():
        answer = await page.goto(path)
        assert answer.status == 200, path
        assert "unsafe" not in answer.headers["content-security-policy"]
        assert "default-src 'none'" in answer.headers["content-security-policy"]
        assert (await page.inner_text("main")).count(HOSTILE) == times, path
        assert await page.locator("[data-planted], script:not([src])").count() == 0, path
        for width in (360, 1280):
            await page.set_viewport_size({"width": width, "height": 800})
            assert await page.evaluate("document.documentElement.scrollWidth") <= width, path
    assert (await page.goto("browsers/<i data-planted>")).status == 404
    await expect(page.locator("main")).to_contain_text("<i data-planted>")

    await page.goto("browsers")
    await expect(page.locator(".picture img")).to_be_visible()
    await page.locator(".tile").click()
    frame = await page.wait_for_selector("iframe")
    await tab.goto(site.url(host="b.test"))
    await expect(page.locator("#hosts")).to_contain_text("b.test")
    assert await frame.evaluate("frame => frame.isConnected")
    async with page.expect_download() as saving:
        await page.locator("#files a").click()
    assert Path(await (await saving.value).path()).read_bytes() == b"<script>alert(3)</script>"  # noqa: ASYNC240
    await api.post(f"/v1/sessions/{browser['id']}/hibernate")
    await expect(page.get_by_text("This browser is hibernated")).to_be_visible()


async def test_looking_at_the_list_lets_a_browser_fall_asleep(owner, api):
    made = (await api.post("/v1/browsers", json={"kind": "shell", "sleep_after_seconds": 1})).json()
    picture = f"{owner.home}/browsers/{made['id']}/thumbnail"

    async def asleep():
        (await owner.get(f"{owner.home}/browsers")).raise_for_status()
        (await owner.get(picture)).raise_for_status()
        return (await api.get(f"/v1/browsers/{made['id']}")).json()["state"] == "asleep"

    await until(asleep, "the browser to sleep")
    assert (await owner.get(picture)).status_code == 204
    assert await asleep()


async def test_a_link_admits_its_holder_with_an_address_and_a_password(page, server, team):
    await page.context.clear_cookies()
    await page.goto(await link_for(server, team))
    await page.get_by_label("Email").fill(f"second@{team}.test")
    await page.get_by_label("Password").fill(PASSWORD)
    await page.keyboard.press("Enter")
    await page.wait_for_url("**/browsers")


async def test_an_owner_invites_someone_and_changes_their_role(page, server, team):
    await page.goto("members")
    await press(page, "Invite")
    await page.get_by_label("Email").fill("new@example.com")
    await press(page, "Make a link")
    link = await page.inner_text("#secret")
    async with Person(server, team) as invited:
        await invited.submit(link, email="ignored@example.com", password=PASSWORD)
        await page.get_by_role("link", name="Done").click()
        row = page.get_by_role("row").filter(has_text="new@example.com")
        await row.get_by_role("button", name="Change role").click()
        await page.get_by_role("radio", name="Admin").check()
        await press(page, "Save")
        await expect(row.get_by_role("cell", name="Admin", exact=True)).to_be_visible()
        assert (await invited.get(f"{invited.home}/keys")).status_code == 200
    await page.locator(".account summary").press("Enter")
    await press(page, "Sign out")
    await page.wait_for_url("**/sign-in")


@pytest.mark.full
async def test_a_browser_is_started_hibernated_forked_and_released(page, api, server):
    await expect(page.locator("#snippet-playwright")).to_contain_text(f'base_url="{server.url}"')
    await press(page, "Start a browser")
    await expect(page.locator("#title")).to_contain_text("Awake")
    (first,) = (await api.get("/v1/browsers")).json()["data"]
    view = page.frame_locator("iframe").locator("body")
    await expect(view).to_contain_text("In control", use_inner_text=True)
    await page.get_by_role("link", name="Only watch").click()
    await expect(view).to_contain_text("Watching", use_inner_text=True)

    await press(page, "Hibernate")
    await press(page, "Hibernate")
    await expect(page.locator("#lifecycle")).to_contain_text("Hibernated")
    await press(page, "Fork")
    await expect(page.get_by_role("status")).to_contain_text("This is the fork")
    await press(page, "Release")
    await press(page, "Release")
    await expect(page.locator("#lifecycle")).to_contain_text("It was released.")

    await page.goto("browsers?state=hibernated")
    await expect(page.locator(".tile")).to_have_count(1)
    await api.delete(f"/v1/browsers/{first['id']}")
    await expect(page.get_by_text("No browsers match")).to_be_visible()
    await page.goto("audit")
    for action in ("started", "control taken", "hibernated", "forked", "released"):
        await expect(page.locator("table")).to_contain_text(f"Session {action}")


REFRESH = """async () => {
    const source = document.querySelector("[data-refresh]");
    await htmx.ajax("GET", source.getAttribute("hx-get"), { source });
}"""


async def test_signing_in_to_a_site_from_the_live_window_fills_a_profile(page, api, site):
    site.pages["/"] = '<a href="/in" style="position:fixed;inset:0">Sign in</a>'
    site.pages["/in"] = Reply("Welcome", headers={"Set-Cookie": "login=yes"})
    await page.goto("profiles")
    await press(page, "New profile")
    await page.get_by_label("Name").fill("Shop")
    await page.get_by_label("Site").fill(site.url() + "?no")
    await press(page, "Create")
    await expect(page.get_by_role("alert")).to_contain_text("no credentials, query or hash")
    await page.get_by_label("Site").fill(site.url())
    await press(page, "Create")
    await expect(page.locator("table")).to_contain_text("Empty")
    await press(page, "Sign in")

    async def clicked():
        await page.locator("iframe").click()
        return site.seen("/in")

    await until(clicked, "the click to reach the site")
    await expect(page.locator("#facts")).to_contain_text(site.url("/in"))

    async def answer_after_a_refresh_is_due(route):
        answer = await route.fetch()
        await page.evaluate(REFRESH)
        await route.fulfill(response=answer)

    await page.route("**/save-profile", answer_after_a_refresh_is_due)
    await press(page, "Save and release")
    await expect(page.locator("table")).to_contain_text("1 cookie")
    assert (await api.get("/v1/profiles")).json()["profiles"][0]["state"] == "ready"
    await press(page, "Delete")
    await press(page, "Delete")
    await expect(page.get_by_text("No profiles yet")).to_be_visible()


async def test_only_owners_and_admins_replay_a_recording(page, api, server, team, site, connect):
    session = (await api.post("/v1/sessions", json={"tabyard": {"kind": "shell", "record": True}})).json()
    tab = await connect(session["websocketUrl"])
    logo = "<svg xmlns='http://www.w3.org/2000/svg' width='37' height='9'/>"
    site.add("/logo.svg", Reply(logo, headers={"Content-Type": "image/svg+xml"}))
    await tab.goto(site.add("/", "<h1>As it was</h1><img id=logo src=/logo.svg>"))
    await api.post(f"/v1/sessions/{session['id']}/release")
    await page.goto("browsers")
    await expect(page.locator("tr .recording")).to_be_visible()
    await page.goto(f"browsers/{session['id']}")

    shown = "document.body?.innerText.trim() === 'As it was' && window.logo?.naturalWidth === 37"

    async def replayed():
        return any([await frame.evaluate(shown) for frame in page.frames])

    await until(replayed, "the recorded page")
    async with joined(server, team, "member") as member:
        seen = (await member.get(f"{member.home}/browsers/{session['id']}")).text
    assert "Owners and admins can replay" in seen
    assert "/links/replay" not in seen


async def test_a_project_records_by_default_unless_the_form_declines(page, api):
    await page.goto("browsers")
    await page.get_by_role("button", name="Recording: on request").click()
    await page.get_by_label("All that do not decline").check()
    await page.locator("#choose-recording").get_by_role("button", name="Save").click()
    await expect(page.get_by_role("button", name="Recording: on", exact=True)).to_be_visible()
    await page.get_by_role("button", name="New browser").first.click()
    await expect(page.get_by_label("Record it")).to_be_checked()
    await page.get_by_label("Record it").uncheck()
    await page.get_by_role("button", name="Start", exact=True).click()
    await page.wait_for_url("**/browsers/*")
    assert [each["record"] for each in (await api.get("/v1/browsers")).json()["data"]] == [False]


async def test_keys_by_keyboard_then_budgets_and_export(page, server):
    await page.goto("keys")
    await page.get_by_role("button", name="New key").press("Enter")
    await page.keyboard.type("=agent")
    await page.keyboard.press("Enter")
    async with server.http(await page.inner_text("#secret")) as http:
        made = await http.post("/v1/sessions", json={"tabyard": {"kind": "shell"}})
        await http.post(f"/v1/sessions/{made.json()['id']}/release")
        async with page.expect_navigation():
            await page.keyboard.press("Escape")
        assert not re.search(r"tby_\w{20}", await page.content())

        await page.goto("usage")
        async with page.expect_download() as saving:
            await page.get_by_role("link", name="Export CSV").click()
        assert ",'=agent," in Path(await (await saving.value).path()).read_text()  # noqa: ASYNC240
        await press(page, "Set a budget")
        await page.get_by_label("Amount").fill("0")
        await page.get_by_role("radio", name="Block").check()
        await press(page, "Set")
        await expect(page.locator(".banner")).to_contain_text("It can start nothing new")
        assert (await http.post("/v1/sessions")).status_code == 402
        await press(page, "Remove")
        await press(page, "Remove")
        await expect(page.get_by_role("status")).to_contain_text("The budget is removed")

        await page.goto("keys")
        await press(page, "Revoke")
        await press(page, "Revoke")
        await expect(page.locator("table")).to_contain_text("Revoked")
        assert (await http.get("/v1/me")).status_code == 401


async def test_the_new_browser_dialog_then_resume(page, api, site):
    profile = (await api.post("/v1/profiles", json={"name": "Shop", "site": site.url()})).json()
    (await api.post("/v1/browsers", json={"name": "taken", "kind": "shell"})).raise_for_status()
    await page.reload()
    await press(page, "New browser")
    await page.get_by_label("Address").fill(site.add("/start", "<title>First page</title>"))
    name = page.get_by_role("dialog").get_by_label("Name")
    await name.fill("taken")
    await page.get_by_label("Profile").select_option(label="Shop")
    await page.get_by_label("Record it").check()
    await press(page, "Start")
    await expect(page.get_by_role("alert")).to_contain_text("already has a browser named taken")
    await expect(name).to_be_focused()
    await name.fill("shopper")
    await press(page, "Start")
    await expect(page.locator("#title")).to_contain_text(re.compile(r"shopper\s*Awake\s*REC"))
    await expect(page.locator("#facts")).to_contain_text("First page")
    await expect(page.locator("#facts").get_by_role("link")).to_have_text(profile["name"])

    await press(page, "Hibernate")
    await press(page, "Hibernate")
    await expect(page.get_by_title("Recording", exact=True)).to_be_visible()
    await press(page, "Resume")
    await expect(page.locator("#title")).to_contain_text("Awake")
    await expect(page.locator("#facts")).to_contain_text("First page")
    await expect(page.get_by_title("Live view")).to_be_visible()


async def test_the_audit_log_pages_through_every_entry_once(page, api):
    names = [f"key-{number}" for number in range(55)]
    for name in names:
        (await api.post("/v1/admin/keys", json={"name": name})).raise_for_status()
    await page.goto("audit")
    newest = await page.inner_text("tbody")
    await page.get_by_role("link", name="Older").click()
    await expect(page.get_by_role("link", name="Older")).to_have_count(0)
    assert re.findall(r"key-\d+", newest + await page.inner_text("tbody")) == names[::-1]
    await page.get_by_role("link", name="Newest").click()
    await expect(page.locator("tbody tr")).to_have_count(50)
