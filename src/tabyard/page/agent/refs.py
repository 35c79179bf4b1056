"""Issues a session's refs, and resolves each to its element."""

import re
from dataclasses import dataclass, replace

from tabyard.cdp import Json
from tabyard.core.errors import TabyardError
from tabyard.page.agent.probe import DocumentGone, Element
from tabyard.page.agent.refusals import SELECTOR_NOT_FOUND, STALE_REF, UNKNOWN_REF
from tabyard.page.tabs import Tab

POLL_SECONDS = 0.05
_KEPT = 10_000
_REF = re.compile(r"@e(\d{1,12})")


@dataclass
class RefCount:
    """Saved with the browser's state, so that no number is given twice in a session."""

    issued: int = 0


def is_ref(selector: object) -> bool:
    return isinstance(selector, str) and selector.startswith("@")


def stale(element: Element, problem: Json | None = None) -> TabyardError:
    if not is_ref(element.label):
        return SELECTOR_NOT_FOUND(f"The element that matched {element.label} has changed or left the page.")
    return _stale_ref(element.label, problem or {})


def _stale_ref(ref: str, problem: Json) -> TabyardError:
    reasons = {
        "gone": "its element has left the page since the last snapshot",
        "changed": f"its element now stands for something else ({problem.get('how')})",
    }
    reason = reasons.get(problem.get("stale", ""), "the page navigated since the last snapshot")
    return STALE_REF(f"Stale element ref {ref}: {reason} — take a new snapshot before acting on refs.")


class Refs:
    def __init__(self, count: RefCount) -> None:
        self.shown: list[int] = []
        """The refs of the latest snapshot."""
        self._count = count
        self._numbers: dict[Element, int] = {}
        self._elements: dict[int, Element] = {}
        self._lines: dict[Element, str] = {}

    def number(self, element: Element, line: str = "") -> int:
        """`line` is how the element was shown, which outlasts it."""
        if element not in self._numbers:
            self._count.issued += 1
            self._numbers[element], self._elements[self._count.issued] = self._count.issued, element
            if len(self._elements) > _KEPT:
                oldest = self._elements.pop(next(iter(self._elements)))
                del self._numbers[oldest], self._lines[oldest]
        self._lines[element] = line or self._lines.get(element, "")
        return self._numbers[element]

    def line_of(self, ref: str) -> str:
        return self._lines[element] if (element := self._issued(ref)) else ""

    def _issued(self, ref: str) -> Element | None:
        return self._elements.get(int(found[1])) if (found := _REF.fullmatch(ref)) else None

    def tab_of(self, ref: str) -> Tab | None:
        element = self._issued(ref)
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

    def _known(self) -> str:
        if not self.shown:
            return (
                "the current snapshot has no refs" if self._count.issued else "no snapshot has given refs yet"
            )
        return f"the current snapshot has {len(self.shown)} refs (@e{min(self.shown)}-@e{max(self.shown)})"
