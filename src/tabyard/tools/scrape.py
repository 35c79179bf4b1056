"""Implements scrape, which reads one page and can pick out the passages that fit a query."""

import heapq
import itertools
import math
import re
import time
from collections import Counter
from collections.abc import Iterator

from tabyard.accounts.callers import Caller
from tabyard.core.actions import Navigate, Wait
from tabyard.core.errors import INVALID_REQUEST
from tabyard.core.ids import now
from tabyard.core.settings import Settings
from tabyard.core.spec import BrowserSpec
from tabyard.page.agent.refusals import WAIT_TIMEOUT
from tabyard.page.navigation import web_address
from tabyard.sessions.service import Sessions
from tabyard.tools.answers import Data, first_failure, http_error, warnings_of
from tabyard.tools.content import Wanted
from tabyard.tools.errors import TARGET_HTTP_ERROR, UNSUPPORTED_FORMAT, as_refusal
from tabyard.tools.requests import (
    NO_EVASION,
    NO_MODEL,
    Awaited,
    QueryFormat,
    ScrapeCall,
    required,
    unavailable,
)
from tabyard.tools.temporary import TemporarySession, temporary_session

_REFUSED = {"screenshot": "use a screenshot action of scrape_with_actions", "json-schema": NO_MODEL}
# The first of each is required.
_SEARCH_FIELDS = {"highlights": ("query", "max_highlights"), "question": ("question",)}
_LINE = re.compile(r"\S[^\n]*")
_SENTENCE = re.compile(r".+?(?:[.!?](?=\s)|[\u3002\uff01\uff1f]|$)\s*")
# Chinese and Japanese are written without spaces, so each of their characters counts as a word.
_WORD = re.compile(r"[\u3040-\u9fff]|[^\W_\u3040-\u9fff]+")
_LINK_TARGET = re.compile(r"\]\([^()\s]*\)")
_SATURATION = 1.2
_LENGTH_WEIGHT = 0.75
_EVIDENCE_PASSAGES = 5
_LOOK_MS = 250


async def scrape(
    sessions: Sessions, settings: Settings, caller: Caller, call: ScrapeCall, warnings: list[str]
) -> Data:
    """The page's own formats. `with_passages` adds the rest."""
    if call.escalate_engine == "camoufox":
        raise unavailable('escalate_engine "camoufox"', NO_EVASION, param="escalate_engine")
    url = web_address(call.url)
    _check_formats(call)
    if isinstance(call.wait_for, Awaited) and not (call.wait_for.text or call.wait_for.selector):
        raise required("wait_for.text or wait_for.selector", "wait_for")
    sources = [each if isinstance(each, str) else "markdown" for each in call.formats]
    wanted = Wanted(sources, call.only_main_content)
    spec, patience = BrowserSpec(kind=sessions.quick_kind()), round(settings.page_load_seconds * 1000)
    async with temporary_session(
        sessions, caller, spec, patience, call.respect_robots, only_reads=url
    ) as temporary:
        arrival = await temporary.load(Navigate(url=url, wait_until="load"), or_file=True)
        if error := http_error(arrival):
            raise TARGET_HTTP_ERROR(error, param="url")
        if call.wait_for:
            await _wait_for(temporary, call.wait_for, settings.page_load_seconds)
        else:
            warnings += warnings_of(arrival)
        page = await temporary.read(wanted.sources)
    warnings += page.reading.warnings
    data: Data = {"url": page.url, "formats": await wanted.of(page), "scraped_at": now().isoformat()}
    if call.escalate:
        data["escalated"] = False
        warnings.append("escalate had nothing to add: every page is rendered in Chrome, without stealth.")
    return data


async def _wait_for(temporary: TemporarySession, awaited: str | Awaited, seconds: float) -> None:
    """A plain string may be either text or a selector, so both are tried in turn."""
    if isinstance(awaited, str):
        ways = [Wait(text=awaited), *([Wait(selector=awaited)] if awaited.strip() else [])]
    else:
        ways = [Wait(text=awaited.text, selector=awaited.selector)]
    deadline = time.monotonic() + seconds
    for way in itertools.cycle(ways):
        looked = await temporary.act([way.model_copy(update={"timeout": _LOOK_MS})], look=False)
        if (failed := first_failure(looked.outcomes)) is None:
            return
        if failed.code != WAIT_TIMEOUT.code and not (isinstance(awaited, str) and way.selector):
            raise as_refusal(failed, "wait_for")
        if time.monotonic() > deadline:
            raise WAIT_TIMEOUT(f"wait_for did not appear on the page within {seconds:g} s.", param="wait_for")


def with_passages(data: Data, call: ScrapeCall) -> Data:
    """This follows redaction, since offsets must fit the markdown as the caller receives it."""
    formats = {name: value for name, value in data["formats"].items() if name in call.formats}
    for search in (each for each in call.formats if isinstance(each, QueryFormat)):
        markdown = data["formats"]["markdown"]
        if search.query:
            formats["highlights"] = highlights(markdown, search.query, search.max_highlights)
        if search.question:
            formats["answer"] = answer(markdown, search.question)
    return data | {"formats": formats}


def _check_formats(call: ScrapeCall) -> None:
    searches = set()
    for position, each in enumerate(call.formats):
        field = f"formats[{position}]"
        if isinstance(each, QueryFormat):
            _check_search(each, field)
            if each.type in searches:
                raise INVALID_REQUEST(f"formats should have at most 1 {each.type} item.", param=field)
            searches.add(each.type)
        elif each in _REFUSED:
            raise UNSUPPORTED_FORMAT(f"The {each} format is not available: {_REFUSED[each]}.", param=field)


def _check_search(search: QueryFormat, field: str) -> None:
    if search.mode == "model":
        raise unavailable(f"{field}.mode", NO_MODEL)
    taken, given = _SEARCH_FIELDS[search.type], search.model_dump(exclude_defaults=True, exclude={"type"})
    if taken[0] not in given:
        raise required(f"{field}.{taken[0]}", search.type)
    if stray := next((f"{field}.{name}" for name in given if name not in taken), None):
        raise INVALID_REQUEST(f"{stray} is not a field that {search.type} takes.", param=stray)


def highlights(markdown: str, query: str, most: int) -> list[Data]:
    """Finds the passages of a markdown text that best fit a query, ranked by BM25."""
    terms = set(_words(query))
    found, passages, total_words = [], 0, 0
    for kind, start, end in _passages(markdown):
        words = _words(markdown[start:end])
        passages, total_words = passages + 1, total_words + len(words)
        if counts := Counter(word for word in words if word in terms):
            found.append((kind, start, markdown[start:end].rstrip(), len(words), counts))
    spread = Counter(term for *_, counts in found for term in counts)
    rarity = {term: math.log(1 + (passages - n + 0.5) / (n + 0.5)) for term, n in spread.items()}
    ranked: list[Data] = []
    for kind, start, text, length, counts in found:
        damping = _SATURATION * (1 - _LENGTH_WEIGHT + _LENGTH_WEIGHT * length * passages / total_words)
        score = sum(rarity[term] * n * (_SATURATION + 1) / (n + damping) for term, n in counts.items())
        ranked.append(
            {"text": text, "kind": kind, "offset": start, "length": len(text), "score": round(score, 3)}
        )
    return heapq.nlargest(most, ranked, key=lambda each: each["score"])


def answer(markdown: str, question: str) -> Data:
    """No model writes it: the answer is its own evidence, a passage to a line."""
    evidence = highlights(markdown, question, _EVIDENCE_PASSAGES)
    text = "\n".join(passage["text"] for passage in evidence)
    return {"text": text, "grounded": bool(evidence), "evidence": evidence}


def _words(text: str) -> list[str]:
    return [word.removesuffix("s") or word for word in _WORD.findall(_LINK_TARGET.sub("]", text).casefold())]


def _passages(markdown: str) -> Iterator[tuple[str, int, int]]:
    fence = None
    for line in _LINE.finditer(markdown):
        if line[0].startswith("```"):
            if fence is not None:
                yield "code_block", fence, line.end()
            fence = line.start() if fence is None else None
        elif fence is None and line[0].startswith("|"):
            yield "table_row", *line.span()
        elif fence is None:
            for sentence in _SENTENCE.finditer(markdown, *line.span()):
                yield "sentence", *sentence.span()
    if fence is not None:
        yield "code_block", fence, len(markdown)
