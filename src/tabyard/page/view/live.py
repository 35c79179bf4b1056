"""Serves one browser's live view: tracks its viewers, and gives each the frames and state that it lacks.

Viewers pull, and one that stops pulling is forgotten. With none left, nothing here runs.
"""

import asyncio
import contextlib
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from tabyard.cdp import CdpError, Json
from tabyard.core.errors import ErrorCode
from tabyard.core.spec import Message
from tabyard.core.tasks import Tasks
from tabyard.page.agent.agent_tabs import DialogKeeper
from tabyard.page.agent.replies import Download
from tabyard.page.tabs import Tab, Tabs, Target
from tabyard.page.view.clipboard import Clipboard
from tabyard.page.view.controls import MAX_TABS, Controls
from tabyard.page.view.events import Input
from tabyard.page.view.fields import Fields
from tabyard.page.view.focus import Focus
from tabyard.page.view.following import ENGAGED_SECONDS, Following
from tabyard.page.view.questions import Questions, printable
from tabyard.page.view.screencast import Screencast
from tabyard.page.view.side import SideChannels
from tabyard.page.view.updates import Frame, TabState, ViewState

MAX_VIEWERS = 32
TOO_MANY_VIEWERS = ErrorCode("too_many_viewers", 429, f"A session takes at most {MAX_VIEWERS} live viewers.")
_SURVEY_SECONDS = 0.5
_ABSENT_SECONDS = 6


class ViewRequest(Message):
    """A viewer's request, with the revision and the frame that it already has."""

    viewer_id: str
    interactive: bool = False
    page_id: str | None = None
    """The tab to stay on while it is open. Otherwise the viewer follows the one in front."""
    revision: int | None = None
    frame_number: int | None = None
    wants_frame: bool = True


@dataclass
class _Viewer:
    request: ViewRequest
    seen_at: float
    wanted_frame_at: float


class LiveView:
    def __init__(
        self,
        tabs: Tabs,
        sides: SideChannels,
        dialogs: DialogKeeper,
        resolve_file: Callable[[str], str],
        *,
        newest_downloads: Callable[[], list[Download]] = list,
        holds_credential: Callable[[str], bool] = lambda _: False,
    ) -> None:
        self._tabs = tabs
        self._dialogs = dialogs
        self._viewers: dict[str, _Viewer] = {}
        self._casts: dict[Tab, Screencast] = {}
        self._titles: dict[str, str] = {}
        self._listed: list[TabState] = []
        self._loading: set[Tab] = set()
        self._newest_downloads = newest_downloads
        self._earlier_downloads: set[str] = set()
        """Those from before a person had control, which are not theirs to fetch."""
        self._downloads: tuple[Download, ...] = ()
        self._revision = time.monotonic_ns()
        self._news = asyncio.Event()
        self._interactive = False
        self._input_at: float | None = None
        self._last_input_at: float | None = None  # Unlike the above, it outlasts a pause.
        self._running: Callable[[], bool] = lambda: False
        self._tasks = Tasks()
        self._upkeep: asyncio.Task[None] | None = None
        self._questions = Questions(tabs, sides, resolve_file, self._revise)
        self._following = Following(tabs, self._moved)
        focus = Focus(tabs)
        self._fields = Fields(focus, self._questions, self._revise)
        self._clipboard = Clipboard(tabs, focus, holds_credential, self._revise)
        self._controls = Controls(
            tabs, self._questions, self._fields, self._clipboard, self._following.choose
        )
        tabs.prepare(self._watch)

    async def pull(
        self, request: ViewRequest, seconds: float, running: Callable[[], bool]
    ) -> tuple[ViewState | None, Frame | None]:
        """What is new to a viewer, as soon as there is anything, or nothing after `seconds`."""
        self._running = running
        self._admit(request)
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(seconds):
                while not any(self._new_to(request)):
                    await self._news.wait()
        return self._new_to(request)

    def leave(self, viewer_id: str) -> None:
        self._viewers.pop(viewer_id, None)
        self._arrange()

    async def apply(self, page_id: str | None, inputs: Sequence[Input], size: tuple[float, float]) -> None:
        """Carries out a viewer's input. `size` stands in for that of a tab that has shown no frame yet."""
        tab = self._tabs.get(page_id or "")
        # A pointer that only passes over the view takes nothing over from an agent.
        if tab and self._interactive and any(each.type != "mouseMoved" for each in inputs):
            self._input_at = self._last_input_at = time.monotonic()
            self._following.note_person()
            self._clipboard.note_person()
            with contextlib.suppress(CdpError):
                await self._questions.engage(tab)
        cast = self._casts.get(tab) if tab else None
        await self._controls.apply(tab, (cast and cast.size) or size, inputs)

    def input_age(self) -> float | None:
        return time.monotonic() - self._last_input_at if self._interactive and self._last_input_at else None

    async def close(self) -> None:
        await self._tasks.cancel()
        await self._controls.close()
        await self._fields.close()
        await self._questions.close()

    def _admit(self, request: ViewRequest) -> None:
        moment = time.monotonic()
        known = self._viewers.get(request.viewer_id)
        if not known and len(self._viewers) >= MAX_VIEWERS:
            raise TOO_MANY_VIEWERS(f"This session already has {MAX_VIEWERS} viewers. Close one.")
        wanted_at = known.wanted_frame_at if known and not request.wants_frame else moment
        self._viewers[request.viewer_id] = _Viewer(request, moment, wanted_at)
        if self._upkeep is None or self._upkeep.done():
            self._following.start()
            self._list_tabs()
            self._upkeep = self._tasks.spawn(self._keep_up())
        self._arrange()

    def _tab_of(self, request: ViewRequest) -> Tab | None:
        return self._tabs.get(request.page_id or "") or self._following.shown

    def _new_to(self, request: ViewRequest) -> tuple[ViewState | None, Frame | None]:
        tab = self._tab_of(request)
        cast = self._casts.get(tab) if tab and request.wants_frame else None
        frame = cast.frame if cast and cast.frame and cast.frame.number != request.frame_number else None
        if request.revision == self._revision:
            return None, frame
        state = ViewState(
            revision=self._revision,
            tabs=self._listed,
            page_id=tab.id if tab else None,
            pinned=bool(tab and tab.id == request.page_id),
            loading=tab in self._loading,
            question=self._questions.of(tab) if tab else None,
            crashed=bool(tab and tab.crashed),
        )
        if request.interactive:
            own = {
                "field": self._fields.of(tab),
                "copied": self._clipboard.copied,
                "downloads": self._downloads,
            }
            state = state.model_copy(update=own)
        return state, frame

    def _arrange(self) -> None:
        """Cast the tabs that are being looked at, and keep dialogs for whoever could answer them."""
        lately = time.monotonic() - _ABSENT_SECONDS
        wanted = {
            self._tab_of(each.request) for each in self._viewers.values() if each.wanted_frame_at > lately
        }
        for unwanted in self._casts.keys() - wanted:
            self._casts.pop(unwanted).stop()
        for tab in wanted - self._casts.keys():
            if tab and not tab.crashed and self._running():
                self._casts[tab] = Screencast(tab.channel, self._announce)
        interactive = any(each.request.interactive for each in self._viewers.values())
        if interactive != self._interactive:
            self._interactive = interactive
            (self._take_control if interactive else self._give_up_control)()
        idle = self._input_at is not None and time.monotonic() - self._input_at > ENGAGED_SECONDS
        if not interactive or (idle and not self._questions.waiting):
            self._input_at = None
            self._questions.disengage()

    def _take_control(self) -> None:
        self._dialogs.keep_dialogs_open()
        self._clipboard.start()
        self._earlier_downloads = {each.id for each in self._newest_downloads()}

    def _give_up_control(self) -> None:
        self._dialogs.leave()
        self._clipboard.stop()
        self._downloads = ()

    async def _keep_up(self) -> None:
        while self._viewers:
            if self._running():
                with contextlib.suppress(CdpError, TimeoutError):
                    async with asyncio.timeout(_ABSENT_SECONDS):
                        await self._survey()
            await asyncio.sleep(_SURVEY_SECONDS)
            lately = time.monotonic() - _ABSENT_SECONDS
            self._viewers = {name: each for name, each in self._viewers.items() if each.seen_at > lately}
            self._arrange()
        self._following.stop()

    async def _survey(self) -> None:
        """No event tells of a new title, or of a tab that a client has brought to the front."""
        shown = self._following.shown
        self._titles, front = await asyncio.gather(self._tabs.titles(), self._tabs.front())
        self._list_tabs()
        self._list_downloads()
        self._clipboard.forget_old_text()
        self._questions.forget_closed_tabs()
        self._loading = {tab for tab in self._loading if not tab.channel.closed}
        for cast in self._casts.values():
            if cast.frame is None:
                cast.restart()
        if self._following.shown is shown:
            self._following.settle(front)

    def _list_downloads(self) -> None:
        listed = tuple(each for each in self._newest_downloads() if each.id not in self._earlier_downloads)
        if self._interactive and listed != self._downloads:
            self._downloads = listed
            self._revise()

    def _list_tabs(self) -> None:
        listed = [
            TabState(
                id=tab.id, url=printable(tab.url, 2000), title=printable(self._titles.get(tab.id, ""), 200)
            )
            for tab in self._tabs.all()[-MAX_TABS:]
        ]
        if listed != self._listed:
            self._listed = listed
            self._revise()

    def _moved(self) -> None:
        self._list_tabs()
        self._arrange()
        self._revise()

    def _watch(self, target: Target) -> None:
        if target.type != "page" or not (tab := target.tab):
            return

        def note_loading(event: Json, loading: bool) -> None:
            if event["frameId"] == tab.id:
                (self._loading.add if loading else self._loading.discard)(tab)
                if self._input_at and not loading and self._fields.of(tab):
                    self._fields.look(tab)
                if self._viewers:
                    self._list_tabs()
                    self._revise()

        def note_crash(_event: Json) -> None:
            if cast := self._casts.pop(tab, None):  # Its frame is of a page that is gone.
                cast.stop()
            self._questions.withdraw(tab)
            self._moved()

        tab.channel.on("Page.frameStartedLoading", lambda event: note_loading(event, True))
        tab.channel.on("Page.frameStoppedLoading", lambda event: note_loading(event, False))
        tab.channel.on("Inspector.targetCrashed", note_crash)
        tab.channel.on("Inspector.targetReloadedAfterCrash", note_crash)

    def _revise(self) -> None:
        self._revision += 1
        self._announce()

    def _announce(self) -> None:
        self._news.set()
        self._news = asyncio.Event()
