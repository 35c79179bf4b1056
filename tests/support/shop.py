"""A page whose button must be clicked exactly as often as a caller is told."""

from types import SimpleNamespace

from tests.support.sessions import create
from tests.support.tools import ToolClient

# The request is synchronous, so the site has seen a click by the time it is answered.
_BUTTON = """<button onclick="const x = new XMLHttpRequest();
x.open('POST', location.pathname + '/click', false);
x.send()">Pay</button>"""
CLICK = {"type": "click", "selector": "button"}
# The site sees a click a moment before that action is over, and an interruption may come between the two.
AT_FIRST_CLICK = (["done", "INTERRUPTED"], ["OUTCOME_UNKNOWN"])


def results(answer):
    return [each.get("code", "done") for each in answer["actionResults"]]


def wait(seconds):
    return {"type": "wait", "duration": seconds * 1000}


def add_shop(site, name):
    site.add(f"/{name}/click", "")
    return SimpleNamespace(url=site.add(f"/{name}", _BUTTON), clicks=lambda: len(site.seen(f"/{name}/click")))


async def open_shop(http, site, name):
    """A new session on that page."""
    shop = add_shop(site, name)
    shop.id = (await create(http, tabyard={"kind": "shell"}))["id"]

    async def act(*actions, through=http):
        return await ToolClient(through).session("act", shop.id, actions=actions)

    shop.act = act
    await act({"type": "navigate", "url": shop.url})
    return shop
