"""The events of a session's timeline, as they are stored and as the API answers them."""

from contextvars import ContextVar
from datetime import datetime
from enum import StrEnum
from typing import Literal

from pydantic import BaseModel, ConfigDict
from pydantic.alias_generators import to_camel


class EventKind(StrEnum):
    NAVIGATION = "navigation"
    TAB = "tab"
    INPUT = "input"
    TOOL = "tool"
    CONSOLE = "console"
    EXCEPTION = "exception"
    REQUEST = "request"
    DIALOG = "dialog"
    DOWNLOAD = "download"
    CRASH = "crash"
    LIMIT = "limit"
    SESSION = "session"
    DROPPED = "dropped"


class EventLevel(StrEnum):
    DEBUG = "debug"
    INFO = "info"
    WARNING = "warning"
    ERROR = "error"

    @property
    def rank(self) -> int:
        return list(EventLevel).index(self)


class Actor(StrEnum):
    CDP = "cdp"  # A client such as Playwright or Puppeteer.
    TOOLS = "tools"
    COMPUTER = "computer"
    RUN = "run"
    PERSON = "person"
    AUTOFILL = "autofill"


TOOL_CALLER: ContextVar[Actor] = ContextVar("tool_caller", default=Actor.TOOLS)
"""Who is calling the tools in this task. A run sets it."""


class _Part(BaseModel):
    model_config = ConfigDict(
        alias_generator=to_camel,
        validate_by_name=True,
        serialize_by_alias=True,
        use_attribute_docstrings=True,
        hide_input_in_errors=True,
        frozen=True,
    )


class EventTarget(_Part):
    """The element that input went to."""

    role: str | None = None
    name: str | None = None
    tag: str | None = None
    selector: str | None = None
    """CSS that finds it alone, within its frame."""
    nth: int | None = None
    """Its place among the elements of the same role and name, from 0, if there are several."""
    frames: list[str] | None = None
    """CSS for each frame on the way to it, outermost first."""


class InputDetails(_Part):
    type: Literal["click", "type", "press", "select", "check", "upload", "scroll", "drag"]
    value: str | None = None
    """What the field held afterwards, or the key that was pressed. A secret is left out."""
    values: list[str] | None = None
    """The options that were chosen, or the names of the files."""
    secret: bool | None = None
    checked: bool | None = None
    button: str | None = None
    click_count: int | None = None
    modifiers: list[str] | None = None
    x: float | None = None
    """With `y`, where in its frame's viewport the pointer went down, or how far a scroll went."""
    y: float | None = None
    to: EventTarget | None = None
    """Where a drag ended."""


class RequestDetails(_Part):
    method: str
    url: str
    type: str | None = None
    """Chrome's name for the kind of resource, such as `Document` or `Fetch`."""
    status: int | None = None
    status_text: str | None = None
    mime_type: str | None = None
    protocol: str | None = None
    size: int | None = None
    """Bytes received."""
    from_cache: bool | None = None
    failure: str | None = None
    """Chrome's own error, such as `net::ERR_CONNECTION_REFUSED`."""
    refusal: str | None = None
    """Why the network policy refused it."""
    request_headers: dict[str, str] | None = None
    response_headers: dict[str, str] | None = None
    request_body: str | None = None
    response_body: str | None = None


class ToolDetails(_Part):
    name: str
    operation: str | None = None
    success: bool
    code: str | None = None
    actions: list[str] | None = None
    """A line for each action that was tried, with its outcome."""


class DialogDetails(_Part):
    type: str
    message: str
    accepted: bool | None = None
    value: str | None = None


class TimelineEvent(_Part):
    """One thing that happened. Something that takes time, such as a request, is noted when it ends."""

    id: str
    """As a cursor, it gives the events after this one."""
    time: datetime
    kind: EventKind
    level: EventLevel
    text: str
    """What happened, in one line. The page may have written it."""
    type: str | None = None
    """Within its kind: a tab `opened` or `closed`, a session's new state, a console method, and so on."""
    duration_ms: float | None = None
    """How long before `time` it began."""
    count: int | None = None
    """How many times it happened in a row, or how many events were dropped."""
    actor: Actor | None = None
    tab_id: str | None = None
    page_url: str | None = None
    source: Literal["frame", "worker"] | None = None
    """Absent for the tab's own document."""
    url: str | None = None
    """Where a navigation went, or the address of the download, frame, worker or script."""
    stack: str | None = None
    target: EventTarget | None = None
    input: InputDetails | None = None
    request: RequestDetails | None = None
    tool: ToolDetails | None = None
    dialog: DialogDetails | None = None
