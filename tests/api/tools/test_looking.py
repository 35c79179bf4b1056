import re

from tests.support.sessions import act
from tests.support.tools import ToolClient

PAGE = (
    "<nav id=n><a href=/a>Alpha</a></nav><input aria-label=Name><button>Beta</button><button>Gamma</button>"
)


async def test_a_snapshots_options_reach_the_page_and_numbers_outlast_hibernation(http, site):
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

    await act(http, {"id": session}, "hibernate")
    await tools.session("act", session, actions=[{"type": "wait", "text": "Gamma"}])
    after, _ = await look()
    assert after.keys() == before.keys() and not set(after.values()) & set(before.values())
    await tools.session("close", session)
