"""Fills a new installation, through its API, with one of each thing that a release stores.

Every secret here is made up. A test reads what it expects from the recording, or from its own text: never
from here, since this file changes and recordings do not.
"""

from playwright.async_api import async_playwright

from tests.releases.recorded import ORIGIN, OTHER_ORIGIN, portable
from tests.support import credentials, dashboard
from tests.support.archives import zipped
from tests.support.model import call
from tests.support.profiles import site_profile
from tests.support.recordings import events_of
from tests.support.runs import RunClient
from tests.support.sessions import act, create, read, release, timeline
from tests.support.site import Reply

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
        session = await _hibernated_session(http, sign_in)
        return {
            "operator_key": server.key,
            "credential": credential,
            "session": session,
            "named_browser": await _named_browser(http, sign_in, credential["id"]),
            "browser_profile": await _browser_profile(http, sign_in),
            "site_profile": await _site_profile(http, sign_in, credential["id"]),
            "shared_profile": await _shared_profile(http, sign_in),
            "recording": await _recording(http, site, sign_in),
            "timeline": await _timeline(http, site, sign_in),
            "extension": await _extension(http),
            "run": await _run(http, model),
            "accounts": await _accounts(server, http),
            "revoked_keys": await _revoked_keys(server, http, session),
        }


async def read_back(server, made):
    """What the server says of it all. No answer here may depend on the date."""
    session = f"/v1/sessions/{made['session']['id']}"
    paths = [
        *("/v1/sessions", "/v1/browsers", "/v1/profiles", "/v1/credentials", "/v1/files", "/v1/runs"),
        *("/v1/extensions", "/v1/sessions?metadata[purpose]=to last"),
        *(
            f"/v1/profiles/{made[name]['id']}/{view}"
            for name in ("site_profile", "shared_profile")
            for view in ("versions", "sessions")
        ),
        *(f"/v1/sessions?status={status}" for status in ("hibernated", "released")),
        *(f"{session}/files", f"{session}/network", f"/v1/runs/{made['run']['id']}/steps"),
        f"/v1/sessions/{made['recording']['id']}/events",
        *(
            f"/v1/sessions/{made[name]['id']}/{view}"
            for name in ("session", "timeline")
            for view in ("timeline", "agent-traces")
        ),
        *(f"/v1/admin/{name}" for name in ("organisations", "projects", "keys", "members", "prices")),
    ]
    async with server.http() as http:
        return {path: portable((await http.get(path)).raise_for_status().text, server) for path in paths}


async def _credential(http):
    value = {"username": credentials.USERNAME, "password": credentials.PASSWORD}
    link = f"otpauth://totp/Shop:ada?secret={credentials.TOTP_SECRET}&algorithm=SHA256&digits=8&period=60"
    return value | {"id": await credentials.store(http, ORIGIN, totpSecret=link), "otpauth": link}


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
    for who in ("dot", "di"):  # The first becomes a version.
        session = await create(http, profileId=profile["id"])
        await sign_in(session["websocketUrl"], who)
        await release(http, session)
    return {"id": profile["id"]}


async def _shared_profile(http, sign_in):
    """Its blobs and a hibernated session have one login, and only its rows of changes have the next."""
    shared = {"profileMode": "shared"}
    first = await create(http, persistProfile=True, timeout=3_600_000, tabyard=shared)
    await sign_in(first["websocketUrl"], "gus")
    await act(http, first, "hibernate")
    second = await create(http, profileId=first["profileId"], tabyard=shared)
    await sign_in(second["websocketUrl"], "hal")
    await act(http, second, "computer", action="move_mouse", coordinates=[1, 1])  # It gives its changes.
    (await http.post(f"/v1/sessions/{second['id']}/release?saveProfile=false")).raise_for_status()
    return {"id": first["profileId"], "session_id": first["id"]}


async def _recording(http, site, sign_in):
    site.pages["/order"] = "<h1>Order</h1><input><button onclick='this.after(` Sent`)'>Go</button>"
    session = await create(http, tabyard={"record": True, "video": True})
    page = await sign_in(session["websocketUrl"], "eve")
    await page.goto(f"{ORIGIN}/order")
    await page.fill("input", "plums")
    await page.click("button")
    await release(http, session)
    assert await events_of(http, session)
    return {"id": session["id"]}


async def _extension(http):
    packed = zipped({"manifest.json": '{"manifest_version": 3, "name": "Mark", "version": "1"}'})
    return (await http.post("/v1/extensions", files={"file": ("mark.zip", packed)})).raise_for_status().json()


async def _timeline(http, site, sign_in):
    pay = "fetch(`/charge`, {method: `POST`, body: `7 plums`}).then(() => { throw Error(`Declined`) })"
    site.pages["/pay"] = f"<button onclick='console.log(`Paying`); {pay}'>Pay</button>"
    site.pages["/charge"] = Reply("No funds", 500)
    session = await create(http, tabyard={"timelineBodies": True})
    page = await sign_in(session["websocketUrl"], "flo")
    await page.goto(f"{ORIGIN}/pay")
    async with page.expect_event("pageerror"):
        await page.click("button")
    await act(http, session, "computer", action="get_cursor_position")
    await release(http, session)
    kinds = {event["kind"] for event in await timeline(http, session)}
    assert kinds >= {"session", "navigation", "input", "console", "request", "exception", "tool"}, kinds
    return {"id": session["id"]}


async def _run(http, model):
    prices = {"million_input_tokens": "3", "million_output_tokens": "15"}
    (await http.patch("/v1/admin/prices", json=prices)).raise_for_status()
    task = model.will("Look at the home page", call("navigate", url=ORIGIN), call("finish", result="Seen."))
    run = await RunClient(http).do(task)
    assert (run["result"], run["task_done"]) == ("Seen.", True) and float(run["token_cost"]), run
    (await http.delete(f"/v1/browsers/{run['browser_id']}")).raise_for_status()
    return {"id": run["id"], "task": task}


async def _accounts(server, http):
    (await http.put("/v1/admin/budgets", json={"amount": "250"})).raise_for_status()
    async with dashboard.joined(server, "default", email="ada@example.com") as member:
        login = {"email": member.email, "password": dashboard.PASSWORD}
    erased_key = await server.new_key("gone")
    (await http.delete("/v1/admin/projects/gone")).raise_for_status()
    reader_key = await server.new_key("shop", scopes=["read"])
    return {"member": login, "reader_key": reader_key, "key_of_erased_project": erased_key}


async def _revoked_keys(server, http, session):
    """Each with the live view that it was given."""
    revoked = {}
    for name, withdraw in (("links_kept", False), ("links_withdrawn", True)):
        asked = {"name": name, "scopes": ["read", "write", "url"]}
        key = (await http.post("/v1/admin/keys", json=asked)).raise_for_status().json()
        async with server.http(key["key"]) as holder:
            link = (await read(holder, session))["debugUrl"].removeprefix(server.url)
        ended = await http.delete(f"/v1/admin/keys/{key['id']}", params={"withdraw_links": withdraw})
        ended.raise_for_status()
        revoked[name] = {"key": key["key"], "link": link}
    return revoked
