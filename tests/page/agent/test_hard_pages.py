"""Pages on which other tools fail, or act on the wrong thing. Each says in its title how it went."""

import json
from pathlib import Path

import pytest

from tests.support.waiting import until

PAGES = Path(__file__).parent / "hard_pages"
CASES = json.loads((PAGES / "cases.json").read_text())


def action_of(agent, step):
    """A step's `do` is the action's type, and its `target` and `to` are names in the latest snapshot."""
    action = {"type": step["do"], "selector": agent.ref(step["target"])}
    action |= {field: step[field] for field in ("text", "value", "modifiers") if field in step}
    if "to" in step:
        action["to"] = agent.ref(step["to"])
    return action | {"clear": True} if step["do"] == "type" else action


async def check_snapshot(agent, step):
    view = {field: step[field] for field in ("query", "changes") if field in step}
    tree = await agent.look(interactive_only=not step.get("with_text"), **view)
    assert step.get("contains", "") in tree
    assert "lacks" not in step or step["lacks"] not in tree
    assert "max_refs" not in step or agent.snapshot.ref_count <= step["max_refs"], tree


@pytest.mark.parametrize("case", CASES, ids=lambda case: case["page"])
async def test_each_passes_at_the_first_try(agent, site, case):
    site.pages |= {f"/{page.name}": page.read_text() for page in PAGES.glob("*.html")}
    await agent.do(type="navigate", url=site.url(f"/{case['page']}", "127.0.0.1"), waitUntil="load")
    for index, step in enumerate(case["steps"]):
        if step["do"] == "wait":
            condition = "hidden" if step.get("gone") else "visible"
            await agent.do(type="wait", duration=step.get("ms"), text=step.get("text"), condition=condition)
            continue
        if step["do"] == "snapshot":
            await check_snapshot(agent, step)
            continue
        if "tab" in step:
            await agent.do(type="tab", tab=step["tab"])
        if step.get("fresh_snapshot", True):
            await agent.look()
        action = action_of(agent, step)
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
