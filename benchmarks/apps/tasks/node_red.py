"""Node-RED: put an inject and a debug node on an empty flow, wire them and deploy."""

from benchmarks.apps.agents import Playwright, Tabyard, click, drag, wait
from benchmarks.apps.installing import from_npm
from benchmarks.apps.serving import FILES, App, Command


def prepare(app: App) -> Command:
    program = from_npm("node-red", "4.1.18") / "red.js"
    settings = FILES / "node-red-settings.cjs"
    return ["node", program, "--userDir", app.folder, "--settings", settings, "--port", str(app.port)]


async def check(app: App, answer: str) -> None:
    nodes = (await app.get("/flows")).json()
    assert sorted(node["type"] for node in nodes) == ["debug", "inject", "tab"], nodes
    by_type = {node["type"]: node for node in nodes}
    assert by_type["inject"]["wires"] == [[by_type["debug"]["id"]]], nodes
    assert "Successfully deployed" in answer, answer


async def with_tabyard(agent: Tabyard, url: str) -> str:
    ref = agent.ref
    await agent.open(url)
    await agent.act(wait(text="inject"), snapshot=True)
    canvas = ref("[scrollarea]")
    await agent.act(drag(ref('"inject"'), to=canvas), drag(ref('"debug"'), to=canvas), snapshot="changes")
    wire = drag(ref('port" near="timestamp'), to=ref('port" near="debug'))
    return await agent.act(
        wire, click(ref('"Deploy"')), snapshot=True, query="deployed", interactive_only=False
    )


async def with_playwright(agent: Playwright, url: str) -> str:
    await agent.do("navigate", url=url)
    await agent.do("wait_for", text="inject")
    await agent.do("snapshot")
    # The canvas, its nodes and their ports have no refs there. These points are read from the screenshots.
    await agent.do("take_screenshot", scale="css")
    await agent.do("mouse_drag_xy", startX=90, startY=155, endX=580, endY=384)
    await agent.do("mouse_drag_xy", startX=90, startY=195, endX=800, endY=384)
    await agent.do("take_screenshot", scale="css")
    await agent.do("mouse_drag_xy", startX=620, startY=384, endX=720, endY=384)
    await agent.do("click", target=agent.ref('link "Deploy'))
    return await agent.do("find", text="deployed")
