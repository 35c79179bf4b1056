"""Holds a copy of one browser's web storage, in a temporary database that takes little memory."""

import asyncio
import contextlib
import ctypes
import itertools
import sqlite3
import threading
from collections import deque
from collections.abc import Callable, Iterator, Mapping

from tabyard.core.context import MAX_SITES, Items
from tabyard.core.errors import BROWSER_ERROR

MAX_AREAS = 2 * MAX_SITES  # Each site may have both kinds.
LOCAL = ""
_PAGE_BYTES = 4096
_LARGE = 500_000
# With no name, SQLite uses its cache until that is full, and then a file that no other process can find.
_SETUP = f"""
PRAGMA page_size = {_PAGE_BYTES};
PRAGMA cache_size = -1024;
PRAGMA journal_mode = MEMORY;
CREATE TABLE items (area INTEGER, name BLOB, value BLOB, UNIQUE (area, name));
"""
_LARGEST = "SELECT area, sum(length(name) + length(value)) FROM items GROUP BY area ORDER BY 2 DESC LIMIT 1"
Change = Mapping[str, str | None]
"""The new value of each item, or None for one that is removed."""


class Mirror:
    """An area is named by its storage key and its owner: `LOCAL`, or a tab's ID for sessionStorage.

    Writes are queued and return at once. Reads block, and see every earlier write.
    """

    def __init__(self) -> None:
        self.dropped: set[tuple[str, str]] = set()
        """The areas that were given up for want of room."""
        self.has_refused = False
        """An area was turned away, since there were too many."""
        self._numbers: dict[tuple[str, str], int] = {}
        self._next_number = itertools.count()
        self._queue: deque[Callable[[], None]] = deque()
        self._is_draining = False
        self._lock = threading.Lock()
        self._database: sqlite3.Connection | None = None
        self._is_closed = False
        self._has_had_large = False

    def limit(self, max_bytes: int) -> None:
        """What it holds already stays, even past the limit."""
        self._later(lambda: self._execute(f"PRAGMA max_page_count = {max_bytes // _PAGE_BYTES}"))

    def fill(self, owner: str, areas: Mapping[str, Items], *, empty: bool = False) -> None:
        """Replace whole areas. One with no items is added only if `empty`."""

        def write() -> None:
            for key, items in areas.items():
                if items or empty or (owner, key) in self._numbers or (owner, key) in self.dropped:
                    self._write(owner, key, items, replaces=True)

        self._later(write)

    def change(self, owner: str, key: str, change: Change) -> None:
        self._later(lambda: self._write(owner, key, change, replaces=False))

    def forget(self, owner: str) -> None:
        def delete() -> None:
            self.dropped = {area for area in self.dropped if area[0] != owner}
            for area in [area for area in self._numbers if area[0] == owner]:
                self._delete(self._numbers.pop(area))

        self._later(delete)

    def keys(self, owner: str) -> list[str]:
        with self._caught_up():
            return [key for each, key in self._numbers if each == owner]

    def filled(self, owner: str) -> list[str]:
        """The keys of the areas that have items."""
        with self._caught_up():
            numbers = {number for (number,) in self._connection().execute("SELECT DISTINCT area FROM items")}
            return [
                key for (each, key), number in self._numbers.items() if each == owner and number in numbers
            ]

    def read(self, owner: str, key: str) -> Items | None:
        with self._caught_up():
            if (number := self._numbers.get((owner, key))) is None:
                return None
            rows = self._connection().execute("SELECT name, value FROM items WHERE area = ?", [number])
            return {_text(name): _text(value) for name, value in rows}

    def close(self) -> None:
        """This blocks too."""
        self._is_closed = True
        with self._lock:
            self._queue.clear()
            if self._database:
                self._database.close()
        # glibc would keep the memory that large values passed through. Other C libraries lack the call.
        if self._has_had_large and (trim := getattr(ctypes.CDLL(None), "malloc_trim", None)):
            trim(0)

    def _later(self, write: Callable[[], None]) -> None:
        if self._is_closed:
            return
        self._queue.append(write)
        if not self._is_draining:
            self._is_draining = True
            asyncio.get_running_loop().run_in_executor(None, self._drain)

    def _drain(self) -> None:
        with self._lock:
            self._is_draining = False
            self._write_queued()

    @contextlib.contextmanager
    def _caught_up(self) -> Iterator[None]:
        with self._lock:
            if self._is_closed:
                raise BROWSER_ERROR("The browser closed as its storage was being read.")
            self._write_queued()
            yield

    def _write_queued(self) -> None:
        # Only those that are waiting now, so that a page which keeps writing cannot hold a reader up.
        for _ in range(len(self._queue)):
            if not self._is_closed:
                self._queue.popleft()()

    def _write(self, owner: str, key: str, change: Change, *, replaces: bool) -> None:
        area = owner, key
        size = sum(len(name) + len(value or "") for name, value in change.items())
        self._has_had_large |= size > _LARGE
        if area in self.dropped and not replaces:
            return
        if area not in self._numbers:
            if len(self._numbers) + len(self.dropped) >= MAX_AREAS:
                self.has_refused = True
                return
            self._numbers[area] = next(self._next_number)
            self.dropped.discard(area)
        while area in self._numbers:
            try:
                self._store(self._numbers[area], change, replaces)
                break
            except sqlite3.OperationalError:  # It is at its limit, or the disk is full.
                self._make_room(area, size)

    def _store(self, number: int, change: Change, replaces: bool) -> None:
        with self._connection() as database:
            if replaces:
                database.execute("DELETE FROM items WHERE area = ?", [number])
            for name, value in change.items():
                if value is None:
                    database.execute("DELETE FROM items WHERE area = ? AND name = ?", [number, _bytes(name)])
                else:
                    database.execute(
                        "REPLACE INTO items VALUES (?, ?, ?)", [number, _bytes(name), _bytes(value)]
                    )

    def _make_room(self, writing: tuple[str, str], size: int) -> None:
        """The largest area goes, since a login is small."""
        victim = writing
        with contextlib.suppress(sqlite3.OperationalError):
            if (largest := self._connection().execute(_LARGEST).fetchone()) and largest[1] > size:
                victim = next(
                    (area for area, number in self._numbers.items() if number == largest[0]), victim
                )
        self.dropped.add(victim)
        self._delete(self._numbers.pop(victim))

    def _delete(self, number: int) -> None:
        self._execute(f"DELETE FROM items WHERE area = {number}")

    def _execute(self, statement: str) -> None:
        with contextlib.suppress(sqlite3.OperationalError), self._connection() as database:
            database.execute(statement)

    def _connection(self) -> sqlite3.Connection:
        if self._database is None:
            self._database = sqlite3.connect("", check_same_thread=False)
            self._database.executescript(_SETUP)
        return self._database


class Mirrored(Mapping[str, Items]):
    """One owner's areas, each of which is read when it is asked for. Using it blocks."""

    def __init__(self, mirror: Mirror, owner: str) -> None:
        self._mirror = mirror
        self._owner = owner

    def __getitem__(self, key: str) -> Items:
        if (items := self._mirror.read(self._owner, key)) is None:
            raise KeyError(key)
        return items

    def __iter__(self) -> Iterator[str]:
        return iter(self._mirror.keys(self._owner))

    def __len__(self) -> int:
        return len(self._mirror.keys(self._owner))


def _bytes(text: str) -> bytes:
    return text.encode(errors="surrogatepass")


def _text(stored: bytes) -> str:
    return stored.decode(errors="surrogatepass")
