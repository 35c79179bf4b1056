"""Real Selenium, through a chromedriver that is confined with the browser."""

import asyncio
import contextlib

import psutil
import pytest
from selenium import webdriver
from selenium.common import WebDriverException
from selenium.webdriver.common.by import By
from selenium.webdriver.common.virtual_authenticator import VirtualAuthenticatorOptions
from selenium.webdriver.remote.client_config import ClientConfig
from selenium.webdriver.support.wait import WebDriverWait

from tabyard.api.selenium.capabilities import read_capabilities
from tabyard.core.errors import TabyardError
from tests.support.node import ROOT
from tests.support.sessions import create, read, timeline
from tests.support.site import Site
from tests.support.waiting import PATIENCE, until

PAGE = """<title>Form</title><input type=file id=file>
<button onclick="document.title = confirm('Sure?')">Ask</button>
<a href=data:,boats download=report.txt>Report</a>"""
MAKE_PASSKEY = """return navigator.credentials.create({publicKey: {challenge: new Uint8Array(16),
rp: {name: "Shop"}, user: {id: new Uint8Array(1), name: "ada", displayName: "Ada"},
pubKeyCredParams: [{type: "public-key", alg: -7}]}}).then((made) => made.type, (error) => error.name)"""
pytestmark = pytest.mark.filterwarnings("ignore:Embedding username and password")


@pytest.fixture(autouse=True)
def no_proxy(monkeypatch):
    monkeypatch.setenv("no_proxy", "*")


def options(*flags, bidi=False):
    made = webdriver.ChromeOptions()
    made.arguments.extend(flags)
    made.enable_bidi = bidi
    return made


def drivers(server):
    """A dead one keeps its port until the last of its threads has gone."""
    found = []
    for each in server.descendants():
        with contextlib.suppress(psutil.NoSuchProcess):
            if each.name() == "chromedriver" and (each.status() != "zombie" or each.num_threads() > 1):
                found.append(each)
    return found


async def test_a_plain_remote_makes_its_own_session_and_releases_it(server, http, site, tmp_path):
    (tmp_path / "note.txt").write_text("tide")
    url = site.add("/form", PAGE)

    def script(forbidden):
        address = server.url.replace("://", f"://tabyard:{server.key}@") + "/selenium"
        driver = webdriver.Remote(
            address, options=options("--headless=new", "--no-sandbox", "--window-size=900,700")
        )
        driver.get(url)
        assert driver.execute_script("return innerWidth") == 900
        driver.set_window_size(1100, 800)
        driver.find_element(By.ID, "file").send_keys(str(tmp_path / "note.txt"))
        assert driver.execute_script("return file.files[0].text()") == "tide"
        driver.find_element(By.TAG_NAME, "button").click()
        driver.switch_to.alert.accept()
        assert (driver.title, driver.execute_script("return innerWidth")) == ("true", 1100)
        driver.find_element(By.LINK_TEXT, "Report").click()
        [name] = WebDriverWait(driver, PATIENCE).until(lambda _: driver.get_downloadable_files())
        driver.download_file(name, str(tmp_path))
        assert (tmp_path / "report.txt").read_text() == "boats"
        driver.get(forbidden.url(host="127.0.0.2"))
        driver.quit()
        return driver.session_id

    with Site(address="127.0.0.2") as forbidden:
        session = {"id": await asyncio.to_thread(script, forbidden)}
    assert ((await read(http, session))["status"], forbidden.requests) == ("released", [])
    assert 'Clicked button "Ask"' in [event["text"] for event in await timeline(http, session)]
    await until(lambda: not drivers(server))


async def test_steels_way_attaches_to_a_session_with_bidi(server, http, site):
    session = await create(http, isSelenium=True)
    assert session["isSelenium"] is True
    stranger, reader = (
        await server.new_key(f"{server.project}-other"),
        await server.new_key(scopes=["read", "write"]),
    )

    def attach(key):
        config = ClientConfig(
            f"{server.url}/selenium", extra_headers={"steel-api-key": key, "session-id": session["id"]}
        )
        return webdriver.Remote(config.remote_server_addr, options=options(bidi=True), client_config=config)

    def script():
        for key, message in ((stranger, "has no session"), (reader, "url")):
            with pytest.raises(WebDriverException, match=message):
                attach(key)
        driver = attach(server.key)
        [tab] = driver.browsing_context.get_tree()
        driver.browsing_context.navigate(context=tab.context, url=site.url(), wait="complete")
        assert driver.title == "Home"
        driver.get(site.url(host="localhost"))
        driver.add_virtual_authenticator(VirtualAuthenticatorOptions())
        assert driver.execute_script(MAKE_PASSKEY) == "public-key"
        driver.quit()

    await asyncio.to_thread(script)
    assert (await read(http, session))["status"] == "live"
    gone = await http.get(f"/selenium/session/{session['id']}/title")
    assert (gone.status_code, gone.json()["value"]["error"]) == (404, "invalid session id")


@pytest.mark.light
@pytest.mark.parametrize("isolation", ["namespace", "process"])
async def test_a_new_webdriver_session_follows_a_crash_of_chromedriver(start_server, site, isolation):
    server = start_server(isolation=isolation)

    async def crash():
        [driver] = drivers(server)
        driver.kill()
        await until(lambda: not drivers(server), "chromedriver to end")

    async with server.http() as http:
        session = await create(http, isSelenium=True)
        path = f"/selenium/session/{session['id']}"

        async def begin():
            asked = {"json": {"capabilities": {}}, "headers": {"session-id": session["id"]}}
            (await http.post("/selenium/session", **asked)).raise_for_status()

        await begin()
        (await http.post(f"{path}/url", json={"url": site.url()})).raise_for_status()
        await crash()
        assert "chromedriver did not answer" in (await http.get(f"{path}/title")).json()["value"]["message"]
        assert (await http.get(f"{path}/title")).json()["value"]["error"] == "invalid session id"
        await begin()
        await crash()
        await begin()
        assert (await http.get(f"{path}/title")).json()["value"] == "Home"


async def test_the_manuals_lines_run(server, site, monkeypatch, capsys):
    monkeypatch.setenv("TABYARD_URL", server.url)
    monkeypatch.setenv("TABYARD_API_KEY", server.key)
    page = (ROOT / "docs/connecting.md").read_text().partition("## Selenium")[2]
    example = page.partition("```python")[2].partition("```")[0]
    await asyncio.to_thread(exec, example.replace("https://example.com", site.url()), {})
    assert capsys.readouterr().out == "Home\n"


@pytest.mark.parametrize(
    ("asked", "param"),
    [
        ({"goog:chromeOptions": {"binary": "/bin/sh"}}, "goog:chromeOptions.binary"),
        ({"goog:chromeOptions": {"args": ["--user-data-dir=/etc"]}}, "goog:chromeOptions.args"),
        ({"goog:chromeOptions": {"debuggerAddress": "127.0.0.1:1"}}, "goog:chromeOptions.debuggerAddress"),
        ({"proxy": {"proxyType": "direct"}}, "proxy"),
        ({"browserName": "firefox"}, "browserName"),
    ],
)
def test_capabilities_cannot_name_a_program_a_flag_or_a_path(asked, param):
    with pytest.raises(TabyardError) as refused:
        read_capabilities({"capabilities": {"alwaysMatch": asked}})
    assert refused.value.param == param
