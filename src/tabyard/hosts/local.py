"""The host for browsers on this machine."""

import asyncio
import contextlib
import functools
from typing import TYPE_CHECKING

import structlog
from websockets.frames import CloseCode

from tabyard.browser.blocker import Blocker
from tabyard.browser.browser import Browser
from tabyard.browser.memory import free_memory
from tabyard.browser.pool import Pool
from tabyard.browser.programs import find_program
from tabyard.browser.recorder.recorder import Recorder
from tabyard.browser.state.starting import take_chrome
from tabyard.browser.state.summary import Summary, load_summary
from tabyard.cdp import CdpClosed, CdpError
from tabyard.core.disk import refusing_when_full
from tabyard.core.errors import BROWSER_ERROR, SESSION_ENDED, SESSION_FAILED, STORE_UNAVAILABLE, TabyardError
from tabyard.core.settings import MB, Settings
from tabyard.core.spec import Kind
from tabyard.core.tasks import Tasks
from tabyard.core.traffic import Traffic
from tabyard.egress.ads import AdLists
from tabyard.egress.tally import Tally
from tabyard.hosts.concealing import run_concealed
from tabyard.hosts.link import MAX_LINKS, ChromeLink, shake_hands, too_many_connections
from tabyard.hosts.protocol import (
    BrowserGone,
    Command,
    HostOwner,
    HostReport,
    Link,
    Mode,
    R,
    Site,
    Started,
    StartOrder,
)
from tabyard.hosts.tenant import Recording, Tenant
from tabyard.page.context import restore_context
from tabyard.page.logins.autofill import Autofiller
from tabyard.store.blobs import Blobs

if TYPE_CHECKING:
    from adblock import Engine

log = structlog.get_logger()

_OUTAGE_SECONDS = 120
_REFS_LOST_AT_MOST = 10_000


class LocalHost:
    owner: HostOwner

    def __init__(self, pool: Pool, blobs: Blobs, settings: Settings) -> None:
        self.kinds = frozenset(kind for kind in Kind if find_program(kind, settings))
        self._pool = pool
        self._blobs = blobs
        self._settings = settings
        self._tenants: dict[str, Tenant] = {}
        self._tallies: dict[Tally, str] = {}
        self._stopped: set[Tally] = set()
        self._ad_lists = AdLists(settings.ad_list)
        self.is_fenced = False
        self._tasks = Tasks()

    async def start(self, order: StartOrder) -> Started:
        saved = order.saved
        ads = await self._ad_lists.engine() if order.spec.blocking.ads else None
        summary = await load_summary(self._blobs, saved.summary_key) if saved and saved.summary_key else None
        store_download = functools.partial(self.owner.store_download, order.project_id, order.session_id)
        with refusing_when_full():
            chrome = await take_chrome(self._pool, order.spec, saved, self._blobs)
        browser = Browser(chrome, order.spec, self._settings.max_file_mb * MB, store_download)
        recorder = Recorder(browser.tabs, self._settings.max_recording_mb * MB) if order.spec.record else None
        try:
            await self._prepare(browser, order, summary, ads, recorder)
            recording = await self._begin_recording(order, recorder) if recorder else None
        except BaseException as error:
            self._tasks.spawn(browser.destroy())
            if isinstance(error, CdpError):
                raise SESSION_FAILED(f"The browser failed as it started. {error.message}") from error
            raise
        tenant = Tenant(browser, lambda: self.owner.wake(order.session_id), recording)
        self._tenants[order.session_id] = tenant
        tenant.set_fenced(self.is_fenced)
        self._tallies[chrome.relay.outlet.tally] = order.session_id
        self._tasks.spawn(self._watch(order.session_id, tenant))
        if order.spec.autofill:
            filler = Autofiller(browser.tabs, browser.vault, order.spec.autofill)
            self._tasks.spawn(filler.run(lambda: tenant.mode() is Mode.RUNNING))
        return Started(user_agent=browser.user_agent)

    async def stop(self, session_id: str, reason: str) -> None:
        if (tenant := self._tenants.pop(session_id, None)) is None:
            return
        if self.is_fenced:  # It may be running elsewhere by now, so it gets no last moment.
            await tenant.browser.chrome.relay.close()  # Its processes may stir as their parent dies.
            tenant.browser.chrome.kill()
        tenant.evict()
        for link in tuple(tenant.links):
            link.close(CloseCode.GOING_AWAY, reason)
        try:
            with tenant.browser.freezer.running():
                try:
                    await self._finish_recording(tenant)
                finally:
                    await tenant.browser.files.settle()
        finally:
            self._stopped.add(tenant.browser.chrome.relay.outlet.tally)
            self._tasks.spawn(tenant.browser.destroy())

    async def set_mode(self, session_id: str, mode: Mode) -> None:
        if tenant := self._tenants.get(session_id):
            tenant.set_mode(mode)

    async def close_quiet_links(self, session_id: str, seconds: int) -> None:
        for link in tuple(self._tenant(session_id).links):
            if link.quiet_seconds >= seconds:
                link.close(CloseCode.GOING_AWAY, f"The connection carried nothing for {seconds} s.")

    async def report(self) -> HostReport:
        browsers = {session_id: tenant.report() for session_id, tenant in self._tenants.items()}
        return HostReport(browsers=browsers, warm=self._pool.parked(Kind.HEADLESS))

    async def take_traffic(self, session_id: str | None = None) -> dict[str, Traffic]:
        taken: dict[str, Traffic] = {}
        for tally, owner in tuple(self._tallies.items()):
            if session_id in (None, owner):
                if traffic := tally.take():
                    taken[owner] = taken.get(owner, Traffic()).then(traffic)
                if tally in self._stopped:
                    self._stopped.remove(tally)
                    del self._tallies[tally]
        return taken

    async def is_short_of_memory(self) -> bool:
        return free_memory() < self._settings.min_free_memory_mb * MB

    async def perform(self, session_id: str, command: Command[R]) -> R:
        tenant = self._usable(session_id)
        if command.counts_as_activity:
            await tenant.running()
        try:
            thawed = tenant.browser.freezer.running if command.thaws else contextlib.nullcontext
            with refusing_when_full(), tenant.in_use() if command.counts_as_activity else thawed():
                return await run_concealed(
                    command, Site(tenant.browser, self._blobs, tenant.touch, tenant.mode)
                )
        except CdpClosed:
            if self._tenants.get(session_id) is not tenant:
                raise SESSION_ENDED(f"Session {session_id} gave up its browser during the call.") from None
            raise

    async def open_link(self, session_id: str) -> Link:
        tenant = self._usable(session_id)
        await tenant.running()
        chrome = tenant.browser.chrome
        try:
            with tenant.browser.freezer.running():
                transport = await shake_hands(await chrome.dial_devtools(), chrome.devtools_path)
        except (OSError, TabyardError) as error:
            self._tenant(session_id)
            raise BROWSER_ERROR("The browser did not accept a CDP connection.") from error
        if self._tenants.get(session_id) is not tenant:
            transport.abort()
            raise BrowserGone
        if len(tenant.links) >= MAX_LINKS:
            transport.abort()
            raise too_many_connections()
        link = ChromeLink(
            transport,
            tenant.browser.files,
            ping_seconds=self._settings.ping_seconds,
            on_command=tenant.touch,
            on_held_command=lambda held: self._tasks.spawn(_wake_for(held, tenant)),
            on_close=tenant.leave,
        )
        tenant.join(link)
        return link

    def set_fenced(self, fenced: bool) -> None:
        """While this machine may have been given up for lost, no browser runs. Their links stay open."""
        if fenced != self.is_fenced:
            log.warning("browsers frozen for want of a lease" if fenced else "browsers thawed")
            self.is_fenced = fenced
            for tenant in self._tenants.values():
                tenant.set_fenced(fenced)

    async def stop_all(self, reason: str) -> None:
        await asyncio.gather(
            *(self.stop(each, reason) for each in list(self._tenants)), return_exceptions=True
        )

    async def close(self) -> None:
        await self.stop_all("The server is stopping.")
        await self._tasks.drain(timeout=10)

    async def _prepare(
        self,
        browser: Browser,
        order: StartOrder,
        summary: Summary | None,
        ads: "Engine | None",
        recorder: Recorder | None,
    ) -> None:
        if recorder:
            browser.vault.on_secrets = recorder.secrets.add
        if order.logins:
            await browser.vault.hold(order.logins)
        await browser.start()
        if order.may_be_saved:
            await browser.state.start(summary, user_data=bool(order.saved and order.saved.user_data))
        if order.after_crash:
            browser.state.ref_count.issued += _REFS_LOST_AT_MOST
        for context, saved in ((order.profile_state, True), (order.context, False)):
            if context:
                await restore_context(browser.tabs, context, saved=saved)
                browser.state.note(context)
        for path, blob_key in order.files.items():
            await browser.files.place(path, self._blobs.get(blob_key))
        outlet = browser.chrome.relay.outlet
        outlet.reroute(order.route)
        await Blocker(browser.tabs, outlet.tally, order.spec.blocking, ads).start()
        browser.chrome.relay.open()
        if recorder:
            await recorder.start()
        await browser.state.reopen_tabs()

    async def _begin_recording(self, order: StartOrder, recorder: Recorder) -> Recording:
        period_id = await self.owner.begin_recording(order.project_id, order.session_id)
        recorder.save_to(functools.partial(self.owner.store_events, period_id))
        return Recording(recorder, period_id)

    async def _finish_recording(self, tenant: Tenant) -> None:
        if recording := tenant.recording:
            try:
                await recording.recorder.stop()
            finally:
                await self.owner.finish_recording(recording.period_id)

    def _usable(self, session_id: str) -> Tenant:
        if self.is_fenced:
            raise STORE_UNAVAILABLE("This session's machine cannot reach the database.", retry_after=2)
        return self._tenant(session_id)

    def _tenant(self, session_id: str) -> Tenant:
        if tenant := self._tenants.get(session_id):
            return tenant
        raise BrowserGone

    async def _watch(self, session_id: str, tenant: Tenant) -> None:
        detail = await tenant.browser.chrome.ended()
        if self._tenants.get(session_id) is tenant:
            try:
                await self.owner.browser_lost(session_id, detail)
            finally:
                if self._tenants.get(session_id) is tenant:
                    await self.stop(session_id, detail)


async def _wake_for(link: ChromeLink, tenant: Tenant) -> None:
    try:
        for _ in range(_OUTAGE_SECONDS):
            try:
                return await tenant.running()
            except TabyardError as error:
                if error.kind is not STORE_UNAVAILABLE:
                    raise
            await asyncio.sleep(1)
        await tenant.running()
    except TabyardError as error:
        link.close(CloseCode.TRY_AGAIN_LATER, error.message)
    except BaseException:
        link.close(CloseCode.INTERNAL_ERROR, "The browser could not be woken.")
        raise
