import json

from tests.support.recordings import events_of
from tests.support.sessions import create, problem, release
from tests.support.tools import ToolClient


async def test_a_project_records_by_default_and_a_request_has_the_last_word(server, http, site):
    async def recorded(**asked):
        session = await create(http, tabyard={"kind": "shell", **asked})
        await release(http, session)
        return session["tabyard"]["record"]

    path = f"/v1/admin/projects/{(await http.get('/v1/me')).json()['project_id']}"
    assert (await http.patch(path, json={})).json()["record"] is False
    named = {"name": "plain", "kind": "shell"}
    assert (await http.post("/v1/browsers", json=named)).json()["record"] is False

    assert "are recorded, unless" in server.cli("projects", "recording", "on").stdout
    assert (await http.patch(path, json={"egress": None})).json()["record"] is True
    assert (await recorded(), await recorded(record=False)) == (True, False)
    # The default is for new browsers. One that exists is refused only what is asked of it.
    assert (await http.post("/v1/browsers", json=named)).json()["record"] is False
    refused = await http.post("/v1/browsers", json=named | {"record": True})
    assert problem(refused) == (409, "name_taken", "record")

    assert (await http.patch(path, json={"record": False})).json()["record"] is False
    tools = ToolClient(http)
    opened = await tools.session("open", url=site.url(), record=True)
    await tools.session("close", opened["sessionId"])
    assert "Home" in json.dumps(await events_of(http, {"id": opened["sessionId"]}))


async def test_a_headful_session_is_recorded(http, site, connect):
    session = await create(http, headless=False, tabyard={"record": True})
    page = await connect(session["websocketUrl"])
    await page.goto(site.add("/form", "<input>"))
    await page.fill("input", "on a screen")
    await release(http, session)
    assert "on a screen" in json.dumps(await events_of(http, session))
