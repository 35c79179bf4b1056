"""Steel, hosted or not, and any other server that speaks its API."""

from typing import Any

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
        connect_url = with_query(made["websocketUrl"], apiKey=self.account.key)
        return Remote(id=made["id"], connect_url=connect_url, dimensions=made.get("dimensions"), **links)

    async def ending(self, remote_id: str) -> EndReason | None:
        found = await self.api.call("GET", f"/v1/sessions/{segment(remote_id)}")
        if found["status"] == "released":
            return _ENDINGS.get(found.get("releaseReason"), EndReason.USER_REQUESTED)
        return EndReason.BROWSER_CRASHED if found["status"] == "failed" else None

    async def release(self, remote_id: str) -> None:
        await self.api.call("POST", f"/v1/sessions/{segment(remote_id)}/release")

    async def test(self) -> None:
        await self.api.call("GET", "/v1/sessions", query={"limit": 1})

    async def find(self, label: str) -> list[str]:
        try:
            return [] if await self.ending(label) else [label]
        except ProviderError as error:
            if error.is_gone:
                return []
            raise

    async def context(self, remote_id: str) -> Any:
        return await self.api.call("GET", f"/v1/sessions/{segment(remote_id)}/context")

    async def quick_action(self, action: str, body: Json) -> Any:
        return await self.api.call("POST", f"/v1/{action}", body, seconds=_QUICK_SECONDS)
