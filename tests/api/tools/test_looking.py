import re

from tests.support.sessions import act
from tests.support.tools import ToolClient

PAGE = (
    "<nav id=n><a href=/a>Alpha</a></nav><input aria-label=Name><button>Beta</button><button>Gamma</button>"
)


async def test_a_snapshots_options_reach_the_page_and_numbers_and_size_outlast_hibernation(http, site):
    tools = ToolClient(http)
    session = await tools.open(site.add("/page", PAGE))

    async def look(**view):
        snapshot = (await tools.session("snapshot", session, **view))["snapshot"]
        return {name: ref for ref, name in re.findall(r'(@e\d+) \[\w+\] "(\w+)"', snapshot["tree"])}, snapshot

    assert list((await look(query="gamma"))[0]) == ["Gamma"]
    assert list((await look(within="#n"))[0]) == ["Alpha"]
    _, part = await look(max_nodes=3)
    assert list((await look(cursor=part["cursor"]))[0]) == ["Beta", "Gamma"]
    before, _ = await look()
    await tools.session("act", session, actions=[{"type": "type", "selector": before["Name"], "text": "Ann"}])
    assert list((await look(changes=True))[0]) == ["Name"]

    await tools.session("act", session, actions=[{"type": "resize", "width": 500, "height": 400}])
    await act(http, {"id": session}, "hibernate")
    await tools.session("act", session, actions=[{"type": "wait", "text": "Gamma"}])
    outside = await tools.post(
        "browser_session", operation="act", session_id=session, actions=[{"type": "hover", "x": 500, "y": 0}]
    )
    assert "500 by 400" in outside.text
    after, _ = await look()
    assert after.keys() == before.keys() and not set(after.values()) & set(before.values())
    await tools.session("close", session)


async def test_open_and_act_answer_a_snapshot_in_the_same_call(tools, site):
    page = "<p>Cart</p><button>Add</button>"
    page += "<button onclick='this.remove()'>Dismiss</button>"
    opened = await tools.session("open", url=site.add("/cart", page), snapshot=True, interactive_only=False)
    session = opened["sessionId"]
    assert "Cart" in opened["snapshot"]["tree"]

    async def click(selector, **fields):
        return await tools.session(
            "act", session, actions=[{"type": "click", "selector": selector}], **fields
        )

    await click("button + button")
    refused = await click("@e999", snapshot="changes")
    assert (refused["code"], '"Add"' in refused["snapshot"]["tree"]) == ("UNKNOWN_REF", True)
    changes = (await click("button", snapshot="changes"))["snapshot"]["tree"]
    assert '- [button] "Dismiss"' in changes
    assert '"Add"' not in changes

    unseen = await click("button", snapshot=True, within="#nothing")
    assert (unseen["success"], unseen["actionResults"][0]["success"]) == (True, True)
    assert (unseen["snapshotError"]["code"], "snapshot" in unseen) == ("SELECTOR_NOT_FOUND", False)
    assert (await tools.refusal(operation="read", session_id=session, snapshot=True))[2] == "snapshot"
