"""Every page and dialog of the dashboard passes axe-core in light and dark, and fits a phone."""

import importlib
import json
import pkgutil
import re
from urllib.parse import urlsplit

import pytest

from tabyard.console import pages
from tests.console.browsing import press
from tests.support.accessibility import serious_faults
from tests.support.archives import zipped
from tests.support.dashboard import link_for
from tests.support.model import ScriptedModel, call
from tests.support.profiles import import_state, site_profile
from tests.support.server import LIGHT, running
from tests.support.sessions import create
from tests.support.waiting import until

# Redirects, files, and parts of a session's page.
NOT_PAGES = {
    "home",
    "thumbnail",
    "download_file",
    "export_usage",
    "export_timeline",
    "timeline_rows",
    "timeline_problems",
}
PHONE, DESKTOP = {"width": 360, "height": 740}, {"width": 1280, "height": 800}


@pytest.fixture(scope="module")
def model():
    with ScriptedModel() as model:
        yield model


@pytest.fixture(scope="module")
def server(model, tmp_path_factory):
    with running(tmp_path_factory.mktemp("server"), **LIGHT, **model.settings()) as server:
        yield server


def page_routes():
    modules = [
        importlib.import_module(each.name)
        for each in pkgutil.iter_modules(pages.__path__, f"{pages.__name__}.")
    ]
    routes = [route for module in modules for route in module.router.routes]
    return [route for route in routes if "GET" in route.methods and route.name not in NOT_PAGES]


async def fill_project(api, server, team, model, site, connect):
    """Gives each list a row and each banner a cause, and returns the paths of the pages to look at."""

    async def post(path, **body):
        return (await api.post(path, json=body)).raise_for_status().json()

    key = await post("/v1/admin/keys", name="agent")
    await post("/v1/admin/providers", kind="steel", key="unused", fields={"base_url": site.url()})
    await post(
        "/v1/credentials", origin="https://shop.example", value={"username": "ada", "password": "secret"}
    )
    manifest = json.dumps({"manifest_version": 3, "name": "Marker", "version": "1"})
    (await api.post("/v1/extensions", files={"file": zipped({"manifest.json": manifest})})).raise_for_status()
    budget = {"scope": "key", "subject_id": key["id"], "amount": "0", "action": "warn"}
    (await api.put("/v1/admin/budgets", json=budget)).raise_for_status()
    profile = await site_profile(api)
    await import_state(api, profile)
    await site_profile(api)

    ended = await create(api, tabyard={"record": True, "metadata": {"team": "billing"}})
    tab = await connect(ended["websocketUrl"])
    await tab.goto(site.add("/", "<button onclick='pay()'>Pay</button>"))
    await tab.click("button")
    await post(f"/v1/sessions/{ended['id']}/release")
    live = await create(api, profileId=profile["id"])
    run = await post("/v1/runs", task=model.will("Wait for me", call("handoff", reason="Enter the code")))

    async def is_waiting():
        return (await api.get(f"/v1/runs/{run['id']}")).json()["status"] == "waiting"

    await until(is_waiting, "the run to ask for a person")
    return [
        *("browsers", "connect", "runs", "profiles", "credentials", "extensions", "usage"),
        *("keys", "providers", "members", "audit", "settings", "account", "nowhere"),
        *(f"browsers/{ended['id']}", f"browsers/{live['id']}?control=1", f"runs/{run['id']}"),
        *(f"profiles/{profile['id']}", "../../new-project", "../../sign-in", await link_for(server, team)),
    ]


async def test_every_page_and_dialog(page, owner, api, server, team, model, site, connect):
    faults, visited, titles = [], [], set()

    async def check(what):
        faults.extend(f"{what}: {fault}" for fault in await serious_faults(page))

    for path in await fill_project(api, server, team, model, site, connect):
        assert (await page.goto(path)).status == (404 if path == "nowhere" else 200), path
        visited.append(urlsplit(page.url).path)
        await page.evaluate(
            "for (const each of document.querySelectorAll('.rows details, .projects')) each.open = true"
        )
        await check(path)
        for dialog in await page.locator("dialog").all():
            title = re.sub(r"\S+@\S+", "A member", await dialog.locator("h2").text_content())
            if (path, title) not in titles:
                titles.add((path, title))
                await dialog.evaluate("dialog => dialog.showModal()")
                await check(f"{path}, {title}")
                await page.keyboard.press("Escape")
        await page.set_viewport_size(PHONE)
        if await page.evaluate("document.documentElement.scrollWidth") > PHONE["width"]:
            faults.append(f"{path} is wider than a phone")
        await page.set_viewport_size(DESKTOP)

    await page.goto("keys")
    await press(page, "New key")
    for name, shown in ((" ", ".problem:not(:empty)"), ("second", "#secret")):
        await page.get_by_role("textbox", name="Name").fill(name)
        await press(page, "Create")
        await page.wait_for_selector(shown)
        await check(f"keys, {shown}")

    assert not faults, "\n".join(faults)
    assert [route.path for route in page_routes() if not any(map(route.path_regex.match, visited))] == []
