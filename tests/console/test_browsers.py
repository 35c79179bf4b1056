"""The list of browsers: searching it, its order and its marks, and the lines that connect to a first one."""

import asyncio
import json
import os
import re
import sys

import pytest
from playwright.async_api import expect

from tests.console.browsing import press
from tests.support.dashboard import PASSWORD
from tests.support.mcp import over_http
from tests.support.providers.kinds import KINDS
from tests.support.sessions import create
from tests.support.tools import ToolClient


@pytest.fixture
async def without_chrome(api):
    """A provider whose sessions start no browser until a client connects."""
    with KINDS["steel"]() as provider:
        key = {"kind": "steel", "name": "hosted", "key": provider.key, "fields": {"base_url": provider.url}}
        (await api.post("/v1/admin/providers", json=key)).raise_for_status()
        yield key["name"]


async def named(api, name, **metadata):
    made = await api.post("/v1/browsers", json={"name": name, "kind": "shell", "metadata": metadata})
    return made.raise_for_status().json()


async def test_ended_sessions_page_by_their_end_within_their_search(page, api, without_chrome):
    ids = [
        (await create(api, tabyard={"provider": without_chrome, "metadata": {"batch": batch}}))["id"]
        for batch in ("wanted too", *["wanted"] * 25)
    ]
    for each in reversed(ids):
        await api.post(f"/v1/sessions/{each}/release")
    other, *wanted = (each[:8] for each in ids)
    listed = page.locator("td a.name")
    for search, found in (("", [other, *wanted]), ("WANT", [other, *wanted]), ("batch=wanted", wanted)):
        await page.goto(f"browsers?q={search}")
        await expect(listed).to_have_text(found[:8])
        for link, expected in (("See all", found[:24]), ("Older", found[24:])):
            await page.get_by_role("link", name=link).click()
            await expect(listed).to_have_text(expected)
    await page.get_by_role("link", name="Newest").click()
    await expect(listed).to_have_text(wanted[:24])


async def test_a_search_finds_by_parts_and_a_waiting_browser_is_marked(page, owner, api, site, connect):
    ended = await named(api, "invoice-run", customer="Zoë 100%")
    await (await connect(ended["cdp_url"])).goto(site.url(host="bank.test"))
    await api.delete(f"/v1/browsers/{ended['id']}")
    awake = await named(api, "invoice-run", team="billing")
    tab = await connect(awake["cdp_url"])
    await tab.goto(site.add("/checkout", "<title>Your basket</title>"))

    for search, found in {
        ended["id"][:8]: [ended],
        "VOICE": [awake, ended],
        "ZOË": [ended],
        "%": [ended],
        "_": [],
        "team=bill": [awake],
        "invoice billing": [awake],
        "https://bank.test/": [ended],
        "/checkout": [awake],
        "basket": [awake],
        "'\0\"": [],
    }.items():
        listing = (await owner.get(f"{owner.home}/browsers", params={"q": search})).raise_for_status().text
        assert re.findall(r'id="session-([^"]+)', listing) == [each["id"] for each in found], search

    await page.reload()
    await page.get_by_role("searchbox").fill(ended["id"][:8])
    await page.keyboard.press("Enter")
    await expect(page.locator(".tile")).to_have_count(0)
    await expect(page.locator("tbody tr")).to_contain_text(re.compile(rf"invoice-run\s*{ended['id'][:8]}"))

    await ToolClient(api).call(
        "browser_session", operation="handoff", session_id=awake["id"], reason="A <b>code</b>"
    )
    await page.goto("browsers")
    await page.get_by_role("link", name="Needs you 1").click()
    await page.locator(".tile", has_text="Needs you").click()
    await expect(page.locator("#handoff")).to_contain_text("A <b>code</b>")
    async with page.expect_popup() as opened:
        await page.get_by_role("link", name="Take over").click()
    await (await opened.value).get_by_role("button", name="Done").click()
    await expect(page.locator("#handoff")).to_be_hidden()

    await press(page, "Hibernate")
    await expect(page.get_by_role("dialog")).to_contain_text("A script that is connected to it is cut off.")
    await press(page, "Cancel")
    assert await tab.title() == "Your basket"


async def test_a_link_is_whole_after_signing_in_and_so_is_a_page_whose_sign_in_ran_out(page, team):
    async def sign_in():
        await page.get_by_label("Email").fill(f"owner@{team}.test")
        await page.get_by_label("Password").fill(PASSWORD)
        await page.keyboard.press("Enter")

    await page.context.clear_cookies()
    await page.goto("usage?by=session&period=7d#breakdown")
    await sign_in()
    await page.wait_for_url(lambda url: url.endswith(f"{team}/usage?by=session&period=7d#breakdown"))

    await page.goto("browsers?state=ended&q=a%26b%3Dc/")
    await page.context.clear_cookies()
    await sign_in()
    await expect(page.get_by_role("searchbox")).to_have_value("a&b=c/")


async def test_the_lines_that_an_empty_project_offers_work_as_copied(page, api, server, site):
    await page.context.grant_permissions(["clipboard-read", "clipboard-write"])
    url = site.add("/", "<title>It works</title><h1>It works</h1>")
    key = (await api.post("/v1/admin/keys", json={"name": "first"})).json()["key"]
    copied = {}
    for client in ("MCP", "Selenium", "Playwright"):
        await page.locator("summary", has_text=client).click()
        await press(page, "Copy")
        copied[client] = await page.evaluate("navigator.clipboard.readText()")

    for client in ("Playwright", "Selenium"):
        script = await asyncio.create_subprocess_exec(
            *(sys.executable, "-c", copied[client].replace("https://example.com", url)),
            env=os.environ | {"TABYARD_API_KEY": key, "no_proxy": "*"},
            stdin=asyncio.subprocess.PIPE,
            stdout=asyncio.subprocess.PIPE,
        )
        printed, _ = await script.communicate(b"\n")
        assert (script.returncode, printed.splitlines()[:1]) == (0, [b"It works"]), client

    given = json.loads(copied["MCP"].replace("${TABYARD_API_KEY}", key))["mcpServers"]["tabyard"]
    assert given["url"] == f"{server.url}/mcp?structured_content=false"
    async with over_http(server.url, "", given["headers"]) as mcp:
        assert "It works" in (await mcp.call_tool("scrape", {"url": url})).content[0].text
    await expect(page.locator("tbody .badge")).to_have_text(["Released"] * 2)
