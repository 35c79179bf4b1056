"""The tools that the model is offered. They are flat and few, so that small models can use them too."""

from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field

Actions = list[dict[str, Any]]


class Move(BaseModel):
    """A subclass's docstring is the tool's description, which the model reads."""

    model_config = ConfigDict(use_attribute_docstrings=True, coerce_numbers_to_str=True)

    def summary(self) -> str:
        raise NotImplementedError


class PageAction(Move):
    def actions(self) -> Actions:
        return [{"type": type(self).__name__.lower(), **self.model_dump()}]


class OnElement(PageAction):
    ref: str = Field(pattern=r"^@?e[0-9]{1,9}$")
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

    def summary(self) -> str:
        return f"Click {self.selector}"


class Hover(OnElement):
    """Move the pointer over an element."""

    def summary(self) -> str:
        return f"Hover over {self.selector}"


class Type(OnElement):
    """Replace the text in a field."""

    text: str
    submit: bool = False
    """Press Enter afterwards."""

    def actions(self) -> Actions:
        typing = {"type": "type", "selector": self.selector, "text": self.text, "clear": True}
        return [typing, {"type": "press", "key": "Enter"}] if self.submit else [typing]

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

    def summary(self) -> str:
        return f"Press {self.key}"


class Scroll(PageAction):
    """Scroll the page by a screen."""

    direction: Literal["up", "down"] = "down"

    def actions(self) -> Actions:
        return [{"type": "scroll", "direction": self.direction, "distance": 700}]

    def summary(self) -> str:
        return f"Scroll {self.direction}"


class Back(PageAction):
    """Go back to the page before."""

    def summary(self) -> str:
        return "Go back"


class Wait(PageAction):
    """Wait for the page to change."""

    seconds: int = Field(2, ge=1, le=30)

    def actions(self) -> Actions:
        return [{"type": "wait", "duration": self.seconds * 1000}]

    def summary(self) -> str:
        return f"Wait {self.seconds} s"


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
    """End the task, once it is done, with the answer for the user."""

    result: Any = Field(json_schema_extra={"type": "string"})

    def summary(self) -> str:
        return "Finish"


class GiveUp(Move):
    """End the task because it cannot be done."""

    reason: str

    def summary(self) -> str:
        return f"Give up: {self.reason}"


_ON_THE_PAGE = (Navigate, Click, Type, Select, Press, Hover, Scroll, Back, Wait, Dialog, Tab, Snapshot, Read)
MOVES: dict[str, type[Move]] = {
    **{move.__name__.lower(): move for move in (*_ON_THE_PAGE, Handoff, Finish)},
    "give_up": GiveUp,
}
