"""A project's extensions, through Steel's SDK and in real browsers."""

import json
import struct

import pytest

from tabyard.client import AsyncTabyard
from tabyard.core.errors import TabyardError
from tabyard.store.extension_archives import checked_name
from tests.support.archives import zipped
from tests.support.sessions import act, create, problem
from tests.support.site import Site

MANIFEST = {
    "manifest_version": 3,
    "name": "Mark",
    "version": "1",
    "content_scripts": [{"matches": ["<all_urls>"], "js": ["mark.js"]}],
    "background": {"service_worker": "worker.js"},
    "host_permissions": ["<all_urls>"],
}
WORKER = """chrome.runtime.onMessage.addListener((url, _, answer) =>
(fetch(url).then((r) => r.status, () => 'failed').then(answer), true))"""


def marking(word, url="", folder=""):
    mark = f"chrome.runtime.sendMessage({url!r}).then(() => (document.title = {word!r}))"
    files = {"manifest.json": json.dumps(MANIFEST), "mark.js": mark, "worker.js": WORKER}
    return {folder + name: text for name, text in files.items()}


async def marked(page, site, word):
    await page.goto(site.url())
    await page.wait_for_function("(word) => document.title == word", arg=word)


async def test_an_extension_runs_within_the_rules_and_comes_back_after_hibernation(
    server, steel, http, connect, site
):
    with Site(address="127.0.0.2") as forbidden:
        archive = zipped(marking("first", forbidden.url(host="127.0.0.2"), "mark/"))
        made = await steel.extensions.upload(file=("mark.zip", archive))
        assert [each.name for each in (await steel.extensions.list()).extensions] == ["Mark"]
        assert (await http.get(f"/v1/extensions/{made.id}")).content == archive
        session = await create(http, extensionIds=["all_ext"])
        await marked(await connect(session["websocketUrl"]), site, "first")
    assert forbidden.requests == []

    await act(http, session, "hibernate")
    crx = b"Cr24" + struct.pack("<II", 3, 5) + b"proof" + zipped(marking("second"))
    assert (await steel.extensions.update(made.id, file=("mark.crx", crx))).created_at == made.created_at
    await marked(await connect(session["websocketUrl"]), site, "second")

    async with server.http(await server.new_key(f"{server.project}-other")) as stranger:
        assert problem(await stranger.post("/v1/sessions", json={"extensionIds": [made.id]})) == (
            404,
            "not_found",
            "extensionIds",
        )
        assert (await stranger.delete(f"/v1/extensions/{made.id}")).status_code == 404
    shell = {"extensionIds": [made.id], "tabyard": {"kind": "shell"}}
    assert problem(await http.post("/v1/sessions", json=shell)) == (400, "invalid_request", "extensionIds")
    await steel.extensions.update(
        made.id, file=("broken.zip", zipped({"manifest.json": json.dumps(MANIFEST)}))
    )
    assert (
        "Could not load"
        in (await http.post("/v1/sessions", json={"extensionIds": [made.id]})).json()["message"]
    )
    # Other tests leave extensions on this server, in projects of their own.
    own_blobs = f"**/blobs/extensions/{(await http.get('/v1/me')).json()['project_id']}/*"
    assert len(list(server.data_dir.glob(own_blobs))) == 1
    await steel.extensions.delete_all()
    assert (await steel.extensions.list()).count == 0
    assert not list(server.data_dir.glob(own_blobs))


async def test_a_client_loads_a_local_folder_through_the_bridge(server, playwright, site, tmp_path):
    for name, text in marking("local").items():
        (tmp_path / name).write_text(text)
    async with AsyncTabyard(server.key, base_url=server.url) as client, client.bridge() as bridge:
        browser = await playwright.chromium.connect_over_cdp(bridge.cdp_url)
        cdp = await browser.new_browser_cdp_session()
        loaded = await cdp.send("Extensions.loadUnpacked", {"path": str(tmp_path)})
        assert [each["id"] for each in (await cdp.send("Extensions.getExtensions"))["extensions"]] == [
            loaded["id"]
        ]
        await marked(browser.contexts[0].pages[0], site, "local")


def test_an_archive_is_read_as_people_pack_it():
    manifest = """\ufeff{ // Mine
        "manifest_version": 3, /* "a" */ "name": "__MSG_Title__", "version": "1",
        "default_locale": "de", "homepage_url": "https://a.test"}"""
    files = {"x/manifest.json": manifest, "x/_locales/de/messages.json": '{"title": {"message": "Möwe"}}'}
    assert checked_name(zipped(files | {"__MACOSX/x/._manifest.json": "\0"})) == "Möwe"


@pytest.mark.parametrize(
    ("archive", "message"),
    [
        (b"text", "is not a zip or a crx"),
        (b"Cr24", "is not a zip or a crx"),
        (zipped({"a/b/manifest.json": "{}"}), "has no manifest.json"),
        (zipped({"manifest.json": "[]"}), "not a JSON object"),
        (zipped({"manifest.json": json.dumps(MANIFEST | {"manifest_version": 2})}), "manifest_version 3"),
        (zipped(marking("a") | {"../out.js": ""}), "cannot hold .."),
        (zipped(marking("a") | {"mark.js/in.js": ""}), "a file and a folder"),
    ],
    ids=range(7),
)
def test_a_bad_archive_is_refused_with_its_fault(archive, message):
    with pytest.raises(TabyardError, match=message):
        checked_name(archive)
