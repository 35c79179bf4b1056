"""Names and roles are those of Chrome's own accessibility tree, with guesses only where that has none."""

from pathlib import Path

from tabyard.page.agent.probe import Probes

CASES = Path(__file__).with_name("names.html").read_text()
CHROMES_ROLES = {"image": "img", "generic": "", "none": ""}
# Our name, then Chrome's.
KNOWN_DIFFERENCES = [
    ("Berth free", "Berth 42 free"),  # No script can read a CSS counter.
    ("Call us", "CALL US"),  # The markup's case is kept, as Playwright keeps it.
    ("Hidden label", ""),  # Chrome departs from accname in these two.
    ("Boat Fee", ""),
]
OURS = """(probe) => [...document.querySelectorAll(".x")].map((element) => {
  const role = probe.roleOf(element);
  return [element.outerHTML, role, probe.nameOf(element, role)];
})"""


async def test_hard_cases_agree_with_chrome(agent):
    await agent.open(CASES)
    probe = await Probes().top(agent.browser.tabs.all()[-1])
    await probe.uncover_roots()
    root = (await probe.send("DOM.getDocument", {}))["root"]["nodeId"]
    nodes = (await probe.send("DOM.querySelectorAll", {"nodeId": root, "selector": ".x"}))["nodeIds"]
    differing = {}
    for node, (markup, *ours) in zip(nodes, await probe.run(OURS, None), strict=True):
        tree = await probe.send("Accessibility.getPartialAXTree", {"nodeId": node, "fetchRelatives": False})
        role, name = (tree["nodes"][0].get(part, {}).get("value", "") for part in ("role", "name"))
        if ours != (chromes := [CHROMES_ROLES.get(role, role), " ".join(name.split())]):
            differing[markup] = ours[1], chromes[1]
    assert len(nodes) > 100
    assert list(differing.values()) == KNOWN_DIFFERENCES, differing


async def test_a_snapshot_has_those_names_and_then_guesses(agent):
    tree = await agent.open(r"""<style>.verb::before {content: "Delete "} .icon::before {content: "\f101"}</style>
        <button class=verb>draft</button><div role="fancy Button">Pay</div><h2 role=none tabindex=-1>Totals</h2>
        <button class=icon title=Print></button><button><span aria-hidden=true>Next</span></button>
        <button><span hidden>Menu</span></button><p>Berth <input></p><p><b hidden>Unseen</b><input name=bare></p>
        <label><input type=checkbox> Lock with <input type=password value=hunter2 title=Key></label>""")
    for line in (
        '[button] "Delete draft"',
        '[button] "Pay"',
        '[heading] "Totals"',
        '[button] "Print"',
        '[button] "Next"',
        '[button] "Menu"',
        '[textbox] "Berth"',
        '[textbox] "" hint="bare"',
    ):
        assert line in tree
    assert "hunter2" not in tree


async def test_a_ref_outlives_a_change_of_the_value_in_its_name(agent):
    await agent.open("<label><input type=checkbox> Ring <input value=3 aria-label=Count> times</label>")
    await agent.type("Count", "5", clear=True)
    await agent.click("Ring 3 times")
    assert '"Ring 5 times" checked' in await agent.look()
