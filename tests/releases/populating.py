"""Fills a new installation, through its API, with one of each thing that a release stores.

Every secret here is made up. A test reads what it expects from the recording, or from its own text: never
from here, since this file changes and recordings do not.
"""

from playwright.async_api import async_playwright

from tests.releases.recorded import ORIGIN, OTHER_ORIGIN, portable
from tests.support import credentials, dashboard
from tests.support.model import call
from tests.support.profiles import site_profile
from tests.support.recordings import events_of
from tests.support.runs import RunClient
from tests.support.sessions import act, create, release

WRITE_NOTE = """text => new Promise((resolve, reject) => {
    const opening = indexedDB.open("notes");
    opening.onupgradeneeded = () => opening.result.createObjectStore("notes");
    opening.onerror = () => reject(opening.error);
    opening.onsuccess = () => {
        const writing = opening.result.transaction("notes", "readwrite");
        writing.objectStore("notes").put(new Map([["blob", new Blob([text])]]), "note");
        writing.oncomplete = () => resolve(opening.result.close());
    };
})"""


async def populate(server, site, model):
    async with async_playwright() as playwright, server.http() as http:

        async def sign_in(address, who):
            page = (await playwright.chromium.connect_over_cdp(address)).contexts[0].pages[0]
            await page.goto(f"{ORIGIN}/login?{who}")
            await page.goto(f"{ORIGIN}/me")
            await page.evaluate(WRITE_NOTE, f"A note by {who}")
            return page

        credential = await _credential(http)
        return {
            "operator_key": server.key,
            "credential": credential,
            "session": await _hibernated_session(http, sign_in),
            "named_browser": await _named_browser(http, sign_in, credential["id"]),
            "browser_profile": await _browser_profile(http, sign_in),
            "site_profile": await _site_profile(http, sign_in, credential["id"]),
            "recording": await _recording(http, site, sign_in),
            "run": await _run(http, model),
            "accounts": await _accounts(server, http),
        }


async def read_back(server, made):
    """What the server says of it all. No answer here may depend on the date."""
    session = f"/v1/sessions/{made['session']['id']}"
    paths = [
        *("/v1/sessions", "/v1/browsers", "/v1/profiles", "/v1/credentials", "/v1/files", "/v1/runs"),
        *(f"/v1/sessions?status={status}" for status in ("hibernated", "released")),
        *(f"{session}/files", f"{session}/network", f"/v1/runs/{made['run']['id']}/steps"),
        f"/v1/sessions/{made['recording']['id']}/events",
        *(f"/v1/admin/{name}" for name in ("organisations", "projects", "keys", "members", "prices")),
    ]
    async with server.http() as http:
        return {path: portable((await http.get(path)).raise_for_status().text, server) for path in paths}


async def _credential(http):
    value = {"username": credentials.USERNAME, "password": credentials.PASSWORD}
    return value | {"id": await credentials.store(http, ORIGIN, totpSecret=credentials.TOTP_SECRET)}


async def _hibernated_session(http, sign_in):
    options = {"locale": "de-DE", "timezone": "Europe/Berlin", "metadata": {"purpose": "to last"}}
    session = await create(http, timeout=3_600_000, dimensions={"width": 900, "height": 700}, tabyard=options)
    first = await sign_in(session["websocketUrl"], "ada")
    await first.evaluate("sessionStorage.draft = 'Dear Zoë'")
    second = await first.context.new_page()
    await second.goto(f"{OTHER_ORIGIN}/me")
    await second.evaluate("document.cookie = 'theme=dark; Max-Age=34560000'")  # Chrome's most: 400 days.
    [dated] = await second.context.cookies(OTHER_ORIGIN)
    for shelf in (f"/v1/sessions/{session['id']}", "/v1"):
        (await http.post(f"{shelf}/files", files={"file": ("é.bin", bytes(range(256)))})).raise_for_status()
    await act(http, session, "hibernate")
    address = session["websocketUrl"]
    return {"id": session["id"], "link": address[address.index("/connect") :], "dated_cookie": dated}


async def _named_browser(http, sign_in, credential_id):
    options = {
        "name": "agent-42",
        "credential_ids": [credential_id],
        "delete_after_idle_seconds": None,
        "egress": {"deny": ["b.test"]},
    }
    browser = (await http.post("/v1/browsers", json=options)).raise_for_status().json()
    await sign_in(browser["cdp_url"], "bob")
    await act(http, browser, "hibernate")
    return {"id": browser["id"]}


async def _browser_profile(http, sign_in):
    session = await create(http, persistProfile=True)
    await sign_in(session["websocketUrl"], "cy")
    await release(http, session)
    return {"id": session["profileId"]}


async def _site_profile(http, sign_in, credential_id):
    profile = await site_profile(http, ORIGIN, login_credential_id=credential_id)
    session = await create(http, profileId=profile["id"])
    await sign_in(session["websocketUrl"], "di")
    await release(http, session)
    return {"id": profile["id"]}


async def _recording(http, site, sign_in):
    site.pages["/order"] = "<h1>Order</h1><input><button onclick='this.after(` Sent`)'>Go</button>"
    session = await create(http, tabyard={"record": True})
    page = await sign_in(session["websocketUrl"], "eve")
    await page.goto(f"{ORIGIN}/order")
    await page.fill("input", "plums")
    await page.click("button")
    await release(http, session)
    assert await events_of(http, session)
    return {"id": session["id"]}


async def _run(http, model):
    task = model.will("Look at the home page", call("navigate", url=ORIGIN), call("finish", result="Seen."))
    run = await RunClient(http).do(task)
    assert run["result"] == "Seen.", run
    (await http.delete(f"/v1/browsers/{run['browser_id']}")).raise_for_status()
    return {"id": run["id"]}


async def _accounts(server, http):
    (await http.put("/v1/admin/budgets", json={"amount": "250"})).raise_for_status()
    async with dashboard.joined(server, "default", email="ada@example.com") as member:
        login = {"email": member.email, "password": dashboard.PASSWORD}
    return {"member": login, "reader_key": await server.new_key("shop", scopes=["read"])}
