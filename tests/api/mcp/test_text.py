"""What a model reads of a result."""

from tabyard.api.mcp.server import _call_fitting, refusal
from tabyard.api.mcp.text import as_text
from tabyard.cluster.wire import outdated

TREE = "\n".join(
    ['[document] "Orders"', *(f'  @e{number} [link] "Order {number}"' for number in range(1, 200))]
)
PAGE = {"operation": "act", "sessionId": "ID", "url": "https://a.test/", "title": "Orders", "httpStatus": 200}
SNAPSHOT = {"url": PAGE["url"], "tree": TREE}


def refused(code, error, done=0, **more):
    outcomes = [{"type": "click", "success": True, "result": {}}] * done
    outcomes.append({"type": "click", "success": False, "code": code, "error": error, **more})
    verdict = {"success": False, "code": code, "error": error}
    return PAGE | verdict | {"actionResults": outcomes, "snapshot": SNAPSHOT}


def test_a_refusal_is_short_and_shows_the_nearest_candidates():
    candidates = [f'@e{number} [button] "{"Save " * 60}"' for number in range(30)]
    data = refused("AMBIGUOUS_SELECTOR", f"Several match {'x' * 2000}. Use a ref.", 18, candidates=candidates)
    text = as_text(data, asked={"actions": [{}] * 20, "snapshot": True})
    assert len(text) < 1000
    assert all(part in text for part in ("Use a ref.", "19. click failed", "Not run", '@e0 [button] "Save'))
    assert "Order 1" not in text
    assert len(as_text(refused("TEXT_NOT_KEPT", "x" * 900, 3, result={"value": "y" * 5000}))) < 1000


def test_the_start_of_the_page_stands_in_for_candidates():
    text = as_text(refused("STALE_REF", "The page has navigated."))
    assert (len(text) < 1000, text.count("navigated"), '@e1 [link] "Order 1"' in text) == (True, 1, True)
    assert as_text(refused("WAIT_TIMEOUT", "No text.")) == "Error WAIT_TIMEOUT: No text.\n1. click failed"


def test_nothing_is_said_twice():
    typed = "A long line of text. " * 10
    moved = {"url": PAGE["url"], "sameDocument": False, "httpStatus": 200}
    outcomes = [
        {"type": "type", "success": True, "result": {"value": typed}},
        {"type": "type", "success": True, "result": {"value": typed[:70]}},
        {"type": "click", "success": True, "result": {"navigation": moved}},
    ]
    asked = {"actions": [{"text": typed}, {"text": typed}, {}], "snapshot": "changes"}
    assert as_text(PAGE | {"actionResults": outcomes, "snapshot": SNAPSHOT}, asked=asked) == (
        f'1. type ok {{"value":"(as sent)"}}\n2. type ok {{"value":"{typed[:70]}"}}\n'
        f'3. click ok {{"navigation":{{"url":"https://a.test/"}}}}\n\n--- snapshot ---\n{TREE}'
    )


async def test_a_node_that_cannot_fit_a_screenshot_still_takes_it():
    async def call(_name, arguments, _key):
        if "fit" in arguments:
            return refusal("NODE_OUTDATED", outdated("fit").message)
        return {"success": True}, []

    data, [warning] = await _call_fitting(call, "browser_session", {"operation": "screenshot"}, None)
    assert (data["success"], "full size" in warning) == (True, True)
