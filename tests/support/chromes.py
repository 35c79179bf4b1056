"""Browsers straight from a launcher, with no server around them."""

import contextlib

import psutil

from tabyard.browser.launcher import Launcher
from tabyard.core.settings import Settings
from tabyard.core.spec import Kind
from tabyard.egress.network import Network
from tests.support.waiting import until


def settings_for(data_dir, **changes):
    usual = {"data_dir": data_dir, "allow_private": "127.0.0.1/32", "resolve": "*.test=127.0.0.1"}
    return Settings(**usual | changes)


def open_launcher(data_dir, **changes):
    settings = settings_for(data_dir, **changes)
    return Launcher.open(settings, Network(settings))


@contextlib.asynccontextmanager
async def launched(launcher, kind=Kind.HEADLESS, ca_certificates=()):
    chrome = await launcher.launch(kind, ca_certificates)
    chrome.relay.open()
    try:
        yield chrome
    finally:
        await chrome.destroy()


async def evaluate(chrome, expression):
    tab = await chrome.tabs.active()
    params = {"expression": expression, "awaitPromise": True, "returnByValue": True}
    return (await tab.channel.send("Runtime.evaluate", params))["result"].get("value")


async def visit(chrome, url):
    """Returns Chrome's name for the error, or else the page's text."""
    tab = await chrome.tabs.active()
    if error := (await tab.channel.send("Page.navigate", {"url": url})).get("errorText"):
        return error
    await until(lambda: evaluate(chrome, "document.readyState == 'complete'"), "the page to load")
    return await evaluate(chrome, "document.documentElement.innerText")


def processes_of(chrome):
    leader = psutil.Process(chrome.processes.pid)
    return [leader, *leader.children(recursive=True)]


def started_with(chrome, *flags):
    """Its processes that have any of these flags. A closed tab's renderer may end while they are read."""
    found = []
    for process in processes_of(chrome):
        with contextlib.suppress(psutil.NoSuchProcess):
            line = " ".join(process.cmdline())
            if any(flag in line for flag in flags):
                found.append(process)
    return found


def still_running(processes):
    running = []
    for process in processes:
        with contextlib.suppress(psutil.NoSuchProcess):
            if process.is_running() and process.status() != psutil.STATUS_ZOMBIE:
                running.append(process)
    return running
