"""scrape: one page, in the formats that were asked for."""

import asyncio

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
from tabyard.tools.highlights import highlights
from tabyard.tools.redaction import Redactor
from tabyard.tools.requests import NO_EVASION, NO_MODEL, QueryFormat, ScrapeCall, required, unavailable
from tabyard.tools.visits import visiting

_REFUSED = {
    "screenshot": "use a screenshot action of scrape_with_actions",
    "json-schema": NO_MODEL,
    "question": f"{NO_MODEL}. Use highlights",
}


async def scrape(
    sessions: Sessions, settings: Settings, caller: Caller, call: ScrapeCall, warnings: list[str]
) -> Data:
    if call.escalate_engine == "camoufox":
        raise unavailable('escalate_engine "camoufox"', NO_EVASION, param="escalate_engine")
    url, search = web_address(call.url), _checked_search(call)
    named = [each for each in call.formats if isinstance(each, str)]
    wanted = Wanted([*named, "markdown"] if search else named, call.only_main_content)
    spec, patience = BrowserSpec(kind=sessions.quick_kind()), round(settings.page_load_seconds * 1000)
    async with visiting(sessions, caller, spec, patience, call.respect_robots) as visit:
        arrival = await visit.act([Navigate(url=url, wait_until="load")], look=False)
        if failed := first_failure(arrival.outcomes):
            raise as_refusal(failed, "url")
        if error := http_error(arrival):
            raise TARGET_HTTP_ERROR(error, param="url")
        page = await visit.read(wanted.sources)
    formats = await wanted.of(page)
    if search:
        markdown = formats["markdown"] if "markdown" in named else formats.pop("markdown")
        # Offsets must fit the markdown as the caller receives it.
        if redactor := Redactor.asked_by(call):
            markdown = await asyncio.to_thread(redactor.text, markdown)
        formats["highlights"] = await asyncio.to_thread(
            highlights, markdown, search.query or "", search.max_highlights
        )
    data: Data = {"url": page.url, "formats": formats, "scraped_at": now().isoformat()}
    if call.escalate:
        data["escalated"] = False
        warnings.append("escalate had nothing to add: every page is rendered in Chrome, without stealth.")
    return data


def _checked_search(call: ScrapeCall) -> QueryFormat | None:
    search = None
    for position, each in enumerate(call.formats):
        field, name = f"formats[{position}]", each if isinstance(each, str) else each.type
        if name in _REFUSED:
            raise UNSUPPORTED_FORMAT(f"The {name} format is not available: {_REFUSED[name]}.", param=field)
        if isinstance(each, QueryFormat):
            if each.mode == "model" or each.question:
                raise unavailable(f"{field}.{'question' if each.question else 'mode'}", NO_MODEL)
            if not each.query:
                raise required(f"{field}.query", "highlights")
            if search:
                raise INVALID_REQUEST("formats should have at most 1 highlights item.", param=field)
            search = each
    return search
