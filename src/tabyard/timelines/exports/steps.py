"""Turns a timeline's events into the steps of a script that does the same again."""

import re
from dataclasses import dataclass, field
from datetime import timedelta

from tabyard.core.timeline import DialogDetails, EventKind, EventLevel, InputDetails, TimelineEvent
from tabyard.page.logins.masking import MASK
from tabyard.page.timeline.buffer import Tier
from tabyard.timelines.causes import began, is_action, is_page_request, is_redirect, with_causes
from tabyard.timelines.exports.calls import Call, Secret, Step, Variable, call
from tabyard.timelines.exports.inputs import repeating
from tabyard.timelines.exports.locators import glob, locator, origin_of
from tabyard.timelines.problems import is_error

_MAX_NOTES_EACH = 3
_AT_ONCE = timedelta(seconds=1)
_CUT_AT = 2000
_WEB = ("http://", "https://", "data:")


@dataclass
class _Tab:
    variable: str
    is_popup: bool = False
    visited: list[str] = field(default_factory=list)
    arrival: Step | None = None
    """Waits for where the page went by itself after the tab's last action."""


class Script:
    def __init__(self, events: list[TimelineEvent]) -> None:
        self.steps: list[Step] = []
        self.secrets: dict[str, tuple[str, str]] = {}
        """Each environment variable, with the page and the field that it is for."""
        self._tabs: dict[str | None, _Tab] = {}
        self._openers: dict[str | None, Step] = {}
        self._by_event: dict[str, Step] = {}
        self._last_input: TimelineEvent | None = None
        self._told: set[str] = set()
        ordered = list(with_causes(events))
        self._first_requests = {
            cause.id: event for event, cause in reversed(ordered) if cause and is_page_request(event)
        }
        for event, cause in ordered:
            self._take(event, cause)

    def _take(self, event: TimelineEvent, cause: TimelineEvent | None) -> None:
        step = self._by_event.get(cause.id) if cause else None
        if event.input:
            self._input(event, event.input)
        elif event.kind is EventKind.NAVIGATION and not event.source and (event.url or "").startswith(_WEB):
            self._navigation(event, event.url or "", cause)
        elif event.kind is EventKind.TAB and event.type == "opened" and step:
            self._openers[event.tab_id] = step
        elif event.kind is EventKind.TAB and event.type == "closed":
            self._closing(event)
        elif event.kind is EventKind.DROPPED and event.type in (Tier.ACTIONS, Tier.PAGES):
            self._note(f"Steps may be missing here. {event.text}")
        elif event.dialog and self._by_event:
            (step or next(reversed(self._by_event.values()))).answers.append(
                self._answer(event, event.dialog)
            )
        elif step and cause and event.request and _is_change_asked_by(event, cause):
            step.response = call(self._tab(cause).variable, "expect_response", glob(event.request.url))
        if step and is_error(event) and len(step.notes) < _MAX_NOTES_EACH and event.text not in self._told:
            self._told.add(event.text)
            step.notes.append(f"Then: {event.text}")

    def _input(self, event: TimelineEvent, given: InputDetails) -> None:
        tab, target = self._tab(event), event.target
        if not (tab.visited or tab.is_popup) and event.page_url and event.page_url.startswith(_WEB):
            self.steps.append(Step(self._goto(tab, event, event.page_url)))
            tab.visited.append(event.page_url)
        element = locator(tab.variable, target)
        last = self.steps[-1].call if self.steps else None
        if element and given.type == "upload" and last == call(element, "click"):
            self.steps.pop()  # It only opened the chooser.
        if element and given.type == "scroll":
            self.steps.append(Step(call(element, "hover")))
        typed = (MASK if given.secret else given.value or "") if given.type == "type" else ""
        text = self._text(typed, event, (target.name or target.selector) if target else None)
        before, self._last_input = self._last_input, event
        if element and (option := _option_clicked_twice(event, before)):
            self._add(
                tab, event, call(call(element, "get_by_role", "option", name=option, exact=True), "dblclick")
            )
            return
        if not (action := repeating(tab.variable, given, target, text)):
            self._note(f"Not repeated, since too little of it is known: {event.text}")
            return
        self._add(tab, event, action)
        if len(typed) >= _CUT_AT:
            self._note("The timeline kept only the start of that text.")

    def _navigation(self, event: TimelineEvent, url: str, cause: TimelineEvent | None) -> None:
        if event.type == "restored" and event.tab_id not in self._tabs:  # After a hibernation.
            for known in [each for each in self._tabs.values() if each.visited[-1:] == [url]][:1]:
                self._tabs[event.tab_id] = known
        tab = self._tab(event)
        if event.level is not EventLevel.INFO:
            self._note(f"{'Not repeated' if is_action(event) else 'Then'}: {event.text}")
            return
        # Chrome does not say who went back. A click that led nowhere else is taken to have done it.
        is_back = event.type == "history" and (tab.arrival or not _is_just_after(event, cause, "click"))
        if is_back and tab.visited[-2:-1] == [url]:
            self._add(tab, event, call(tab.variable, "go_back", wait_until="commit"))
            del tab.visited[-2:]
        elif is_action(event) and event.type == "reload" and tab.visited:
            self._add(tab, event, call(tab.variable, "reload"))
        elif is_action(event) or is_back or not (tab.visited or tab.is_popup):
            first = self._first_requests.get(event.id)
            asked = first.request.url if first and first.request and is_redirect(first) else url
            self._add(tab, event, self._goto(tab, event, asked))
        elif (
            tab.arrival
            or event.type not in ("same_document", "restored")
            or [glob(url)] != [*map(glob, tab.visited[-1:])]
        ):
            if not tab.arrival:
                tab.arrival = Step(None)
                self.steps.append(tab.arrival)
            tab.arrival.call = call(tab.variable, "wait_for_url", glob(url))
        if tab.visited[-1:] != [url]:
            tab.visited.append(url)

    def _closing(self, event: TimelineEvent) -> None:
        """A popup may have had more to do, such as to tell its opener. Other tabs can stay open."""
        if (tab := self._tabs.get(event.tab_id)) and tab.is_popup:
            if tab.arrival:
                tab.arrival.call = None  # It may be gone before the script looks.
            self.steps.append(Step(Call(None, "close_popup", (Variable(tab.variable),))))

    def _tab(self, event: TimelineEvent) -> _Tab:
        if event.tab_id not in self._tabs:
            tab = _Tab(f"page{len(self._tabs) + 1}" if self._tabs else "page")
            opener = self._openers.get(event.tab_id)
            if opener and not opener.opens and event.type not in ("goto", "restored"):
                opener.opens, tab.is_popup = tab.variable, True
            elif self._tabs:
                self.steps.append(Step(call("context", "new_page"), result=tab.variable))
            self._tabs[event.tab_id] = tab
        return self._tabs[event.tab_id]

    def _goto(self, tab: _Tab, event: TimelineEvent, url: str) -> Call:
        if MASK in url:
            self._note(f"This address holds a secret: {url}")
        return call(tab.variable, "goto", self._text(url, event, "url"))

    def _add(self, tab: _Tab, event: TimelineEvent, action: Call) -> None:
        tab.arrival = None
        self._by_event[event.id] = Step(action)
        self.steps.append(self._by_event[event.id])

    def _note(self, text: str) -> None:
        self.steps.append(Step(None, notes=[text]))

    def _answer(self, event: TimelineEvent, dialog: DialogDetails) -> str | bool | Secret:
        return (
            dialog.accepted is not False
            if dialog.value is None
            else self._text(dialog.value, event, "prompt")
        )

    def _text(self, text: str, event: TimelineEvent, name: str | None) -> str | Secret:
        """The text itself, or a placeholder if any of it is masked."""
        if MASK not in text:
            return text
        first = "_".join(["SECRET", *re.findall("[A-Z0-9]+", (name or "").upper())])[:40]
        owner = (glob(event.page_url or "").partition("?")[0], (name or "") if text == MASK else text)
        variable, number = first, 1
        while self.secrets.setdefault(variable, owner) != owner:
            number += 1
            variable = f"{first}_{number}"
        return Secret(variable)


def _is_just_after(event: TimelineEvent, cause: TimelineEvent | None, *input_types: str) -> bool:
    return bool(
        cause
        and cause.input
        and cause.input.type in input_types
        and cause.tab_id == event.tab_id
        and began(event) - cause.time < _AT_ONCE
    )


def _option_clicked_twice(event: TimelineEvent, before: TimelineEvent | None) -> str | None:
    """In a list box, a double click is noted as a choice and then a click on the box."""
    is_click = event.input and event.input.type == "click" and event.target and event.target.role == "listbox"
    if (
        is_click
        and before
        and before.input
        and before.target == event.target
        and _is_just_after(event, before, "select")
    ):
        return next(iter(before.input.values or ()), None)
    return None


def _is_change_asked_by(event: TimelineEvent, cause: TimelineEvent) -> bool:
    """Whether the action had its own site change something, which the next step may depend on."""
    request = event.request
    return bool(
        request
        and request.status
        and request.method not in ("GET", "OPTIONS")
        and request.type in ("Fetch", "XHR")
        and event.source != "worker"
        and origin_of(request.url) == origin_of(cause.url or cause.page_url)
        and _is_just_after(event, cause, "click", "press", "select", "check", "upload")
    )
