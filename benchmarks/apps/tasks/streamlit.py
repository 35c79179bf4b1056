"""Streamlit: move a slider from 10 to 15, and download the table that results."""

import re

from benchmarks.apps.agents import Playwright, Tabyard, click, fill, wait
from benchmarks.apps.installing import from_pip
from benchmarks.apps.serving import FILES, App, Command


def prepare(app: App) -> Command:
    return [
        *(from_pip("streamlit", "1.69.0") / "streamlit", "run", FILES / "streamlit_app.py"),
        *("--server.address=127.0.0.1", f"--server.port={app.port}", "--server.headless=true"),
        *("--server.fileWatcherType=none", "--browser.gatherUsageStats=false"),
    ]


async def check(app: App, answer: str) -> None:
    offered = (app.folder / "offered.csv").read_text()
    assert offered.endswith("\n15,225\n"), offered
    assert offered.strip() in answer, answer


async def with_tabyard(agent: Tabyard, url: str) -> str:
    await agent.open(url)
    await agent.act(wait(text="Download"), snapshot=True)
    await agent.act(
        fill(agent.ref("[slider]"), text="15"), wait(text="15 rows"), click(agent.ref("Download CSV"))
    )
    return await agent.do("download")


async def with_playwright(agent: Playwright, url: str) -> str:
    await agent.do("navigate", url=url)
    await agent.do("wait_for", text="Download")
    await agent.do("snapshot")
    # The app hears of a value only after a key or the pointer has moved the slider.
    await agent.do("type", target=agent.ref("slider"), text="14")
    await agent.do("press_key", key="ArrowRight")
    await agent.do("wait_for", text="15 rows")
    clicked = await agent.do("click", target=agent.ref("Download CSV"))
    return (agent.folder / re.findall(r'Downloaded file .* to "(.*)"', clicked)[0]).read_text()
