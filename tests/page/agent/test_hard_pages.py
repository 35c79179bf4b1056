"""Pages on which other tools fail, or act on the wrong thing. Each says in its title how it went."""

import json
from pathlib import Path

import pytest

from tests.support.waiting import until

PAGES = Path(__file__).parent / "hard_pages"
CASES = json.loads((PAGES / "cases.json").read_text())


@pytest.mark.parametrize("case", CASES, ids=lambda case: case["page"])
async def test_each_passes_at_the_first_try(agent, site, case):
    site.pages |= {f"/{page.name}": page.read_text() for page in PAGES.glob("*.html")}
    await agent.do(type="navigate", url=site.url(f"/{case['page']}", "127.0.0.1"), waitUntil="load")
    for index, step in enumerate(case["steps"]):
        if step["do"] == "wait":
            await agent.do(type="wait", duration=step["ms"])
            continue
        if "tab" in step:
            await agent.do(type="tab", tab=step["tab"])
        if step.get("fresh_snapshot", True):
            await agent.look()
        details = {
            "click": {},
            "type": {"text": step.get("text"), "clear": True},
            "select": {"value": step.get("value")},
        }
        action = {"type": step["do"], "selector": agent.ref(step["target"]), **details[step["do"]]}
        if index == case.get("refusal_step"):
            acted = await agent.act(action)
            assert acted.outcomes[0].code in ("stale_ref", "covered")
            assert acted.snapshot.ref_count
            continue
        result = await agent.do(**action)
        assert "warning" not in result
        if "dialog" in step:
            assert result["dialog"]["open"]
            await agent.do(type="dialog", accept=True)
        if file := step.get("upload"):
            assert result["fileChooser"] == {"multiple": False}
            await agent.do(type="upload", files=[await agent.give(**file)])

    async def has_its_title():
        await agent.look()
        assert agent.snapshot.title != "WRONG"
        return agent.snapshot.title == case["expect_title"]

    await until(has_its_title, "the page's verdict")
