"""Fills and sends login forms unasked, for a session made with Steel's `credentials` option."""

import asyncio
import contextlib
import time
from collections.abc import Callable

from tabyard.core.errors import TabyardError
from tabyard.core.logins import Login
from tabyard.core.spec import Autofill
from tabyard.core.timeline import Actor
from tabyard.page.agent.probe import DocumentGone, Element, Probe, Probes
from tabyard.page.logins.entering import enter
from tabyard.page.logins.vault import Part, Vault, is_subdomain
from tabyard.page.tabs import Tab, Tabs
from tabyard.page.timeline.actors import Actors

_POLL_SECONDS = 0.4
_SETTLE_SECONDS = 0.1
_MAX_SUBMITS = 2
_SUBMIT_WINDOW_SECONDS = 600
"""A wrong password brings the form back, and sending it again and again would lock the account."""


class Autofiller:
    def __init__(self, tabs: Tabs, vault: Vault, options: Autofill, actors: Actors) -> None:
        self._actors = actors
        self._tabs = tabs
        self._vault = vault
        self._options = options
        self._probes = Probes()
        self._submits: dict[tuple[Login, Part], list[float]] = {}

    async def run(self, running: Callable[[], bool]) -> None:
        while not self._tabs.connection.closed.is_set():
            await asyncio.sleep(_POLL_SECONDS)
            if running() and self._worth_a_look():
                self._probes.forget_closed(self._tabs.all())
                await asyncio.gather(*(self._visit(tab) for tab in self._tabs.all() if not tab.dialog))

    def _worth_a_look(self) -> bool:
        tops = ("/".join(tab.url.split("/", 3)[:3]) for tab in self._tabs.all() if tab.url.startswith("http"))
        return any(map(self._login_for, {*self._tabs.origins, *tops}))

    def _login_for(self, origin: str) -> Login | None:
        """The origin's own, or else that of the nearest domain above it."""
        loose = not self._options.exact_origin
        fitting = [
            login
            for login in self._vault.logins.filled
            if login.origin == origin or (loose and is_subdomain(origin, login.origin))
        ]
        return max(fitting, key=lambda login: len(login.origin), default=None)

    async def _visit(self, tab: Tab) -> None:
        with contextlib.suppress(DocumentGone, TabyardError):
            for probe in await self._probes.everywhere(tab):
                with contextlib.suppress(DocumentGone, TabyardError):
                    origin = await probe.call("origin")
                    if login := self._login_for(origin):
                        await self._fill(probe, login, origin)

    async def _fill(self, probe: Probe, login: Login, origin: str) -> None:
        wanted = {"username": bool(login.username), "totp": bool(login.totp_secret)}
        fields: list[tuple[Part, int]] = await probe.call("newLoginFields", wanted)
        for part, element_id in fields:
            element = Element(probe, element_id, "The field")
            with self._actors.acting(Actor.AUTOFILL):
                await enter(self._vault, element, login, part, origin)
            if part == "username" and self._options.blur_fields:
                await element.call("blurField")
        if fields and self._options.auto_submit and self._may_submit(login, fields[-1][0]):
            await asyncio.sleep(_SETTLE_SECONDS)  # For a button that the page enables as it redraws.
            with self._actors.acting(Actor.AUTOFILL):
                await probe.call("submitLogin", fields[-1][1])

    def _may_submit(self, login: Login, last_part: Part) -> bool:
        moment = time.monotonic()
        recent = [
            at for at in self._submits.get((login, last_part), []) if moment - at < _SUBMIT_WINDOW_SECONDS
        ]
        if len(recent) >= _MAX_SUBMITS:
            return False
        self._submits[login, last_part] = [*recent, moment]
        return True
