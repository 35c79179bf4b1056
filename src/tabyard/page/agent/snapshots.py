"""Joins the surveys of a tab's documents into one bounded tree."""

import asyncio
import contextlib
import json
import secrets
from collections import Counter
from dataclasses import dataclass, field

from tabyard.cdp import Json
from tabyard.core.actions import View
from tabyard.core.errors import INVALID_REQUEST, TabyardError
from tabyard.page.agent.probe import FRAME_SECONDS, MAX_FRAMES, DocumentGone, Element, Probe, Probes
from tabyard.page.agent.refs import Refs
from tabyard.page.agent.replies import Snapshot
from tabyard.page.tabs import Tab

_LEAST_CHARACTERS = 11_000
_CHARACTERS_A_NODE = {True: 55, False: 200}  # By `interactive_only`.
_MAX_LEVELS = 10
_REF_CHARACTERS = 9
Place = tuple[int, ...]
"""Sorts lines into document order, through frames."""


@dataclass(frozen=True)
class _Line:
    place: Place
    level: int
    text: str
    element: Element | None = None
    label: str = ""
    near: str | None = None

    @property
    def size(self) -> int:
        return len(self.text) + len(self.near or "") + 2 * self.level + _REF_CHARACTERS


@dataclass(frozen=True)
class _Document:
    probe: Probe
    around: list[_Line]
    """The lines of the frames and landmarks that hold it."""

    def lines(self, path: list[Json]) -> list[_Line]:
        place = self.around[-1].place if self.around else ()
        own = [
            _Line(
                (*place, line["order"]),
                min(len(self.around) + depth + 1, _MAX_LEVELS),
                line["text"],
                Element(self.probe, line["id"]) if "id" in line else None,
                line.get("label", ""),
                line.get("near"),
            )
            for depth, line in enumerate(path)
        ]
        return self.around + own if own else []


@dataclass
class _Survey:
    """Each document's nodes in stretches: first those in view, and then the rest."""

    top: Probe
    view: View
    id: str = field(default_factory=lambda: secrets.token_hex(4))
    first: list[tuple[_Document, range]] = field(default_factory=list)
    rest: list[tuple[_Document, range]] = field(default_factory=list)
    silent: list[list[_Line]] = field(default_factory=list)
    frames: int = 0

    @property
    def total(self) -> int:
        return sum(len(stretch) for _, stretch in self.first + self.rest)

    async def paths(self, start: int, count: int) -> list[list[_Line]]:
        paths: list[list[_Line]] = []
        for document, stretch in self.first + self.rest:
            wanted, start = stretch[start : start + count - len(paths)], max(start - len(stretch), 0)
            try:
                described = await document.probe.call("describe", wanted.start, wanted.stop) if wanted else []
            except DocumentGone:
                if document.probe is self.top:
                    raise
                described = [[] for _ in wanted]
            paths += map(document.lines, described)
        return paths


class Snapshots:
    def __init__(self, probes: Probes, refs: Refs) -> None:
        self._probes = probes
        self._refs = refs
        self._survey: _Survey | None = None
        self._last: tuple[Probe, dict[int | str, str]] | None = None
        """The latest snapshot's lines, by ref or else by their text."""

    async def take(self, tab: Tab, view: View) -> Snapshot:
        top = await self._probes.top(tab)
        survey, start = self._resume(top, view.cursor) if view.cursor else (await self._start(top, view), 0)
        self._survey = survey
        lines, taken = _fit(await survey.paths(start, view.max_nodes), view.max_nodes, survey.view)
        lines |= {line.place: line for path in survey.silent for line in path}
        rows = self._rows([lines[place] for place in sorted(lines)])
        omitted = survey.total - start - taken
        cursor = f"{survey.id}-{start + taken}" if omitted else None
        before, self._last = self._last, (top, rows)
        self._refs.shown = [key for key in rows if isinstance(key, int)]
        if view.changes and before and before[0] is top:
            body = await self._changes(
                before[1], rows, whole=not (omitted or start or view.query or view.within)
            )
        else:
            body = list(rows.values())
        title = (await top.call("where"))["title"]
        more = (
            [f'… {omitted} more nodes omitted. Use query, within, or cursor "{cursor}".'] if omitted else []
        )
        return Snapshot(
            snapshot_id=survey.id,
            url=tab.url,
            title=title,
            tree="\n".join([f"[document] {json.dumps(title[:120], ensure_ascii=False)}", *body, *more]),
            ref_count=sum(line.lstrip(" +~").startswith("@") for line in body),
            node_count=len(body),
            truncated=bool(omitted),
            omitted=omitted,
            cursor=cursor,
            interactive_only=survey.view.interactive_only,
        )

    def _resume(self, top: Probe, cursor: str) -> tuple[_Survey, int]:
        survey, (survey_id, _, start) = self._survey, cursor.partition("-")
        if survey and survey.top is top and survey.id == survey_id and start.isdecimal():
            return survey, min(int(start), survey.total)
        raise INVALID_REQUEST("The cursor is not from the latest snapshot of this page.", param="cursor")

    async def _start(self, top: Probe, view: View) -> _Survey:
        survey = _Survey(top, view)
        within = await self._refs.resolve(top.tab, view.within, 0, only=False) if view.within else None
        await self._add(survey, _Document(within.probe if within else top, []), None, within)
        for stretches in (survey.first, survey.rest):
            stretches.sort(key=lambda each: [line.place for line in each[0].around])
        return survey

    async def _add(
        self, survey: _Survey, document: _Document, screen: Json | None, within: Element | None
    ) -> None:
        probe = document.probe
        async with asyncio.timeout(FRAME_SECONDS if document.around else None):
            view = {"interactiveOnly": survey.view.interactive_only, "query": survey.view.query}
            found = await probe.call_uncovered("survey", view, screen, within and within.id)
        survey.first.append((document, range(found["first"])))
        survey.rest.append((document, range(found["first"], found["total"])))

        async def add_frame(frame: Json) -> None:
            around = document.lines(frame["path"])
            try:
                inner = await asyncio.wait_for(
                    self._probes.inside(Element(probe, frame["id"])), FRAME_SECONDS
                )
                await self._add(survey, _Document(inner, around), frame["screen"], None)
            except (DocumentGone, TimeoutError):
                *outer, own = around
                survey.silent.append([*outer, _Line(own.place, own.level, f"{own.text} loading or busy")])

        nearest_first = sorted(found["frames"], key=lambda frame: abs(frame["screen"]["top"]))
        frames = nearest_first[: MAX_FRAMES - survey.frames]
        survey.frames += len(frames)
        await asyncio.gather(*map(add_frame, frames))

    def _rows(self, lines: list[_Line]) -> dict[int | str, str]:
        namesakes = Counter(line.label for line in lines)
        repeats: Counter[str] = Counter()
        rows: dict[int | str, str] = {}
        for line in lines:
            indent = "  " * line.level
            if line.element:
                number = self._refs.number(line.element)
                near = f" near={line.near}" if line.near and namesakes[line.label] > 1 else ""
                rows[number] = f"{indent}@e{number} {line.text}{near}"
            else:
                repeats[line.text] += 1
                rows[f"{repeats[line.text]} {line.text}"] = indent + line.text
        return rows

    async def _changes(
        self, before: dict[int | str, str], now: dict[int | str, str], *, whole: bool
    ) -> list[str]:
        async def has_gone(key: int | str) -> bool:
            """A line that is missing from part of a page may only have been left out."""
            if not whole and isinstance(key, int):
                with contextlib.suppress(TabyardError):
                    await self._refs.of_ref(f"@e{key}")
                    return False
                return True
            return whole

        missing = [key for key in before if key not in now]
        gone = await asyncio.gather(*map(has_gone, missing))
        lines = [
            f"{'~' if key in before else '+'} {row.strip()}"
            for key, row in now.items()
            if _gist(before.get(key, "")) != _gist(row)
        ]
        lines += [
            f"- {before[key][before[key].index('[') :]}"
            for key, lost in zip(missing, gone, strict=True)
            if lost
        ]
        return lines


def _gist(row: str) -> str:
    return row.strip().replace(" focused", "")


def _fit(paths: list[list[_Line]], max_nodes: int, view: View) -> tuple[dict[Place, _Line], int]:
    """The lines of as many paths as the limits allow, and how many paths that is."""
    room = max(_LEAST_CHARACTERS, _CHARACTERS_A_NODE[view.interactive_only] * max_nodes)
    lines: dict[Place, _Line] = {}
    for taken, path in enumerate(paths):
        new = [line for line in path if line.place not in lines]
        room -= sum(line.size for line in new)
        if lines and (room < 0 or len(lines) + len(new) > max_nodes):
            return lines, taken
        lines |= {line.place: line for line in new[-max_nodes:]}
    return lines, len(paths)
