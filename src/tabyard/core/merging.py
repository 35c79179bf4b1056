"""The rules by which sessions merge their changes to a shared profile. Nothing here reads or writes."""

import json
import time
from collections.abc import Mapping
from typing import NamedTuple

from tabyard.core.entries import WEAK, Edit, Entries, News, has_expired, is_cookie

_RENEWAL = 0.1
"""A later expiry date is worth sharing once it differs by this part of the time that is left."""
_EXPECTED_KEPT = 4


class Stamp(NamedTuple):
    """Of the last change that a profile took for one key."""

    number: int
    made_at_ms: int


def winners(edits: Mapping[str, Edit], stamps: Mapping[str, Stamp], had: int) -> dict[str, Edit]:
    """The edits that a profile takes from a session that has had its changes up to number `had`.

    Clocks decide only between changes that did not know of each other, so skew cannot undo a sequence.
    """
    won = {}
    for key, edit in edits.items():
        stamp = stamps.get(key, Stamp(had, WEAK))
        if stamp.number <= had or edit.made_at_ms > stamp.made_at_ms:
            won[key] = Edit(edit.value, max(edit.made_at_ms, stamp.made_at_ms))
    return won


class Replica:
    """One browser's copy of the entries. It tells the browser's own changes from those written into it."""

    def __init__(self, entries: Entries) -> None:
        self.seen = entries
        self.unsent: dict[str, Edit] = {}
        self._expected: dict[str, list[str | None]] = {}
        """What is being written, oldest first."""

    def note(self, key: str, value: str | None, at_ms: int) -> None:
        """The browser holds this value now."""
        before = self.seen.get(key)
        bare, expected = _undated(key, value), self._expected.get(key, [])
        if bare in expected:
            if bare == expected[-1]:
                del self._expected[key]
        elif expected and at_ms == WEAK:
            pass  # It was only found there, and the write that is on its way is newer.
        elif bare != _undated(key, before):
            self._expected.pop(key, None)
            # One that ran out is no deletion: another session may have renewed it.
            if not (value is None and before and is_cookie(key) and has_expired(json.loads(before))):
                self.unsent[key] = Edit(value, at_ms)
        elif before and value and before != value and _is_renewed(before, value):
            self.unsent[key] = Edit(value, self.unsent[key].made_at_ms if key in self.unsent else WEAK)
        else:
            return
        if value is None:
            self.seen.pop(key, None)
        else:
            self.seen[key] = value

    def acknowledge(self, sent: Mapping[str, Edit]) -> None:
        self.unsent = {key: edit for key, edit in self.unsent.items() if sent.get(key) != edit}

    def accept(self, news: News) -> Entries:
        """What to write into the browser. A key that it has changed again since it asked is left alone."""
        gone: Entries = dict.fromkeys(filter(news.deletes, [*self.seen, *self._expected]))
        writes: Entries = {}
        for key, value in (gone | news.entries).items():
            if key in self.unsent and not self.unsent[key].is_weak:
                continue
            self.unsent.pop(key, None)
            if value is None or value != self.seen.get(key) or key in self._expected:
                writes[key] = value
                self._expected[key] = [*self._expected.get(key, []), _undated(key, value)][-_EXPECTED_KEPT:]
        return writes

    def awaits(self, key: str) -> bool:
        """False once a write has shown up, or the browser's own change has overtaken it."""
        return key in self._expected


def _undated(key: str, value: str | None) -> str | None:
    if value is None or not is_cookie(key):
        return value
    return json.dumps(json.loads(value) | {"expires": None}, sort_keys=True)


def _is_renewed(before: str, after: str) -> bool:
    old, new = (json.loads(cookie).get("expires", 0) for cookie in (before, after))
    return bool(abs(new - old) > _RENEWAL * (max(old, new) - time.time()))
