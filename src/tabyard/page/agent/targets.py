"""Finds the element that a ref, a selector or a description means, and what a refused one may have meant."""

import asyncio
import contextlib
import json
import re
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from tabyard.cdp import Json
from tabyard.core.actions import Described, Locator, Target
from tabyard.core.errors import INVALID_REQUEST, TabyardError
from tabyard.page.agent import refusals
from tabyard.page.agent.probe import FRAME_SECONDS, MAX_FRAMES, DocumentGone, Element, Probe, Probes
from tabyard.page.agent.refs import POLL_SECONDS, Refs, is_ref
from tabyard.page.agent.refusals import AMBIGUOUS_SELECTOR, SELECTOR_NOT_FOUND
from tabyard.page.tabs import Tab

_SHOWN = 5
_MOST_MATCHES = 50
_LONGEST_LINE = 160
_NEAREST_SECONDS = 3
_MISSING = (SELECTOR_NOT_FOUND, refusals.STALE_REF)
_UNUSABLE = (refusals.NOT_ACTIONABLE, refusals.WAIT_TIMEOUT)
_QUOTED = r'"(?:[^"\\]|\\.)*"'
_LINE = re.compile(rf"\[(?P<role>\w+)\](?: (?P<name>{_QUOTED}))?(?:.* near=(?P<near>{_QUOTED}))?")


class Ambiguous(TabyardError):
    def __init__(self, message: str, candidates: list[str]) -> None:
        super().__init__(AMBIGUOUS_SELECTOR, message)
        self.candidates = candidates


@dataclass(frozen=True)
class Found:
    element: Element
    inexact: str | None = None
    """Its line in a snapshot, if a description matched only a part of it."""


@dataclass(frozen=True)
class _Candidate:
    element: Element
    line: str
    near: str | None
    rank: tuple[float, ...]
    is_exact: bool


class Targets:
    def __init__(self, probes: Probes, refs: Refs, holds_secret: Callable[[str], bool]) -> None:
        self._probes = probes
        self._refs = refs
        self._holds_secret = holds_secret

    async def resolve(
        self, tab: Tab, locator: Locator, seconds: float, *, only: bool = True, field: bool = False
    ) -> Found:
        """Waits for it to appear. `only` refuses several matches, and `field` prefers what takes a value."""
        deadline = time.monotonic() + seconds
        while True:
            began = time.monotonic()
            if found := await self.search(tab, locator, only=only, field=field):
                return found
            if time.monotonic() >= deadline:
                break
            # A large page is left at least half of its time.
            await asyncio.sleep(max(2 * POLL_SECONDS, time.monotonic() - began))
        within = locator.within if isinstance(locator, Target) else None
        if within and not await self.search(tab, within, only=False):
            raise SELECTOR_NOT_FOUND(f"Nothing on the page matches {within}, which was given as within.")
        raise SELECTOR_NOT_FOUND(f"Nothing on the page matches {locator}.")

    async def search(
        self, tab: Tab, locator: str | Described, *, only: bool, field: bool = False
    ) -> Found | None:
        if isinstance(locator, str) and is_ref(locator):
            return Found(await self._refs.of_ref(locator))
        with contextlib.suppress(DocumentGone):
            if isinstance(locator, str):
                return await self._by_css(tab, locator, only=only)
            return await self._by_description(tab, locator, only=only, field=field)
        return None

    async def candidates(
        self, tab: Tab, failure: TabyardError, locator: Locator, element: Element | None
    ) -> list[str]:
        """Lines of a snapshot that help with a refusal. A page that is too busy to give any has none."""
        if isinstance(failure, Ambiguous):
            return failure.candidates
        with contextlib.suppress(DocumentGone, TabyardError, TimeoutError):
            async with asyncio.timeout(_NEAREST_SECONDS):
                return self._lines(await self._helpful(tab, failure, locator, element))
        return []

    async def _helpful(
        self, tab: Tab, failure: TabyardError, locator: Locator, element: Element | None
    ) -> list[_Candidate]:
        if element and failure.kind is refusals.COVERED:
            for each in (element, *element.owners()):
                if over := await each.probe.call_uncovered("findOver", each.id):
                    return self._read(each.probe, over)
            return []
        state = await element.call("condition") if element and failure.kind in _UNUSABLE else {}
        if element and state.get("visible"):
            name = "findOwn" if state["enabled"] else "findUnfilled"
            return self._read(element.probe, await element.probe.call_uncovered(name, element.id))
        if failure.kind not in (*_UNUSABLE, *_MISSING):
            return []
        within = None
        if isinstance(locator, Target) and locator.within:
            with contextlib.suppress(TabyardError):
                within = await self.search(tab, locator.within, only=False)
            if not within:
                return await self._nearest(tab, locator.within, None)
        return await self._nearest(tab, locator, within) or (
            await self._nearest(tab, locator, None) if within else []
        )

    async def _nearest(self, tab: Tab, locator: str | Described, within: Found | None) -> list[_Candidate]:
        role, words, near = None, "", ""
        if isinstance(locator, Described):
            role, words = locator.role, " ".join(filter(None, (locator.name, locator.text)))
        elif not is_ref(locator):
            words = locator
        elif was := _LINE.match(self._refs.line_of(locator)):
            role, words, near = was["role"], json.loads(was["name"] or '""'), json.loads(was["near"] or '""')
        with_text = role == "text" or bool(isinstance(locator, Described) and locator.text)
        wanted = {"role": role, "words": words, "near": near, "withText": with_text}
        return await self._everywhere(tab, within, "findNearest", wanted)

    async def _by_css(self, tab: Tab, selector: str, *, only: bool) -> Found | None:
        """In the page and its shadow roots, and failing that in its frames."""
        hidden = None
        for probe in await self._probes.everywhere(tab):
            if (found := await probe.call("find", selector)) is None:
                raise INVALID_REQUEST(f"{selector} is neither a ref nor a CSS selector.", param="selector")
            if only and found["shown"] > 1:
                first = self._read(probe, await probe.call_uncovered("findSelected", selector, _SHOWN))
                raise self._ambiguous(selector, str(found["shown"]), first)
            if found["shown"]:
                return Found(Element(probe, found["id"], selector))
            if found["all"] and not hidden:
                hidden = Found(Element(probe, found["id"], selector))
        return hidden

    async def _by_description(self, tab: Tab, wanted: Described, *, only: bool, field: bool) -> Found | None:
        within = None
        if isinstance(wanted, Target) and wanted.within:
            within = await self.search(tab, wanted.within, only=only)
            if not within:
                return None
        asked = wanted.model_dump(include={"role", "name", "text"}, exclude_none=True) | {"wantsField": field}
        found = await self._everywhere(tab, within, "findDescribed", asked)
        if not (best := [each for each in found if each.rank == found[0].rank]):
            return None
        if only and best[1:]:
            count = f"{len(best)} or more" if len(best) >= _MOST_MATCHES else str(len(best))
            raise self._ambiguous(wanted, count, best)
        inexact = None if best[0].is_exact else self._lines(best[:1])[0]
        return Found(replace(best[0].element, label=str(wanted)), inexact)

    async def _everywhere(self, tab: Tab, within: Found | None, name: str, asked: Json) -> list[_Candidate]:
        """What a call of the script finds in a document and in its frames, the best first."""
        frames_left = MAX_FRAMES

        async def in_document(probe: Probe, within_id: int, is_behind: bool) -> list[_Candidate]:
            nonlocal frames_left
            answer = await probe.call_uncovered(name, asked, within_id, is_behind)
            frames = answer["frames"][:frames_left]
            frames_left -= len(frames)
            inner = await asyncio.gather(*(in_frame(probe, each) for each in frames))
            return [each for part in (self._read(probe, answer["found"]), *inner) for each in part]

        async def in_frame(probe: Probe, frame: Json) -> list[_Candidate]:
            with contextlib.suppress(DocumentGone, TimeoutError):
                async with asyncio.timeout(FRAME_SECONDS):
                    inner = await self._probes.inside(Element(probe, frame["id"]))
                    return await in_document(inner, 0, frame["isBehind"])
            return []

        start = within.element if within else Element(await self._probes.top(tab), 0)
        return sorted(await in_document(start.probe, start.id, False), key=lambda each: each.rank)

    def _read(self, probe: Probe, found: Sequence[Json]) -> list[_Candidate]:
        """Words that hold a secret match nothing, or it could be guessed a letter at a time."""
        return [
            _Candidate(
                Element(probe, each["id"]),
                each["line"],
                each.get("near"),
                tuple(each.get("rank", ())),
                each.get("isExact", False),
            )
            for each in found
            if not self._holds_secret(each["compared"])
        ]

    def _ambiguous(self, locator: str | Described, count: str, found: list[_Candidate]) -> Ambiguous:
        lines = self._lines(found)
        refs = [line.partition(" ")[0] for line in lines] + (["…"] if count != str(len(lines)) else [])
        message = f"{locator} matches {count} visible elements ({', '.join(refs)}). Use a ref, or narrow it."
        return Ambiguous(message, lines)

    def _lines(self, found: Sequence[_Candidate]) -> list[str]:
        lines = []
        for each in found[:_SHOWN]:
            text = each.line if len(each.line) <= _LONGEST_LINE else f"{each.line[:_LONGEST_LINE]}…"
            whole = f"{text} near={each.near}" if each.near else text
            lines.append(f"@e{self._refs.number(each.element, whole)} {whole}")
        return lines
