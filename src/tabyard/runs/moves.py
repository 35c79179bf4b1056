"""Defines the tools that the model is offered. They are flat and few, so that small models can use them."""

import re
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field
from pydantic.alias_generators import to_snake

from tabyard.core.actions import Modifiers

Actions = list[dict[str, Any]]
_REF = r"^@?e[0-9]{1,9}$"


class Move(BaseModel):
    """A subclass's docstring is the tool's description, which the model reads."""

    model_config = ConfigDict(use_attribute_docstrings=True, coerce_numbers_to_str=True)

    def summary(self) -> str:
        raise NotImplementedError


class PageAction(Move):
    def actions(self) -> Actions:
        return [{"type": type(self).__name__.lower(), **self.model_dump()}]


class OnElement(PageAction):
    ref: str = Field(pattern=_REF)
    """From the latest snapshot, like @e3."""

    @property
    def selector(self) -> str:
        return "@" + self.ref.removeprefix("@")

    def actions(self) -> Actions:
        arguments = self.model_dump(exclude={"ref"})
        return [{"type": type(self).__name__.lower(), "selector": self.selector, **arguments}]


class Navigate(PageAction):
    """Open an http or https address."""

    url: str

    def summary(self) -> str:
        return f"Open {self.url}"


class Click(OnElement):
    """Click an element."""

    button: Literal["left", "right"] = "left"
    double: bool = False
    modifiers: Modifiers = []

    def actions(self) -> Actions:
        how = {"button": self.button, "click_count": 1 + self.double, "modifiers": self.modifiers}
        return [{"type": "click", "selector": self.selector, **how}]

    def summary(self) -> str:
        verb = "Right-click" if self.button == "right" else "Double-click" if self.double else "Click"
        return f"{'+'.join([*self.modifiers, verb])} {self.selector}"


class ClickText(PageAction):
    """Click what shows these words, if it has no ref."""

    text: str

    def actions(self) -> Actions:
        return [{"type": "click", "text": self.text}]

    def summary(self) -> str:
        return f'Click "{self.text}"'


class Drag(OnElement):
    """Drag an element onto another."""

    to: str
    """A ref, or the words that the other shows."""

    def actions(self) -> Actions:
        return [{"type": "drag", "selector": self.selector, "to": _target(self.to)}]

    def summary(self) -> str:
        return f"Drag {self.selector} to {self.to}"


class Hover(OnElement):
    """Move the pointer over an element."""

    def summary(self) -> str:
        return f"Hover over {self.selector}"


class Fill(OnElement):
    """Replace all the text of a field or an editor, or set a slider."""

    text: str
    submit: bool = False
    """Press Enter afterwards."""

    def actions(self) -> Actions:
        return [self._entering(), {"type": "press", "key": "Enter"}] if self.submit else [self._entering()]

    def _entering(self) -> dict[str, Any]:
        return {"type": "fill", "selector": self.selector, "text": self.text}

    def summary(self) -> str:
        return f"Fill {self.selector}: {self.text}"


class Type(Fill):
    """Like fill, but key by key, for a field that suggests as you type or has a box for each digit."""

    def _entering(self) -> dict[str, Any]:
        return super()._entering() | {"type": "type", "clear": True}

    def summary(self) -> str:
        return f"Type into {self.selector}: {self.text}"


class Select(OnElement):
    """Choose an option of a drop-down list."""

    value: str

    def summary(self) -> str:
        return f"Choose in {self.selector}: {self.value}"


class Press(PageAction):
    """Press a key, such as Enter, Escape or ArrowDown."""

    key: str
    modifiers: Modifiers = []

    def summary(self) -> str:
        return f"Press {'+'.join([*self.modifiers, self.key])}"


class Scroll(PageAction):
    """Scroll the page by a screen."""

    direction: Literal["up", "down", "left", "right"] = "down"
    ref: str | None = None
    """Scroll the list or panel that holds this element instead."""

    def actions(self) -> Actions:
        within = _target(self.ref) if self.ref else None
        return [{"type": "scroll", "direction": self.direction, "distance": 700, "selector": within}]

    def summary(self) -> str:
        return f"Scroll {self.direction}"


class Back(PageAction):
    """Go back to the page before."""

    def summary(self) -> str:
        return "Go back"


class Forward(PageAction):
    """Go forward again."""

    def summary(self) -> str:
        return "Go forward"


class Reload(PageAction):
    """Load the page again."""

    def summary(self) -> str:
        return "Reload the page"


class Wait(PageAction):
    """Wait for the page to change."""

    seconds: int = Field(2, ge=1, le=30)
    text: str | None = None
    """Wait until the page shows these words instead, for up to 30 seconds."""

    def actions(self) -> Actions:
        until = {"text": self.text, "timeout": 30_000} if self.text else {"duration": self.seconds * 1000}
        return [{"type": "wait", **until}]

    def summary(self) -> str:
        return f'Wait for "{self.text}"' if self.text else f"Wait {self.seconds} s"


class Dialog(PageAction):
    """Answer an open alert, confirm or prompt."""

    accept: bool = True
    text: str | None = None

    def summary(self) -> str:
        return "Accept the dialog" if self.accept else "Dismiss the dialog"


class Tab(PageAction):
    """Switch to another tab."""

    tab: str
    """A tab's ID, or "newest"."""

    def summary(self) -> str:
        return f"Switch to tab {self.tab}"


class CloseTab(PageAction):
    """Close the current tab."""

    def actions(self) -> Actions:
        return [{"type": "closeTab"}]

    def summary(self) -> str:
        return "Close the tab"


class Reading(PageAction):
    """It is answered with what it read, and no snapshot."""


class ReadValue(OnElement, Reading):
    """Read the whole text of a field or an editor."""

    def actions(self) -> Actions:
        return [{"type": "readValue", "selector": self.selector}]

    def summary(self) -> str:
        return f"Read {self.selector}"


class ReadTable(Reading):
    """Read the rows of a table or a grid, even those that are out of view."""

    inside: str
    """A ref in it, or words that it shows, such as a column's heading."""
    start_row: int = Field(1, ge=1)
    max_rows: int = Field(50, ge=1, le=200)

    def actions(self) -> Actions:
        rows = self.model_dump(exclude={"inside"})
        return [{"type": "readTable", "selector": _target(self.inside), **rows}]

    def summary(self) -> str:
        return f"Read the table with {self.inside}"


class Snapshot(Move):
    """Look at the page again, or at a part that the last snapshot left out."""

    query: str | None = None
    """Only the elements that hold these words."""
    cursor: str | None = None
    """Go on from a truncated snapshot."""

    def summary(self) -> str:
        return f"Look for {self.query}" if self.query else "Look at the page"


class Read(Move):
    """Read the page's text and links as Markdown, a part at a time."""

    offset: int = Field(0, ge=0)

    def summary(self) -> str:
        return "Read the page"


class Handoff(Move):
    """Ask a person to take over for what you cannot do, such as a CAPTCHA, and wait until they are done."""

    reason: str = Field(min_length=1, max_length=500)
    """What the person should do."""

    def summary(self) -> str:
        return f"Ask a person: {self.reason}"


class Finish(Move):
    """End the task with the answer for the user."""

    # The model is asked for both. One that leaves out `done` has still chosen this over give_up.
    model_config = ConfigDict(json_schema_extra={"required": ["done", "result"]})

    done: bool = Field(default_factory=lambda: True)
    """True only if you did all that the task asks."""
    result: Any = Field(json_schema_extra={"type": "string"})

    def summary(self) -> str:
        return "Finish"


class GiveUp(Move):
    """End the task because it cannot be done."""

    reason: str

    def summary(self) -> str:
        return f"Give up: {self.reason}"


def _target(ref_or_words: str) -> str | dict[str, str]:
    if re.fullmatch(_REF, ref_or_words):
        return "@" + ref_or_words.removeprefix("@")
    return {"text": ref_or_words}


MOVES: dict[str, type[Move]] = {
    to_snake(move.__name__): move
    for moves in (
        (Navigate, Back, Forward, Reload, Tab, CloseTab),
        (Click, ClickText, Fill, Type, Select, Press, Hover, Drag, Scroll, Wait, Dialog),
        (Snapshot, Read, ReadTable, ReadValue),
        (Handoff, Finish, GiveUp),
    )
    for move in moves
}
