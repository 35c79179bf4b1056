"""Handing a session to a person. The viewer's tests cover the person's side."""

from tests.support import browsers
from tests.support.sessions import create, release
from tests.support.tools import ToolClient
from tests.support.viewer import view_socket

SHELL = {"kind": "shell"}
PAUSE = [{"type": "wait", "duration": 0}]


async def test_a_link_dies_when_it_expires_is_replaced_or_is_cancelled(http, tools):
    session_id = (await create(http, tabyard=SHELL))["id"]
    assert (await tools.refusal(operation="wait_handoff", session_id=session_id))[:2] == (409, "NO_HANDOFF")
    assert await tools.refusal(operation="handoff", session_id=session_id) == (
        400,
        "VALIDATION_ERROR",
        "reason",
    )
    brief = await tools.session("handoff", session_id, reason="Quick", expires_in=1)
    assert (await tools.session("wait_handoff", session_id))["handoffState"] == "expired"
    assert (await http.get(brief["handoffUrl"])).status_code == 401
    assert (await tools.session("act", session_id, actions=PAUSE))["success"]

    first = await tools.session("handoff", session_id, reason="First")
    async with view_socket(first["handoffUrl"]) as socket:
        second = await tools.session("handoff", session_id, reason="Second", redact_pii=True)
        assert (await socket.goodbye())[0] == 1008
    async with view_socket(second["handoffUrl"]) as socket:
        assert (await socket.message(lambda state: state["handoff"]))["handoff"]["reason"] == "Second"
        assert (await tools.session("snapshot", session_id))["success"]
        assert (await tools.session("cancel_handoff", session_id))["handoffState"] == "cancelled"
        assert (await socket.goodbye())[0] == 1008
    assert (await tools.session("act", session_id, actions=PAUSE))["success"]


async def test_a_key_without_the_url_scope_gets_no_link(server, http, site):
    browser = await browsers.make(http, name="handed-over")
    async with server.http(await server.new_key(scopes=["read", "write"])) as limited:
        tools = ToolClient(limited)
        assert (await tools.session("handoff", browser["id"], reason="Help"))["handoffUrl"] is None
        refused = await tools.refusal(operation="open", name="handed-over", url=site.url())
        assert refused[:2] == (409, "HANDOFF_PENDING")
        async with view_socket(browser["live_url"]) as socket:
            state = await socket.message(lambda state: state["handoff"])
            await socket.send("done", id=state["handoff"]["id"])
            assert (await tools.session("wait_handoff", browser["id"]))["handoffState"] == "done"
    await release(http, browser)


async def test_a_session_that_takes_no_input_is_not_handed_over(http, tools):
    session = await create(http, tabyard=SHELL, debugConfig={"interactive": False})
    assert (await tools.refusal(operation="handoff", session_id=session["id"], reason="Help"))[0] == 400
