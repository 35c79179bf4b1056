"""JupyterLab: in a new notebook, write a cell of several lines, run it, read its output and save."""

import json

from benchmarks.apps.agents import Playwright, Tabyard, click, fill, press, wait
from benchmarks.apps.installing import from_pip
from benchmarks.apps.serving import App, Command
from tests.support.waiting import until

CODE = """\
def squares(limit):
    for n in range(limit):
        yield n * n

print("total", sum(squares(10)))"""
_SETTINGS = {
    "apputils-extension/notification": {"fetchNews": "false", "checkForUpdates": False},
    "docmanager-extension/plugin": {"renameUntitledFileOnSave": False},
}


def prepare(app: App) -> Command:
    for name, values in _SETTINGS.items():
        file = app.folder / f".jupyter/lab/user-settings/@jupyterlab/{name}.jupyterlab-settings"
        file.parent.mkdir(parents=True)
        file.write_text(json.dumps(values))
    return [
        from_pip("jupyterlab", "4.7.0") / "jupyter-lab",
        *(
            "--no-browser",
            "--allow-root",
            "--ip=127.0.0.1",
            f"--port={app.port}",
            "--IdentityProvider.token=",
        ),
        "--LabApp.check_for_updates_class=jupyterlab.NeverCheckForUpdate",
        "--LabApp.extension_manager=readonly",
    ]


async def check(app: App, answer: str) -> None:
    def saved_cells() -> list[dict]:
        cells = json.loads((app.folder / "Untitled.ipynb").read_text())["cells"]
        return [cell for cell in cells if cell["outputs"]]

    (cell,) = await until(saved_cells, "the notebook to be saved")
    assert "".join(cell["source"]) == CODE, cell
    assert cell["outputs"][0]["text"] == ["total 285\n"], cell
    assert "total 285" in answer, answer


async def with_tabyard(agent: Tabyard, url: str) -> str:
    await agent.open(url)
    await agent.act(wait(text="Python 3"), snapshot=True)
    launch = click(agent.ref('near="Notebook"'))
    await agent.act(launch, wait(text="| Idle"), snapshot=True, query="textbox")
    cell = agent.ref("[textbox]")
    run = fill(cell, text=CODE), press(key="Shift+Enter"), wait(text="[1]:"), press(key="Control+s")
    return await agent.act(*run, snapshot=True, within=cell, interactive_only=False)


async def with_playwright(agent: Playwright, url: str) -> str:
    await agent.do("navigate", url=url)
    await agent.do("wait_for", text="Python 3")
    await agent.do("snapshot")
    await agent.do("click", target=agent.ref('heading "Notebook"', further=1))
    await agent.do("wait_for", text="| Idle")
    await agent.do("find", text="textbox")
    await agent.do("type", target=agent.ref("textbox"), text=CODE)
    await agent.do("press_key", key="Shift+Enter")
    await agent.do("wait_for", text="[1]:")
    output = await agent.do("snapshot", target=agent.ref('feed "Cells'))
    await agent.do("press_key", key="Control+s")
    return output
