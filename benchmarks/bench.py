"""What every benchmark has to work with, and how it reports."""

import asyncio
import contextlib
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

from tabyard.browser.programs import find_program
from tabyard.core.settings import Settings
from tabyard.core.spec import Kind
from tests.support.leftovers import audited
from tests.support.server import SERVE, Server
from tests.support.site import Site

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
    target: float
    ours: Timings = field(default_factory=Timings)
    baseline: Timings = field(default_factory=Timings)

    def __str__(self) -> str:
        ratio = self.ours.median / self.baseline.median
        target = f"{self.target}{'' if ratio <= self.target else ' (missed)'}"
        return (
            f"| {self.work} | {self.ours} | {self.against} | {self.baseline} | **{ratio:.2f}** | {target} |"
        )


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

    async def cold_launch(self) -> Browser:
        browser = await self.launch()
        await (await browser.new_page()).goto(self.page_url)
        return browser

    @contextlib.asynccontextmanager
    async def session(self, **options: object) -> AsyncIterator[dict[str, Any]]:
        session = await self.post("/v1/sessions", **options)
        try:
            yield session
        finally:
            await self.post(f"/v1/sessions/{session['id']}/release")

    async def quiet(self) -> None:
        """Wait for a full pool and an idle machine, so that neither side pays for the other's work."""
        deadline = time.monotonic() + _QUIET_SECONDS
        while time.monotonic() < deadline:
            full = (await self.http.get("/healthz")).json()["warm"] >= WARM
            if await asyncio.to_thread(psutil.cpu_percent, 0.4) < _QUIET_PERCENT and full:
                return
        print("The machine is not quiet, so these figures are rough.")


@contextlib.asynccontextmanager
async def opened(rounds: int, **settings: object) -> AsyncIterator[Bench]:
    chrome = str(find_program(Kind.HEADLESS, Settings()))
    with (
        tempfile.TemporaryDirectory() as folder,
        audited(Path(folder), command=SERVE, **settings) as server,
        Site() as site,
    ):
        async with server.http() as http, async_playwright() as playwright:
            yield Bench(server, http, site, playwright, chrome, rounds)


Benchmark = Callable[[Bench], Awaitable[list[Ratio | str]]]
