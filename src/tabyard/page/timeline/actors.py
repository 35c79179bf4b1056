"""Knows who is driving a browser just now, and what its CDP clients have lately asked for."""

import contextlib
import json
import re
import time
from collections import deque
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from tabyard.core.timeline import Actor

_ECHO_SECONDS = 0.5  # A page may tell of input just after Chrome has answered the command that sent it.
_SCRIPT_SECONDS = 5
_MAX_SCRIPTS = 16
_drives = re.compile(rb'"(?:Input\.|Page\.(?:navigate|reload)|DOM\.setFileInputFiles)').search
# Playwright and Puppeteer choose an option, a date or a file with a script, and events of its making.
_playwright_sets = re.compile(rb"injected\.(selectOptions|fill|setInputFiles)\(").search
_PLAYWRIGHT_FIELDS = {b"selectOptions": "select", b"fill": "picked", b"setInputFiles": "file"}
_names_an_option = re.compile(rb'"(?:valueOrLabel|value|label)\\?",').search


class _Script(NamedTuple):
    sent_at: float
    field: str | None
    """The kind of field that it sets, if that is known."""
    command: bytes

    def sets(self, field: str, values: Sequence[str]) -> bool:
        arguments = [json.dumps(value, ensure_ascii=False) for value in values]
        if self.field == field:
            if not values or (field == "select" and not _names_an_option(self.command)):
                return True
            # Playwright may write its arguments into the script's text.
            arguments += [json.dumps(each, ensure_ascii=False)[1:-1] for each in arguments]
        elif self.field:
            return False
        return any(each.encode(errors="replace") in self.command for each in arguments)


class Actors:
    def __init__(self) -> None:
        self._active: list[Actor] = []
        self._latest, self._latest_at = Actor.CDP, 0.0
        self._scripts: deque[_Script] = deque(maxlen=_MAX_SCRIPTS)

    def now(self) -> Actor:
        """Whoever began or sent input last, or else whoever is still at work."""
        if time.monotonic() - self._latest_at < _ECHO_SECONDS:
            return self._latest
        return self._active[-1] if self._active else Actor.CDP

    @contextlib.contextmanager
    def acting(self, actor: Actor | None) -> Iterator[None]:
        if actor is None:
            yield
            return
        self._active.append(actor)
        self._saw(actor)
        try:
            yield
        finally:
            if self.now() is actor:  # A call that ends while autofill types has not typed that.
                self._saw(actor)
            self._active.remove(actor)

    def client_sent(self, command: bytes) -> None:
        """Hears each command that is relayed, or the start of a long one."""
        if call := _playwright_sets(command):
            self._scripts.append(_Script(time.monotonic(), _PLAYWRIGHT_FIELDS[call[1]], command))
        elif b"dispatchEvent" in command and b"utilityScript" not in command:
            self._scripts.append(_Script(time.monotonic(), None, command))
        elif not _drives(command):
            return
        self._saw(Actor.CDP)

    def client_has_set(self, field: str, values: Sequence[str]) -> bool:
        """Whether a client, and not the page, has just given a field one of these. A command counts once."""
        for script in self._scripts:
            if time.monotonic() - script.sent_at < _SCRIPT_SECONDS and script.sets(field, values):
                self._scripts.remove(script)
                return True
        return False

    def _saw(self, actor: Actor) -> None:
        self._latest, self._latest_at = actor, time.monotonic()
