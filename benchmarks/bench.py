"""What every benchmark has to work with, and how it reports."""

import asyncio
import contextlib
import re
import statistics
import tempfile
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import httpx2
import psutil
from playwright.async_api import Browser, Playwright, async_playwright

from tabyard.browser.flags import WEBUI_PRELOADS
from tabyard.browser.programs import find_program
from tabyard.core.settings import Settings
from tabyard.core.spec import Kind
from tests.support.leftovers import audited
from tests.support.server import SERVE, Server
from tests.support.site import Site
from tests.support.waiting import until

WARM = 2
_QUIET_PERCENT = 12
_QUIET_SECONDS = 20


@dataclass
class Timings:
    seconds: list[float] = field(default_factory=list)

    @contextlib.contextmanager
    def timing(self) -> Iterator[None]:
        start = time.perf_counter()
        yield
        self.seconds.append(time.perf_counter() - start)

    @property
    def median(self) -> float:
        return statistics.median(self.seconds)

    def __str__(self) -> str:
        p95 = sorted(self.seconds)[round(0.95 * (len(self.seconds) - 1))]
        digits = 3 if self.median < 0.005 else 0
        return f"{self.median * 1000:.{digits}f} / {p95 * 1000:.{digits}f}"


@dataclass
class Ratio:
    work: str
    against: str
    target: float | None
    ours: Timings = field(default_factory=Timings)
    baseline: Timings = field(default_factory=Timings)

    def __str__(self) -> str:
        return self.row(str(self.ours), str(self.baseline), self.ours.median / self.baseline.median)

    def row(self, ours: str, baseline: str, ratio: float) -> str:
        target = f"{self.target}{'' if ratio <= self.target else ' (missed)'}" if self.target else ""
        return f"| {self.work} | {ours} | {self.against} | {baseline} | **{ratio:.2f}** | {target} |"


@dataclass
class Bench:
    server: Server
    http: httpx2.AsyncClient
    site: Site
    playwright: Playwright
    chrome: str
    rounds: int

    @property
    def page_url(self) -> str:
        return self.site.url(host="127.0.0.1")

    async def post(self, path: str, **body: object) -> Any:
        return (await self.http.post(path, json=body)).raise_for_status().json()

    async def launch(self, *arguments: str) -> Browser:
        """The same Chrome program that the server runs, as Playwright launches it."""
        return await self.playwright.chromium.launch(executable_path=self.chrome, args=arguments)

    async def without_preloads(self) -> str:
        """A flag that turns off Chrome's WebUI preloads, as the server does. It replaces Playwright's own."""
        async with await self.launch() as browser:
            about = await (await browser.new_browser_cdp_session()).send("SystemInfo.getInfo")
        return ",".join([re.findall(r"--disable-features=\S+", about["commandLine"])[-1], *WEBUI_PRELOADS])

    async def cold_launch(self, *arguments: str) -> Browser:
        browser = await self.launch(*arguments)
        await (await browser.new_page()).goto(self.page_url)
        return browser

    @contextlib.asynccontextmanager
    async def session(self, **options: object) -> AsyncIterator[dict[str, Any]]:
        session = await self.post("/v1/sessions", **options)
        try:
            yield session
        finally:
            await self.post(f"/v1/sessions/{session['id']}/release")

    async def parked(self) -> int:
        count: int = (await self.http.get("/healthz")).json()["warm"]
        return count

    async def full_pool(self) -> None:
        async def is_full() -> bool:
            return await self.parked() >= WARM

        await until(is_full, "the pool to fill")

    async def quiet(self) -> None:
        """Wait for a full pool and an idle machine, so that neither side pays for the other's work."""
        deadline = time.monotonic() + _QUIET_SECONDS
        while time.monotonic() < deadline:
            full = await self.parked() >= WARM
            if await asyncio.to_thread(psutil.cpu_percent, 0.4) < _QUIET_PERCENT and full:
                return
        print("The machine is not quiet, so these figures are rough.")


@contextlib.asynccontextmanager
async def opened(rounds: int, env: dict[str, str] | None = None, **settings: object) -> AsyncIterator[Bench]:
    chrome = str(find_program(Kind.HEADLESS, Settings()))
    with (
        tempfile.TemporaryDirectory() as folder,
        audited(Path(folder), env, command=SERVE, max_warm=None, **settings) as server,
        Site() as site,
    ):
        async with server.http() as http, async_playwright() as playwright:
            yield Bench(server, http, site, playwright, chrome, rounds)


Benchmark = Callable[[Bench], Awaitable[list[Ratio | str]]]
