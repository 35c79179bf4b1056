"""Runs an agent's calls on one browser, one at a time."""

import asyncio
import base64
import contextlib
import json
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Collection, Coroutine, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, TypeVar

from tabyard.core import actions
from tabyard.core.actions import Action, View
from tabyard.core.errors import CONFLICT, TabyardError
from tabyard.page.agent import observing, steps
from tabyard.page.agent.attendance import Attendance, DialogKeeper
from tabyard.page.agent.effects import Effects, comes_to_rest, dialog_of
from tabyard.page.agent.gate import Gate
from tabyard.page.agent.probe import DocumentGone, Probes
from tabyard.page.agent.reading import PageRead, read_tab
from tabyard.page.agent.refs import POLL_SECONDS, RefCount, Refs, is_ref
from tabyard.page.agent.refusals import DIALOG_OPEN, PAGE_UNRESPONSIVE, TAB_NOT_FOUND, WAIT_TIMEOUT
from tabyard.page.agent.replies import Acted, CapturedState, Outcome, Picture, Snapshot
from tabyard.page.agent.scene import Scene
from tabyard.page.agent.snapshots import Snapshots
from tabyard.page.computer import Computer
from tabyard.page.content.models import Format
from tabyard.page.input import Interrupted
from tabyard.page.logins.rules import check_action, check_selectors
from tabyard.page.navigation import NAVIGATION_FAILED, Explain
from tabyard.page.tabs import Tab, Tabs

T = TypeVar("T")
CALL_SECONDS = 120
_ACTION_SECONDS = 10
_PARSE_SECONDS = 3
_YOUNG_PAGE_MS = 1000


@dataclass(frozen=True)
class Surroundings:
    """What the driver needs of the browser around the pages."""

    computer: Computer
    dialogs: DialogKeeper
    ref_count: RefCount
    check_address: Callable[[str, bool], Awaitable[None]]
    """Takes a URL, and whether robots.txt counts."""
    explain: Explain
    resolve_file: Callable[[str], str]


@dataclass
class _Call:
    navigation_seconds: float
    deadline: float
    screenshots: list[Picture] = field(default_factory=list)
    status: int | None = None


class Driver:
    def __init__(self, tabs: Tabs, surroundings: Surroundings) -> None:
        self._tabs = tabs
        self._around = surroundings
        self._vault = surroundings.computer.vault
        self._probes = Probes()
        self._refs = Refs(self._probes, surroundings.ref_count)
        self._snapshots = Snapshots(self._probes, self._refs)
        self._attendance = Attendance(tabs, surroundings.dialogs)
        self._gate = Gate(tabs)
        self._lock = asyncio.Lock()
        self._actions_run = 0

    def attend(self, seconds: float) -> None:
        self._attendance.extend(seconds and seconds + CALL_SECONDS)

    async def look(self, view: View) -> Snapshot:
        if self._vault.guarded:
            check_selectors([view.within])
        async with self._turn():
            return await self._look(view)

    async def read(self, formats: Collection[Format], selectors: Mapping[str, str]) -> PageRead:
        if self._vault.guarded:
            check_selectors(selectors.values())
        async with self._turn():
            tab = await self._attendance.tab()
            return await _examine(tab, lambda: read_tab(tab, self._probes, formats, selectors))

    async def act(
        self,
        asked: Sequence[Action],
        *,
        continue_on_error: bool,
        navigation_seconds: float,
        respect_robots: bool,
        look_on_error: bool,
    ) -> Acted:
        outcomes: list[Outcome] = []
        captured: list[CapturedState] = []
        async with self._turn():
            call = _Call(navigation_seconds, time.monotonic() + CALL_SECONDS)
            async with self._gate.checking(lambda url: self._around.check_address(url, respect_robots)):
                for action in asked:
                    outcomes.append(outcome := await self._outcome(action, call))
                    if action.capture_after and (state := await self._look_if_possible()):
                        captured.append(CapturedState(action_id=outcome.id, snapshot=state))
                    if not (outcome.success or continue_on_error or action.continue_on_error):
                        break
            codes = {outcome.code for outcome in outcomes if not outcome.success}
            busy = PAGE_UNRESPONSIVE.code in codes
            snapshot = await self._look_if_possible() if codes and look_on_error and not busy else None
            tab = await self._attendance.tab()
            title, status = await self._title_and_status(tab, busy=busy)
            return Acted(
                url=tab.url,
                title=title,
                http_status=status or call.status,
                outcomes=outcomes,
                screenshots=call.screenshots,
                captured_states=captured,
                snapshot=snapshot,
            )

    @contextlib.asynccontextmanager
    async def _turn(self) -> AsyncIterator[None]:
        try:
            await asyncio.wait_for(self._lock.acquire(), CALL_SECONDS)
        except TimeoutError:
            raise CONFLICT("An earlier call on this session is still running.") from None
        try:
            self._probes.forget_closed(self._tabs.all())
            await self._attendance.follow_clients()
            yield
        finally:
            self._lock.release()

    async def _look(self, view: View) -> Snapshot:
        tab = await self._attendance.tab()
        try:
            snapshot = await _examine(tab, lambda: self._settled_snapshot(tab, view))
        except TabyardError:
            if not tab.dialog:
                raise
            dialog, (title, _) = dialog_of(tab.dialog), await self._title_and_status(tab, busy=True)
            title_text, message = (
                json.dumps(text, ensure_ascii=False) for text in (title[:120], dialog.message)
            )
            tree = f"[document] {title_text}\n  [dialog] {message} type={dialog.type}, open until answered"
            snapshot = Snapshot(
                snapshot_id="", url=tab.url, title=title, tree=tree, dialog=dialog, settled_by="dialog"
            )
        tabs = self._attendance.listed()
        return snapshot.model_copy(update={"tabs": tabs}) if len(tabs) > 1 else snapshot

    async def _look_if_possible(self) -> Snapshot | None:
        with contextlib.suppress(TabyardError):
            return await self._look(View())
        return None

    async def _settled_snapshot(self, tab: Tab, view: View) -> Snapshot:
        began, quiet = time.monotonic(), True
        top = await self._probes.top(tab)
        while not (where := await top.call("where"))["parsed"]:
            if time.monotonic() - began > _PARSE_SECONDS:
                break
            await asyncio.sleep(POLL_SECONDS)
        if where["age"] < _YOUNG_PAGE_MS:  # It may still be drawing itself.
            await top.call("watch")
            quiet = await comes_to_rest(top) and where["parsed"]
            top.post("unwatch")
        waited = {"waited_ms": _milliseconds_since(began), "settled_by": "quiet" if quiet else "timeout"}
        return (await self._snapshots.take(tab, view)).model_copy(update=waited)

    async def _title_and_status(self, tab: Tab, *, busy: bool) -> tuple[str, int | None]:
        async def ask() -> tuple[str, int | None]:
            where = await (await self._probes.top(tab)).call("where")
            return where["title"], where["status"]

        with contextlib.suppress(TabyardError, TimeoutError):
            if not busy:
                return await asyncio.wait_for(_examine(tab, ask), _PARSE_SECONDS)
        return (await self._tabs.titles()).get(tab.id, "").encode(errors="replace").decode(), None

    async def _outcome(self, action: Action, call: _Call) -> Outcome:
        self._actions_run += 1
        action_id, began, failure = f"a{self._actions_run}", time.monotonic(), None
        for attempt in range(1 + action.retries):  # noqa: B007
            scene = await self._scene(action)
            try:
                async with asyncio.timeout(call.deadline - time.monotonic()):
                    await self._perform(action, action_id, scene, call)
                failure = None
            except TimeoutError:
                failure = WAIT_TIMEOUT(f"The actions took more than {CALL_SECONDS} s together.")
            except TabyardError as error:
                if self._tabs.connection.closed.is_set():
                    raise
                failure = error
            if not failure or scene.sent_input:
                break
        return Outcome(
            id=action_id,
            type=action.type,
            success=not failure,
            result=scene.result or (None if failure else {}),
            error=failure and failure.message.encode(errors="replace").decode(),
            code=failure and failure.kind.code,
            execution_time=_milliseconds_since(began),
            timestamp=_epoch_ms(),
            description=action.description,
            recovered=True if attempt and not failure else None,
            js_result=scene.result.get("result"),
        )

    async def _scene(self, action: Action) -> Scene:
        selector, around = getattr(action, "selector", None), self._around
        owner = self._refs.tab_of(selector) if selector and is_ref(selector) else None
        tab = await (self._attendance.switch(owner) if owner else self._attendance.tab())
        return Scene(
            tab,
            self._probes,
            self._refs,
            around.computer.keyboard,
            around.computer.pointer,
            self._vault,
            self._attendance.choosers,
            around.resolve_file,
            _ACTION_SECONDS if action.timeout is None else action.timeout / 1000,
        )

    async def _perform(self, action: Action, action_id: str, scene: Scene, call: _Call) -> None:
        if self._vault.guarded:
            check_action(action)
        match action:
            case actions.TakeSnapshot():
                scene.result |= (await self._look(action)).model_dump(by_alias=True, exclude_none=True)
            case actions.SwitchTab():
                tab = await self._attendance.switch(self._attendance.named(action.tab))
                scene.result |= {"tab": tab.id, "url": tab.url}
            case actions.Screenshot():
                data = await _examine(scene.tab, lambda: observing.picture(scene, action))
                shot = action.model_dump(include={"format", "full_page", "selector"})
                call.screenshots.append(
                    Picture(
                        action_id=action_id,
                        data=base64.b64encode(data).decode(),
                        timestamp=_epoch_ms(),
                        **shot,
                    )
                )
                scene.result |= {"format": action.format, "bytes": len(data)}
            case _:
                await self._perform_with_effects(action, scene, call)

    async def _perform_with_effects(self, action: Action, scene: Scene, call: _Call) -> None:
        tab, leaving = scene.tab, isinstance(action, actions.Navigate | actions.Back)
        only_pauses = isinstance(action, actions.Wait) and not (action.selector or action.text)
        if tab.dialog and not (leaving or only_pauses or isinstance(action, actions.AnswerDialog)):
            raise _dialog_open(tab)
        effects = Effects(self._tabs, tab, self._around.explain, leaving=leaving)
        seconds = scene.seconds if leaving and action.timeout else call.navigation_seconds
        chooser = scene.choosers.get(tab.id)
        self._gate.refusals.clear()
        try:
            with effects.watching():
                await steps.unless(effects.interrupted, _work(action, scene, effects, seconds))
            await self._gate.decided()
        except (Interrupted, DocumentGone, TabyardError) as error:
            interrupted = tab.dialog or tab.channel.closed
            if isinstance(error, TabyardError) and not (interrupted and effects.interrupted.is_set()):
                raise self._gate.refusals[0] if self._gate.refusals else error from None
            if not (scene.sent_input or only_pauses):
                raise _interruption(tab) from None
        finally:
            scene.result |= effects.report()
            call.status = effects.arrival.status if effects.arrival else call.status
            if (opened := scene.choosers.get(tab.id)) and opened is not chooser:
                scene.result["fileChooser"] = {"multiple": opened.multiple}
        if self._gate.refusals:
            raise self._gate.refusals[0]


def _work(action: Action, scene: Scene, effects: Effects, seconds: float) -> Coroutine[Any, Any, None]:
    match action:
        case actions.Navigate() | actions.Back():
            return steps.move(scene, effects, action, seconds)
        case actions.AnswerDialog():
            return steps.answer_dialog(scene, effects, action, seconds)
        case actions.Wait():
            return observing.wait(scene, action)
    return steps.operate(scene, effects, action, seconds)


async def _examine(tab: Tab, work: Callable[[], Coroutine[Any, Any, T]]) -> T:
    """Run work that only reads, again if the page navigates under it, and not past a dialog."""
    opened = asyncio.Event()
    with tab.channel.listening("Page.javascriptDialogOpening", lambda _: opened.set()):
        for _ in range(5):
            if tab.dialog or tab.channel.closed:
                break
            with contextlib.suppress(DocumentGone, Interrupted):
                return await steps.unless(opened, work())
            await asyncio.sleep(POLL_SECONDS)
    raise _interruption(tab)


def _interruption(tab: Tab) -> TabyardError:
    if tab.dialog:
        return _dialog_open(tab)
    if tab.channel.closed:
        return TAB_NOT_FOUND("The tab has closed.")
    return NAVIGATION_FAILED("The page navigated, or its tab crashed, before this could be done.")


def _dialog_open(tab: Tab) -> TabyardError:
    assert tab.dialog
    dialog = dialog_of(tab.dialog)
    return DIALOG_OPEN(
        f"A {dialog.type} dialog is open ({dialog.message[:200]!r}). Answer it with a dialog action."
    )


def _milliseconds_since(began: float) -> int:
    return round((time.monotonic() - began) * 1000)


def _epoch_ms() -> int:
    return round(time.time() * 1000)
