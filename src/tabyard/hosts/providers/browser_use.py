"""The adapter for Browser Use."""

from tabyard.core.providers import ProviderAccount
from tabyard.core.spec import Dimensions
from tabyard.core.states import EndReason
from tabyard.hosts.providers.adapter import (
    CREATE_SECONDS,
    HOUR_MS,
    LABEL,
    Adapter,
    Asked,
    Remote,
    Support,
    given,
    segment,
)
from tabyard.hosts.providers.api import ProviderError

_EU = "https://api.eu.browser-use.com/api/v4"


class BrowserUse(Adapter):
    kind = "browser-use"
    title = "Browser Use"
    base_url = "https://api.browser-use.com/api/v4"
    key_header = "X-Browser-Use-API-Key"
    support = Support(
        4 * HOUR_MS,
        frozenset({"dimensions", "solveCaptcha", "useProxy", "proxyUrl", "extensionIds"}),
        proxy_schemes=("http",),
        proxy_places=("country",),
        max_extensions=3,
        smallest=Dimensions(width=320, height=320),
        largest=Dimensions(width=6144, height=3456),
        fields=("region",),
    )

    @classmethod
    def address(cls, account: ProviderAccount) -> str:
        return account.fields.get("base_url", _EU if account.fields.get("region") == "eu" else cls.base_url)

    async def create(self, asked: Asked, label: str) -> Remote:
        size, proxy = asked.dimensions or {}, asked.proxy
        body = given(
            {
                "timeout": self.lifetime(asked, 60_000),
                "browserScreenWidth": size.get("width"),
                "browserScreenHeight": size.get("height"),
                "solveCaptchas": asked.solve_captcha,
                "customProxy": proxy and {"host": proxy.host, "port": proxy.port, **asked.credentials},
                "extensionIds": asked.extensions,
                "metadata": {LABEL: label},
            }
        )
        if asked.use_proxy is not None:  # Only an explicit null turns its proxy off.
            country = asked.place.get("country", "US").lower()
            body["proxyCountryCode"] = {"gb": "uk"}.get(country, country) if asked.use_proxy else None
        made = await self.api.call("POST", "/browsers", body, seconds=CREATE_SECONDS)
        return Remote(
            id=made["id"], connect_url=made["cdpUrl"], **self.links(made.get("liveUrl"), enforced=False)
        )

    async def socket_url(self, remote: Remote) -> str:
        if not remote.connect_url.startswith("http"):
            return remote.connect_url
        address, mark, query = remote.connect_url.partition("?")
        try:
            version = await self.api.send("GET", f"{address.rstrip('/')}/json/version{mark}{query}", {})
        except ProviderError:  # Its words may quote the address, and its 401 is not about the key.
            raise self.api.failure("did not accept a CDP connection") from None
        return str(version["webSocketDebuggerUrl"])

    async def ending(self, remote_id: str) -> EndReason | None:
        found = await self.api.call("GET", f"/browsers/{segment(remote_id)}")
        return EndReason.USER_REQUESTED if found["status"] == "stopped" else None

    async def release(self, remote_id: str) -> None:
        await self.api.call("PATCH", f"/browsers/{segment(remote_id)}", {"action": "stop"})

    async def first_page(self) -> object:
        return (await self.api.call("GET", "/browsers", query={"pageSize": 1}))["items"]

    async def find(self, label: str) -> list[str]:
        found = (await self.api.call("GET", "/browsers", query={"metadata": f"{LABEL}={label}"}))["items"]
        return [each["id"] for each in found if (each.get("metadata") or {}).get(LABEL) == label]
