from importlib import resources

import pytest

from tabyard.browser.programs import find_program
from tabyard.core.settings import Settings
from tabyard.core.spec import Kind

PLAYER = resources.files("tabyard.api.links.replay") / "rrweb-player"


@pytest.fixture(scope="module")
async def viewer(playwright):
    """A person's browser."""
    browser = await playwright.chromium.launch(executable_path=str(find_program(Kind.SHELL, Settings())))
    yield browser
    await browser.close()


@pytest.fixture
async def window(viewer):
    page = await viewer.new_page()
    yield page
    await page.close()


@pytest.fixture
def stock_player(window):
    """Gives events to the stock player, and returns what seeks in it and answers its frame."""

    async def load(events):
        await window.add_script_tag(content=(PLAYER / "rrweb-player.min.js").read_text())
        await window.evaluate(
            """async (events) => {
                const Player = rrwebPlayer.default ?? rrwebPlayer;
                window.player = new Player({target: document.body, props: {events, autoPlay: false}});
                await new Promise((done) => setTimeout(done, 20));
            }""",
            events,
        )

        async def seek(event):
            await window.evaluate("at => player.goto(at, false)", event["timestamp"] - events[0]["timestamp"])
            return window.frame_locator(".replayer-wrapper > iframe")

        return seek

    return load
