"""scripts/test-clients [NAME…]

Each client's script runs twice, unchanged: on a plain local Chromium, and on Tabyard. The two must end alike.
Clients that need an environment of their own are installed into $CLIENTS_CACHE.
"""

import argparse
import asyncio
import os
import subprocess
import sys
import tempfile
import venv
from pathlib import Path

import platformdirs

from tabyard.client import Tabyard
from tests.support.node import ROOT, TSX
from tests.support.plain_chrome import plain_chrome
from tests.support.server import SERVE, running
from tests.support.site import Reply, Site

HERE = Path(__file__).parent
CACHE = Path(os.environ.get("CLIENTS_CACHE") or platformdirs.user_cache_path("tabyard-clients"))
# A script, and the package that it needs apart from the suite's own.
CLIENTS = {
    "playwright-python": ("with_playwright.py", None),
    "playwright-node": ("with_playwright.ts", None),
    "puppeteer": ("with_puppeteer.ts", None),
    "selenium": ("with_selenium.py", None),
    "browser-use": ("with_browser_use.py", "browser-use==0.13.14"),
    "crawl4ai": ("with_crawl4ai.py", "crawl4ai==0.9.5"),
    "stagehand": ("with_stagehand.py", "stagehand==4.3.0"),
}
QUIET = {
    "ANONYMIZED_TELEMETRY": "false",
    "BROWSER_USE_CLOUD_SYNC": "false",
    "BROWSER_USE_VERSION_CHECK": "false",
    "LITELLM_LOCAL_MODEL_COST_MAP": "true",
    "SE_AVOID_STATS": "true",
    "SE_OFFLINE": "true",
    "no_proxy": "*",
}
PAGE = """<title>Desk</title><button id=more onclick="window.open('/popup')">More</button>
<input id=file type=file
onchange="files[0].text().then((body) => fetch('/upload?' + files[0].name, {method: 'POST', body}))">
<a id=report href=/report>Report</a>"""
EXPECTED = {"popups": 1, "uploads": [("note.txt", b"tide")], "downloads": ["3 boats"]}


def command_for(name):
    script, package = CLIENTS[name]
    if not package:
        return [*(TSX if script.endswith(".ts") else [sys.executable]), HERE / script]
    folder = CACHE / package.replace("==", "-")
    python = folder / "bin/python"
    if not (folder / "installed").exists():
        venv.create(folder)
        subprocess.run(
            [sys.executable, "-m", "pip", "--python", python, "install", "-q", "--no-compile", package],
            check=True,
        )
        (folder / "installed").touch()
    return [python, HERE / script]


def attempt(command, variables):
    """What the site saw, and what reached the script's folder."""
    with tempfile.TemporaryDirectory() as name, Site() as site:
        folder = Path(name)
        (folder / "note.txt").write_text("tide")
        (folder / "saved").mkdir()
        report = Reply("3 boats", headers={"Content-Disposition": "attachment; filename=report.txt"})
        site.pages |= {
            "/": PAGE,
            "/popup": "<title>Popup</title><script>fetch('/shown')</script>",
            "/upload": "",
            "/report": report,
        }
        environment = os.environ | QUIET | {"HOME": name} | variables
        done = subprocess.run(
            [*command, site.url(host="127.0.0.1"), folder],
            env=environment,
            cwd=ROOT,
            capture_output=True,
            text=True,
            timeout=300,
        )
        if done.returncode:
            return {"failed": done.stderr[-3000:]}
        return {
            "popups": len(site.seen("/shown")),
            "uploads": [(each.query, each.body) for each in site.seen("/upload")],
            "downloads": [each.read_text() for each in (folder / "saved").iterdir()],
        }


async def on_plain_chromium(name, command):
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        async with plain_chrome(Path(folder), extensions=name == "stagehand") as address:
            return await asyncio.to_thread(attempt, command, {"CDP_URL": address})


def on_tabyard(server, name, command):
    if name == "selenium":
        return attempt(command, {"SELENIUM_URL": server.url, "TABYARD_API_KEY": server.key})
    with (
        Tabyard(server.key, base_url=server.url) as client,
        client.bridge(tabyard={"egress": {"allow": ["127.0.0.1"]}}) as bridge,
    ):
        return attempt(command, {"CDP_URL": bridge.cdp_url})


parser = argparse.ArgumentParser(usage=__doc__)
parser.add_argument("names", nargs="*", metavar="NAME", help=f"out of {', '.join(CLIENTS)}; all by default")
failures = 0
with tempfile.TemporaryDirectory() as data, running(Path(data), command=SERVE) as server:
    for name in parser.parse_args().names or CLIENTS:
        command = command_for(name)
        plain, ours = asyncio.run(on_plain_chromium(name, command)), on_tabyard(server, name, command)
        is_alike = plain == ours == EXPECTED
        failures += not is_alike
        print(
            f"{name}: ok" if is_alike else f"{name}: FAILED\n  plain Chromium: {plain}\n  Tabyard: {ours}",
            flush=True,
        )
sys.exit(bool(failures))
