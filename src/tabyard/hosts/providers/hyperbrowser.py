"""The adapter for Hyperbrowser.

It takes no label, so a browser whose create was never answered runs until its timeout.
"""

from tabyard.core.errors import INVALID_REQUEST
from tabyard.core.providers import ProviderRequest
from tabyard.core.spec import Dimensions
from tabyard.core.states import EndReason
from tabyard.hosts.providers.adapter import (
    CREATE_SECONDS,
    HOUR_MS,
    Adapter,
    Asked,
    Remote,
    Support,
    given,
    segment,
    spaced,
    with_query,
)

_ENDINGS = {
    "closed": EndReason.USER_REQUESTED,
    "error": EndReason.BROWSER_CRASHED,
    "close-error": EndReason.BROWSER_CRASHED,
}


class Hyperbrowser(Adapter):
    kind = "hyperbrowser"
    title = "Hyperbrowser"
    base_url = "https://api.hyperbrowser.ai"
    key_header = "x-api-key"
    support = Support(
        12 * HOUR_MS,
        frozenset(
            {"dimensions", "blockAds", "region", "solveCaptcha", "useProxy", "proxyUrl", "extensionIds"}
        ),
        regions=("us", "us-central", "us-east", "us-west", "europe-west", "asia-south", "us-dev"),
        proxy_schemes=("http", "https", "socks5"),
    )

    @classmethod
    def check(cls, request: ProviderRequest) -> None:
        super().check(request)
        if Asked(request).place.keys() >= {"state", "city"}:
            raise INVALID_REQUEST(
                "Hyperbrowser takes a state or a city, not both.", param="useProxy.geolocation"
            )

    async def create(self, asked: Asked, label: str) -> Remote:
        body = {
            "timeoutMinutes": self.lifetime(asked, 60_000),
            "screen": asked.dimensions,
            "adblock": asked.block_ads,
            "solveCaptchas": asked.solve_captcha,
            "region": asked.region,
            "useProxy": True if asked.proxy else asked.use_proxy,
            "proxyCountry": asked.place.get("country"),
            "proxyState": asked.place.get("state"),
            "proxyCity": spaced(asked.place.get("city")),
            "proxyServer": asked.proxy and asked.proxy.address,
            "proxyServerUsername": asked.credentials.get("username"),
            "proxyServerPassword": asked.credentials.get("password"),
            "extensionIds": asked.extensions,
            "viewOnlyLiveView": asked.view_only or None,
        }
        made = await self.api.call("POST", "/api/session", given(body), seconds=CREATE_SECONDS)
        return Remote(
            id=made["id"],
            connect_url=with_query(made["wsEndpoint"], keepAlive="true"),
            dimensions=Dimensions(**(asked.dimensions or {"width": 1280, "height": 720})),
            **self.links(made.get("liveUrl"), enforced=asked.view_only),
        )

    async def ending(self, remote_id: str) -> EndReason | None:
        return _ENDINGS.get((await self.api.call("GET", f"/api/session/{segment(remote_id)}"))["status"])

    async def release(self, remote_id: str) -> None:
        await self.api.call("PUT", f"/api/session/{segment(remote_id)}/stop")

    async def first_page(self) -> object:
        return (await self.api.call("GET", "/api/sessions", query={"page": 1, "limit": 1}))["sessions"]
