"""Checks a page with axe-core."""

from tests.support.node import ROOT

AXE = ROOT / "node_modules/axe-core/axe.min.js"
SERIOUS = """async (only) => {
  const within = document.querySelector("dialog[open]") ?? document;
  const { violations } = await axe.run(within, { iframes: false, resultTypes: ["violations"], ...only });
  return violations
    .filter((rule) => ["serious", "critical"].includes(rule.impact))
    .flatMap((rule) => rule.nodes.map((node) => `${rule.id} at ${node.target}: ${node.failureSummary}`));
}"""
# Only colours differ between the two.
SCHEMES = {"dark": {"runOnly": ["color-contrast", "link-in-text-block"]}, "light": {}}


async def serious_faults(page):
    """What axe-core finds in a Playwright page or its open dialog, in light and dark, leaving out frames."""
    if not await page.evaluate("'axe' in window"):
        # A script element would be against the page's policy.
        await page.evaluate(f"() => {{ {AXE.read_text()} }}")
    faults = []
    for scheme, only in SCHEMES.items():
        await page.emulate_media(color_scheme=scheme, reduced_motion="reduce")
        faults += [f"{scheme}: {fault}" for fault in await page.evaluate(SERIOUS, only)]
    return faults
