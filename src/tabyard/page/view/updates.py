"""The updates that a viewer is sent: frames, and the state of tabs and questions."""

from typing import Literal

from tabyard.core.spec import Message
from tabyard.page.agent.replies import Download

Box = tuple[float, float, float, float]
"""Left, top, right and bottom, as fractions of the picture's width and height."""


class Frame(Message):
    number: int
    jpeg: bytes


class TabState(Message):
    id: str
    url: str
    title: str


class Option(Message):
    label: str
    index: int
    group: str = ""
    disabled: bool = False
    selected: bool = False


class Picker(Message):
    """The attributes of a field for a date, a time or a colour."""

    type: str
    min: str = ""
    max: str = ""
    step: str = ""
    required: bool = False


class Question(Message):
    """Something that Chrome would ask in a window of its own, which no frame shows."""

    id: str
    kind: Literal["alert", "confirm", "prompt", "beforeunload", "select", "file", "auth"]
    site: str = ""
    message: str = ""
    default: str = ""
    options: tuple[Option, ...] = ()
    multiple: bool = False
    folder: bool = False
    accept_types: str = ""
    picker: Picker | None = None
    """It makes a `prompt` one for such a value. A gateway that does not know it asks for the text."""
    box: Box | None = None
    """Where the field is."""


class Suggested(Message):
    value: str
    label: str = ""


class TextField(Message):
    """The element with the focus, if it takes text."""

    box: Box
    input_mode: str
    suggestions: tuple[Suggested, ...] = ()


class Copied(Message):
    """What a person's key or click last put on the browser's clipboard."""

    id: str
    text: str = ""
    withheld: Literal["credential", "length"] | None = None


class ViewState(Message):
    revision: int
    tabs: list[TabState]
    page_id: str | None
    pinned: bool
    loading: bool
    question: Question | None
    crashed: bool = False
    # Only an interactive viewer gets these.
    field: TextField | None = None
    copied: Copied | None = None
    downloads: tuple[Download, ...] = ()


class ViewUpdate(Message):
    """Each part is there only if the viewer has not seen it yet."""

    asleep: bool
    state: ViewState | None = None
    frame: Frame | None = None
