"""A Chrome that no server manages."""

import contextlib
import os
import signal
import subprocess

from tabyard.browser.flags import PRESET_VARIABLES
from tabyard.browser.programs import find_program
from tabyard.core.settings import Settings
from tabyard.core.spec import Kind
from tests.support.waiting import until

FLAGS = [
    "--headless",
    "--remote-debugging-port=0",
    "--no-first-run",
    "--no-proxy-server",
    "--disable-gpu",
    "--disable-popup-blocking",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-default-apps",
    "--disable-field-trial-config",
    "--disable-sync",
    "--password-store=basic",
    "--disable-component-extensions-with-background-pages",
    # These only add work: parts of Chrome's own window, a spare renderer, and services that no page sees.
    "--disable-features=InitialWebUI,PreloadTopChromeWebUI,WebUIOmniboxAimPopup,WebUIOmniboxFullPopup,"
    "WebUIOmniboxPopup,WebUIReloadButton,SpareRendererForSitePerProcess,OptimizationHints,MediaRouter",
    "--in-process-gpu",
    "--no-unsandboxed-zygote",
    "--enable-features=NetworkServiceInProcess2",
    "--ignore-certificate-errors",
    "--window-size=1280,900",
    "--host-resolver-rules=MAP *.test 127.0.0.1, MAP * ~NOTFOUND, EXCLUDE 127.0.0.1, EXCLUDE localhost",
    *(["--no-sandbox"] if os.geteuid() == 0 else []),
]
EXTENSION_FLAGS = ["--enable-unsafe-extension-debugging", "--remote-allow-origins=*"]


@contextlib.asynccontextmanager
async def plain_chrome(folder, extensions=False):
    """Gives its CDP address."""
    flags = [*FLAGS, *(EXTENSION_FLAGS if extensions else ["--disable-extensions"])]
    # Not `chromium` from the PATH, a script that loads every extension on the machine.
    command = [find_program(Kind.HEADLESS, Settings()), *flags, f"--user-data-dir={folder}", "about:blank"]
    environment = os.environ | PRESET_VARIABLES
    chrome = subprocess.Popen(command, env=environment, stderr=subprocess.DEVNULL, process_group=0)  # noqa: ASYNC220
    announcement = folder / "DevToolsActivePort"
    try:
        await until(lambda: announcement.exists() and len(announcement.read_text().split()) == 2, "Chrome")
        port, path = announcement.read_text().split()
        yield f"ws://127.0.0.1:{port}{path}"
    finally:
        os.killpg(chrome.pid, signal.SIGKILL)
        chrome.wait()
