"""Implements scrape_with_actions, which loads a page, acts on it and reads it in one call."""

import contextlib
import time
from collections.abc import AsyncIterator, Sequence

from tabyard.accounts.callers import Caller
from tabyard.core.actions import Action, Click, Navigate, Screenshot, Select, Type, Wait
from tabyard.core.effects import after_effect
from tabyard.core.errors import INTERRUPTED, INVALID_REQUEST, OUTCOME_UNKNOWN, TabyardError
from tabyard.core.settings import Settings
from tabyard.core.spec import BrowserSpec, Dimensions, Kind
from tabyard.page.agent.progress import Attempt, Progress
from tabyard.page.agent.replies import Acted, Outcome
from tabyard.page.navigation import web_address
from tabyard.sessions.service import Sessions
from tabyard.tools.answers import Data, action_report, first_failure, http_error, present, written
from tabyard.tools.content import Wanted, links
from tabyard.tools.limits import check_actions
from tabyard.tools.requests import NO_EVASION, BrowserOptions, ChainCall, Form, FormField, unavailable
from tabyard.tools.temporary import TemporarySession, temporary_session

_LONGEST_CHOICE = 200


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
        async with temporary_session(
            sessions, caller, spec, call.browser_options.timeout, call.respect_robots
        ) as temporary:
            chain = _Chain(temporary, call)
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
    def __init__(self, temporary: TemporarySession, call: ChainCall) -> None:
        self.stopped = False
        self._temporary = temporary
        self._call = call
        self._wanted = Wanted(call.formats)
        self._steps: list[Acted] = []
        self._states: list[Data] = []
        self._navigations: list[Data] = []
        self._form_actions = 0

    async def run(self, url: str) -> Data:
        call = self._call
        arrival = await self._temporary.load(Navigate(url=url))
        self._navigations.append({"url": url, "finalUrl": arrival.url, "httpStatus": arrival.http_status})
        await self._act()
        acted = _joined(self._steps)
        report = action_report(acted, self._form_actions + len(call.actions))
        if not report["success"] and call.screenshot_on_error:
            with contextlib.suppress(TabyardError):  # The read below says why.
                taken = await self._temporary.act([Screenshot()], look=False)
                report["screenshots"] += map(written, taken.screenshots)
        if report["success"] and (error := http_error(acted)):
            report |= {"success": False, "error": error, "code": "TARGET_HTTP_ERROR"}
        if call.capture_intermediate_states:
            report["intermediateStates"] = self._states
        page = await self._read(call.extraction_options.selectors)
        if "error" in page and report["success"]:
            report |= {"success": False, "error": page["error"], "code": page["code"]}
        place = {"sessionId": self._temporary.session.id, "url": url, "finalUrl": acted.url}
        report["navigations"] = self._navigations
        return {"content": {}, **page, **report["stats"], **place, **report}

    async def _act(self) -> None:
        call = self._call
        async for action in self._actions():
            step = await self._step(action)
            self._steps.append(step)
            if navigation := _navigation(action, step.outcomes[0]):
                self._navigations.append(navigation)
            if call.capture_intermediate_states:
                page = await self._read()
                state = {name: page[name] for name in ("content", "error") if name in page}
                where = {"capturePoint": len(self._steps), "url": step.url, "title": step.title}
                self._states.append(where | state)
            if step.outcomes[0].code in (INTERRUPTED.code, OUTCOME_UNKNOWN.code):
                return  # The browser is going, and a replay could repeat what was cut off.
            if first_failure(step.outcomes) and not (
                call.continue_on_action_error or action.continue_on_error
            ):
                self.stopped = True
                return

    async def _step(self, action: Action) -> Acted:
        """A browser that goes between two actions must not hide those that ran."""
        try:
            return await self._temporary.act([action])
        except TabyardError as error:
            if not self._steps:
                raise
            unsent = INTERRUPTED(f"{error.message} This action sent no input, and none after it ran.")
            outcome = Attempt("", action).outcome(error if error.kind is OUTCOME_UNKNOWN else unsent)
            return Progress([action], outcomes=[outcome]).acted(self._steps[-1].url, "")

    async def _actions(self) -> AsyncIterator[Action]:
        if form := self._call.form_auto_fill:
            async for action in filling(form, self._temporary):
                self._form_actions += 1
                yield action
        for action in self._call.actions:
            yield action

    async def _read(self, selectors: dict[str, str] | None = None) -> Data:
        """The actions have had their effect by now, so a page that cannot be read must not hide them."""
        try:
            page = await self._temporary.read(self._wanted.sources, selectors)
            content = await self._wanted.of(page)
        except TabyardError as error:
            final = after_effect(error)
            return {"error": final.message, "code": final.kind.code.upper()}
        options = self._call.extraction_options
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
        return present(
            title=page.title, content=content, metadata=metadata, warnings=page.reading.warnings or None
        )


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


def check_form(form: Form) -> None:
    for position, field in enumerate(form.fields):
        name = f"formAutoFill.fields[{position}]"
        if field.type == "file":
            raise unavailable(f"{name}.type", "a browser that lasts one call has no files to upload")
        if field.type != "text" and len(_text(field)) > _LONGEST_CHOICE:
            message = f"{name}.value should have at most {_LONGEST_CHOICE} characters."
            raise INVALID_REQUEST(message, param=f"{name}.value")


async def filling(form: Form, temporary: TemporarySession) -> AsyncIterator[Action]:
    """Run each action before taking the next, since a box is looked at before it is clicked."""
    for field in form.fields:
        if field.type == "text":
            yield Type(selector=field.selector, text=_text(field), clear=True)
        elif field.type == "select":
            yield Select(selector=field.selector, value=_text(field))
        elif click := await _tick(field, temporary):
            yield click
        if field.wait_after:
            yield Wait(duration=field.wait_after)
    if form.submit_selector:
        yield Click(selector=form.submit_selector)
        if form.wait_after_submit:
            yield Wait(duration=form.wait_after_submit)


async def _tick(field: FormField, temporary: TemporarySession) -> Click | None:
    value, group = _text(field), f":is({field.selector})"
    escaped = "".join(letter if letter.isalnum() else f"\\{ord(letter):x} " for letter in value)
    member = f'{group}[value="{escaped}"]'
    matches = (await temporary.read((), {"member": member, "group": group})).selected
    # A value that fits no member of a group must fail, and not tick the first.
    by_value = bool(matches["member"]) or len(matches["group"]) > 1
    target = member if by_value else group
    untick = field.type == "checkbox" and value == "false" and not by_value
    right, wrong = (":not(:checked)", ":checked") if untick else (":checked", ":not(:checked)")
    already = (await temporary.read((), {"done": target + right})).selected["done"]
    return None if already else Click(selector=target + wrong)


def _text(field: FormField) -> str:
    return str(field.value).lower() if isinstance(field.value, bool) else field.value
