"""scrape: one page, in the formats that were asked for."""

from tabyard.accounts.callers import Caller
from tabyard.core.actions import Navigate
from tabyard.core.errors import INVALID_REQUEST
from tabyard.core.ids import now
from tabyard.core.settings import Settings
from tabyard.core.spec import BrowserSpec
from tabyard.page.navigation import web_address
from tabyard.sessions.service import Sessions
from tabyard.tools.answers import Data, first_failure, http_error
from tabyard.tools.content import Wanted
from tabyard.tools.errors import TARGET_HTTP_ERROR, UNSUPPORTED_FORMAT, as_refusal
from tabyard.tools.highlights import answer, highlights
from tabyard.tools.requests import NO_EVASION, NO_MODEL, QueryFormat, ScrapeCall, required, unavailable
from tabyard.tools.visits import visiting

_REFUSED = {"screenshot": "use a screenshot action of scrape_with_actions", "json-schema": NO_MODEL}
# The first of each is required.
_SEARCH_FIELDS = {"highlights": ("query", "max_highlights"), "question": ("question",)}


async def scrape(
    sessions: Sessions, settings: Settings, caller: Caller, call: ScrapeCall, warnings: list[str]
) -> Data:
    """The page's own formats. `with_passages` adds the rest."""
    if call.escalate_engine == "camoufox":
        raise unavailable('escalate_engine "camoufox"', NO_EVASION, param="escalate_engine")
    url = web_address(call.url)
    _check_formats(call)
    sources = [each if isinstance(each, str) else "markdown" for each in call.formats]
    wanted = Wanted(sources, call.only_main_content)
    spec, patience = BrowserSpec(kind=sessions.quick_kind()), round(settings.page_load_seconds * 1000)
    async with visiting(sessions, caller, spec, patience, call.respect_robots) as visit:
        arrival = await visit.act([Navigate(url=url, wait_until="load")], look=False)
        if failed := first_failure(arrival.outcomes):
            raise as_refusal(failed, "url")
        if error := http_error(arrival):
            raise TARGET_HTTP_ERROR(error, param="url")
        page = await visit.read(wanted.sources)
    data: Data = {"url": page.url, "formats": await wanted.of(page), "scraped_at": now().isoformat()}
    if call.escalate:
        data["escalated"] = False
        warnings.append("escalate had nothing to add: every page is rendered in Chrome, without stealth.")
    return data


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
