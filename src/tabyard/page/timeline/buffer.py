"""Holds a session's newest events in a bounded amount of memory, until they are stored."""

import time
from collections import Counter
from collections.abc import Callable
from enum import StrEnum
from typing import Any

from tabyard.core.timeline import EventKind, EventLevel
from tabyard.page.logins.secrets import Secrets

Event = dict[str, Any]
"""A `TimelineEvent`'s fields by their Python names, without its ID. `time` is seconds since the epoch."""


class Tier(StrEnum):
    """Each has room of its own, so that a flood in one pushes out nothing of another. These are stored."""

    ROUTINE = "routine"
    PAGES = "pages"
    ERRORS = "errors"
    ACTIONS = "actions"


TIER_NAMES = {
    Tier.ROUTINE: "requests and console messages",
    Tier.PAGES: "navigations, tabs, dialogs and downloads",
    Tier.ERRORS: "errors",
    Tier.ACTIONS: "actions",
}
MAX_UNSTORED = {Tier.ROUTINE: 2000, Tier.PAGES: 300, Tier.ERRORS: 500, Tier.ACTIONS: 2000}
_ACTIONS = (EventKind.INPUT, EventKind.TOOL, EventKind.SESSION, EventKind.CRASH, EventKind.LIMIT)
_PAGES = (EventKind.NAVIGATION, EventKind.TAB, EventKind.DIALOG, EventKind.DOWNLOAD)
_MAX_OPEN_SECONDS = 5
_REPEATED = (EventKind.CONSOLE, EventKind.EXCEPTION)


def tier_of(event: Event) -> Tier:
    if event["kind"] in _ACTIONS or event.get("actor"):
        return Tier.ACTIONS
    if event["level"] == EventLevel.ERROR:
        return Tier.ERRORS
    return Tier.PAGES if event["kind"] in _PAGES else Tier.ROUTINE


class TimelineBuffer:
    def __init__(self, on_news: Callable[[], None] = lambda: None, *, bodies: bool = False) -> None:
        self.bodies = bodies
        """The session asked for the bodies of requests and responses."""
        self.secrets = Secrets()
        """These are masked in every event as it is stored."""
        self.before_last_take: Callable[[], None] = lambda: None
        """Called as the session gives up its browser, to add what is still open, such as requests."""
        self._on_news = on_news
        self._events: list[Event] = []
        self._held: Counter[Tier] = Counter()
        self._dropped: Counter[Tier] = Counter()
        self._gaps: dict[str, float] = {}
        self._open_until = 0.0

    @property
    def is_open(self) -> bool:
        """Input is under way, whose event may yet change. Storing waits for it, but not for long."""
        return bool(self._events) and time.time() < min(
            self._open_until, self._events[0]["time"] + _MAX_OPEN_SECONDS
        )

    def keep_open(self, seconds: float) -> None:
        self._open_until = time.time() + seconds

    def holds(self, event: Event) -> bool:
        """It is not stored yet, and so may be changed."""
        return any(each is event for each in reversed(self._events))

    def withdraw(self, event: Event) -> None:
        self._events = [each for each in self._events if each is not event]

    @property
    def last(self) -> Event | None:
        """The newest event that is not stored yet. It may still be changed, as when typing goes on."""
        return self._events[-1] if self._events else None

    def add(self, kind: EventKind, level: EventLevel, text: str, **fields: Any) -> Event | None:
        """The caller bounds the length of each text. Answers the event, or None if it was dropped."""
        event: Event = {"kind": kind, "level": level, "text": text}
        event |= {name: value for name, value in fields.items() if value is not None}
        if kind in _REPEATED and (last := self.last) and all(last.get(k) == v for k, v in event.items()):
            last["count"] = last.get("count", 1) + 1
            return last
        self._on_news()
        if self._held[tier := tier_of(event)] >= MAX_UNSTORED[tier]:
            self._dropped[tier] += 1
            return None
        self._held[tier] += 1
        event.setdefault("time", time.time())
        self._events.append(event)
        return event

    def drop(self, tier: Tier) -> None:
        """Count an event that was not even read."""
        self._on_news()
        self._dropped[tier] += 1

    def note_gap(self, text: str) -> None:
        """Say that events are being missed, whose number nobody knows."""
        self._on_news()
        self._gaps.setdefault(text, time.time())

    def take(self) -> list[Event]:
        events = self._events
        for tier, count in self._dropped.items():
            text = f"{count} {TIER_NAMES[tier]} were dropped, since they came too fast."
            events.append(dropped(tier, count, text, time.time()))
        events += [dropped(Tier.ROUTINE, None, text, at) for text, at in self._gaps.items()]
        self._events, self._held, self._dropped, self._gaps = [], Counter(), Counter(), {}
        return events


def dropped(tier: Tier, count: int | None, text: str, at: float) -> Event:
    fields = {"kind": EventKind.DROPPED, "level": EventLevel.WARNING, "type": tier}
    return fields | {"time": at, "count": count, "text": text}
