"""What a viewer is shown."""

from typing import Literal

from tabyard.core.spec import Message


class Frame(Message):
    number: int
    jpeg: bytes


class TabSight(Message):
    id: str
    url: str
    title: str


class Option(Message):
    label: str
    index: int
    group: str = ""
    disabled: bool = False
    selected: bool = False


class Question(Message):
    """Something that Chrome would ask in a window of its own, which no frame shows."""

    id: str
    kind: Literal["alert", "confirm", "prompt", "beforeunload", "select", "file", "auth"]
    site: str = ""
    message: str = ""
    default: str = ""
    options: tuple[Option, ...] = ()
    multiple: bool = False


class Scenery(Message):
    revision: int
    tabs: list[TabSight]
    page_id: str | None
    pinned: bool
    loading: bool
    question: Question | None


class Sight(Message):
    """Each part is there only if the viewer has not seen it yet."""

    asleep: bool
    scenery: Scenery | None = None
    frame: Frame | None = None
