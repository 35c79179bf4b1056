"""Adds events to the timeline with the tab, frame or worker that they come from."""

from collections.abc import Callable
from typing import Any

from tabyard.core.timeline import EventKind, EventLevel
from tabyard.page.context.visits import EMPTY_PATH
from tabyard.page.tabs import Target
from tabyard.page.timeline.buffer import Event, TimelineBuffer

MAX_URL = 2000
MAX_TEXT = 2000
_URL_IN_TEXT = 300


def cut(text: str, length: int = MAX_TEXT) -> str:
    return text if len(text) <= length else text[: length - 1] + "…"


def short(url: str) -> str:
    """An address as an event's line of text shows it."""
    return cut(url, _URL_IN_TEXT)


def is_ours(target: Target, url: str = "") -> bool:
    """The server is reading or restoring storage, which is none of the session's doings."""
    return bool(target.tab and target.tab.hidden) or url.endswith(EMPTY_PATH)


def place_of(target: Target, frame_id: str | None = None) -> Event:
    """The fields that say where something happened."""
    tab = target.tab
    place: Event = {}
    if tab:
        place["tab_id"] = tab.id
        if not tab.url.endswith(EMPTY_PATH):
            place["page_url"] = cut(tab.url, MAX_URL)
    if target.type.endswith("worker"):
        place["source"] = "worker"
    elif target.type == "iframe" or (tab and frame_id not in (None, tab.id)):
        place["source"] = "frame"
    return place


class Notes:
    def __init__(self, buffer: TimelineBuffer) -> None:
        self.buffer = buffer
        self.error_listeners: list[Callable[[Event], None]] = []

    def add(self, kind: EventKind, level: EventLevel, text: str, **fields: Any) -> None:
        self.buffer.add(kind, level, text, **fields)
        if level is EventLevel.ERROR:
            for listener in self.error_listeners:
                listener({"kind": kind, "text": text, **fields})
