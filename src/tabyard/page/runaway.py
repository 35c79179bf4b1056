"""Frees a tab from a script that never returns."""

import contextlib

from tabyard.cdp import CdpTimeout
from tabyard.page.tabs import Tab


async def stop_runaway_script(tab: Tab, patience: float = 5) -> None:
    """If the page is silent for `patience` seconds, end its script and let it start no other."""
    with contextlib.suppress(CdpTimeout):
        await tab.channel.send("Page.getFrameTree", timeout=patience)
        return
    # These two are among the few commands that interrupt a busy page.
    tab.channel.post("Emulation.setScriptExecutionDisabled", {"value": True})
    await tab.channel.send("Runtime.terminateExecution")
