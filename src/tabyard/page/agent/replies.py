"""The results of snapshots and actions. Written by alias, they have the agent tools' own field names."""

import re
from typing import Literal

from pydantic import ConfigDict, Field, JsonValue
from pydantic.alias_generators import to_camel

from tabyard.core.spec import Message

DOWNLOAD_PREFIX = "dl_"
DOWNLOAD_ID = re.compile(rf"{DOWNLOAD_PREFIX}[0-9a-f]{{8}}")


class Reply(Message):
    model_config = ConfigDict(alias_generator=to_camel, validate_by_name=True)


class Dialog(Reply):
    type: str
    message: str
    open: bool = True
    """False for one that came up during a navigation, and was dismissed."""


class TabInfo(Reply):
    id: str
    url: str
    current: bool


class Download(Reply):
    id: str
    name: str
    """What the site called it."""
    state: Literal["running", "stored", "failed"] = "running"
    path: str | None = None
    """Among the session's files, once it is stored."""
    size: int | None = None
    error: str | None = None


class Snapshot(Reply):
    snapshot_id: str
    url: str
    title: str
    tree: str
    ref_count: int = 0
    node_count: int = 0
    truncated: bool = False
    omitted: int = 0
    cursor: str | None = None
    interactive_only: bool = True
    source: Literal["dom"] = "dom"
    waited_ms: int = Field(0, alias="waited_ms")
    settled_by: Literal["quiet", "timeout", "dialog"] = Field("quiet", alias="settled_by")
    dialog: Dialog | None = None
    tabs: list[TabInfo] | None = None
    """Given when there are several."""


class Picture(Reply):
    action_id: str
    data: str
    """In base64."""
    format: Literal["png", "jpeg"]
    full_page: bool
    selector: str | None
    timestamp: int
    width: int | None = None
    height: int | None = None
    scale: float | None = None
    """Its pixels for each CSS pixel. A node of release 0.1.0 gives neither this nor the size."""


class Outcome(Reply):
    id: str
    type: str
    success: bool
    result: dict[str, JsonValue] | None = None
    """The effect: a field's value, and any navigation, dialog, tab, download or file chooser."""
    error: str | None = None
    code: str | None = None
    candidates: list[str] | None = None
    """With an error: a few lines of a snapshot, for what may have been meant or what is in the way."""
    execution_time: int
    timestamp: int
    description: str | None = None
    recovered: bool | None = None
    js_result: JsonValue = None


class Where(Reply):
    url: str
    title: str
    http_status: int | None = None


class CapturedState(Reply):
    action_id: str
    snapshot: Snapshot


class Acted(Where):
    outcomes: list[Outcome]
    """One for each action that was tried."""
    screenshots: list[Picture] = []  # noqa: RUF012
    captured_states: list[CapturedState] = []  # noqa: RUF012
    snapshot: Snapshot | None = None
    """A fresh look, if an action was refused."""
