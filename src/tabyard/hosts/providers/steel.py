"""The adapter for Steel, hosted or not, and for any other server that speaks its API."""

from typing import Any
from urllib.parse import parse_qs, urlsplit

from tabyard.core.errors import SESSION_ENDED
from tabyard.core.states import EndReason
from tabyard.hosts.providers.adapter import (
    CREATE_SECONDS,
    HOUR_MS,
    Adapter,
    Asked,
    Json,
    Remote,
    Support,
    segment,
    with_query,
)
from tabyard.hosts.providers.api import ProviderError

_QUICK_SECONDS = 55
_ENDINGS = {"timeout": EndReason.TIMEOUT, "inactivity_timeout": EndReason.INACTIVITY_TIMEOUT}


class Steel(Adapter):
    kind = "steel"
    title = "Steel"
    base_url = "https://api.steel.dev"
    key_header = "steel-api-key"
    support = Support(24 * HOUR_MS, frozenset(), every_option=True, proxy_schemes=("http", "https", "socks5"))

    async def create(self, asked: Asked, label: str) -> Remote:
        # No grace: a plan's own cap, such as 15 minutes, would refuse it.
        body = asked.options | {"sessionId": label, "timeout": asked.timeout_ms}
        made = await self.api.call("POST", "/v1/sessions", body, seconds=CREATE_SECONDS)
        # Another Tabyard has a pair of links. Steel's one link takes input unless the session is view-only.
        is_tabyard = "tabyard" in made
        links = self.links(made.get("debugUrl"), enforced=is_tabyard or asked.view_only)
        if is_tabyard:
            links |= self.links(made.get("interactiveDebugUrl"), enforced=False)
        connect_url = with_query(self._reachable(made["websocketUrl"]), apiKey=self.account.key)
        return Remote(id=made["id"], connect_url=connect_url, dimensions=made.get("dimensions"), **links)

    async def ending(self, remote_id: str) -> EndReason | None:
        found = await self.api.call("GET", f"/v1/sessions/{segment(remote_id)}")
        if found["status"] == "released":
            return _ENDINGS.get(found.get("releaseReason"), EndReason.USER_REQUESTED)
        return EndReason.BROWSER_CRASHED if found["status"] == "failed" else None

    async def release(self, remote_id: str) -> None:
        # Steel's open-source server would end whichever session it has now. It calls any other one released.
        if not await self.ending(remote_id):
            await self.api.call("POST", f"/v1/sessions/{segment(remote_id)}/release")

    async def socket_url(self, remote: Remote) -> str:
        await self._check_not_replaced(remote)
        return remote.connect_url

    async def first_page(self) -> object:
        return (await self.api.call("GET", "/v1/sessions", query={"limit": 1}))["sessions"]

    async def find(self, label: str) -> list[str]:
        try:
            return [] if await self.ending(label) else [label]
        except ProviderError as error:
            if error.is_gone:
                return []
            raise

    async def context(self, remote: Remote) -> Any:
        await self._check_not_replaced(remote)
        return await self.api.call("GET", f"/v1/sessions/{segment(remote.id)}/context")

    async def quick_action(self, action: str, body: Json) -> Any:
        return await self.api.call("POST", f"/v1/{action}", body, seconds=_QUICK_SECONDS)

    async def _check_not_replaced(self, remote: Remote) -> None:
        """The open-source server's address names no session, and leads to the newest, whoever's that is."""
        names_session = parse_qs(urlsplit(remote.connect_url).query).keys() - {"apiKey"}
        if not names_session and await self.ending(remote.id):
            raise SESSION_ENDED(
                "This Steel server holds one session at a time, and no longer holds this one."
            )

    def _reachable(self, url: str) -> str:
        """Unless it is told its own name, the open-source server gives the address that it listens on."""
        parts = urlsplit(url)
        if parts.hostname != "0.0.0.0":
            return url
        base = urlsplit(self.address(self.account))
        return parts._replace(scheme=base.scheme.replace("http", "ws"), netloc=base.netloc).geturl()
