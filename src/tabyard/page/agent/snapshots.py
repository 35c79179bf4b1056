"""Joins the surveys of a tab's documents into one bounded tree."""

import asyncio
import contextlib
import itertools
import json
import secrets
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field

from tabyard.cdp import Json
from tabyard.core.actions import View
from tabyard.core.errors import INVALID_REQUEST
from tabyard.page.agent.probe import FRAME_SECONDS, MAX_FRAMES, DocumentGone, Element, Probe, Probes
from tabyard.page.agent.refs import Refs
from tabyard.page.agent.replies import Snapshot
from tabyard.page.agent.targets import Targets
from tabyard.page.logins.concealer import Concealer

_LEAST_CHARACTERS = 11_000
_CHARACTERS_A_NODE = {True: 55, False: 200}  # By `interactive_only`.
_MAX_LEVELS = 10
_REF_CHARACTERS = 9
_KEPT_BASELINES = 8
_MASKING_ROUNDS = 3
_NO_MATCH = "Nothing on the page matches the query."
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
    always_near: bool = False
    """Otherwise `near` is shown only to tell namesakes apart."""
    is_nested: bool = False
    """Whether `near` names a line above it in the tree, and so is needed only in a list of changes."""

    @property
    def size(self) -> int:
        return (
            len(self.text)
            + (0 if self.is_nested else len(self.near or ""))
            + 2 * self.level
            + _REF_CHARACTERS
        )


_Lines = dict[Element | str, _Line]
"""In the order shown, by element or else by their text."""


@dataclass(frozen=True)
class _Scope:
    """The fields of a view that decide which lines it can have."""

    interactive_only: bool = True
    query: str | None = None
    within: str | None = None


@dataclass(frozen=True)
class _Document:
    probe: Probe
    around: list[_Line]
    """The lines of the frames and landmarks that hold it."""
    described: list[list[Json]] = field(default_factory=list)
    """The paths of its first nodes, which come with its survey."""

    async def describe(self, wanted: range) -> list[list[Json]]:
        if not wanted or wanted.stop <= len(self.described):
            return self.described[wanted.start : wanted.stop]
        paths: list[list[Json]] = await self.probe.call("describe", wanted.start, wanted.stop)
        return paths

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
                line.get("alwaysNear", False),
                line.get("isNested", False),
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
    title: str = ""

    @property
    def total(self) -> int:
        return sum(len(stretch) for _, stretch in self.first + self.rest)

    async def finish(self) -> None:
        """The far part of a large document has only been counted so far."""
        for index, (document, stretch) in enumerate(self.rest):
            document.described.clear()
            with contextlib.suppress(DocumentGone):
                self.rest[index] = document, range(stretch.start, await document.probe.call("finishSurvey"))
        self.title = (await self.top.call("where"))["title"]

    async def paths(self, start: int, count: int) -> list[list[_Line]]:
        paths: list[list[_Line]] = []
        for document, stretch in self.first + self.rest:
            wanted, start = stretch[start : start + count - len(paths)], max(start - len(stretch), 0)
            try:
                described = await document.describe(wanted)
            except DocumentGone:
                if document.probe is self.top:
                    raise
                described = [[] for _ in wanted]
            paths += map(document.lines, described)
        return paths

    async def page(self, start: int, max_nodes: int) -> tuple[_Lines, int]:
        """The lines that fit from `start` on, and how many of the nodes those are."""
        placed, taken = _fit(await self.paths(start, max_nodes), max_nodes, self.view)
        placed |= {line.place: line for path in self.silent for line in path}
        repeats: Counter[str] = Counter()
        lines: _Lines = {}
        for _, line in sorted(placed.items()):
            repeats[line.text] += 1
            lines[line.element or f"{repeats[line.text]} {line.text}"] = line
        return lines, taken


class Snapshots:
    def __init__(
        self, probes: Probes, refs: Refs, targets: Targets, passwords: Callable[[], Concealer]
    ) -> None:
        self._probes = probes
        self._refs = refs
        self._targets = targets
        self._passwords = passwords
        self._survey: _Survey | None = None
        self._baselines: dict[_Scope, _Lines] = {}
        """What `changes` compares with: the page's latest snapshot of each scope."""

    async def take(self, top: Probe, view: View) -> Snapshot:
        if not self._survey or self._survey.top is not top:
            self._baselines = {}
        had_baseline = bool(self._baselines)
        if (view.query or view.within) and not (had_baseline or view.cursor):
            # Otherwise all that this leaves out would later seem to be new.
            self._baselines[_Scope()], _ = await (await self._start(top, View())).page(0, View().max_nodes)
        survey, start = (
            await self._resume(top, view.cursor) if view.cursor else (await self._start(top, view), 0)
        )
        self._survey = survey
        lines, taken = await survey.page(start, view.max_nodes)
        rows = self._rows(lines, flat=view.changes and had_baseline)
        omitted = survey.total - start - taken
        cursor = f"{survey.id}-{start + taken}" if omitted else None
        self._refs.shown = [self._refs.number(key) for key in rows if isinstance(key, Element)]
        scope = _Scope(survey.view.interactive_only, survey.view.query, survey.view.within)
        if view.changes and had_baseline:
            body = await self._changes(scope, lines, rows, whole=not (omitted or start))
        else:
            body = list(rows.values())
        earlier = self._baselines.pop(scope, {})
        self._baselines[scope] = earlier | lines if start else lines
        if len(self._baselines) > _KEPT_BASELINES:
            del self._baselines[next(each for each in self._baselines if each.query or each.within)]
        title = survey.title
        more = (
            [f'… {omitted} more nodes omitted. Use query, within, or cursor "{cursor}".'] if omitted else []
        )
        if survey.view.query and not survey.total:
            more = [_NO_MATCH + (" Only controls were searched." if survey.view.interactive_only else "")]
        return Snapshot(
            snapshot_id=survey.id,
            url=top.tab.url,
            title=title,
            tree="\n".join([f"[document] {json.dumps(title[:120], ensure_ascii=False)}", *body, *more]),
            ref_count=sum(line.lstrip(" +~").startswith("@") for line in body),
            node_count=len(body),
            truncated=bool(omitted),
            omitted=omitted,
            cursor=cursor,
            interactive_only=survey.view.interactive_only,
        )

    async def controls(self, top: Probe) -> dict[Element, int]:
        """Those that the largest snapshot would list, with their refs' numbers."""
        if self._survey:
            self._survey.id = ""  # The page keeps one survey, so the cursor of the last is of no more use.
        view = View(max_nodes=1000)
        lines, _ = await (await self._start(top, view)).page(0, view.max_nodes)
        return {
            key: self._refs.number(key, line.text) for key, line in lines.items() if isinstance(key, Element)
        }

    @contextlib.contextmanager
    def unasked(self) -> Iterator[None]:
        """The agent may never read a snapshot taken within this, so `changes` does not start from it."""
        top, baselines = self._survey and self._survey.top, dict(self._baselines)
        yield
        self._baselines = baselines if self._survey and self._survey.top is top else {}

    async def _resume(self, top: Probe, cursor: str) -> tuple[_Survey, int]:
        survey, (survey_id, _, start) = self._survey, cursor.partition("-")
        if survey and survey.top is top and survey_id and survey.id == survey_id and start.isdecimal():
            await survey.finish()
            return survey, min(int(start), survey.total)
        raise INVALID_REQUEST("The cursor is not from the latest snapshot of this page.", param="cursor")

    async def _start(self, top: Probe, view: View) -> _Survey:
        survey = _Survey(top, view)
        found = await self._targets.resolve(top.tab, view.within, 0, only=False) if view.within else None
        within = found.element if found else None
        await self._add(survey, _Document(within.probe if within else top, []), None, within)
        if within and within.probe is not top:
            survey.title = (await top.call("where"))["title"]
        for stretches in (survey.first, survey.rest):
            stretches.sort(key=lambda each: [line.place for line in each[0].around])
        return survey

    async def _add(
        self, survey: _Survey, document: _Document, screen: Json | None, within: Element | None
    ) -> None:
        probe = document.probe
        async with asyncio.timeout(FRAME_SECONDS if document.around else None):
            view = {
                "interactiveOnly": survey.view.interactive_only,
                "query": self._passwords().without_whole(survey.view.query or ""),
                "wanted": survey.view.max_nodes,
            }
            found = await self._ask(probe, view, screen, within and within.id)
        document.described.extend(found["paths"])
        if probe is survey.top:
            survey.title = found["title"]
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

    async def _ask(self, probe: Probe, view: Json, *place: object) -> Json:
        """A query is compared with masked text, or a password could be guessed a letter at a time."""
        passwords = self._passwords()
        masks: list[tuple[str, str]] = []
        for _ in range(_MASKING_ROUNDS):
            asked = view | {"masks": masks if passwords else None}
            found: Json = await probe.call_uncovered("survey", asked, *place)
            if not (texts := found["unmasked"]):
                break
            masks += zip(texts, await asyncio.to_thread(passwords.value, texts), strict=True)
        return found

    def _rows(self, lines: _Lines, *, flat: bool) -> dict[Element | str, str]:
        nears = {key: line.near if flat or not line.is_nested else None for key, line in lines.items()}
        records = Counter(label for label, _ in {(line.label, nears[key]) for key, line in lines.items()})

        def row(line: _Line, near: str | None) -> str:
            whole = f"{line.text} near={line.near}" if line.near else line.text
            ref = f"@e{self._refs.number(line.element, whole)} " if line.element else ""
            is_near_shown = near and (line.always_near or records[line.label] > 1)
            return f"{'  ' * line.level}{ref}{whole if is_near_shown else line.text}"

        return {key: row(line, nears[key]) for key, line in lines.items()}

    async def _changes(
        self, scope: _Scope, now: _Lines, rows: dict[Element | str, str], *, whole: bool
    ) -> list[str]:
        closest = (scope, _Scope(scope.interactive_only), _Scope(not scope.interactive_only))
        compared = next((each for each in closest if each in self._baselines), None)
        before = self._baselines[compared] if compared else {}
        missing = [key for key in before if key not in now]
        # A line that is missing from part of a page may only have been left out.
        if not whole or compared != scope:
            gone = await asyncio.gather(*map(_has_gone, missing))
            missing = list(itertools.compress(missing, gone))
        # A heading has a ref only when text is included, and is the same heading without one.
        known = {line.text for line in before.values() if not line.label} if compared != scope else set()
        missing = [key for key in missing if not _is_renewed(before[key], before, now)]
        return [
            f"{'~' if key in before else '+'} {rows[key].strip()}"
            for key, line in now.items()
            if (_gist(before[key]) != _gist(line) if key in before else line.text not in known)
        ] + [f"- {before[key].text}" for key in missing]


async def _has_gone(key: Element | str) -> bool:
    try:
        return isinstance(key, Element) and not (await key.call("condition")).get("visible")
    except DocumentGone:
        return True


def _is_renewed(old: _Line, before: _Lines, now: _Lines) -> bool:
    """Whether a control is still there under a new ref, as after a change of route."""
    alike = {key: line for key, line in now.items() if old.label and line.label == old.label}
    return any(len(alike) == 1 or line.near == old.near for key, line in alike.items() if key not in before)


def _gist(line: _Line) -> str:
    return line.text.replace(" focused", "")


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
