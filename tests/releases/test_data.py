"""Data that any release stored opens whole in this one."""

import subprocess
import tarfile
import time
from dataclasses import dataclass

import pyotp
import pytest

from tests.releases.recorded import ORIGIN, OTHER_ORIGIN, RELEASES, portable, read, serving
from tests.support.credentials import posted, typing
from tests.support.dashboard import Person
from tests.support.model import ScriptedModel, call
from tests.support.profiles import signed_in, visit
from tests.support.recordings import events_of
from tests.support.runs import RunClient
from tests.support.server import TABYARD, Server, clean_environment
from tests.support.sessions import act, create
from tests.support.site import Site
from tests.support.tools import ToolClient

READ_NOTE = """() => new Promise((resolve, reject) => {
    const opening = indexedDB.open("notes");
    opening.onupgradeneeded = () => reject(new Error("The database is gone"));
    opening.onsuccess = () => {
        const reading = opening.result.transaction("notes").objectStore("notes").get("note");
        reading.onsuccess = () => resolve(reading.result?.get("blob").text());
    };
})"""
CONTENTS = bytes(range(256))


@dataclass
class Opened:
    server: Server
    site: Site
    made: dict

    def http(self):
        return self.server.http(self.made["operator_key"])


def unpack(release, folder):
    with tarfile.open(release / "data.tar.xz") as archive:
        # Debian 12's Python has no `filter` argument.
        archive.extraction_filter = lambda entry, _: entry
        archive.extractall(folder)


def holding(later, earlier):
    """`later` without the fields that were added since, so that it equals `earlier` unless one is lost."""
    if isinstance(later, dict) and isinstance(earlier, dict):
        return {name: holding(value, earlier[name]) for name, value in later.items() if name in earlier}
    if isinstance(later, list) and isinstance(earlier, list) and len(later) == len(earlier):
        return list(map(holding, later, earlier))
    return later


async def assert_answers_as_it_did(opened):
    async with opened.http() as http:
        for path, earlier in opened.made["answers"].items():
            later = portable((await http.get(path)).raise_for_status().text, opened.server)
            assert holding(later, earlier) == earlier, path


@pytest.mark.parametrize("release", RELEASES, ids=lambda release: release.name)
async def test_a_data_folder_opens_whole(release, tmp_path, connect, stock_player):
    unpack(release, tmp_path)
    with ScriptedModel() as model, serving(tmp_path, api_key=None, **model.settings()) as (server, site):
        opened = Opened(server, site, read(release, "data"))
        await assert_answers_as_it_did(opened)
        await assert_metadata_finds_the_session(opened)
        await assert_keys_and_members_get_in(opened)
        await assert_files_read(opened)
        await assert_the_session_resumes(opened, connect)
        await assert_the_named_browser_resumes_and_types_its_credential(opened, connect)
        await assert_profiles_sign_in(opened, connect)
        await assert_the_recording_plays(opened, stock_player)
        if release.name != "0.1.0":
            await assert_what_was_taken_back_stays_so(opened)
            await assert_the_credential_gives_its_codes(opened)
            await assert_the_site_profile_restores_its_version(opened)
            await assert_the_shared_profile_has_its_changes_and_its_version(opened, connect)
            await assert_the_run_can_be_retried(opened, model)


@pytest.mark.parametrize("release", RELEASES, ids=lambda release: release.name)
async def test_a_backup_restores_whole(release, tmp_path):
    unpack(release, tmp_path / "original")
    (tmp_path / "data").mkdir()
    (tmp_path / "original/data/master.key").rename(tmp_path / "data/master.key")

    restored = run_cli("admin", "restore", release / "backup.zip", "--data-dir", tmp_path / "data")

    assert restored.returncode == 0, restored.stderr
    with serving(tmp_path, api_key=None) as (server, site):
        opened = Opened(server, site, read(release, "data"))
        await assert_answers_as_it_did(opened)
        await assert_files_read(opened)


def run_cli(*arguments):
    return subprocess.run([TABYARD, *arguments], env=clean_environment(), capture_output=True, timeout=120)


async def assert_metadata_finds_the_session(opened):
    async with opened.http() as http:
        found = (await http.get("/v1/sessions?metadata[purpose]=to last")).json()["sessions"]
    assert [each["id"] for each in found] == [opened.made["session"]["id"]]


async def assert_keys_and_members_get_in(opened):
    accounts = opened.made["accounts"]
    async with opened.server.http(accounts["reader_key"]) as http:
        assert (await http.get("/v1/sessions")).json()["sessions"] == []
        assert (await http.post("/v1/sessions")).status_code == 403
    async with Person(opened.server) as member:
        await member.submit("sign-in", **accounts["member"])
        assert await member.is_signed_in()


async def assert_files_read(opened):
    async with opened.http() as http:
        for shelf in (f"/v1/sessions/{opened.made['session']['id']}", "/v1"):
            assert (await http.get(f"{shelf}/files/é.bin")).content == CONTENTS


async def seen_by(page):
    await page.wait_for_function("window.seen")
    return await page.evaluate("seen")


async def assert_the_session_resumes(opened, connect):
    session = opened.made["session"]
    any_tab = await connect(opened.server.url.replace("http", "ws", 1) + session["link"])
    tabs = {page.url: page for page in any_tab.context.pages}
    assert tabs.keys() == {f"{ORIGIN}/me", f"{OTHER_ORIGIN}/me"}

    first = tabs[f"{ORIGIN}/me"]
    assert await seen_by(first) == signed_in("ada")
    assert await first.evaluate("sessionStorage.draft") == "Dear Zoë"
    assert await first.evaluate(READ_NOTE) == "A note by ada"
    options = "[innerWidth, navigator.language, Intl.DateTimeFormat().resolvedOptions().timeZone]"
    assert await first.evaluate(options) == [900, "de-DE", "Europe/Berlin"]

    # Chrome lets no cookie with a date outlast 400 days. After that, it must be gone.
    dated, kept = session["dated_cookie"], await first.context.cookies(OTHER_ORIGIN)
    if abs(seconds_left := dated["expires"] - time.time()) > 600:
        expected = [dated | {"expires": pytest.approx(dated["expires"], abs=1)}] if seconds_left > 0 else []
        assert holding(kept, expected) == expected


async def assert_the_named_browser_resumes_and_types_its_credential(opened, connect):
    credential = opened.made["credential"]
    page = await connect(f"{opened.server.connect_url}?name=agent-42&apiKey={opened.made['operator_key']}")
    assert await seen_by(page) == signed_in("bob")
    assert await page.evaluate(READ_NOTE) == "A note by bob"
    assert (await page.goto(OTHER_ORIGIN)).status == 403  # Its own rule.

    async with opened.http() as http:
        tools = ToolClient(http)
        session_id = await tools.open(f"{ORIGIN}/form", name="agent-42")
        entries = [typing(credential["id"], "#user", "username"), typing(credential["id"])]
        sending = [{"type": "click", "selector": "#go"}, {"type": "wait", "text": "Welcome"}]
        await tools.session("act", session_id, actions=entries + sending)
    assert session_id == opened.made["named_browser"]["id"]
    assert posted(opened.site) == [{"user": credential["username"], "pass": credential["password"]}]


async def assert_profiles_sign_in(opened, connect):
    async with opened.http() as http:
        whole = await create(http, profileId=opened.made["browser_profile"]["id"])
        scoped = await create(http, profileId=opened.made["site_profile"]["id"], tabyard={"kind": "shell"})
    page = await connect(whole["websocketUrl"])
    await page.goto(f"{ORIGIN}/me")
    assert await seen_by(page) == signed_in("cy")
    assert await page.evaluate(READ_NOTE) == "A note by cy"
    assert await visit(scoped["websocketUrl"], f"{ORIGIN}/me") == signed_in("di")
    async with opened.http() as http:  # A site profile that is held cannot be restored.
        (await http.post(f"/v1/sessions/{scoped['id']}/release?saveProfile=false")).raise_for_status()


async def assert_the_recording_plays(opened, stock_player):
    async with opened.http() as http:
        events = await events_of(http, opened.made["recording"])
        if extension := opened.made.get("extension"):  # A release that has extensions has video too.
            assert (await http.get(f"/v1/extensions/{extension['id']}")).content.startswith(b"PK")
            assert b"moov" in (await http.get(f"/v1/sessions/{opened.made['recording']['id']}/video")).content
    last_frame = await (await stock_player(events))(events[-1])
    assert (await last_frame.locator("body").inner_text()).split() == ["Order", "Go", "Sent"]
    assert await last_frame.locator("input").input_value() == "plums"


async def assert_what_was_taken_back_stays_so(opened):
    kept, withdrawn = (opened.made["revoked_keys"][name] for name in ("links_kept", "links_withdrawn"))
    for key in (kept["key"], withdrawn["key"], opened.made["accounts"]["key_of_erased_project"]):
        async with opened.server.http(key) as http:
            assert (await http.get("/v1/sessions")).status_code == 401
    async with opened.server.http(None) as http:
        assert [(await http.get(each["link"])).status_code for each in (kept, withdrawn)] == [200, 401]


async def assert_the_credential_gives_its_codes(opened):
    credential = opened.made["credential"]
    actions = [
        {"type": "navigate", "url": f"{ORIGIN}/form"},
        typing(credential["id"], "#user", "totp"),
        {"type": "click", "selector": "#go"},
        {"type": "wait", "text": "Welcome"},
    ]
    async with opened.http() as http:
        await ToolClient(http).session("act", opened.made["named_browser"]["id"], actions=actions)
    assert pyotp.parse_uri(credential["otpauth"]).verify(posted(opened.site)[-1]["user"], valid_window=2)


async def restore_last_version(http, profile):
    path = f"/v1/profiles/{profile['id']}/versions"
    number = (await http.get(path)).json()["versions"][0]["number"]
    (await http.post(f"{path}/{number}/restore")).raise_for_status()


async def assert_the_site_profile_restores_its_version(opened):
    profile = opened.made["site_profile"]
    async with opened.http() as http:
        await restore_last_version(http, profile)
        session = await create(http, profileId=profile["id"], tabyard={"kind": "shell"})
    assert await visit(session["websocketUrl"], f"{ORIGIN}/me") == signed_in("dot")


async def assert_the_shared_profile_has_its_changes_and_its_version(opened, connect):
    profile = opened.made["shared_profile"]
    async with opened.http() as http:
        resumed = await act(http, {"id": profile["session_id"]}, "resume")
        assert await seen_by(await connect(resumed["websocketUrl"])) == signed_in("hal")
        await restore_last_version(http, profile)
        restored = await create(http, profileId=profile["id"])
    page = await connect(restored["websocketUrl"])
    await page.goto(f"{ORIGIN}/me")
    assert await seen_by(page) == signed_in("gus")
    assert await page.evaluate(READ_NOTE) == "A note by gus"


async def assert_the_run_can_be_retried(opened, model):
    """A retry is what reads the request that a run keeps."""
    earlier = opened.made["run"]
    model.will(earlier["task"], call("finish", result="Seen again."))
    async with opened.http() as http:
        runs = RunClient(http)
        retried = await runs.post(f"/v1/runs/{earlier['id']}/retry")
        await runs.events(retried)
        assert (await runs.when(retried, "ended_at"))["result"] == "Seen again."
