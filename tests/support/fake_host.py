"""A host with no Chrome, which can be slow, fail or crash on request.

Commands run through the real `run_command` on a real `RunningBrowser`. `tests/hosts/test_contract.py` holds
the rest to `LocalHost`. Its one page remembers what was clicked, and has the count as its title.
"""

import asyncio
import contextlib
import json
from collections import defaultdict
from dataclasses import dataclass, field
from types import SimpleNamespace

from tabyard.browser.browser import Browser
from tabyard.cdp import CdpClosed
from tabyard.core import actions
from tabyard.core.errors import NOT_AVAILABLE
from tabyard.core.saved import SavedState, SaveOutcome, Unsaved
from tabyard.core.spec import Kind
from tabyard.core.tasks import Tasks
from tabyard.hosts.commands.agent import Act
from tabyard.hosts.commands.pages import Touch
from tabyard.hosts.commands.state import ReadUnsaved, SaveState, VerifyStorage
from tabyard.hosts.commands.view import KeepAlive
from tabyard.hosts.protocol import (
    BrowserGone,
    CommandContext,
    HostReport,
    Interruption,
    Mode,
    Started,
    run_command,
)
from tabyard.hosts.running import RunningBrowser
from tabyard.page.agent.progress import Attempt
from tabyard.page.logins.vault import Vault

# Any other that answers None is accepted, and does nothing.
_RUN_AS_THEY_ARE = (Act, KeepAlive, ReadUnsaved, SaveState, VerifyStorage)


@dataclass
class Hold:
    reached: asyncio.Event = field(default_factory=asyncio.Event)
    released: asyncio.Event = field(default_factory=asyncio.Event)


class Points:
    """Named places at which work can be held up or made to fail, once for each request.

    The host's are start, verify, save, stop, action (before its input) and input (after it).
    """

    def __init__(self):
        self._next = defaultdict(list)

    def hold(self, name):
        self._next[name].append(hold := Hold())
        return hold

    def fail(self, name, error, after=0, times=1):
        self._next[name] += [None] * after + [error] * times

    def clear(self):
        """Answers what was asked for and never reached."""
        left = [each for waiting in self._next.values() for each in waiting if each]
        self._next.clear()
        return left

    async def reach(self, name):
        match self._next[name].pop(0) if self._next[name] else None:
            case Hold() as hold:
                hold.reached.set()
                await hold.released.wait()
            case Exception() as error:
                raise error


@dataclass(frozen=True)
class Input:
    session_id: str
    selector: str
    mode: Mode | None


class FakeBrowser(Browser):
    """It plays its own driver, saved state and process too."""

    chrome = driver = freezer = state = storage = tabs = timeline = vault = None

    def __init__(self, host, session_id, clicks):
        self.chrome = self.driver = self.state = self.storage = self
        self.freezer = SimpleNamespace(set_asleep=lambda _: None, set_fenced=lambda _: None)
        self.closed = asyncio.Event()
        self.tabs = SimpleNamespace(connection=self)
        self.vault = Vault(self.tabs)
        self.timeline = SimpleNamespace(actors=SimpleNamespace(acting=contextlib.nullcontext))
        self.clicks = clicks
        self._checkpointed = list(clicks)
        self._host, self._session_id = host, session_id
        self._driving = asyncio.Lock()

    @property
    def alive(self):
        return not self.closed.is_set()

    def keep_dialogs_open(self, seconds):
        pass

    def client_joined(self):
        pass

    def client_left(self):
        pass

    async def act(self, progress, **_):
        async with self._driving:
            for number, action in enumerate(progress.asked, 1):
                self._require_alive()
                attempt = progress.current = Attempt(f"a{number}", action)
                attempt.context = SimpleNamespace(result={}, sent_input=False)
                progress.check()
                progress.tab = SimpleNamespace(url="about:blank")
                await self._unless_closed(self._host.points.reach("action"))
                await self._do(action, attempt.context)
                progress.outcomes.append(attempt.outcome(None))
                progress.current, progress.is_over = None, number == len(progress.asked)
            return progress.acted("about:blank", str(len(self.clicks)))

    async def verify(self):
        await self._unless_closed(self._host.points.reach("verify"))

    async def unsaved(self):
        self._require_alive()
        return Unsaved(summary=self.clicks != self._checkpointed, archive=False)

    async def save(self, request, blobs):
        clicks = list(self.clicks)
        await self._unless_closed(self._host.points.reach("save"))

        async def chunks():
            yield json.dumps(clicks).encode()

        size = await blobs.put(request.summary_key, chunks())
        self._checkpointed = clicks if request.mark else self._checkpointed
        return SaveOutcome(saved=SavedState(summary_key=request.summary_key, summary_bytes=size))

    async def _do(self, action, context):
        match action:
            case actions.Click():
                context.sent_input = True
                self.clicks.append(action.selector)
                running = self._host.browsers.get(self._session_id)
                self._host.inputs.append(Input(self._session_id, action.selector, running and running.mode()))
                await self._unless_closed(self._host.points.reach("input"))
                await self._pause(action.delay)
            case actions.Wait():  # A selector or a text never appears.
                await self._pause(30_000 if action.duration is None else action.duration)

    async def _pause(self, milliseconds):
        if milliseconds:
            await self._unless_closed(asyncio.sleep(milliseconds / 1000))

    async def _unless_closed(self, work):
        working, closing = asyncio.create_task(work), asyncio.create_task(self.closed.wait())
        try:
            await asyncio.wait([working, closing], return_when=asyncio.FIRST_COMPLETED)
            self._require_alive()
            working.result()
        finally:
            working.cancel()
            closing.cancel()

    def _require_alive(self):
        if not self.alive:
            raise CdpClosed("A command", "the browser has gone")


class FakeLink:
    quiet_seconds = 0

    def __init__(self, running):
        self.goodbye = None
        self._running = running

    def set_held(self, held):
        pass

    def close(self, code, reason):
        if self.goodbye is None:
            self.goodbye = reason
            self._running.leave(self)


class FakeHost:
    kinds = frozenset(Kind)
    is_fenced = False

    def __init__(self, blobs):
        self.points = Points()
        self.browsers = {}
        self.inputs = []
        """Every click that any of its browsers has had, in order."""
        self.traffic = {}
        """By session, for the next `take_traffic`."""
        self.short_of_memory = False
        self._blobs = blobs
        self._tasks = Tasks()

    @classmethod
    @contextlib.asynccontextmanager
    async def open(cls, settings, network, blobs):
        """For the `open_host` of `open_services`."""
        host = cls(blobs)
        try:
            yield host
        finally:
            await host.close()

    def set_fenced(self, fenced):
        pass

    def crash(self, session_id):
        if (running := self.browsers.get(session_id)) and running.browser.alive:
            running.browser.closed.set()
            self._tasks.spawn(self._report_loss(session_id, running))

    def age(self, session_id, seconds):
        """As if this long had passed with no use of its browser."""
        self.browsers[session_id]._last_active -= seconds
        self.browsers[session_id]._last_attended -= seconds

    async def start(self, request, timeline=None):
        session_id, key = request.session_id, request.saved and request.saved.summary_key
        clicks = json.loads(b"".join([chunk async for chunk in self._blobs.get(key)])) if key else []
        await self.points.reach("start")
        assert session_id not in self.browsers, "A session was given a second browser."
        running = RunningBrowser(
            FakeBrowser(self, session_id, clicks), lambda: self.callbacks.wake(session_id)
        )
        running.set_fenced(False)
        self.browsers[session_id] = running
        return Started(user_agent="Fake/1")

    async def stop(self, session_id, reason):
        if running := self.browsers.pop(session_id, None):
            running.evict()
            for link in tuple(running.links):
                link.close(1001, reason)
            try:
                await self.points.reach("stop")
            finally:
                running.browser.closed.set()

    async def perform(self, session_id, command, interruption=None):
        running, interruption = self._running(session_id), interruption or Interruption()
        if command.counts_as_activity:
            await interruption.race(running.running)
        context = CommandContext(running.browser, self._blobs, running.touch, running.mode, interruption)
        known = isinstance(command, _RUN_AS_THEY_ARE)
        if not known and command.run.__annotations__["return"] is not None:
            raise NOT_AVAILABLE(f"FakeHost cannot answer {command.name}.")
        try:
            with running.in_use() if command.counts_as_activity else contextlib.nullcontext():
                return await run_command(command if known else Touch(), context)
        except CdpClosed:
            if self.browsers.get(session_id) is not running:
                raise BrowserGone from None
            raise

    async def open_link(self, session_id):
        running = self._running(session_id)
        await running.running()
        running.join(link := FakeLink(running))
        return link

    async def open_bidi_link(self, session_id):
        return await self.open_link(session_id)

    async def set_mode(self, session_id, mode):
        if running := self.browsers.get(session_id):
            running.set_mode(mode)

    async def close_quiet_links(self, session_id, seconds):
        for link in tuple(self._running(session_id).links):
            if link.quiet_seconds >= seconds:
                link.close(1001, f"The connection carried nothing for {seconds} s.")

    async def report(self):
        return HostReport(browsers={name: each.report() for name, each in self.browsers.items()}, warm=0)

    async def take_traffic(self, session_id=None):
        return {name: self.traffic.pop(name) for name in tuple(self.traffic) if session_id in (None, name)}

    async def shortage(self):
        return "memory" if self.short_of_memory else None

    async def close(self):
        for session_id in tuple(self.browsers):
            await self.stop(session_id, "The server is stopping.")
        await self._tasks.drain(timeout=10)

    def _running(self, session_id):
        if running := self.browsers.get(session_id):
            return running
        raise BrowserGone

    async def _report_loss(self, session_id, running):
        try:
            await self.callbacks.browser_lost(session_id, "The browser was killed.")
        finally:
            if self.browsers.get(session_id) is running:
                await self.stop(session_id, "The browser was killed.")
