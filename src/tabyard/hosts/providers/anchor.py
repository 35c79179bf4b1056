"""The adapter for Anchor Browser."""

from tabyard.core.errors import INVALID_REQUEST
from tabyard.core.providers import ProviderRequest
from tabyard.core.spec import Dimensions
from tabyard.core.states import EndReason
from tabyard.hosts.providers.adapter import (
    CREATE_SECONDS,
    HOUR_MS,
    LABEL,
    Adapter,
    Asked,
    Json,
    Remote,
    Support,
    given,
    segment,
    spaced,
)

# It publishes no list of statuses, so an unknown one counts as running.
_ENDINGS = {
    **dict.fromkeys(("completed", "ended", "terminated", "stopped", "closed"), EndReason.USER_REQUESTED),
    **dict.fromkeys(("failed", "error"), EndReason.BROWSER_CRASHED),
    "timeout": EndReason.TIMEOUT,
}


class Anchor(Adapter):
    kind = "anchor"
    title = "Anchor"
    base_url = "https://api.anchorbrowser.io"
    key_header = "anchor-api-key"
    support = Support(
        365 * 24 * HOUR_MS,
        frozenset(
            {"dimensions", "blockAds", "headless", "solveCaptcha", "useProxy", "proxyUrl", "extensionIds"}
        ),
        proxy_schemes=("http", "https", "socks5"),
    )

    @classmethod
    def check(cls, request: ProviderRequest) -> None:
        super().check(request)
        asked = Asked(request)
        if asked.solve_captcha and not (asked.proxy or asked.use_proxy):
            raise INVALID_REQUEST(
                "solveCaptcha needs useProxy or proxyUrl with Anchor keys.", param="solveCaptcha"
            )
        if "city" in asked.place and "state" not in asked.place:
            raise INVALID_REQUEST("Anchor takes a city only with its state.", param="useProxy.geolocation")

    async def create(self, asked: Asked, label: str) -> Remote:
        session = {
            "timeout": {"max_duration": self.lifetime(asked, 60_000), "idle_timeout": -1},
            "proxy": _proxy(asked),
            "live_view": {"read_only": True} if asked.view_only else None,
            "tags": [f"{LABEL}-{label}"],
        }
        switches = {
            "adblock": asked.block_ads,
            "popup_blocker": False if asked.block_ads is False else None,  # It cannot run without the other.
            "headless": asked.headless,
            "captcha_solver": asked.solve_captcha,
        }
        browser = {name: {"active": active} for name, active in given(switches).items()}
        rest = given({"viewport": asked.dimensions, "extensions": asked.extensions})
        body = given({"session": given(session), "browser": browser | rest})
        made = (await self.api.call("POST", "/v1/sessions", body, seconds=CREATE_SECONDS))["data"]
        return Remote(
            id=made["id"],
            connect_url=made["cdp_url"],
            dimensions=Dimensions(**(asked.dimensions or {"width": 1440, "height": 900})),
            **self.links(made.get("live_view_url"), enforced=asked.view_only),
        )

    async def ending(self, remote_id: str) -> EndReason | None:
        found = await self.api.call("GET", f"/v1/sessions/{segment(remote_id)}")
        return _ENDINGS.get(str(found["data"].get("status")).lower())

    async def release(self, remote_id: str) -> None:
        await self.api.call("DELETE", f"/v1/sessions/{segment(remote_id)}")

    async def first_page(self) -> object:
        return (await self.api.call("GET", "/v1/sessions", query={"limit": 10}))["data"]["sessions"]

    async def find(self, label: str) -> list[str]:
        tag = f"{LABEL}-{label}"
        found = (await self.api.call("GET", "/v1/sessions", query={"tags": tag}))["data"]["sessions"]
        return [each["id"] for each in found if tag in (each.get("tags") or ())]


def _proxy(asked: Asked) -> Json | None:
    if asked.proxy:
        return {"active": True, "type": "custom", "server": asked.proxy.address, **asked.credentials}
    if not asked.use_proxy:
        return given({"active": asked.use_proxy})
    place = {
        "country_code": asked.place.get("country"),
        "region": asked.place.get("state"),
        "city": spaced(asked.place.get("city")),
    }
    return {
        "active": True,
        "type": "anchor_proxy",
        **{name: part.lower() for name, part in given(place).items()},
    }
