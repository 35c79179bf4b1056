"""Runs an agent's calls on one browser, one at a time."""

import asyncio
import base64
import contextlib
import json
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Collection, Coroutine, Mapping
from dataclasses import dataclass
from typing import Any, TypeVar
from weakref import WeakKeyDictionary

from tabyard.core import actions
from tabyard.core.actions import Action, View
from tabyard.core.errors import CONFLICT, TabyardError
from tabyard.core.spec import Dimensions
from tabyard.page.agent import observing, pictures, steps
from tabyard.page.agent.action_context import ActionContext
from tabyard.page.agent.address_checker import AddressChecker
from tabyard.page.agent.agent_tabs import AgentTabs, DialogKeeper
from tabyard.page.agent.effects import Effects, WatchTroubles, dialog_of
from tabyard.page.agent.probe import DocumentGone, Probes
from tabyard.page.agent.progress import Attempt, Progress, epoch_ms, milliseconds_since
from tabyard.page.agent.reading import PageRead, read_tab
from tabyard.page.agent.refs import POLL_SECONDS, RefCount, Refs
from tabyard.page.agent.refusals import DIALOG_OPEN, PAGE_UNRESPONSIVE, TAB_NOT_FOUND, WAIT_TIMEOUT
from tabyard.page.agent.replies import Acted, CapturedState, Download, Outcome, Picture, Snapshot
from tabyard.page.agent.settling import comes_to_rest
from tabyard.page.agent.snapshots import Snapshots
from tabyard.page.agent.tables import read_table
from tabyard.page.agent.targets import Targets
from tabyard.page.computer import Computer
from tabyard.page.content.models import Format
from tabyard.page.content.reading import ReadDownload
from tabyard.page.input import Interrupted
from tabyard.page.logins.rules import check_action, check_selectors
from tabyard.page.navigation import NAVIGATION_FAILED, Explain
from tabyard.page.tabs import Tab, Tabs

T = TypeVar("T")
CALL_SECONDS = 120
_ACTION_SECONDS = 10
_DOWNLOAD_SECONDS = 3
_PARSE_SECONDS = 3
_YOUNG_PAGE_MS = 1000


@dataclass(frozen=True)
class DriverContext:
    """What the driver needs of the browser around the pages."""

    computer: Computer
    dialogs: DialogKeeper
    ref_count: RefCount
    check_address: Callable[[str, bool], Awaitable[None]]
    """Takes a URL, and whether robots.txt counts."""
    explain: Explain
    resolve_file: Callable[[str], str]
    watch_troubles: WatchTroubles
    resize: Callable[[Tab, Dimensions], Awaitable[None]]
    read_download: ReadDownload
    report_downloads: Callable[[float, bool], Awaitable[list[Download]]]
    """Takes how long to wait for them, and whether one is about to begin."""
    expecting_challenges: Callable[[bool], contextlib.AbstractAsyncContextManager[None]]
    """Takes whether to hear only those to pages, and not those to a script's calls."""


@dataclass(frozen=True)
class _Call:
    progress: Progress
    navigation_seconds: float
    deadline: float


class Driver:
    def __init__(self, tabs: Tabs, context: DriverContext) -> None:
        self._tabs = tabs
        self._context = context
        self._vault = context.computer.vault
        self._probes = Probes()
        self._refs = Refs(context.ref_count)
        self._targets = Targets(self._probes, self._refs, lambda text: self._vault.concealer.finds(text))
        self._snapshots = Snapshots(self._probes, self._refs, self._targets, lambda: self._vault.passwords)
        self._agent_tabs = AgentTabs(tabs, context.dialogs)
        self._addresses = AddressChecker(tabs)
        self._lock = asyncio.Lock()
        self._actions_run = 0
        self._scales = WeakKeyDictionary[Tab, float]()
        """That of each tab's latest screenshot of its viewport, in whose pixels a point is given."""

    def keep_dialogs_open(self, seconds: float) -> None:
        self._agent_tabs.extend(seconds and seconds + CALL_SECONDS)

    async def look(self, view: View) -> Snapshot:
        if self._vault.guarded:
            check_selectors([view.within])
        async with self._exclusively():
            return await self._look(view)

    async def read(self, formats: Collection[Format], selectors: Mapping[str, str]) -> PageRead:
        if self._vault.guarded:
            check_selectors(selectors.values())
        async with self._exclusively():
            tab = await self._agent_tabs.tab()
            return await _examine(
                tab, lambda: read_tab(tab, self._probes, formats, selectors, self._context.read_download)
            )

    async def act(
        self,
        progress: Progress,
        *,
        continue_on_error: bool,
        navigation_seconds: float,
        respect_robots: bool,
        look_on_error: bool,
    ) -> Acted:
        async with self._exclusively():
            call = _Call(progress, navigation_seconds, time.monotonic() + CALL_SECONDS)
            async with (
                self._context.expecting_challenges(
                    all(isinstance(each, actions.Navigate) for each in progress.asked)
                ),
                self._addresses.checking(lambda url: self._context.check_address(url, respect_robots)),
            ):
                for number, action in enumerate(progress.asked, 1):
                    progress.outcomes.append(outcome := await self._outcome(action, call))
                    goes_on = outcome.success or continue_on_error or action.continue_on_error
                    progress.current, progress.is_over = None, number == len(progress.asked) or not goes_on
                    if action.capture_after and (state := await self._look_if_possible()):
                        progress.captured.append(CapturedState(action_id=outcome.id, snapshot=state))
                    if not goes_on:
                        break
            codes = {outcome.code for outcome in progress.outcomes if not outcome.success}
            busy = PAGE_UNRESPONSIVE.code in codes
            with self._snapshots.unasked():
                snapshot = await self._look_if_possible() if codes and look_on_error and not busy else None
            tab = await self._agent_tabs.tab()
            title, status = await self._title_and_status(tab, busy=busy)
            progress.status = status or progress.status
            return progress.acted(tab.url, title, snapshot)

    @contextlib.asynccontextmanager
    async def _exclusively(self) -> AsyncIterator[None]:
        try:
            async with asyncio.timeout(CALL_SECONDS):
                await self._lock.acquire()
        except TimeoutError:
            raise CONFLICT("An earlier call on this session is still running.") from None
        try:
            self._probes.forget_closed(self._tabs.all())
            await self._agent_tabs.follow_clients()
            yield
        finally:
            self._lock.release()

    async def _look(self, view: View) -> Snapshot:
        tab = await self._agent_tabs.tab()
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
        tabs = self._agent_tabs.listed()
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
            quiet = await comes_to_rest(self._probes, top) and where["parsed"]
        waited = {"waited_ms": milliseconds_since(began), "settled_by": "quiet" if quiet else "timeout"}
        return (await self._snapshots.take(top, view)).model_copy(update=waited)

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
        attempt = call.progress.current = Attempt(f"a{self._actions_run}", action)
        failure = None
        for tries in range(1 + action.retries):  # noqa: B007
            context = attempt.context = await self._action_context(action)
            call.progress.check()
            call.progress.tab = context.tab
            try:
                async with asyncio.timeout(call.deadline - time.monotonic()):
                    await self._perform(action, attempt.id, context, call)
                failure = None
            except TimeoutError:
                failure = WAIT_TIMEOUT(f"The actions took more than {CALL_SECONDS} s together.")
            except TabyardError as error:
                if self._tabs.connection.closed.is_set():
                    raise
                failure = error
            if not failure or context.sent_input:
                break
        if downloads := await self._context.report_downloads(_DOWNLOAD_SECONDS, "isFile" in context.result):
            context.result["downloadedFiles"] = [each.model_dump(exclude_none=True) for each in downloads]
        attempt.candidates = await context.candidates(failure) if failure else []
        return attempt.outcome(failure, recovered=bool(tries and not failure))

    async def _action_context(self, action: Action) -> ActionContext:
        selector, around = getattr(action, "selector", None), self._context
        ref = selector.within if isinstance(selector, actions.Target) else selector
        owner = self._refs.tab_of(ref) if isinstance(ref, str) else None
        tab = await (self._agent_tabs.switch(owner) if owner else self._agent_tabs.tab())
        return ActionContext(
            tab,
            self._probes,
            self._targets,
            around.computer.keyboard,
            around.computer.pointer,
            self._vault,
            self._agent_tabs.choosers,
            around.resolve_file,
            around.resize,
            _ACTION_SECONDS if action.timeout is None else action.timeout / 1000,
            wants_field=action.type in ("fill", "type", "select", "readValue"),
        )

    async def _perform(self, action: Action, action_id: str, context: ActionContext, call: _Call) -> None:
        if self._vault.guarded:
            check_action(action)
        match action:
            case actions.TakeSnapshot():
                context.result |= (await self._look(action)).model_dump(by_alias=True, exclude_none=True)
            case actions.ReadValue():
                await _examine(context.tab, lambda: observing.read_value(context, action))
            case actions.ReadTable():
                await _examine(context.tab, lambda: read_table(context, action))
            case actions.SwitchTab():
                tab = await self._agent_tabs.switch(self._agent_tabs.named(action.tab))
                context.result |= {"tab": tab.id, "url": tab.url}
            case actions.ListTabs():
                context.result["tabs"] = await self._agent_tabs.with_titles()
            case actions.CloseTab():
                closing = self._agent_tabs.named(action.tab) if action.tab else context.tab
                context.sent_input = True
                tab = await self._agent_tabs.close(closing)
                context.result |= {"closed": closing.id, "tab": tab.id, "url": tab.url}
            case actions.Screenshot():
                call.progress.screenshots.append(await self._photograph(action, action_id, context))
            case _:
                aimed = pictures.in_css_pixels(action, self._scales.get(context.tab, 1))
                if isinstance(action, actions.Resize):
                    self._scales.clear()
                await self._perform_with_effects(aimed, context, call)

    async def _photograph(
        self, action: actions.Screenshot, action_id: str, context: ActionContext
    ) -> Picture:
        shot = await _examine(context.tab, lambda: observing.picture(context, action, self._snapshots))
        if not (action.selector or action.full_page):
            self._scales[context.tab] = shot.scale
        context.result |= {"format": action.format, "bytes": len(shot.data)}
        return Picture(
            action_id=action_id,
            data=base64.b64encode(shot.data).decode(),
            timestamp=epoch_ms(),
            width=shot.width,
            height=shot.height,
            scale=shot.scale,
            selector=str(action.selector) if action.selector else None,
            **action.model_dump(include={"format", "full_page"}),
        )

    async def _perform_with_effects(self, action: Action, context: ActionContext, call: _Call) -> None:
        tab, leaving = context.tab, isinstance(action, steps.Move)
        only_pauses = isinstance(action, actions.Wait) and not (action.selector or action.text)
        if tab.dialog and not (leaving or only_pauses or isinstance(action, actions.AnswerDialog)):
            raise _dialog_open(tab)
        effects = Effects(
            self._tabs,
            tab,
            self._probes,
            self._context.explain,
            self._context.watch_troubles,
            leaving=leaving,
        )
        seconds = context.seconds if leaving and action.timeout else call.navigation_seconds
        chooser = context.choosers.get(tab.id)
        self._addresses.refusals.clear()
        try:
            with effects.watching():
                await steps.unless(effects.interrupted, _work(action, context, effects, seconds))
            await self._addresses.decided()
        except (Interrupted, DocumentGone, TabyardError) as error:
            interrupted = tab.dialog or tab.channel.closed
            if isinstance(error, TabyardError) and not (interrupted and effects.interrupted.is_set()):
                raise self._addresses.refusals[0] if self._addresses.refusals else error from None
            if not (context.sent_input or only_pauses):
                raise _interruption(tab) from None
        finally:
            report = effects.report()
            if "warning" in report and "warning" in context.result:
                report["warning"] = f"{context.result['warning']} {report['warning']}"
            context.result |= report
            call.progress.status = effects.arrival.status if effects.arrival else call.progress.status
            if (opened := context.choosers.get(tab.id)) and opened is not chooser:
                context.result["fileChooser"] = {"multiple": opened.multiple}
        if self._addresses.refusals:
            raise self._addresses.refusals[0]


def _work(
    action: Action, context: ActionContext, effects: Effects, seconds: float
) -> Coroutine[Any, Any, None]:
    match action:
        case actions.Navigate() | actions.Back() | actions.Forward() | actions.Reload():
            return steps.move(context, effects, action, seconds)
        case actions.AnswerDialog():
            return steps.answer_dialog(context, effects, action, seconds)
        case actions.Wait():
            return observing.wait(context, action)
    return steps.operate(context, effects, action, seconds)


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
