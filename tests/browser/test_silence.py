import asyncio

from tabyard.browser.launcher import Launcher
from tabyard.core.errors import NOT_AVAILABLE
from tabyard.core.spec import Kind
from tabyard.egress.network import Network
from tests.support.chromes import evaluate, launched, settings_for, visit
from tests.support.waiting import until

FORM = """<form method=post><input name=email autocomplete=email><input name=address><input name=city>
<input name=password type=password><textarea></textarea><button>Sign in</button></form>
<a href=/ download=setup.exe>Download</a>"""
LISTEN_SECONDS = 6


class Eavesdropper(Network):
    """Notes every host that is asked for, and refuses all but the test's own site."""

    def __init__(self, settings):
        super().__init__(settings)
        self.asked_for = set()

    async def permitted(self, host, port):
        self.asked_for.add(host)
        if host == "a.test":
            return await super().permitted(host, port)
        raise NOT_AVAILABLE("Refused by the test.")


async def test_a_browser_contacts_nobody_of_its_own_accord(tmp_path, site):
    settings = settings_for(tmp_path, isolation="namespace")
    network = Eavesdropper(settings)

    async def fill_in_a_form(kind):
        async with launched(launcher, kind) as chrome:
            downloading = {"behavior": "allowAndName", "downloadPath": chrome.downloads_path}
            await chrome.cdp.browser.send("Browser.setDownloadBehavior", downloading)
            assert "Sign in" in await visit(chrome, site.add("/form", FORM))
            tab = chrome.tabs.all()[0].channel
            for field in ("[name=email]", "[name=password]", "textarea"):
                box = await evaluate(
                    chrome, f"document.querySelector('{field}').getClientRects()[0].toJSON()"
                )
                # Only a field that was clicked is checked for spelling.
                click = {"x": box["x"] + 4, "y": box["y"] + 4, "button": "left", "clickCount": 1}
                for event in ("mousePressed", "mouseReleased"):
                    await tab.send("Input.dispatchMouseEvent", {"type": event, **click})
                for key in "helo w":
                    await tab.send("Input.dispatchKeyEvent", {"type": "keyDown", "key": key, "text": key})
            await evaluate(chrome, "document.querySelector('a').click()")
            await until(lambda: any(chrome.downloads_dir.iterdir()), "the download")
            await evaluate(chrome, "document.querySelector('button').click()")
            await chrome.cdp.browser.send("Target.createTarget", {"url": "chrome://newtab"})
            await asyncio.sleep(LISTEN_SECONDS)  # Silence is no condition that could be waited for.

    async with Launcher.open(settings, network) as launcher:
        await asyncio.gather(*map(fill_in_a_form, Kind))
    assert network.asked_for == {"a.test"}
