"""Holds what one action needs while it runs, and records whether it has sent input."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field

from pydantic import JsonValue

from tabyard.cdp import Channel
from tabyard.core.actions import Locator, Position
from tabyard.core.errors import TabyardError
from tabyard.core.spec import Dimensions
from tabyard.page.agent.aiming import Aim
from tabyard.page.agent.probe import Element, Probes
from tabyard.page.agent.targets import Targets
from tabyard.page.keyboard import Keyboard
from tabyard.page.logins.vault import Vault
from tabyard.page.pointer import Pointer
from tabyard.page.tabs import Tab

Result = dict[str, JsonValue]


@dataclass(frozen=True)
class Chooser:
    """A file chooser that a page has opened."""

    channel: Channel
    frame_id: str
    backend_node_id: int
    multiple: bool


@dataclass
class ActionContext:
    tab: Tab
    probes: Probes
    targets: Targets
    keyboard: Keyboard
    pointer: Pointer
    vault: Vault
    choosers: dict[str, Chooser]
    """By tab ID."""
    resolve_file: Callable[[str], str]
    resize: Callable[[Tab, Dimensions], Awaitable[None]]
    seconds: float
    wants_field: bool
    """Of several things that a description fits, a field is meant."""
    sought: dict[Locator, Element | None] = field(default_factory=dict)
    """What it has looked for, and what it found."""
    result: Result = field(default_factory=dict)
    sent_input: bool = False
    """From here on the action has happened, whatever interrupts it, and must not be repeated."""
    touched: Element | None = None
    afterwards: Callable[[], Awaitable[None]] | None = None
    """Reads the effect, once the page has settled."""

    async def find(self, locator: Locator | None, *, only: bool = True) -> Element:
        assert locator  # An action that needs one is refused without it.
        self.sought[locator] = None
        found = await self.targets.resolve(self.tab, locator, self.seconds, only=only, field=self.wants_field)
        self.sought[locator] = found.element
        if found.inexact:
            self.result.setdefault("matched", found.inexact)
        return found.element

    async def candidates(self, failure: TabyardError) -> list[str]:
        """For the target that the refusal names, or else for the last."""
        if not self.sought or self.tab.dialog:
            return []
        named = [each for each in self.sought if failure.message.startswith(f"{each} ")]
        locator = (named or [*self.sought])[-1]
        return await self.targets.candidates(self.tab, failure, locator, self.sought[locator])

    def aim(self, element: Element, position: Position | None = None, *, force: bool = False) -> Aim:
        return Aim(element, self.pointer, self.seconds, position, force)

    async def touch(self, element: Element) -> None:
        await element.call("expectChange")
        self.touched = element
