"""Watches the field that a person is in, and stands in for its list, picker or suggestions.

Chrome draws those in windows of its own, which no screencast frame shows.
"""

import asyncio
import contextlib
from collections.abc import Callable

from tabyard.core.errors import CONFLICT, INVALID_REQUEST, TabyardError
from tabyard.core.tasks import Tasks
from tabyard.page.agent.probe import DocumentGone, script
from tabyard.page.keyboard import Keyboard
from tabyard.page.keys import parse_chord
from tabyard.page.tabs import Tab
from tabyard.page.view.events import Answer
from tabyard.page.view.focus import Focus, Focused, options_of
from tabyard.page.view.questions import Questions
from tabyard.page.view.updates import Option, TextField

_CLOSE = script(__package__, "scripts", "close_picker")
_ESCAPE = {"type": "rawKeyDown", "key": "Escape", "code": "Escape", "windowsVirtualKeyCode": 27}
_PAUSES = (0.1, 0.4, 1.0)
"""Between the looks after a gesture. A page may move the focus, or fetch suggestions, a little later."""


class Fields:
    def __init__(self, focus: Focus, questions: Questions, changed: Callable[[], None]) -> None:
        self._focus = focus
        self._questions = questions
        self._changed = changed
        self._tasks = Tasks()
        self._looking: dict[Tab, asyncio.Event] = {}
        self._tapped = False
        self._latest: tuple[Tab, TextField | None] | None = None

    def of(self, tab: Tab | None) -> TextField | None:
        return self._latest[1] if self._latest and self._latest[0] is tab else None

    def look(self, tab: Tab, *, tapped: bool = False) -> None:
        """A person's gesture has just ended there."""
        self._tapped = tapped
        if tab not in self._looking:
            self._looking[tab] = asyncio.Event()
            self._tasks.spawn(self._look_for_a_while(tab))
        self._looking[tab].set()

    async def enter(self, tab: Tab, suggestion: str) -> None:
        focused = await self._focus.find(tab)
        if not (focused.facts["textField"] or {}).get("suggestions"):
            raise CONFLICT("The field no longer has that suggestion.")
        await _set_value(focused, suggestion)
        self.look(tab)

    async def close(self) -> None:
        await self._tasks.cancel()

    async def _look_for_a_while(self, tab: Tab) -> None:
        gesture, pauses = self._looking[tab], list(_PAUSES)
        while gesture.is_set() or pauses:
            with contextlib.suppress(TimeoutError):
                await asyncio.wait_for(gesture.wait(), pauses.pop(0) if pauses else None)
                gesture.clear()
                pauses = list(_PAUSES)
            with contextlib.suppress(DocumentGone, TabyardError):
                if not (tab.dialog or tab.crashed):
                    await self._look(tab)
        del self._looking[tab]

    async def _look(self, tab: Tab) -> None:
        focused = await self._focus.find(tab, tapped=self._tapped)
        facts = focused.facts
        field = TextField(box=focused.box, **facts["textField"]) if facts["textField"] else None
        if (tab, field) != self._latest:
            self._latest = tab, field
            self._changed()
        if facts["isOpen"]:
            tab.channel.post("Input.dispatchKeyEvent", _ESCAPE)
            await focused.element.probe.run(_CLOSE, focused.element.id)
        if facts["options"]:
            self._ask_for_option(tab, focused)
        elif facts["picker"]:
            self._tapped = False
            self._questions.ask(
                tab,
                lambda answer: _set_value(focused, answer.text),
                kind="prompt",
                picker=facts["picker"],
                default=facts["value"],
                box=focused.box,
            )

    def _ask_for_option(self, tab: Tab, select: Focused) -> None:
        shown = [Option(**each) for each in select.facts["options"]]

        def labels(options: list[Option], index: int) -> list[str]:
            return [each.label for each in options if each.index == index and not each.disabled]

        async def choose(answer: Answer) -> None:
            wanted = labels(shown, answer.index)
            if not wanted or wanted != labels(await options_of(select.element), answer.index):
                raise CONFLICT("The page's list no longer has that option.")
            if key := await select.element.call("chooseNeighbour", answer.index):
                await Keyboard().press(tab, parse_chord([key]))
            elif key is None:
                await select.element.call("choose", [answer.index])

        self._questions.ask(tab, choose, kind="select", options=shown, box=select.box)


async def _set_value(focused: Focused, text: str) -> None:
    if not (await focused.element.call("condition")).get("enabled"):
        raise CONFLICT("The page has removed or disabled that field.")
    if problem := await focused.element.call("setPicked", text):
        raise INVALID_REQUEST(f"The field was not changed, since {problem}.")
