"""Which steward to ask. On one machine there is only its own."""

from collections.abc import Sequence
from typing import Protocol

from tabyard.core.errors import ErrorCode, TabyardError
from tabyard.core.spec import Kind
from tabyard.hosts.protocol import Machine
from tabyard.sessions.steward import Steward

NODE_UNREACHABLE = ErrorCode(
    "node_unreachable", 503, "The machine that holds the session does not answer.", retryable=True
)


class NotAsked(TabyardError):
    """The node never heard the call, so another may be asked."""

    def __init__(self) -> None:
        super().__init__(NODE_UNREACHABLE, "The machine for this session cannot be reached.", retry_after=2)


class Fleet(Protocol):
    @property
    def kinds(self) -> frozenset[Kind]: ...

    async def steward_of(self, node_id: str) -> Steward: ...

    async def with_room(self, kind: Kind) -> Sequence[Steward]:
        """A few that might start such a browser, the likeliest first."""

    async def attending(self, session_id: str) -> Steward:
        """The one that keeps refs and the pointer for a session at a provider."""


class OneMachine:
    def __init__(self, steward: Steward, host: Machine) -> None:
        self.kinds = host.kinds
        self._steward = steward
        self._host = host

    async def steward_of(self, node_id: str) -> Steward:
        return self._steward

    async def with_room(self, kind: Kind) -> Sequence[Steward]:
        return [self._steward]

    async def attending(self, session_id: str) -> Steward:
        return self._steward

    async def warm(self) -> int:
        return (await self._host.report()).warm
