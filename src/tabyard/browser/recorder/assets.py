"""Holds the files that pages have loaded until they are stored, and keeps each once."""

import contextlib
import hashlib
import json
from base64 import b64decode
from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeVar

from tabyard.cdp import Json
from tabyard.core.settings import MB

T = TypeVar("T")
MAX_URL_LENGTH = 8192
_MAX_REMEMBERED = 5000
_MAX_WAITING_BYTES = 64 * MB
_MAX_WAITING_LOADS = 2000


@dataclass(frozen=True)
class Load:
    url: str
    final_url: str
    kind: str
    time: int
    body: str
    is_base64: bool

    def content(self) -> Json:
        """Text stays text, so that secrets can be masked in it."""
        if self.kind == "css" and self.is_base64:
            return {"kind": "css", "text": b64decode(self.body).decode(errors="replace")}
        if self.kind == "svg" and self.is_base64:
            with contextlib.suppress(UnicodeDecodeError):  # It names an encoding of its own.
                return {"kind": "svg", "text": b64decode(self.body).decode()}
        return {"kind": self.kind, "base64" if self.is_base64 else "text": self.body}


class AssetBuffer:
    """Turns loads into lines of JSON.

    A line is a file, `{"id", "kind", "text" or "base64"}`, or says which addresses gave which files and when,
    `{"loads": [{"url", "finalUrl", "time", "id"}], "incomplete"}`.
    """

    def __init__(self, on_growth: Callable[[int], object]) -> None:
        self._on_growth = on_growth
        self._waiting: list[Load] = []
        self._waiting_bytes = 0
        self._seen: dict[str, None] = {}
        self._blocked: dict[str, None] = {}
        self._file_ids: dict[str, str] = {}
        self._stored: set[str] = set()
        self._incomplete = False
        self._said_incomplete = False
        self.closed = False

    def wants(self, url: str, *, cached: bool) -> bool:
        return not (self.closed or url in self._blocked or (cached and url in self._seen))

    def block(self, url: str) -> None:
        """The page has asked that this image be left out."""
        remember(self._blocked, url[:MAX_URL_LENGTH], None)

    def leave_out(self) -> None:
        self._incomplete = True

    def add(self, load: Load) -> None:
        if len(self._waiting) >= _MAX_WAITING_LOADS or self._waiting_bytes >= _MAX_WAITING_BYTES:
            self.leave_out()
        elif load.body:
            remember(self._seen, load.url, None)
            self._waiting.append(load)
            self._waiting_bytes += len(load.body)
            self._on_growth(self._waiting_bytes)

    @property
    def unreported(self) -> bool:
        """A file was left out, and no line says so yet."""
        return self._incomplete and not self._said_incomplete

    def take(self) -> list[Load]:
        taken = [load for load in self._waiting if load.url not in self._blocked]
        self._waiting, self._waiting_bytes = [], 0
        return taken

    def lines(self, taken: list[Load], room: int, masked: Callable[[str], str]) -> dict[str, bytes]:
        """What is new among them and fits, by its hash. It is slow, so a thread calls it."""
        lines: dict[str, bytes] = {}
        loads = []
        for load in taken:
            content = load.content()
            file_id = hashlib.sha256(json.dumps(content).encode()).hexdigest()
            if self._file_ids.get(load.url) == file_id:
                continue
            entry = {"url": load.url, "finalUrl": load.final_url, "time": load.time, "id": file_id}
            line = b""
            if file_id not in self._stored:
                text = json.dumps({"id": file_id} | content, ensure_ascii=False)
                line = (masked(text) if "text" in content else text).encode(errors="replace")
            if (size := len(line) + len(json.dumps(entry))) > room:
                self.leave_out()
                continue
            room -= size
            lines |= {file_id: line} if line else {}
            self._stored.add(file_id)
            self._file_ids[load.url] = file_id
            loads.append(entry)
        if loads or self.unreported:
            self._said_incomplete = self._incomplete
            index = masked(json.dumps({"loads": loads, "incomplete": self._said_incomplete})).encode()
            lines[hashlib.sha256(index).hexdigest()] = index
        return lines


def remember(known: dict[str, T], key: str, value: T) -> None:
    known[key] = value
    if len(known) > _MAX_REMEMBERED:
        del known[next(iter(known))]
