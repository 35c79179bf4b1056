"""One browser's live view: who is looking, at which tab, and what is new to them.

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
from tabyard.page.agent.attendance import DialogKeeper
from tabyard.page.tabs import Tab, Tabs, Target
from tabyard.page.view.controls import MAX_TABS, Controls
from tabyard.page.view.events import Input
from tabyard.page.view.questions import Questions, printable
from tabyard.page.view.screencast import Screencast
from tabyard.page.view.side import SideChannels
from tabyard.page.view.sights import Frame, Scenery, TabSight

MAX_VIEWERS = 32
TOO_MANY_VIEWERS = ErrorCode("too_many_viewers", 429, f"A session takes at most {MAX_VIEWERS} live viewers.")
_SURVEY_SECONDS = 0.5
_ABSENT_SECONDS = 6
_ENGAGED_SECONDS = 60


class Gaze(Message):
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
    gaze: Gaze
    seen_at: float
    wanted_frame_at: float


class LiveView:
    def __init__(
        self, tabs: Tabs, sides: SideChannels, dialogs: DialogKeeper, resolve_file: Callable[[str], str]
    ) -> None:
        self._tabs = tabs
        self._dialogs = dialogs
        self._viewers: dict[str, _Viewer] = {}
        self._casts: dict[Tab, Screencast] = {}
        self._titles: dict[str, str] = {}
        self._listed: list[TabSight] = []
        self._loading: set[Tab] = set()
        self._shown: Tab | None = None
        self._revision = time.monotonic_ns()
        self._news = asyncio.Event()
        self._attending = False
        self._input_at: float | None = None
        self._running: Callable[[], bool] = lambda: False
        self._tasks = Tasks()
        self._upkeep: asyncio.Task[None] | None = None
        self._questions = Questions(tabs, sides, resolve_file, self._revise)
        self._controls = Controls(tabs, self._questions, self._show)
        tabs.prepare(self._watch)

    async def pull(
        self, gaze: Gaze, seconds: float, running: Callable[[], bool]
    ) -> tuple[Scenery | None, Frame | None]:
        """What is new to a viewer, as soon as there is anything, or nothing after `seconds`."""
        self._running = running
        self._admit(gaze)
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(seconds):
                while not any(self._new_to(gaze)):
                    await self._news.wait()
        return self._new_to(gaze)

    def leave(self, viewer_id: str) -> None:
        self._viewers.pop(viewer_id, None)
        self._arrange()

    async def apply(self, page_id: str | None, inputs: Sequence[Input], size: tuple[float, float]) -> None:
        """`size` stands in for that of a tab that has shown no frame yet."""
        tab = self._tabs.get(page_id or "")
        # A pointer that only passes over the view takes nothing over from an agent.
        if tab and self._attending and any(each.type != "mouseMoved" for each in inputs):
            self._input_at = time.monotonic()
            with contextlib.suppress(CdpError):
                await self._questions.engage(tab)
        cast = self._casts.get(tab) if tab else None
        await self._controls.apply(tab, (cast and cast.size) or size, inputs)

    async def close(self) -> None:
        await self._tasks.cancel()
        await self._controls.close()

    def _admit(self, gaze: Gaze) -> None:
        moment = time.monotonic()
        known = self._viewers.get(gaze.viewer_id)
        if not known and len(self._viewers) >= MAX_VIEWERS:
            raise TOO_MANY_VIEWERS(f"This session already has {MAX_VIEWERS} viewers. Close one.")
        wanted_at = known.wanted_frame_at if known and not gaze.wants_frame else moment
        self._viewers[gaze.viewer_id] = _Viewer(gaze, moment, wanted_at)
        if self._upkeep is None or self._upkeep.done():
            self._shown = None
            self._list_tabs()
            self._upkeep = self._tasks.spawn(self._keep_up())
        self._arrange()

    def _tab_of(self, gaze: Gaze) -> Tab | None:
        return self._tabs.get(gaze.page_id or "") or self._shown

    def _new_to(self, gaze: Gaze) -> tuple[Scenery | None, Frame | None]:
        tab = self._tab_of(gaze)
        cast = self._casts.get(tab) if tab and gaze.wants_frame else None
        frame = cast.frame if cast and cast.frame and cast.frame.number != gaze.frame_number else None
        if gaze.revision == self._revision:
            return None, frame
        scenery = Scenery(
            revision=self._revision,
            tabs=self._listed,
            page_id=tab.id if tab else None,
            pinned=bool(tab and tab.id == gaze.page_id),
            loading=tab in self._loading,
            question=self._questions.of(tab) if tab else None,
        )
        return scenery, frame

    def _arrange(self) -> None:
        """Cast the tabs that are being looked at, and keep dialogs for whoever could answer them."""
        lately = time.monotonic() - _ABSENT_SECONDS
        wanted = {self._tab_of(each.gaze) for each in self._viewers.values() if each.wanted_frame_at > lately}
        for unwanted in self._casts.keys() - wanted:
            self._casts.pop(unwanted).stop()
        for tab in wanted - self._casts.keys():
            if tab and self._running():
                self._casts[tab] = Screencast(tab, self._announce)
        attending = any(each.gaze.interactive for each in self._viewers.values())
        if attending != self._attending:
            self._attending = attending
            (self._dialogs.attend if attending else self._dialogs.leave)()
        idle = self._input_at is not None and time.monotonic() - self._input_at > _ENGAGED_SECONDS
        if not attending or (idle and not self._questions.waiting):
            self._input_at = None
            self._questions.disengage()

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

    async def _survey(self) -> None:
        """No event tells of a new title, or of a tab that a client has brought to the front."""
        shown = self._shown
        self._titles, front = await asyncio.gather(self._tabs.titles(), self._tabs.front())
        self._list_tabs()
        self._questions.forget_closed_tabs()
        self._loading = {tab for tab in self._loading if not tab.channel.closed}
        for cast in self._casts.values():
            if cast.frame is None:
                cast.restart()
        if self._shown is not shown:
            return
        if shown and not self._tabs.get(shown.id):
            self._show(self._tabs.get(shown.opener_id or "") or front)
        elif shown is None or self._input_at is None:  # An agent that only looks must not move a person.
            self._show(front)

    def _list_tabs(self) -> None:
        listed = [
            TabSight(
                id=tab.id, url=printable(tab.url, 2000), title=printable(self._titles.get(tab.id, ""), 200)
            )
            for tab in self._tabs.all()[-MAX_TABS:]
        ]
        if listed != self._listed:
            self._listed = listed
            self._revise()

    def _show(self, tab: Tab | None) -> None:
        if tab is not self._shown:
            self._shown = tab
            self._list_tabs()
            self._arrange()
            self._revise()

    def _watch(self, target: Target) -> None:
        if target.type != "page" or not (tab := target.tab):
            return

        def note_loading(event: Json, loading: bool) -> None:
            if event["frameId"] == tab.id:
                (self._loading.add if loading else self._loading.discard)(tab)
                if self._viewers:
                    self._list_tabs()
                    self._revise()

        tab.channel.on("Page.frameStartedLoading", lambda event: note_loading(event, True))
        tab.channel.on("Page.frameStoppedLoading", lambda event: note_loading(event, False))
        if self._viewers and tab.opener_id:
            self._show(tab)

    def _revise(self) -> None:
        self._revision += 1
        self._announce()

    def _announce(self) -> None:
        self._news.set()
        self._news = asyncio.Event()
