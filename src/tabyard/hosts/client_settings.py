"""Lets what one client sets up come before what the server does on its own link."""

import re
from collections.abc import Callable

from tabyard.browser.emulation import Emulation
from tabyard.page.tabs import Tabs

_ATTACHED = re.compile(
    rb'"Target\.attachedToTarget","params":\{"sessionId":"(\w+)","targetInfo":\{"targetId":"(\w+)"'
)
_OF_INTEREST = re.compile(rb'"(Target\.setAutoAttach|Emulation\.set(?:Locale|Timezone)Override)"')
_PAUSES = re.compile(rb'"waitForDebuggerOnStart": ?true')
_SESSION = re.compile(rb'"sessionId": ?"(\w+)"')
_REMEMBERED = 1000


class ClientSettings:
    def __init__(self, tabs: Tabs, emulation: Emulation) -> None:
        self._tabs = tabs
        self._emulation = emulation
        self._targets: dict[bytes, str] = {}
        """The target of each of the client's sessions."""

    def from_chrome(self, data: bytes) -> None:
        if self._emulation.has_exclusive_overrides:
            self._targets |= {session: target.decode() for session, target in _ATTACHED.findall(data)}
            while len(self._targets) > _REMEMBERED:
                del self._targets[next(iter(self._targets))]

    def must_wait(self, command: bytes, resume: Callable[[], None]) -> bool:
        """If so, `resume` is called once the command may be sent."""
        if not (found := _OF_INTEREST.search(command)):
            return False
        session = _SESSION.search(command)
        if found[1] == b"Target.setAutoAttach":
            if not session:
                self._tabs.leave_popups_to(self, bool(_PAUSES.search(command)))
            return False
        target_id = self._targets.get(session[1]) if session else None
        return target_id is not None and self._emulation.give_way(target_id, found[1].decode(), resume)

    def close(self) -> None:
        self._tabs.leave_popups_to(self, False)
