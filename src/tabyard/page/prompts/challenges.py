"""Answers HTTP authentication with the origin's credential, or else dismisses it.

Chrome hands over a challenge only for a request that was intercepted, which slows the request. So only some
are: those that an agent's action causes, and those to an origin with a credential or an earlier challenge.
"""

import asyncio
import base64
import contextlib
import json
import re
from collections.abc import AsyncIterator, Iterable
from http import HTTPStatus

from tabyard.cdp import CdpError, Channel, Json
from tabyard.core.logins import Login
from tabyard.core.tasks import Tasks
from tabyard.page.logins.vault import Vault
from tabyard.page.prompts.notices import Outcome, PromptType
from tabyard.page.tabs import Tab, Tabs, Target
from tabyard.page.view.side import SideChannels

_KIND = PromptType.HTTP_AUTHENTICATION
_PAGES_AND_CALLS = ("Document", "XHR", "Fetch")
_NOTHING = {"patterns": [{"urlPattern": "none:"}]}
_PROMPTING_SCHEME = re.compile(r"(?:^|,)\s*(basic|digest|ntlm|negotiate)\b", re.IGNORECASE | re.MULTILINE)
_MAX_REMEMBERED = 100
_CLIENTS_TURN_SECONDS = 0.3
"""A client whose navigation failed often begins another at once, which a reload would cancel."""


class Challenges:
    def __init__(self, tabs: Tabs, vault: Vault, tasks: Tasks) -> None:
        self._tabs = tabs
        self._vault = vault
        self._tasks = tasks
        self._sides = SideChannels(tabs)
        self._channel: Channel | None = None
        self._attaching = asyncio.Lock()
        self._expected: tuple[str, ...] = ()
        self._challengers: list[str] = []
        self._challenged: dict[Tab, str] = {}
        """The loader of each tab whose latest navigation ended at a challenge."""
        self._prompted: set[str] = set()
        """Once Chrome has prompted for a tab's page, it does so for each 401 there, even a dismissed one."""
        self._answered: dict[str, tuple[Login, str]] = {}
        """By request. A second challenge to the same one means that the site refused the answer."""
        self._refused: set[tuple[Login, str]] = set()
        """With the realm. Sending a wrong password again and again would lock the account."""

    async def prepare(self) -> None:
        """Call this when the credentials have changed."""
        async with self._attaching:
            if not self._channel and self._patterns():
                # A channel has one set of patterns, and the browser's first channel is the blocker's.
                attached = await self._tabs.connection.browser.send("Target.attachToBrowserTarget")
                channel = self._channel = self._tabs.connection.channel(attached["sessionId"])
                channel.on("Fetch.authRequired", lambda event: self._answer(channel, event))
                channel.on("Fetch.requestPaused", lambda event: self._paused(channel, event))
        self.intercept()

    def intercept(self) -> None:
        if not self._channel:
            return
        # Chrome gives a challenge to us alone, so whoever else answers them would never be asked.
        if (patterns := self._patterns()) and not self._tabs.prompts.is_claimed(_KIND):
            self._channel.post("Fetch.enable", {"patterns": patterns, "handleAuthRequests": True})
        else:
            # Fetch.disable can strand a request that has just been caught.
            self._channel.post("Fetch.enable", _NOTHING)

    @contextlib.asynccontextmanager
    async def expecting(self, *, pages_only: bool) -> AsyncIterator[None]:
        """Meanwhile any origin's challenge is heard."""
        self._expected = ("Document",) if pages_only else _PAGES_AND_CALLS
        try:
            await self.prepare()
            yield
        finally:
            self._expected = ()
            self.intercept()

    def watch(self, target: Target, stops: contextlib.ExitStack) -> None:
        channel, tab = target.channel, target.tab
        assert tab

        def answered(_event: str, message: bytes) -> None:
            if b'"status":401' in message:
                self._responded(tab, json.loads(message)["params"])

        def leaving(event: Json) -> None:
            if event["frameId"] == tab.id:
                self._challenged.pop(tab, None)

        def shown(event: Json) -> None:
            frame = event["frame"]
            if "unreachableUrl" in frame and self._challenged.get(tab) == frame["loaderId"]:
                self._tasks.spawn(self._load_again(tab, frame["loaderId"]))

        stops.enter_context(channel.listening_raw("Network.responseReceived", answered))
        if target.type == "page":
            stops.enter_context(channel.listening("Page.frameStartedNavigating", leaving))
            stops.enter_context(channel.listening("Page.frameNavigated", shown))
            stops.callback(self._challenged.pop, tab, None)
            stops.callback(self._prompted.discard, tab.id)

    async def stopped(self, tab: Tab, urls: Iterable[str]) -> None:
        """Chrome prompted for one of these requests, and they were stopped to close the prompt."""
        origins = sorted({_origin_of(url) for url in urls})
        sites = " or ".join(origins)
        self._tell(tab, "dismissed", f"{sites} asks for HTTP authentication. The request was stopped.")
        for origin in origins:
            self._remember(origin)
        await self.prepare()
        # A document that is already there obeys the browser's patterns only once its tab's own have changed.
        side = await self._sides.of(tab)
        await side.send("Fetch.enable", _NOTHING)
        side.post("Fetch.disable")

    async def _load_again(self, tab: Tab, loader_id: str) -> None:
        """Chrome shows an empty page under its prompt, and asks for the real one when that is dismissed."""
        is_first, is_new_site = tab.id not in self._prompted, self._remember(_origin_of(tab.url))
        self._prompted.add(tab.id)
        if is_first or is_new_site:
            await self.prepare()
            await asyncio.sleep(_CLIENTS_TURN_SECONDS)
            if self._challenged.get(tab) == loader_id and not self._tabs.prompts.is_claimed(_KIND):
                tab.channel.post("Page.reload")

    def _remember(self, origin: str) -> bool:
        if is_new := origin not in self._challengers:
            self._challengers = [*self._challengers, origin][-_MAX_REMEMBERED:]
        return is_new

    def _logins(self) -> tuple[Login, ...]:
        return (*self._vault.logins.named, *self._vault.logins.filled)

    def _patterns(self) -> list[Json]:
        known = {login.origin for login in self._logins()}
        return [
            *({"resourceType": kind} for kind in self._expected),
            *(
                {"urlPattern": f"{each}/*", "resourceType": kind}
                for each in known
                for kind in _PAGES_AND_CALLS
            ),
            *({"urlPattern": f"{each}/*"} for each in self._challengers),
        ]

    def _paused(self, channel: Channel, event: Json) -> None:
        request = {"requestId": event["requestId"]}
        if event.get("responseStatusCode") == HTTPStatus.UNAUTHORIZED:
            self._tasks.spawn(_pass_on_as_new(channel, event))
        elif "responseStatusCode" in event or "responseErrorReason" in event:
            channel.post("Fetch.continueRequest", request)
        else:
            is_at_risk = event["resourceType"] == "Document" and event["frameId"] in self._prompted
            channel.post("Fetch.continueRequest", request | {"interceptResponse": is_at_risk})

    def _answer(self, channel: Channel, event: Json) -> None:
        challenge, request_id = event["authChallenge"], event["requestId"]
        origin, realm = challenge["origin"], challenge["realm"][:200]
        reply: Json = {"response": "CancelAuth"}
        if sent := self._answered.pop(request_id, None):
            self._refused.add(sent)
        elif (challenge.get("source"), challenge["scheme"]) == ("Server", "basic") and (
            login := self._login_for(origin, realm)
        ):
            self._answered[request_id] = login, realm
            if len(self._answered) > _MAX_REMEMBERED:
                del self._answered[next(iter(self._answered))]
            password = self._vault.reveal(login, "password", origin)
            reply = {"response": "ProvideCredentials", "username": login.username, "password": password}
            if tab := self._tabs.holding(event["frameId"]):
                self._tell(
                    tab, "answered", f"{origin} asked for HTTP authentication, and was sent {login.id}."
                )
        channel.post("Fetch.continueWithAuth", {"requestId": request_id, "authChallengeResponse": reply})
        if self._remember(origin):
            self.intercept()

    def _login_for(self, origin: str, realm: str) -> Login | None:
        fitting = (each for each in self._logins() if each.origin == origin)
        return next((each for each in fitting if (each, realm) not in self._refused), None)

    def _responded(self, tab: Tab, event: Json) -> None:
        response = event["response"]
        headers = {name.lower(): value for name, value in response["headers"].items()}
        scheme = _PROMPTING_SCHEME.search(headers.get("www-authenticate", ""))
        if response["status"] != HTTPStatus.UNAUTHORIZED or not scheme:
            return
        if (event["type"], event.get("frameId")) == ("Document", tab.id):
            self._challenged[tab] = event["loaderId"]
        origin, refused = _origin_of(response["url"]), {login for login, _ in self._refused}
        if ids := [each.id for each in self._logins() if each.origin == origin and each in refused]:
            why = f"It refused {ids[0]}, which is not sent again."
        elif scheme[1].lower() == "basic":
            why = "To sign in, give the session a credential for that origin."
        else:
            why = f"It uses {scheme[1]}, and a credential answers only Basic."
        self._tell(tab, "dismissed", f"{origin} asks for HTTP authentication. {why}")

    def _tell(self, tab: Tab, outcome: Outcome, message: str) -> None:
        self._tabs.prompts.tell(tab.id, _KIND, outcome, message)


async def _pass_on_as_new(channel: Channel, paused: Json) -> None:
    """Hands on a copy of a 401, which Chrome does not take for a challenge."""
    request = {"requestId": paused["requestId"]}
    try:
        body = await channel.send("Fetch.getResponseBody", request)
    except CdpError:
        channel.post("Fetch.continueRequest", request)
        return
    content = body["body"] if body["base64Encoded"] else base64.b64encode(body["body"].encode()).decode()
    copy = {
        "responseCode": HTTPStatus.UNAUTHORIZED,
        "responseHeaders": paused["responseHeaders"],
        "body": content,
    }
    channel.post("Fetch.fulfillRequest", request | copy)


def _origin_of(url: str) -> str:
    scheme, _, rest = url.partition("://")
    return f"{scheme}://{rest.partition('/')[0].rpartition('@')[2]}"
