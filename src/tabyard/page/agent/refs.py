"""The refs of one session, and the elements that selectors stand for."""

import asyncio
import contextlib
import re
import time
from dataclasses import dataclass, replace

from tabyard.cdp import Json
from tabyard.core.errors import INVALID_REQUEST, TabyardError
from tabyard.page.agent.probe import DocumentGone, Element, Probes
from tabyard.page.agent.refusals import AMBIGUOUS_SELECTOR, SELECTOR_NOT_FOUND, STALE_REF, UNKNOWN_REF
from tabyard.page.tabs import Tab

POLL_SECONDS = 0.05
_KEPT = 10_000
_REF = re.compile(r"@e(\d{1,12})")


@dataclass
class RefCount:
    """Saved with the browser's state, so that no number is given twice in a session."""

    issued: int = 0


def is_ref(selector: str) -> bool:
    return selector.startswith("@")


def stale(element: Element, problem: Json | None = None) -> TabyardError:
    if not is_ref(element.label):
        return SELECTOR_NOT_FOUND(f"The element that matched {element.label} has left the page.")
    return _stale_ref(element.label, problem or {})


def _stale_ref(ref: str, problem: Json) -> TabyardError:
    reasons = {
        "gone": "its element has left the page since the last snapshot",
        "changed": f"its element now stands for something else ({problem.get('how')})",
    }
    reason = reasons.get(problem.get("stale", ""), "the page navigated since the last snapshot")
    return STALE_REF(f"Stale element ref {ref}: {reason} — take a new snapshot before acting on refs.")


class Refs:
    def __init__(self, probes: Probes, count: RefCount) -> None:
        self.shown: list[int] = []
        """The refs of the latest snapshot."""
        self._probes = probes
        self._count = count
        self._numbers: dict[Element, int] = {}
        self._elements: dict[int, Element] = {}

    def number(self, element: Element) -> int:
        if element not in self._numbers:
            self._count.issued += 1
            self._numbers[element], self._elements[self._count.issued] = self._count.issued, element
            if len(self._elements) > _KEPT:
                del self._numbers[self._elements.pop(next(iter(self._elements)))]
        return self._numbers[element]

    def tab_of(self, ref: str) -> Tab | None:
        element = self._elements.get(int(found[1])) if (found := _REF.fullmatch(ref)) else None
        return element.probe.tab if element and not element.probe.tab.channel.closed else None

    async def of_ref(self, ref: str) -> Element:
        if not (found := _REF.fullmatch(ref)) or not 0 < int(found[1]) <= self._count.issued:
            raise UNKNOWN_REF(f"Unknown element ref {ref[:40]}: {self._known()} — take a new snapshot.")
        if not (known := self._elements.get(int(found[1]))):
            raise _stale_ref(ref, {})
        element = replace(known, label=ref)
        try:
            for each in (*reversed(list(element.owners())), element):
                if problem := await each.call("staleness"):
                    raise stale(element, problem)
        except DocumentGone:
            raise stale(element) from None
        return element

    async def resolve(self, tab: Tab, selector: str, seconds: float, *, only: bool = True) -> Element:
        """A ref's element at once, or a selector's when it appears. `only` refuses several matches."""
        if is_ref(selector):
            return await self.of_ref(selector)
        deadline = time.monotonic() + seconds
        while not (element := await self.search(tab, selector, only=only)):
            if time.monotonic() >= deadline:
                raise SELECTOR_NOT_FOUND(f"Nothing on the page matches {selector}.")
            await asyncio.sleep(2 * POLL_SECONDS)
        return element

    async def search(self, tab: Tab, selector: str, *, only: bool) -> Element | None:
        """In the page and its shadow roots, and failing that in its frames."""
        hidden = None
        with contextlib.suppress(DocumentGone):
            for probe in await self._probes.everywhere(tab):
                if (found := await probe.call("find", selector)) is None:
                    raise INVALID_REQUEST(
                        f"{selector} is neither a ref nor a CSS selector.", param="selector"
                    )
                if only and found["shown"] > 1:
                    raise AMBIGUOUS_SELECTOR(
                        f"{selector} matches {found['shown']} visible elements. Use a ref, or narrow it."
                    )
                if found["shown"]:
                    return Element(probe, found["id"], selector)
                if found["all"] and not hidden:
                    hidden = Element(probe, found["id"], selector)
        return hidden

    def _known(self) -> str:
        if not self.shown:
            return (
                "the current snapshot has no refs" if self._count.issued else "no snapshot has given refs yet"
            )
        return f"the current snapshot has {len(self.shown)} refs (@e{min(self.shown)}-@e{max(self.shown)})"
