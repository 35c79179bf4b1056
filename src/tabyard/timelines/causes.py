"""Puts events in the order in which they began, and finds the action that each one followed."""

import bisect
from collections.abc import Iterator, Sequence
from datetime import datetime, timedelta

from tabyard.core.timeline import EventKind, TimelineEvent

_FOLLOWS_WITHIN = timedelta(seconds=10)
_HEARD_LATE_BY = timedelta(milliseconds=250)
_ROUNDED_BY = timedelta(milliseconds=2)
_INSTANT = timedelta(microseconds=1)
_REDIRECTS = (301, 302, 303, 307, 308)


def with_causes(events: Sequence[TimelineEvent]) -> Iterator[tuple[TimelineEvent, TimelineEvent | None]]:
    """Each event with the action that came shortly before it in its tab, or in a popup of its tab."""
    latest: dict[str | None, TimelineEvent] = {}
    openers: dict[str | None, str | None] = {}
    for event in in_order(events):
        if event.kind is EventKind.TAB and event.type == "opened" and None in latest:
            openers[event.tab_id] = latest[None].tab_id
        if is_action(event):
            if not event.input:  # It is steered by itself, so it is no popup.
                openers.pop(event.tab_id, None)
            latest[event.tab_id] = latest[openers.get(event.tab_id)] = latest[None] = event
        # A tab that has had no action yet, such as a popup, is put down to the last one anywhere.
        action = latest.get(event.tab_id) or latest.get(None)
        is_near = action and action is not event and began(event) - action.time <= _FOLLOWS_WITHIN
        yield event, action if is_near and event.kind not in (EventKind.TOOL, EventKind.SESSION) else None


def in_order(events: Sequence[TimelineEvent]) -> list[TimelineEvent]:
    """A navigation that was asked for stands before its own requests, although it is noted after them."""
    starts = _starts(events)
    loading: dict[str | None, list[TimelineEvent]] = {}
    for event in sorted(events, key=lambda each: starts[each.id]):
        if is_page_request(event):
            earlier = loading.get(event.tab_id, [])
            loading[event.tab_id] = [earlier[0] if earlier and is_redirect(earlier[-1]) else event, event]
        elif is_action(event) and (requests := loading.pop(event.tab_id, None)) and event.url:
            first, last = requests
            if is_redirect(last) or (last.request and last.request.url == event.url.partition("#")[0]):
                starts[event.id] = starts[first.id] - _INSTANT
    return sorted(events, key=lambda each: starts[each.id])


def _starts(events: Sequence[TimelineEvent]) -> dict[str, datetime]:
    """What seems to begin just before an input is put after it.

    A page reports its input and its fetches in order. Another process reports a navigation, at times sooner.
    """
    starts: dict[str, datetime] = {}
    inputs: list[datetime] = []
    for event in events:
        start = began(event)
        if event.input:
            bisect.insort(inputs, start)
        elif event.kind is not EventKind.TOOL and (place := bisect.bisect(inputs, start)) < len(inputs):
            gap = inputs[place] - start
            margin = _HEARD_LATE_BY if event.request is None or is_page_request(event) else _ROUNDED_BY
            if gap < margin and (place == 0 or gap < start - inputs[place - 1]):
                start = inputs[place]
        starts[event.id] = start
    return starts


def began(event: TimelineEvent) -> datetime:
    return event.time - timedelta(milliseconds=event.duration_ms or 0)


def is_action(event: TimelineEvent) -> bool:
    """Input, or a navigation that the page did not make by itself."""
    if event.input:
        return event.input.type != "scroll"
    return event.kind is EventKind.NAVIGATION and event.actor is not None


def is_page_request(event: TimelineEvent) -> bool:
    return event.request is not None and event.request.type == "Document" and not event.source


def is_redirect(event: TimelineEvent) -> bool:
    return event.request is not None and event.request.status in _REDIRECTS
