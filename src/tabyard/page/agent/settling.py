"""Waits for a page to finish what an action or its own loading has set off."""

import asyncio
import contextlib
import time
from collections.abc import Callable, Collection, Iterator

from tabyard.cdp import Json
from tabyard.core.errors import TabyardError
from tabyard.page.agent.probe import DocumentGone, Element, Probe, Probes
from tabyard.page.agent.traffic import CONTENT, Traffic
from tabyard.page.navigation import Arrival, Milestone, Navigation
from tabyard.page.tabs import Tab

ACTION_SECONDS = 5
_READY_SECONDS = 10
_QUIET_SECONDS = 0.06
_GLANCE_SECONDS = 0.02
_RESTLESS_SECONDS = {True: 1.5, False: 0.5}  # By whether input caused the changes.
_BUSY_SECONDS: dict[str, float] = {"declared": 5, "likely": 2.5}
_DEBOUNCE_SECONDS = {"search": 0.9, "listened": 0.6, None: 0}
_FIRST_ANSWER_SECONDS = 3
_FRAME_SECONDS = 0.5
_MAX_FRAMES = 10
_STILL_WAITING = "The page was still waiting for a request, so it may be incomplete."
_STILL_BUSY = "The page still showed that it was busy, so it may be incomplete."
_STILL_CHANGING = "The page was still changing, so it may be incomplete."
_NOT_ANSWERING = "The page was too busy to answer, so it may be incomplete."


class Settling:
    def __init__(
        self, tab: Tab, probes: Probes, kinds: Collection[str] = CONTENT, *, also: Callable[[], bool] = bool
    ) -> None:
        """`also` says whether something more is still to come."""
        self.traffic = Traffic(tab, kinds)
        self.unsettled: str | None = None
        """Why the last wait ended before the page had settled."""
        self.tab = tab
        self._probes = probes
        self._also = also
        self._documents: list[Probe] = []
        self._follows_input = False

    @contextlib.contextmanager
    def watching(self) -> Iterator["Settling"]:
        try:
            with self.traffic.hearing(self.tab.channel):
                yield self
        finally:
            self.unwatch()

    async def expect_input(self) -> None:
        """From now on, changes are noted in the page and in its frames."""
        self._follows_input, self.traffic.counts_repeats = True, False
        await self._watch(await self._probes.top(self.tab), with_frames=True)

    async def watch(self, probe: Probe) -> None:
        """From now on, changes are noted in this document."""
        self.unwatch()
        await self._watch(probe, with_frames=False)

    async def watch_page(self) -> None:
        """From now on, changes are noted in the document that the tab shows, if any can come."""
        self.unwatch()
        self._follows_input = False
        with contextlib.suppress(DocumentGone, TabyardError, TimeoutError):
            async with asyncio.timeout(_FIRST_ANSWER_SECONDS):
                top = await self._probes.top(self.tab)
                if self.traffic.is_pending or await top.call("hasScripts"):
                    await self._watch(top, with_frames=False)

    async def rest(self, seconds: float) -> None:
        """Wait until what was asked for has come and the page has stopped changing, or for `seconds`."""
        self.traffic.counts_repeats, self.unsettled = True, _NOT_ANSWERING
        try:
            async with asyncio.timeout(seconds):
                await self._rest()
        except DocumentGone:
            self.unsettled = None
        except (TabyardError, TimeoutError):
            pass
        if self.traffic.any_unanswered:
            self.unsettled = _STILL_WAITING

    async def follow(
        self, navigation: Navigation, milestone: Milestone, seconds: float, *, each: float, shown: int = 0
    ) -> Arrival | None:
        """Rest for up to `each` seconds on this page, and on every page to which it sends the tab.

        The navigation had `shown` documents when this one was watched. The answer is the last arrival since.
        """
        arrival, end = None, time.monotonic() + seconds
        deadline = min(time.monotonic() + each, end)

        def is_leaving() -> bool:
            return navigation.under_way or navigation.documents != shown

        while await self._rest_unless(is_leaving, deadline - time.monotonic()):
            arrival, self.unsettled = await navigation.follow(milestone, end - time.monotonic()), None
            if arrival and not arrival.complete:
                break
            if shown != (shown := navigation.documents):
                deadline = min(time.monotonic() + each, end)
                await self.watch_page()
            elif time.monotonic() > deadline:
                break
        navigation.check_alive()
        return arrival

    async def _rest_unless(self, is_leaving: Callable[[], bool], seconds: float) -> bool:
        """Answers whether the page is being left. Chrome holds back calls to such a page."""
        resting = asyncio.create_task(self.rest(seconds))
        try:
            while not (is_leaving() or resting.done()):
                await asyncio.wait([resting], timeout=_GLANCE_SECONDS)
        finally:
            resting.cancel()
            await asyncio.wait([resting])
        return is_leaving()

    async def _rest(self) -> None:
        answered_at = calm_since = time.monotonic()
        debounce, events = None, self.traffic.events
        before: object = None
        while self._documents or self._is_expecting():
            while self._is_expecting():
                await asyncio.sleep(_GLANCE_SECONDS)
                answered_at = calm_since = time.monotonic()
                self.unsettled = _STILL_CHANGING
            states = await self._states()
            patience = [_BUSY_SECONDS[state["busy"]] for state in states.values() if state["busy"]]
            seen = [self.traffic.events, *(state["changes"] for state in states.values())]
            is_changing = seen != before or any(state["isMoving"] for state in states.values())
            before, self.unsettled = (
                seen,
                _STILL_BUSY if patience else _STILL_CHANGING if is_changing else None,
            )
            typed_into = next((probe for probe, state in states.items() if state["awaitsPause"]), None)
            if typed_into and events == self.traffic.events:
                if debounce is None:
                    debounce = _DEBOUNCE_SECONDS[await typed_into.call_uncovered("debouncing")]
                patience.append(debounce)
            now = time.monotonic()
            if self._is_expecting() or now - answered_at < max(patience, default=0):
                calm_since = now
            elif not is_changing:
                return
            elif now - calm_since > _RESTLESS_SECONDS[self._follows_input]:
                self._give_up_on_changes()
                return
            await asyncio.sleep(_QUIET_SECONDS)
        self.unsettled = None

    def _is_expecting(self) -> bool:
        return self.traffic.is_pending or self._also()

    def _give_up_on_changes(self) -> None:
        for probe in self._documents:
            probe.post("ignoreRestless")
        if not self._follows_input and self.unsettled == _STILL_CHANGING:
            self.unsettled = None  # Many a page never keeps still.

    async def _states(self) -> dict[Probe, Json]:
        async def of_frame(probe: Probe) -> Json | None:
            with contextlib.suppress(DocumentGone, TabyardError):
                state: Json = await probe.call("activity", timeout=_FRAME_SECONDS)
                return state
            self._documents.remove(probe)
            probe.post("unwatch")
            return None

        if not (probes := [*self._documents]):
            return {}
        states = await asyncio.gather(probes[0].call("activity"), *map(of_frame, probes[1:]))
        return {probe: state for probe, state in zip(probes, states, strict=True) if state}

    async def _watch(self, probe: Probe, *, with_frames: bool) -> None:
        async def watch_frame(owner_id: int) -> None:
            with contextlib.suppress(DocumentGone, TabyardError, TimeoutError):
                async with asyncio.timeout(_FRAME_SECONDS):
                    await self._watch(await self._probes.inside(Element(probe, owner_id)), with_frames=True)

        self._documents.append(probe)
        if await probe.call("watch") and with_frames:
            owners = (await probe.call("frames"))[: max(1 + _MAX_FRAMES - len(self._documents), 0)]
            await asyncio.gather(*map(watch_frame, owners))

    def unwatch(self) -> None:
        while self._documents:
            self._documents.pop().post("unwatch")


async def comes_to_rest(probes: Probes, probe: Probe) -> bool:
    """Wait briefly for a moment in which the document does not change."""
    settling = Settling(probe.tab, probes)
    try:
        await settling.watch(probe)
        await settling.rest(_RESTLESS_SECONDS[False])
    finally:
        settling.unwatch()
    return not settling.unsettled


async def load(
    settling: Settling, navigation: Navigation, url: str, milestone: Milestone, seconds: float
) -> tuple[Arrival, str | None]:
    """Go to a page, and let it fetch and draw its content. The text is a warning that it had not finished."""
    end = time.monotonic() + seconds
    arrival = await navigation.go(url, milestone, seconds)
    if arrival.complete and milestone != "commit":
        shown = navigation.documents
        await settling.watch_page()
        left = end - time.monotonic()
        arrival = (
            await settling.follow(navigation, milestone, left, each=_READY_SECONDS, shown=shown) or arrival
        )
    if not arrival.complete:
        return arrival, f"The page had not reached {milestone} after {seconds:g} s."
    return arrival.model_copy(update={"url": settling.tab.url}), settling.unsettled
