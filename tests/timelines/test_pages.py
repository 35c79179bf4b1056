"""What pages did is found through the API, and in the results of actions."""

import threading

from tabyard.api.mcp.text import as_text
from tests.support.sessions import create, release
from tests.support.site import Reply
from tests.support.tools import ToolClient
from tests.support.waiting import PATIENCE, until

SHOP = """<!doctype html><title>Shop</title>
<button onclick="basket.total()">Total</button>
<button onclick="fetch('/charge?token=abc', {method: 'POST'})">Pay</button>
<button onclick="fetch('https://blocked.test/track').catch(() => {})">Track</button>
<button onclick="fetch('/never')">Wait</button>"""
RULES = {"deny": ["blocked.test"]}


def add_shop(site):
    site.add("/charge", Reply("No", 500))
    return site.add("/shop", SHOP)


async def events_of(http, session_id, **filters):
    answer = await http.get(f"/v1/sessions/{session_id}/timeline", params=filters)
    return answer.raise_for_status().json()["events"]


async def test_each_failure_is_found_beside_its_click(http, connect, site):
    over = threading.Event()
    site.add("/never", lambda _: str(over.wait(PATIENCE)))
    session = await create(http, tabyard={"egress": RULES})
    page = await connect(session["websocketUrl"])
    shop = add_shop(site)
    # The rest of this body never comes, so the next click is made before the request has ended.
    site.add("/charge", Reply("No", 500, {"Content-Type": "application/json", "Content-Length": 99}))
    await page.goto(shop)
    for button, event in (("Total", "pageerror"), ("Pay", "response"), ("Track", "requestfailed")):
        async with page.expect_event(event, lambda each: "favicon" not in str(each)):
            await page.get_by_role("button", name=button).click()
    await page.get_by_role("button", name="Wait").click()
    await until(lambda: site.seen("/never"))
    await release(http, session)
    over.set()

    events = await events_of(http, session["id"])
    told = [each for each in events if each["kind"] == "input" or each["level"] in ("warning", "error")]
    assert [each["target"]["name"] for each in told[::2]] == ["Total", "Pay", "Track", "Wait"]
    thrown, charge, blocked, unanswered = told[1::2]
    assert thrown["text"] == "Uncaught ReferenceError: basket is not defined" and shop in thrown["stack"]
    assert (charge["request"]["method"], charge["request"]["status"], charge["pageUrl"]) == (
        "POST",
        500,
        shop,
    )
    assert "blocked.test" in blocked["request"]["refusal"]
    assert unanswered["text"] == f"GET {site.url('/never')} had no answer when the browser stopped"
    assert [each["type"] for each in events[-2:]] == ["left_open", "ended"]


async def test_an_action_names_what_went_wrong_and_a_resume_hides_its_work(http, site):
    tools = ToolClient(http)
    paying = f"<iframe src={add_shop(site).replace('a.test', 'b.test')}></iframe><img src=/lost.png>"
    signing_in = "<input type=password oninput=\"if (value.length > 11) throw Error('Bad: ' + value)\">"
    url = site.add("/", f"<script>sessionStorage.a = localStorage.a = 1</script>{signing_in}{SHOP}{paying}")
    opened = await tools.session("open", url=url, name="shop")
    session_id = opened["sessionId"]
    tree = (await tools.session("snapshot", session_id))["snapshot"]["tree"]
    [_, framed] = [line.split()[0] for line in tree.splitlines() if '"Pay"' in line]
    clicks = [
        {"type": "click", "selector": each}
        for each in ("button:first-of-type", "button:nth-of-type(2)", framed)
    ]
    typing = {"type": "type", "selector": "input", "text": "correct-pony"}
    acted = await tools.session("act", session_id, actions=[*clicks, typing])
    assert acted["success"], acted
    errors = [
        [line for line in each["result"]["errors"] if "lost.png" not in line]
        for each in acted["actionResults"]
    ]
    assert errors == [
        ["Uncaught ReferenceError: basket is not defined"],
        ["POST /charge answered 500"],
        [f"POST {site.url('/charge', 'b.test')} answered 500"],
        ["Uncaught Error: Bad: ********"],
    ]
    assert "POST /charge answered 500" in as_text(acted)

    (await http.post(f"/v1/sessions/{session_id}/hibernate")).raise_for_status()
    await tools.session("snapshot", session_id)
    events = await events_of(http, session_id)
    assert "tabyard-empty" not in str(events)
    moves = [(each["type"], each.get("actor")) for each in events if each["kind"] in ("navigation", "tab")]
    assert [each for each in moves if each[0] != "frame"] == [
        ("goto", "tools"),
        ("left_open", None),
        ("restored", None),
    ]
