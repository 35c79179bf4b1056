"""The default snapshot of two large pages from Debian's python3.11-doc, and of a small one over MCP."""

import re
import tempfile
from pathlib import Path
from typing import Any

from benchmarks.apps import agents
from benchmarks.bench import Bench, Ratio
from tests.support.mcp import LOGIN
from tests.support.site import Reply

_DOCS = Path("/usr/share/doc/python3.11/html")
_MAX_CHARACTERS = 12_000
_LAST_LINK = "[...document.links].findLast((link) => link.checkVisibility()).textContent.trim()"


async def snapshot(bench: Bench) -> list[Ratio | str]:
    if not (sheets := _style_sheets()):
        return ["The snapshot benchmark needs Debian's python3.11-doc."]
    bench.site.pages |= sheets
    measured = [await _measure(bench, page) for page in ("library/stdtypes.html", "genindex-all.html")]
    return [ratio for ratio, _ in measured] + [" ".join(remark for _, remark in measured)]


async def mcp_snapshot(bench: Bench) -> list[Ratio | str]:
    ratio = Ratio("Snapshot of a small page, over MCP", "Playwright's MCP server", 1.0)
    url = bench.site.add("/login", LOGIN, "127.0.0.1")
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name) / "files"
        folder.mkdir()
        async with agents.tabyard(folder, False) as ours, agents.playwright(folder, False) as theirs:
            await ours.open(url)
            await theirs.do("navigate", url=url)
            for _ in range(bench.rounds):
                for agent, timings in ((theirs, ratio.baseline), (ours, ratio.ours)):
                    await bench.quiet()
                    with timings.timing():
                        answer = await agent.do("snapshot")
                    assert "Password" in answer, answer
    return [ratio]


def _style_sheets() -> dict[str, Reply]:
    return {
        f"/_static/{sheet.name}": Reply(sheet.read_bytes(), headers={"Content-Type": "text/css"})
        for sheet in _DOCS.glob("_static/*.css")
    }


async def _measure(bench: Bench, path: str) -> tuple[Ratio, str]:
    async def tool(**arguments: object) -> Any:
        return (await bench.post("/api/v1/tools/browser_session", **arguments))["data"]

    ratio = Ratio(f"Default snapshot of `{path}`", "`aria_snapshot()`", 0.2)
    url = bench.site.add(f"/{path}", Reply((_DOCS / path).read_bytes()), "127.0.0.1")
    browser = await bench.launch()
    page = await browser.new_page()
    await page.goto(url)
    session = (await tool(operation="open", url=url))["sessionId"]
    for _ in range(max(bench.rounds // 3, 1)):
        await bench.quiet()
        with ratio.baseline.timing():
            await page.locator("body").aria_snapshot()
        await bench.quiet()
        with ratio.ours.timing():
            tree = (await tool(operation="snapshot", session_id=session))["snapshot"]["tree"]
    last = await page.evaluate(_LAST_LINK)
    found = (await tool(operation="snapshot", session_id=session, query=last))["snapshot"]["tree"]
    assert re.search(rf'@e\d+ \[link\] "{re.escape(last)}"', found), "query must find the last link"
    await tool(operation="close", session_id=session)
    await browser.close()
    return ratio, f"The snapshot of `{path}` has {len(tree):,} characters (target {_MAX_CHARACTERS:,})."
