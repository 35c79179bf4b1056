"""scrape_with_actions: load, act and read in one call."""

import time
from collections.abc import AsyncIterator, Sequence

from tabyard.accounts.callers import Caller
from tabyard.core.actions import Action, Navigate, Screenshot
from tabyard.core.errors import TabyardError
from tabyard.core.settings import Settings
from tabyard.core.spec import BrowserSpec, Dimensions, Kind
from tabyard.page.agent.replies import Acted, Outcome
from tabyard.page.navigation import web_address
from tabyard.sessions.service import Sessions
from tabyard.tools.answers import Data, action_report, first_failure, http_error, present, written
from tabyard.tools.content import Wanted, links
from tabyard.tools.errors import as_refusal
from tabyard.tools.forms import check_form, filling
from tabyard.tools.limits import check_actions
from tabyard.tools.requests import NO_EVASION, BrowserOptions, ChainCall, unavailable
from tabyard.tools.visits import Visit, visiting


async def scrape_with_actions(
    sessions: Sessions, settings: Settings, caller: Caller, call: ChainCall
) -> Data:
    began, url, spec = time.monotonic(), web_address(call.url), _spec(call.browser_options)
    check_actions(call.actions, settings)
    if call.form_auto_fill:
        check_form(call.form_auto_fill)
    attempts = []
    for number in range(1, call.max_retries + 2):
        # Each attempt has a new browser, so that the same snapshot gives the same refs again.
        async with visiting(
            sessions, caller, spec, call.browser_options.timeout, call.respect_robots
        ) as visit:
            chain = _Chain(visit, call)
            data = await chain.run(url)
        attempts.append(present(attempt=number, success=data["success"], error=data.get("error")))
        if not chain.stopped:
            break
    return data | {"attempts": attempts, "executionTime": round((time.monotonic() - began) * 1000)}


def _spec(options: BrowserOptions) -> BrowserSpec:
    if options.stealth:
        raise unavailable("browserOptions.stealth", NO_EVASION)
    if options.consent != "off":
        raise unavailable("browserOptions.consent", "answer a banner with a click action")
    if (rotation := options.proxy_rotation) and (rotation.enabled or rotation.proxies):
        raise unavailable("browserOptions.proxyRotation", NO_EVASION)
    return BrowserSpec(
        kind=Kind.HEADLESS if options.headless else Kind.HEADFUL,
        dimensions=Dimensions(width=options.viewport_width, height=options.viewport_height),
        user_agent=options.user_agent or None,
    )


class _Chain:
    def __init__(self, visit: Visit, call: ChainCall) -> None:
        self.stopped = False
        self._visit = visit
        self._call = call
        self._wanted = Wanted(call.formats)
        self._steps: list[Acted] = []
        self._states: list[Data] = []
        self._navigations: list[Data] = []
        self._form_actions = 0

    async def run(self, url: str) -> Data:
        call = self._call
        arrival = await self._visit.act([Navigate(url=url)], look=False)
        if failed := first_failure(arrival.outcomes):
            raise as_refusal(failed, "url")
        self._navigations.append({"url": url, "finalUrl": arrival.url, "httpStatus": arrival.http_status})
        await self._act()
        acted = _joined(self._steps)
        report = action_report(acted, self._form_actions + len(call.actions))
        if not report["success"] and call.screenshot_on_error:
            taken = await self._visit.act([Screenshot()], look=False)
            report["screenshots"] += map(written, taken.screenshots)
        if report["success"] and (error := http_error(acted)):
            report |= {"success": False, "error": error, "code": "TARGET_HTTP_ERROR"}
        if call.capture_intermediate_states:
            report["intermediateStates"] = self._states
        page = await self._read(call.extraction_options.selectors)
        if "error" in page and report["success"]:
            report |= {"success": False, "error": page["error"], "code": page["code"]}
        place = {"sessionId": self._visit.session.id, "url": url, "finalUrl": acted.url}
        report["navigations"] = self._navigations
        return {"content": {}, **page, **report["stats"], **place, **report}

    async def _act(self) -> None:
        call = self._call
        async for action in self._actions():
            step = await self._visit.act([action])
            self._steps.append(step)
            if navigation := _navigation(action, step.outcomes[0]):
                self._navigations.append(navigation)
            if call.capture_intermediate_states:
                page = await self._read()
                state = {name: page[name] for name in ("content", "error") if name in page}
                where = {"capturePoint": len(self._steps), "url": step.url, "title": step.title}
                self._states.append(where | state)
            if first_failure(step.outcomes) and not (
                call.continue_on_action_error or action.continue_on_error
            ):
                self.stopped = True
                return

    async def _actions(self) -> AsyncIterator[Action]:
        if form := self._call.form_auto_fill:
            async for action in filling(form, self._visit):
                self._form_actions += 1
                yield action
        for action in self._call.actions:
            yield action

    async def _read(self, selectors: dict[str, str] | None = None) -> Data:
        """The actions have had their effect by now, so a page that cannot be read must not hide them."""
        try:
            page = await self._visit.read(self._wanted.sources, selectors)
        except TabyardError as error:
            return {"error": error.message, "code": error.kind.code.upper()}
        options, content = self._call.extraction_options, await self._wanted.of(page)
        if options.selectors:
            content["extracted"] = page.selected
        if structured := content.get("json"):
            structured |= present(
                links=links(page) if options.include_links else None,
                images=page.images if options.include_images else None,
            )
            if not options.include_metadata:
                del structured["metadata"]
        metadata = written(page.reading.metadata) if options.include_metadata else {}
        return {"title": page.title, "content": content, "metadata": metadata}


def _navigation(action: Action, outcome: Outcome) -> Data | None:
    """The document that the action loaded, if it loaded one."""
    moved = (outcome.result or {}).get("navigation")
    if not isinstance(moved, dict) or moved["sameDocument"]:
        return None
    arrived = {"url": moved["url"], "finalUrl": moved["url"], "httpStatus": moved.get("httpStatus")}
    return arrived | ({"url": action.url} if isinstance(action, Navigate) else {"trigger": action.type})


def _joined(steps: Sequence[Acted]) -> Acted:
    return steps[-1].model_copy(
        update={
            "outcomes": [outcome for step in steps for outcome in step.outcomes],
            "screenshots": [picture for step in steps for picture in step.screenshots],
            "captured_states": [state for step in steps for state in step.captured_states],
            "snapshot": next((step.snapshot for step in reversed(steps) if step.snapshot), None),
        }
    )
