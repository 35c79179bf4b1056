"""Kills Chrome or the server in the middle of a call, and says what the caller was told."""

import asyncio
import contextlib
import itertools
import signal
import time
from collections import Counter, defaultdict

import httpx2
import psutil

from tests.support.chromes import still_running
from tests.support.leftovers import settled
from tests.support.profiles import add_login, visit
from tests.support.sessions import create, read
from tests.support.stores import with_database
from tests.support.waiting import until

# What a caller may hear when the browser dies under its call.
_REFUSALS = {"browser_error", "session_failed", "session_ended", "save_failed"}
_READ = with_database("return [seen[0].slice(4), seen[1], await get('who') ?? '']")
_FIRST_WINDOW_SECONDS = 0.15


class Trial:
    def __init__(self, server, http, site, victim, chance):
        self.server, self.http, self.site, self.chance = server, http, add_login(site), chance
        self.victim = victim
        self.spared = set()
        self.outcomes = Counter()
        self._windows = defaultdict(lambda: _FIRST_WINDOW_SECONDS)
        self._names = (f"user{number}" for number in itertools.count())

    def kind(self):
        return self.chance.choice(("shell", "shell", "headless"))

    def signed_in_options(self, on_crash="recover"):
        """The options of a session that begins signed in, and as whom."""
        who = next(self._names)
        context = {
            "cookies": [{"name": "sid", "value": who, "url": self.site.url()}],
            "localStorage": {self.site.origin(): {"who": who}},
        }
        return {"sessionContext": context, "tabyard": {"kind": self.kind(), "onCrash": on_crash}}, who

    async def subject(self, on_crash="recover"):
        """A session that began as one user, which is safe, and has just signed in as another."""
        options, before = self.signed_in_options(on_crash)
        session = await create(self.http, **options)
        return session, before, await self.sign_in(session)

    async def sign_in(self, session):
        who = next(self._names)
        store = with_database(f"await put('who', '{who}'); history.replaceState(0, '', '/')")
        await visit(session["websocketUrl"], self.site.url(f"/login?{who}"), store)
        return who

    async def who(self, session):
        """By the cookie, localStorage and IndexedDB."""
        return await visit(session["websocketUrl"], self.site.url("/me"), _READ)

    async def status(self, session):
        return (await read(self.http, session))["status"]

    async def strike(self, name, path, **body):
        """The answer's body if the call was acknowledged. By then the server is up and has settled."""
        known = self._chromes()
        call, began = asyncio.create_task(self.http.post(path, json=body)), time.monotonic()
        # The window follows the call's duration, so that kills land inside it on any machine.
        delay = self.chance.random() * self._windows[name]
        call.add_done_callback(lambda _: self._learn(name, call, time.monotonic() - began))
        await asyncio.sleep(delay)
        in_time = not call.done()
        if self.victim == "server":
            await self._restart_server()
        else:
            await self._kill_chromes(known)
        answer = None
        with contextlib.suppress(httpx2.TransportError if self.victim == "server" else ()):
            answer = await call
        acknowledged = answer is not None and answer.is_success
        assert acknowledged or answer is None or answer.json()["code"] in _REFUSALS, answer.text
        self.outcomes[
            "after the answer" if not in_time else "acknowledged" if acknowledged else "cut short"
        ] += 1
        await settled(self.server)
        return answer.json() if acknowledged else None

    def _learn(self, name, call, seconds):
        finished = not call.exception() and call.result().is_success
        self._windows[name] = min(seconds * 1.1 if finished else self._windows[name] * 1.3, 2)

    def _chromes(self):
        return set(self.server.chromes()) - self.spared

    async def _kill_chromes(self, known):
        """Those that ran before the call go first, since looking for new ones takes time."""
        killed = []
        for find in (lambda: known, self._chromes):
            for chrome in find():
                with contextlib.suppress(psutil.NoSuchProcess):
                    chrome.kill()
                    killed.append(chrome)
        await until(lambda: not still_running(killed), "the killed browsers to go")

    async def _restart_server(self):
        self.server.stop(signal.SIGKILL)
        await asyncio.to_thread(self.server.start)
