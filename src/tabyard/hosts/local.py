"""The host for browsers on this machine."""

import asyncio
import contextlib
import functools
import socket
from collections.abc import Awaitable, Callable
from typing import TYPE_CHECKING

import structlog
from websockets.frames import CloseCode

from tabyard.browser.blocker import Blocker
from tabyard.browser.browser import Browser
from tabyard.browser.extensions import load_extensions
from tabyard.browser.memory import free_memory
from tabyard.browser.pool import Pool
from tabyard.browser.programs import find_program
from tabyard.browser.recorder.recorder import Recorder
from tabyard.browser.reuse import ReusedBrowsers, ReuseKey
from tabyard.browser.shared_login import SharedLogin
from tabyard.browser.socket_blocker import SocketBlocker
from tabyard.browser.state.preloading import Preload
from tabyard.browser.state.starting import take_chrome
from tabyard.browser.state.summary import Summary, load_summary
from tabyard.browser.video.encoder import Encoder
from tabyard.browser.video.recorder import VideoRecorder
from tabyard.cdp import CdpClosed, CdpError
from tabyard.core.descriptors import Descriptors
from tabyard.core.disk import refusing_when_full
from tabyard.core.errors import BROWSER_ERROR, CONFLICT, SESSION_FAILED, STORE_UNAVAILABLE, TabyardError
from tabyard.core.settings import MB, Settings
from tabyard.core.spec import Kind
from tabyard.core.tasks import Tasks
from tabyard.core.traffic import Traffic
from tabyard.egress.ads import AdLists
from tabyard.egress.counts import TrafficCounts
from tabyard.hosts.client_settings import ClientSettings
from tabyard.hosts.extension_links import serve_extension
from tabyard.hosts.link import MAX_LINKS, ChromeLink, shake_hands, too_many_connections
from tabyard.hosts.protocol import (
    BrowserGone,
    Command,
    CommandContext,
    HostCallbacks,
    HostReport,
    Interruption,
    Link,
    Mode,
    R,
    Started,
    StartRequest,
    run_command,
)
from tabyard.hosts.running import Recording, RunningBrowser
from tabyard.page.logins.autofill import Autofiller
from tabyard.page.timeline.buffer import TimelineBuffer
from tabyard.store.blobs import Blobs

if TYPE_CHECKING:
    from adblock import Engine

log = structlog.get_logger()

_OUTAGE_SECONDS = 120
_REFS_LOST_AT_MOST = 10_000


class LocalHost:
    callbacks: HostCallbacks

    def __init__(self, pool: Pool, blobs: Blobs, settings: Settings, descriptors: Descriptors) -> None:
        self.kinds = frozenset(kind for kind in Kind if find_program(kind, settings))
        self._pool = pool
        self._reused = ReusedBrowsers(pool, settings)
        self._blobs = blobs
        self._settings = settings
        self._descriptors = descriptors
        self._browsers: dict[str, RunningBrowser] = {}
        self._counts: dict[TrafficCounts, str] = {}
        self._stopped: set[TrafficCounts] = set()
        self._ad_lists = AdLists(settings.ad_list)
        self._encoder = Encoder(settings)
        self.is_fenced = False
        self._tasks = Tasks()

    async def start(self, request: StartRequest, timeline: TimelineBuffer | None = None) -> Started:
        if request.spec.video and not request.resumes:  # Nobody is locked out of a saved browser for this.
            await self._encoder.require()
        saved = request.saved
        ads = await self._ad_lists.engine() if request.spec.blocking.ads else None
        summary = await load_summary(self._blobs, saved.summary_key) if saved and saved.summary_key else None
        contexts = [each for each in (request.profile_state, request.context) if each]
        preload = Preload(summary.local_storage if summary else {}, contexts)
        store_download = functools.partial(
            self.callbacks.store_download, request.project_id, request.session_id
        )
        with refusing_when_full():
            give_back = None
            if request.reuses_browser and self._settings.pages_per_browser > 1:
                loan = await self._reused.lend(ReuseKey.of(request.project_id, request.spec, request.route))
                chrome, give_back = loan.chrome, functools.partial(self._reused.take_back, loan)
            else:
                chrome = await take_chrome(self._pool, request.spec, saved, self._blobs, preload)
        browser = Browser(chrome, request.spec, self._settings, store_download)
        recorder = (
            Recorder(browser.tabs, self._settings.max_recording_mb * MB, browser.secrets)
            if request.spec.record
            else None
        )
        try:
            await self._prepare(browser, request, summary, preload, ads, recorder, timeline)
            recording = await self._begin_recording(request, recorder) if recorder else None
        except BaseException as error:
            self._tasks.spawn(browser.destroy())
            if isinstance(error, CdpError):
                raise SESSION_FAILED(f"The browser failed as it started. {error.message}") from error
            raise
        running = RunningBrowser(browser, lambda: self.callbacks.wake(request.session_id), recording)
        running.give_back = give_back
        open_link = functools.partial(self.open_link, request.session_id)
        chrome.relay.serve_devtools = functools.partial(serve_extension, running, open_link)
        if request.spec.video:
            new_period = functools.partial(
                self.callbacks.new_video_period, request.project_id, request.session_id
            )
            report_loss = functools.partial(self.callbacks.report_loss, request.session_id)
            running.video = VideoRecorder(browser, self._encoder, new_period, timeline, report_loss)
            running.video.start()
        self._browsers[request.session_id] = running
        running.set_fenced(self.is_fenced)
        self._counts[chrome.relay.network.counts] = request.session_id
        self._tasks.spawn(self._watch(request.session_id, running))
        if request.spec.autofill:
            filler = Autofiller(browser.tabs, browser.vault, request.spec.autofill, browser.timeline.actors)
            self._tasks.spawn(filler.run(lambda: running.mode() is Mode.RUNNING))
        return Started(user_agent=browser.user_agent, warnings=tuple(browser.state.start_warnings))

    async def stop(self, session_id: str, reason: str) -> None:
        if (running := self._browsers.pop(session_id, None)) is None:
            return
        if self.is_fenced:  # It may be running elsewhere by now, so it gets no last moment.
            await running.browser.chrome.relay.close()  # Its processes may stir as their parent dies.
            running.browser.chrome.kill()
        running.browser.timeline.close()
        running.evict()
        for link in tuple(running.links):
            link.close(CloseCode.GOING_AWAY, reason)
        try:
            with running.browser.freezer.running():
                try:
                    await asyncio.gather(self._finish_recording(session_id, running), _finish_video(running))
                finally:
                    await running.browser.files.settle()
        finally:
            self._stopped.add(running.browser.chrome.relay.network.counts)
            self._tasks.spawn(running.browser.destroy(running.give_back))

    async def set_mode(self, session_id: str, mode: Mode) -> None:
        if running := self._browsers.get(session_id):
            running.set_mode(mode)
            if running.video and mode is Mode.RUNNING:
                running.video.start()
            elif running.video and mode is Mode.FROZEN:
                await running.video.stop(browser_runs=False)

    async def close_quiet_links(self, session_id: str, seconds: int) -> None:
        for link in tuple(self._running_browser(session_id).links):
            if link.quiet_seconds >= seconds:
                link.close(CloseCode.GOING_AWAY, f"The connection carried nothing for {seconds} s.")

    async def report(self) -> HostReport:
        browsers = {session_id: running.report() for session_id, running in self._browsers.items()}
        return HostReport(browsers=browsers, warm=self._pool.parked(Kind.HEADLESS))

    async def take_traffic(self, session_id: str | None = None) -> dict[str, Traffic]:
        taken: dict[str, Traffic] = {}
        for counts, owner in tuple(self._counts.items()):
            if session_id in (None, owner):
                if traffic := counts.take():
                    taken[owner] = taken.get(owner, Traffic()).then(traffic)
                if counts in self._stopped:
                    self._stopped.remove(counts)
                    del self._counts[counts]
        return taken

    async def shortage(self) -> str | None:
        if free_memory() < self._settings.min_free_memory_mb * MB:
            return "memory"
        return "file descriptors" if self._descriptors.are_short else None

    async def perform(
        self, session_id: str, command: Command[R], interruption: Interruption | None = None
    ) -> R:
        running, interruption = self._usable(session_id), interruption or Interruption()
        if command.counts_as_activity:
            await interruption.race(running.running)
        context = CommandContext(running.browser, self._blobs, running.touch, running.mode, interruption)
        try:
            thawed = running.browser.freezer.running if command.thaws else contextlib.nullcontext
            with refusing_when_full(), running.in_use() if command.counts_as_activity else thawed():
                return await run_command(command, context)
        except CdpClosed:
            if self._browsers.get(session_id) is not running:
                raise BrowserGone from None
            raise

    async def open_link(self, session_id: str) -> ChromeLink:
        chrome = self._usable(session_id).browser.chrome
        return await self._link(session_id, chrome.dial_devtools, chrome.devtools_path, is_cdp=True)

    async def open_bidi_link(self, session_id: str) -> Link:
        webdriver = self._usable(session_id).browser.webdriver
        if webdriver.bidi_path is None:
            raise CONFLICT("The browser has no WebDriver session.")
        return await self._link(session_id, webdriver.dial, webdriver.bidi_path, is_cdp=False)

    async def _link(
        self, session_id: str, dial: Callable[[], Awaitable[socket.socket]], path: str, *, is_cdp: bool
    ) -> ChromeLink:
        running = self._usable(session_id)
        await running.running()
        browser = running.browser
        try:
            with browser.freezer.running():
                transport = await shake_hands(await dial(), path)
        except (OSError, TabyardError) as error:
            self._running_browser(session_id)
            raise BROWSER_ERROR("The browser did not accept a CDP connection.") from error
        if self._browsers.get(session_id) is not running:
            transport.abort()
            raise BrowserGone
        if len(running.links) >= MAX_LINKS:
            transport.abort()
            raise too_many_connections()
        link = ChromeLink(
            transport,
            browser.files,
            ping_seconds=self._settings.ping_seconds,
            on_command=running.touch,
            overhear=browser.client_sent,
            on_held_command=lambda held: self._tasks.spawn(_wake_for(held, running)),
            on_close=running.leave,
            require_tab_room=browser.tab_limit.require_room,
            settings=ClientSettings(browser.tabs, browser.emulation) if is_cdp else None,
            tabs=browser.tabs if is_cdp else None,
            is_shell=browser.chrome.is_shell,
        )
        running.join(link)
        return link

    def set_fenced(self, fenced: bool) -> None:
        """While this machine may have been given up for lost, no browser runs. Their links stay open."""
        if fenced != self.is_fenced:
            log.warning("browsers frozen for want of a lease" if fenced else "browsers thawed")
            self.is_fenced = fenced
            for running in self._browsers.values():
                running.set_fenced(fenced)

    async def stop_all(self, reason: str) -> None:
        await asyncio.gather(
            *(self.stop(each, reason) for each in list(self._browsers)), return_exceptions=True
        )

    async def close(self) -> None:
        await self._reused.close()
        await self.stop_all("The server is stopping.")
        await self._tasks.drain(timeout=10)

    async def _prepare(
        self,
        browser: Browser,
        request: StartRequest,
        summary: Summary | None,
        preload: Preload,
        ads: "Engine | None",
        recorder: Recorder | None,
        timeline: TimelineBuffer | None,
    ) -> None:
        browser.vault.on_secrets = browser.secrets.add
        if request.logins:
            await browser.vault.hold(request.logins)
        await browser.start()
        await load_extensions(browser.chrome, request.extensions, self._blobs)
        await browser.state.confirm(preload)
        if request.may_be_saved:
            await browser.state.start(
                summary,
                user_data=bool(request.saved and request.saved.user_data),
                max_storage_bytes=self._settings.max_web_storage_mb * MB,
            )
        if request.after_crash:
            browser.state.ref_count.issued += _REFS_LOST_AT_MOST
        for context, saved in ((request.profile_state, True), (request.context, False)):
            if context:
                await browser.state.add(context, saved=saved)
            if saved and request.share:  # The caller's context comes after, as the session's first change.
                login = SharedLogin(browser)
                await self.callbacks.share_profile(
                    request.project_id, request.session_id, request.share, login
                )
        for path, blob_key in request.files.items():
            await browser.files.place(path, self._blobs.get(blob_key))
        network = browser.chrome.relay.network
        network.reroute(request.route)
        blocker = Blocker(browser.tabs, network.counts, request.spec.blocking, ads, browser.timeline.blocked)
        await blocker.start()
        browser.chrome.relay.open()
        if recorder:
            await recorder.start()
        if timeline:
            browser.timeline.start(timeline)
        SocketBlocker(browser.tabs, browser.chrome.relay, blocker).start()
        await browser.state.reopen_tabs()
        browser.tab_limit.start()

    async def _begin_recording(self, request: StartRequest, recorder: Recorder) -> Recording:
        period_id = await self.callbacks.begin_recording(request.project_id, request.session_id)
        recorder.save_to(
            functools.partial(self.callbacks.store_events, period_id),
            functools.partial(self.callbacks.store_assets, period_id),
        )
        return Recording(recorder, period_id)

    async def _finish_recording(self, session_id: str, running: RunningBrowser) -> None:
        if recording := running.recording:
            try:
                if loss := await recording.recorder.stop():
                    await self.callbacks.report_loss(session_id, loss)
            finally:
                await self.callbacks.finish_recording(recording.period_id)

    def _usable(self, session_id: str) -> RunningBrowser:
        if self.is_fenced:
            raise STORE_UNAVAILABLE("This session's machine cannot reach the database.", retry_after=2)
        return self._running_browser(session_id)

    def _running_browser(self, session_id: str) -> RunningBrowser:
        if running := self._browsers.get(session_id):
            return running
        raise BrowserGone

    async def _watch(self, session_id: str, running: RunningBrowser) -> None:
        await running.browser.tabs.connection.closed.wait()
        if self._browsers.get(session_id) is not running:  # Its Chrome may live on, for another call.
            return
        detail = await running.browser.chrome.ended()
        if self._browsers.get(session_id) is running:
            running.browser.timeline.browser_crashed(detail)
            try:
                await self.callbacks.browser_lost(session_id, detail)
            finally:
                if self._browsers.get(session_id) is running:
                    await self.stop(session_id, detail)


async def _finish_video(running: RunningBrowser) -> None:
    if running.video:
        await running.video.stop(browser_runs=True)


async def _wake_for(link: ChromeLink, running: RunningBrowser) -> None:
    try:
        for _ in range(_OUTAGE_SECONDS):
            try:
                return await running.running()
            except TabyardError as error:
                if error.kind is not STORE_UNAVAILABLE:
                    raise
            await asyncio.sleep(1)
        await running.running()
    except TabyardError as error:
        link.close(CloseCode.TRY_AGAIN_LATER, error.message)
    except BaseException:
        link.close(CloseCode.INTERNAL_ERROR, "The browser could not be woken.")
        raise
