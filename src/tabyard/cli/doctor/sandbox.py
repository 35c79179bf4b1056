"""Starts a browser as the server would, and asks it whether its sandbox is on."""

import asyncio
import os
import sys
import tempfile
from pathlib import Path

from tabyard.browser.chrome import Chrome
from tabyard.browser.launcher import Launcher
from tabyard.browser.requirements import namespace_advice
from tabyard.cdp import CdpError
from tabyard.cli.doctor.finding import Finding
from tabyard.core.errors import SetupError, TabyardError
from tabyard.core.settings import Isolation, Settings
from tabyard.core.spec import Kind
from tabyard.egress.network import Network

_NAME = "Sandbox"
_ANSWER_SECONDS = 30
_VERDICT = "document.body?.innerText.match(/You are .*sandboxed/)?.[0]"


async def check_sandbox(settings: Settings) -> Finding:
    # A launcher clears away the browsers of its data folder, which may be a running server's.
    with tempfile.TemporaryDirectory(prefix="tabyard-doctor-") as folder:
        trial = settings.model_copy(update={"data_dir": Path(folder)})
        try:
            async with Launcher.open(trial, Network(trial)) as launcher:
                chrome = await launcher.launch(Kind.HEADLESS)
                is_on = sys.platform != "linux" or await _is_sandboxed(chrome)
        except (SetupError, TabyardError) as error:
            return Finding(_NAME, "failed", str(error))
        except (CdpError, TimeoutError):
            return Finding(_NAME, "failed", "A browser started, but did not show chrome://sandbox.")
    started = f"A browser started under {launcher.isolation} isolation"
    if is_on:
        return Finding(_NAME, "ok", f"{started}, with Chrome's own sandbox on.")
    is_root = launcher.isolation is Isolation.PROCESS and os.geteuid() == 0
    advice = (
        "Serve as another user than root, or with namespace isolation." if is_root else namespace_advice()
    )
    return Finding(_NAME, "warning", f"{started}, but Chrome's own sandbox is off.", advice)


async def _is_sandboxed(chrome: Chrome) -> bool:
    channel = chrome.tabs.all()[0].channel
    async with asyncio.timeout(_ANSWER_SECONDS):
        await channel.send("Page.navigate", {"url": "chrome://sandbox"})
        while True:
            answer = await channel.send("Runtime.evaluate", {"expression": _VERDICT})
            if verdict := answer["result"].get("value"):
                return bool(verdict == "You are adequately sandboxed")
            await asyncio.sleep(0.05)
