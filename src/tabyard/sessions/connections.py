"""The open connections to sessions, by what let each in, so that they end when that does."""

import contextlib
from collections.abc import Iterator
from typing import Protocol

from websockets.frames import CloseCode


class Closable(Protocol):
    def close(self, code: int, reason: str) -> None: ...


class Connections:
    def __init__(self) -> None:
        self._open: dict[Closable, str] = {}

    @contextlib.contextmanager
    def admitted_by(self, authority: str, connection: Closable) -> Iterator[None]:
        """`authority` is a key's or a handoff's ID, or the salt of a session's addresses."""
        self._open[connection] = authority
        try:
            yield
        finally:
            del self._open[connection]
            connection.close(CloseCode.GOING_AWAY, "The connection was closed.")

    def authorities(self) -> set[str]:
        return set(self._open.values())

    def cut(self, authority: str, reason: str) -> None:
        for connection, admitted_by in tuple(self._open.items()):
            if admitted_by == authority:
                connection.close(CloseCode.POLICY_VIOLATION, reason)
