"""What one action has to work with."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field

from pydantic import JsonValue

from tabyard.cdp import Channel
from tabyard.core.actions import Position
from tabyard.page.agent.aiming import Aim
from tabyard.page.agent.probe import Element, Probes
from tabyard.page.agent.refs import Refs
from tabyard.page.keyboard import Keyboard
from tabyard.page.logins.vault import Vault
from tabyard.page.pointer import Pointer
from tabyard.page.tabs import Tab

Result = dict[str, JsonValue]


@dataclass(frozen=True)
class Chooser:
    """A file chooser that a page has opened."""

    channel: Channel
    backend_node_id: int
    multiple: bool


@dataclass
class Scene:
    tab: Tab
    probes: Probes
    refs: Refs
    keyboard: Keyboard
    pointer: Pointer
    vault: Vault
    choosers: dict[str, Chooser]
    """By tab ID."""
    resolve_file: Callable[[str], str]
    seconds: float
    result: Result = field(default_factory=dict)
    sent_input: bool = False
    """From here on the action has happened, whatever interrupts it, and must not be repeated."""
    touched: Element | None = None
    afterwards: Callable[[], Awaitable[None]] | None = None
    """Reads the effect, once the page has settled."""

    async def find(self, selector: str, *, only: bool = True) -> Element:
        return await self.refs.resolve(self.tab, selector, self.seconds, only=only)

    def aim(self, element: Element, position: Position | None = None, *, force: bool = False) -> Aim:
        return Aim(element, self.pointer, self.seconds, position, force)

    async def touch(self, element: Element) -> None:
        await element.call("expectChange")
        self.touched = element
